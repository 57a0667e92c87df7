// The names that `render --to` takes.

export const TARGET_NAMES = [
  'files',
  'ignition',
  'cloud-init',
  'openshift',
  'performance-profile',
  'nodeadm',
  'karpenter',
  'capi',
  'k3s',
  'rke2',
  'aks',
  'gke',
  'talos',
  'bottlerocket',
] as const;
export type TargetName = (typeof TARGET_NAMES)[number];
