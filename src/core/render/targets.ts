// Every target, by the name that `render --to` takes.
import { AKS } from './aks.ts';
import { BOTTLEROCKET } from './bottlerocket.ts';
import { CAPI } from './capi.ts';
import { CLOUD_INIT } from './cloud-init.ts';
import { FILES } from './files.ts';
import { GKE } from './gke.ts';
import { IGNITION } from './ignition.ts';
import { K3S_TREE, RKE2_TREE } from './k3s.ts';
import { KARPENTER } from './karpenter.ts';
import { NODEADM } from './nodeadm.ts';
import { OPENSHIFT_OBJECTS } from './openshift.ts';
import { PERFORMANCE_PROFILE } from './performance-profile.ts';
import { TALOS } from './talos.ts';
import type { TargetName } from './target-names.ts';
import type { RenderTarget } from './target.ts';

export const TARGETS: Record<TargetName, RenderTarget> = {
  files: FILES,
  ignition: IGNITION,
  'cloud-init': CLOUD_INIT,
  openshift: OPENSHIFT_OBJECTS,
  'performance-profile': PERFORMANCE_PROFILE,
  nodeadm: NODEADM,
  karpenter: KARPENTER,
  capi: CAPI,
  k3s: K3S_TREE,
  rke2: RKE2_TREE,
  aks: AKS,
  gke: GKE,
  talos: TALOS,
  bottlerocket: BOTTLEROCKET,
};
