// A static pod's manifest. The kubelet only logs one that it cannot use, so nothing else would tell.
import { readYaml } from '../../formats/yaml-read.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { asObject, getAt, isObject, type Json, type Path } from '../../values/json.ts';
import { isDnsSubdomain } from '../../values/names.ts';
import { parseQuantity } from '../../values/quantity.ts';
import type { Embedded, Fault, Spec } from './embedded.ts';
import { yamlFaults } from './syntax.ts';

type Finding = [path: Path, message: string, fix: string, warnOnly?: true];

const USUAL_FOLDERS =
  /^(\/etc\/kubernetes\/manifests|\/etc\/kubelet\.d|\/var\/lib\/rancher\/(k3s|rke2)\/agent\/pod-manifests)$/;
const TYPE_NAMES = { boolean: 'true or false', number: 'a number', list: 'a list' };
const NAME_FIX = 'Use lower-case letters, digits and "-".';

export function isStaticPod(path: string, spec: Spec): boolean {
  const slash = path.lastIndexOf('/');
  const folder = path.slice(0, slash);
  if (path[slash + 1] === '.') return false;
  const { config, flags } = spec.value.kubelet ?? {};
  const given = config?.staticPodPath ?? flags?.['pod-manifest-path'];
  return typeof given === 'string' ? [path, folder, `${folder}/`].includes(given) : USUAL_FOLDERS.test(folder);
}

export function checkStaticPod(file: Embedded): Diagnostic[] {
  const found = [...manifestFaults(file)];
  if (/\.(ya?ml|json|manifest)$/.test(file.path) || !found.some(({ severity }) => severity === 'error')) return found;
  const message = `The kubelet reads every file in this folder as a static pod, and ${file.path} is not a valid one.`;
  return [file.report({ code: 'invalid-file', message, fix: 'Correct it, or move it elsewhere.', warnOnly: true })];
}

function* manifestFaults(file: Embedded): Iterable<Diagnostic> {
  const documents = readYaml({ file: file.path, text: file.text });
  const unread = documents.find(({ content }) => !content)?.diagnostics[0];
  if (unread) {
    const [syntax] = yamlFaults(file, 'known');
    const message = 'Kubernetes cannot read this YAML.';
    yield syntax ?? file.report({ code: 'invalid-file', message, fix: unread.fix }, unread);
    return;
  }
  // An empty file is how a pod of the image's is switched off.
  const [pod, second] = documents.flatMap(({ content }) => (content && content.value !== null ? [content] : []));
  if (!pod) return;
  for (const [path, message, fix, warnOnly = false] of podFaults(pod.value)) {
    yield file.report({ code: 'invalid-file', message, fix, warnOnly }, pod.at(path));
  }
  if (!second) return;
  const message = 'The kubelet reads only the first document of a static pod manifest.';
  const fault: Fault = { code: 'extra-document', message, fix: 'Give each pod a file of its own.' };
  yield file.report(fault, second.at([]));
}

function itemsAt(pod: Json, path: Path): Path[] {
  const list = getAt(pod, path);
  return Array.isArray(list) ? list.map((_, index) => [...path, index]) : [];
}

function* podFaults(pod: Json): Iterable<Finding> {
  for (const [key, wanted] of Object.entries({ kind: 'Pod', apiVersion: 'v1' })) {
    if (getAt(pod, [key]) === wanted) continue;
    yield [[key], `A static pod's manifest needs ${key}: ${wanted}.`, 'The kubelet runs only a Pod from this folder.'];
    return;
  }
  const name = getAt(pod, ['metadata', 'name']);
  if (typeof name !== 'string' || !isDnsSubdomain(name)) {
    yield [['metadata', 'name'], 'The static pod needs a valid metadata.name.', NAME_FIX];
  }
  for (const field of ['labels', 'annotations']) yield* textsAt(pod, ['metadata', field], field);
  const containers = itemsAt(pod, ['spec', 'containers']);
  if (containers.length === 0) {
    yield [
      ['spec', 'containers'],
      'The static pod needs spec.containers, a list that is not empty.',
      'Add a container.',
    ];
  }
  for (const field of ['hostNetwork', 'hostPID', 'hostIPC']) yield* typeAt(pod, ['spec', field], 'boolean');
  for (const field of ['priority', 'terminationGracePeriodSeconds']) yield* typeAt(pod, ['spec', field], 'number');
  for (const field of ['volumes', 'initContainers', 'tolerations']) yield* typeAt(pod, ['spec', field], 'list');
  const all = [...itemsAt(pod, ['spec', 'initContainers']), ...containers];
  const volumes = new Set(itemsAt(pod, ['spec', 'volumes']).map((volume) => getAt(pod, [...volume, 'name'])));
  const names = new Set<Json | undefined>();
  for (const container of all) {
    const own = getAt(pod, [...container, 'name']);
    if (typeof own !== 'string' || !isDnsSubdomain(own) || own.includes('.') || names.has(own)) {
      yield [[...container, 'name'], 'Each container needs a valid name of its own.', NAME_FIX];
    }
    names.add(own);
    yield* containerFaults(pod, container, volumes);
  }
  yield* apiReferences(pod, all);
}

function* containerFaults(pod: Json, container: Path, volumes: ReadonlySet<Json | undefined>): Iterable<Finding> {
  const image = getAt(pod, [...container, 'image']);
  if (typeof image !== 'string' || image === '') {
    yield [[...container, 'image'], 'The container needs an image.', 'Add image.'];
  }
  for (const field of ['command', 'args']) {
    const path = [...container, field];
    if (Array.isArray(getAt(pod, path) ?? [])) yield* textsAt(pod, path, field);
    else yield [path, `${field} must be a list.`, `Write ${field}: ["one", "two"].`];
  }
  for (const field of ['env', 'ports', 'volumeMounts']) yield* typeAt(pod, [...container, field], 'list');
  yield* typeAt(pod, [...container, 'securityContext', 'privileged'], 'boolean');
  for (const port of itemsAt(pod, [...container, 'ports'])) {
    for (const field of ['containerPort', 'hostPort']) yield* typeAt(pod, [...port, field], 'number');
  }
  for (const variable of itemsAt(pod, [...container, 'env'])) yield* textAt(pod, [...variable, 'value'], 'env');
  for (const mount of itemsAt(pod, [...container, 'volumeMounts'])) {
    if (volumes.has(getAt(pod, [...mount, 'name']))) continue;
    yield [[...mount, 'name'], 'The static pod has no volume of this name.', 'Add it to spec.volumes.'];
  }
  for (const kind of ['requests', 'limits']) {
    const path = [...container, 'resources', kind];
    const amounts = getAt(pod, path);
    for (const [resource, amount] of Object.entries(asObject(amounts))) {
      if (typeof amount !== 'string' || parseQuantity(amount.trim()) !== undefined) continue;
      yield [
        [...path, resource],
        `This value of resources.${kind} is not a quantity.`,
        'Write one such as 500m or 256Mi.',
      ];
    }
  }
}

function* typeAt(pod: Json, path: Path, type: keyof typeof TYPE_NAMES): Iterable<Finding> {
  const value = getAt(pod, path) ?? null;
  if (value === null || (Array.isArray(value) ? 'list' : typeof value) === type) return;
  yield [
    path,
    `${path.at(-1)} must be ${TYPE_NAMES[type]}.`,
    type === 'list' ? 'Start each item with "- ".' : 'Write it without quotes.',
  ];
}

function* textsAt(pod: Json, path: Path, field: string): Iterable<Finding> {
  const values = getAt(pod, path);
  const children = isObject(values) ? Object.keys(values).map((key) => [...path, key]) : itemsAt(pod, path);
  for (const child of children) yield* textAt(pod, child, field);
}

function* textAt(pod: Json, path: Path, field: string): Iterable<Finding> {
  if (typeof (getAt(pod, path) ?? '') !== 'string') {
    yield [path, `Each value in ${field} must be text.`, 'Put it in quotes.'];
  }
}

/** A warning, since a kubelet before 1.34 runs the pod if it can do without the object. */
function* apiReferences(pod: Json, containers: readonly Path[]): Iterable<Finding> {
  const under = (items: Path[], keys: string[]): Path[] => items.flatMap((item) => keys.map((key) => [...item, key]));
  const variables = containers.flatMap((container) => itemsAt(pod, [...container, 'env']));
  const references = [
    ['spec', 'serviceAccountName'],
    ['spec', 'imagePullSecrets', 0],
    ...under(itemsAt(pod, ['spec', 'volumes']), ['secret', 'configMap', 'persistentVolumeClaim']),
    ...under(under(variables, ['valueFrom']), ['secretKeyRef', 'configMapKeyRef']),
    ...containers.map((container) => [...container, 'envFrom', 0]),
  ];
  for (const path of references.filter((each) => getAt(pod, each))) {
    const message = 'A static pod cannot use a Secret, a ConfigMap, a claim or a service account.';
    yield [path, message, 'Use a hostPath volume, or run the pod from a DaemonSet.', true];
  }
}
