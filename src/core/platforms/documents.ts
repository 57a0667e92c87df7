// Recognises one YAML document, and looks inside the wrappers that kubectl and kubeadm put around it.
import type { Argument } from '../formats/flag-file.ts';
import { within, withValue, type Located } from '../formats/located.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import { FACTS } from '../kubelet/release.ts';
import type { Diagnostic, Position } from '../values/diagnostic.ts';
import { getAt, isObject, type Json, type JsonObject, type Path } from '../values/json.ts';
import { closest } from '../values/wording.ts';
import type { Input } from './inputs.ts';
import { API_GROUP } from '../k8s/kinds.ts';
import { CLUSTER_KINDS } from './openshift-cluster.ts';

export function recogniseDocument(document: Located, diagnostics: Diagnostic[]): Input[] {
  const { value } = document;
  const itemsOf = (list: Json[], path: Path): Input[] =>
    list.flatMap((_, index) => recogniseDocument(within(document, [...path, index]), diagnostics));
  if (Array.isArray(value)) return itemsOf(value, []);
  if (!isObject(value)) return [];

  const kind = typeof value.kind === 'string' ? value.kind : '';
  const [group] = typeof value.apiVersion === 'string' ? value.apiVersion.split('/') : [];
  if (kind.endsWith('List') && Array.isArray(value.items)) return itemsOf(value.items, ['items']);
  if (group === API_GROUP || isLike(kind, 'NodeProfile')) return [{ kind: 'profile', document }];
  if (group === 'performance.openshift.io' || isLike(kind, 'PerformanceProfile')) {
    return [{ kind: 'performance-profile', document }];
  }
  if (group?.endsWith('.openshift.io') && CLUSTER_KINDS.includes(kind)) return [{ kind: 'openshift-object', document }];
  if (group === 'kubeadm.k8s.io') return kubeadmFlags(within(document, ['nodeRegistration']));
  if (group === 'cluster.k8s.io' || hasKubermaticAnnotations(value)) return [{ kind: 'kubermatic-machine', document }];
  if (kind === 'ConfigMap') return configMapInputs(document, diagnostics);
  if (isObject(value.kubeletconfig)) return [configzInput(within(document, ['kubeletconfig']))];
  return isKubeletConfig(value, kind, group) ? [{ kind: 'kubelet-config', document }] : [];
}

function isLike(kind: string, wanted: string): boolean {
  return kind === wanted || closest(kind, [wanted]) !== undefined;
}

function isKubeletConfig(value: JsonObject, kind: string, group: string | undefined): boolean {
  if (isLike(kind, CONFIG_HEADER.kind)) return true;
  if (group === 'kubelet.config.k8s.io') return !kind.startsWith('CredentialProvider');
  return kind === '' && Object.keys(value).some((key) => key !== 'apiVersion' && Object.hasOwn(FACTS.fields, key));
}

function hasKubermaticAnnotations(value: JsonObject): boolean {
  const annotations = getAt(value, ['metadata', 'annotations']);
  return (
    isObject(annotations) && Object.keys(annotations).some((key) => key.includes('.machine-controller.kubermatic.io/'))
  );
}

/** `/configz` leaves out the header that a file needs. */
function configzInput(config: Located): Input {
  return { kind: 'kubelet-config', document: withValue(config, { ...CONFIG_HEADER, ...(config.value as JsonObject) }) };
}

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
