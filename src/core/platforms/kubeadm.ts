// kubeadm's InitConfiguration and JoinConfiguration, and its ConfigMap with the kubelet's configuration.
import type { Argument } from '../formats/flag-file.ts';
import { within, type Located } from '../formats/located.ts';
import { readYaml } from '../formats/yaml-read.ts';
import type { Diagnostic, Position } from '../values/diagnostic.ts';
import { getAt, isObject, type Json, type Path } from '../values/json.ts';
import type { DocumentReader, Input } from './reader.ts';

export const kubeadmReader: DocumentReader = {
  recognise: ({ group }) => group === 'kubeadm.k8s.io',
  read: (document) => kubeadmFlags(within(document, ['nodeRegistration'])),
};

export const kubeadmConfigMapReader: DocumentReader = {
  recognise: ({ kind }) => kind === 'ConfigMap',
  read: configMapInputs,
};

/** kubeadm's kubeletExtraArgs: a map up to v1beta3, a list of names and values since. */
function kubeadmFlags(registration: Located): Input[] {
  const extra = within(registration, ['kubeletExtraArgs']);
  const word = (name: Json | undefined, value: Json | undefined, path: Path): Argument[] =>
    typeof name === 'string' && typeof value !== 'object'
      ? [{ text: `--${name}=${value ?? ''}`, at: extra.at(path, 'key') }]
      : [];
  const args = Array.isArray(extra.value)
    ? extra.value.flatMap((item, index) => word(getAt(item, ['name']), getAt(item, ['value']), [index]))
    : Object.entries(isObject(extra.value) ? extra.value : {}).flatMap(([name, value]) => word(name, value, [name]));
  const all = [
    ...runtimeFlag(within(registration, ['criSocket']), args),
    ...taintsFlag(within(registration, ['taints'])),
    ...args,
  ];
  return all.length > 0 ? [{ kind: 'flags', args: all }] : [];
}

/** kubeadm puts criSocket over the configuration file's endpoint, unless kubeletExtraArgs has the flag. */
function runtimeFlag(socket: Located, extraArgs: readonly Argument[]): Argument[] {
  const prefix = '--container-runtime-endpoint=';
  if (typeof socket.value !== 'string' || socket.value === '') return [];
  if (extraArgs.some(({ text }) => text.startsWith(prefix))) return [];
  const scheme = socket.value.includes('://') ? '' : 'unix://';
  return [{ text: prefix + scheme + socket.value, at: socket.at([], 'key') }];
}

/** kubeadm gives a joining worker its taints by this flag. A control-plane node's own role is not for other nodes. */
function taintsFlag(list: Located): Argument[] {
  const taints = (Array.isArray(list.value) ? list.value : []).flatMap((taint) => {
    const [key, value, effect] = ['key', 'value', 'effect'].map((name) => getAt(taint, [name]) ?? '') as string[];
    return key === 'node-role.kubernetes.io/control-plane'
      ? []
      : [`${key}${value === '' ? '' : `=${value}`}:${effect}`];
  });
  return taints.length > 0 ? [{ text: `--register-with-taints=${taints.join(',')}`, at: list.at([], 'key') }] : [];
}

/** kubeadm keeps the cluster's KubeletConfiguration as text in a ConfigMap, under `data.kubelet`. */
function configMapInputs(configMap: Located, diagnostics: Diagnostic[]): Input[] {
  const text = getAt(configMap.value, ['data', 'kubelet']);
  if (typeof text !== 'string') return [];
  const key = configMap.at(['data', 'kubelet'], 'key');
  // kubectl prints the text as a block, two spaces in from its key.
  const shift = <T extends Position>(at: T): T => ({
    ...at,
    line: key.line + at.line,
    column: key.column + 1 + at.column,
  });

  const [{ content, diagnostics: found } = { diagnostics: [] }] = readYaml({ file: key.file, text });
  diagnostics.push(...found.map(shift));
  if (!content) return [];
  return [{ kind: 'kubelet-config', document: { ...content, at: (path, part) => shift(content.at(path, part)) } }];
}
