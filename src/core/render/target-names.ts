// The names that `render --to` takes.

export const TARGET_NAMES = ['files', 'ignition', 'cloud-init', 'openshift', 'nodeadm', 'aks', 'gke', 'talos'] as const;
export type TargetName = (typeof TARGET_NAMES)[number];
