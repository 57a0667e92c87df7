// How a bundled program reaches a pod that runs a plain Node.js image: in ConfigMaps, behind a check of their hash.
import { createHash } from 'node:crypto';
import type { ConfigMap, EnvVar, SecurityContext, Volume, VolumeMount } from 'kubernetes-types/core/v1.js';
import { CODE_FOLDER } from './mounts.ts';

export const NOBODY = 65534;

/** `kubectl apply` copies each object into an annotation of at most 256 KiB, and base64 adds a third. */
const PART_BYTES = 180_000;

export interface Program {
  /** The text of loader.ts, built. */
  loader: string;
  /** The bundle, compressed. */
  packed: Buffer;
}

export interface CodeBundle {
  configMaps: { name: string; body: Pick<ConfigMap, 'immutable' | 'binaryData'> }[];
  volume: Volume;
  mount: VolumeMount;
  command: string[];
  hashVariable: EnvVar;
}

export function bundleCode({ loader, packed }: Program, nodeOptions: readonly string[] = []): CodeBundle {
  const hash = createHash('sha256').update(packed).digest('hex');
  const configMaps = Array.from({ length: Math.ceil(packed.length / PART_BYTES) }, (_, index) => {
    const part = packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString('base64');
    const body = { immutable: true, binaryData: { [`part-${index}`]: part } };
    return { name: `nodetailor-code-${hash.slice(0, 12)}-${index}`, body };
  });
  return {
    configMaps,
    volume: { name: 'code', projected: { sources: configMaps.map(({ name }) => ({ configMap: { name } })) } },
    mount: { name: 'code', mountPath: CODE_FOLDER, readOnly: true },
    command: nodeCommand(loader, nodeOptions),
    hashVariable: { name: 'CODE_SHA256', value: hash },
  };
}

/** Kubernetes expands `$(NAME)` in a command, and takes `$$` for one dollar. */
export function nodeCommand(source: string, nodeOptions: readonly string[] = []): string[] {
  return ['node', ...nodeOptions, '-e', source.replaceAll('$', '$$$$')];
}

export function fieldVariable(name: string, fieldPath: string): EnvVar {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

export const UNPRIVILEGED: SecurityContext = {
  runAsNonRoot: true,
  runAsUser: NOBODY,
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};
