// Every target, by the name that `render --to` takes.
import { PLAIN_LINUX } from '../values/target-traits.ts';
import { AKS } from './aks.ts';
import { WHOLE_MACHINE } from './claims.ts';
import { renderCloudInit } from './cloud-init.ts';
import { FILES } from './files.ts';
import { GKE } from './gke.ts';
import { IGNITION } from './ignition.ts';
import { OPENSHIFT_OBJECTS } from './openshift.ts';
import type { TargetName } from './target-names.ts';
import type { RenderTarget } from './target.ts';

const CLOUD_INIT: RenderTarget = {
  platform: 'cloud-init',
  traits: PLAIN_LINUX,
  output: 'document',
  claims: WHOLE_MACHINE,
  about: {
    writes: 'A cloud-config',
    handOver: 'aws ec2 run-instances --user-data file://workers.cloud-config.yaml ...',
    judge: 'cloud-init schema',
  },
  write: ({ config, machine, profile }) => renderCloudInit(config, machine, profile),
};

export const TARGETS: Record<TargetName, RenderTarget> = {
  files: FILES,
  ignition: IGNITION,
  'cloud-init': CLOUD_INIT,
  openshift: OPENSHIFT_OBJECTS,
  aks: AKS,
  gke: GKE,
};
