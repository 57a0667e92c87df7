// What Cluster API's kubeadm bootstrap objects hold and allow, for their reader and their writer.
import type { Path } from '../../values/json.ts';
import type { Dialect } from '../kubeadm/kubeadm-node.ts';

/** Where each kind has its KubeadmConfigSpec. */
export const BODIES = {
  KubeadmConfigTemplate: ['spec', 'template', 'spec'],
  KubeadmConfig: ['spec'],
  KubeadmControlPlane: ['spec', 'kubeadmConfigSpec'],
  KubeadmControlPlaneTemplate: ['spec', 'template', 'spec', 'kubeadmConfigSpec'],
} as const satisfies Record<string, Path>;

/** The shape of kubeletExtraArgs in each version of the API. */
export const SHAPES: Readonly<Record<string, Dialect['shape']>> = {
  v1alpha3: 'map',
  v1alpha4: 'map',
  v1beta1: 'map',
  v1beta2: 'list',
};

/** Those of v1beta2, in characters or items. Later releases hold v1beta1's files to them too. */
export const LIMITS = { content: 10_240, path: 512, files: 200, flagValue: 1024, flags: 100, taints: 100 };

export const PHASES = ['initConfiguration', 'joinConfiguration'];

/** Ends each of preKubeadmCommands that nodetailor wrote. */
export const OWN_COMMAND = ' # nodetailor';

/** What `render` writes a JSON patch for, when it is not given the object. */
export const PATCHED = { apiVersion: 'bootstrap.cluster.x-k8s.io/v1beta2', kind: 'KubeadmConfigTemplate' } as const;
