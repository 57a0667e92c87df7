// Every target, by the name that `render --to` takes.
import { AKS } from './managed-pools/aks.ts';
import { BOTTLEROCKET } from './bottlerocket/bottlerocket.ts';
import { CAPI } from './cluster-api/capi.ts';
import { CLOUD_INIT } from './user-data/cloud-init.ts';
import { FILES } from './files.ts';
import { GKE } from './managed-pools/gke.ts';
import { IGNITION } from './user-data/ignition.ts';
import { K3S_TREE, RKE2_TREE } from './k3s/k3s.ts';
import { KARPENTER } from './eks/karpenter.ts';
import { NODEADM } from './eks/nodeadm.ts';
import { OPENSHIFT_OBJECTS } from './openshift/openshift.ts';
import { PERFORMANCE_PROFILE } from './openshift/performance-profile.ts';
import { TALOS } from './talos/talos.ts';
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
