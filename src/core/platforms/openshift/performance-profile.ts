// OpenShift's PerformanceProfile, read as the NodeProfile that says the same. Faults keep their own positions.
import { redirect, type Located } from '../../formats/located.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import {
  asObject,
  getAt,
  isObject,
  sameJson,
  startsWithPath,
  type Json,
  type JsonObject,
  type Path,
} from '../../values/json.ts';
import { show } from '../../values/wording.ts';
import { API_VERSION } from '../../k8s/kinds.ts';
import { clusterSettings } from './openshift-cluster.ts';
import { ANNOTATIONS, KUBELET_ANNOTATION, PREFIX, readAnnotations } from './performance-annotations.ts';
import { readProfile, type Profile } from '../../profile/profile.ts';
import { isKindLike, type DocumentReader } from '../reader.ts';

export const performanceProfileReader: DocumentReader = {
  recognise: ({ group, kind }) => group === 'performance.openshift.io' || isKindLike(kind, 'PerformanceProfile'),
  read: (document) => [{ kind: 'performance-profile', document }],
};

export const HEADER = { apiVersion: 'performance.openshift.io/v2', kind: 'PerformanceProfile' };
const SELECTORS = ['nodeSelector', 'machineConfigLabel', 'machineConfigPoolSelector'];
const OWN_TUNING_FIELDS = ['rps', 'workloadPartitioning', 'operatorAnnotations', 'generation', 'runtimePath'];

/** Where the parts of the NodeProfile stand in the PerformanceProfile. The first that matches counts. */
const PLACES: [profile: Path, original: Path][] = [
  [
    ['spec', 'nodeSelector', 'matchLabels'],
    ['spec', 'nodeSelector'],
  ],
  [
    ['spec', 'openshift', 'role'],
    ['spec', 'nodeSelector'],
  ],
  [['spec', 'openshift'], ['spec']],
  [['spec', 'tuning'], ['spec']],
];

/** `cluster` holds other objects of the same input that bear on the profile, such as its MachineConfigPool. */
export function readPerformanceProfile(
  document: Located,
  cluster: readonly Located[],
  diagnostics: Diagnostic[],
): Profile {
  const given = getAt(document.value, ['spec']);
  const { nodeSelector, machineConfigLabel, machineConfigPoolSelector, ...tuning } = asObject(given);
  diagnostics.push(...checkHeader(document), ...checkSelectors(document));
  for (const field of OWN_TUNING_FIELDS.filter((name) => name in tuning)) {
    const message = `A PerformanceProfile has no field ${field}.`;
    diagnostics.push(
      diagnose(
        'unknown-field',
        document.at(['spec', field], 'key'),
        message,
        'Remove it, or convert the file with init --from.',
      ),
    );
    delete tuning[field];
  }

  const { isPaused, ...annotated } = readAnnotations(document, diagnostics);
  const { poolLabels, defaultRuntime, isPartitioned } = clusterSettings(cluster, asObject(nodeSelector));
  const spec = {
    nodeSelector: { matchLabels: withLowerCaseDomains(nodeSelector, document, diagnostics) },
    kubelet: { config: kubeletFragment(document, diagnostics) },
    tuning: {
      cpu: {},
      ...tuning,
      ...annotated,
      ...(isPartitioned && { workloadPartitioning: true }),
    },
    openshift: {
      role: roleOf(nodeSelector),
      defaultRuntime,
      machineConfigLabel,
      machineConfigPoolSelector: machineConfigPoolSelector ?? poolLabels,
    },
    ...(isPaused && { rollout: { paused: true } }),
  };
  const metadata = { name: getAt(document.value, ['metadata', 'name']) };
  const value = JSON.parse(JSON.stringify({ apiVersion: API_VERSION, kind: 'NodeProfile', metadata, spec })) as Json;

  const profile = readProfile(
    redirect(value, (path) => [document, originalPath(path)]),
    diagnostics,
  );
  const uid = getAt(document.value, ['metadata', 'uid']);
  return { ...profile, performanceProfile: { uid: typeof uid === 'string' && uid !== '' ? uid : undefined } };
}

function originalPath(path: Path): Path {
  if (startsWithPath(path, ['spec', 'kubelet'])) return [...ANNOTATIONS, KUBELET_ANNOTATION, ...path.slice(3)];
  if (startsWithPath(path, ['spec', 'tuning', 'operatorAnnotations'])) {
    return [...ANNOTATIONS, ...path.slice(3, 4).map((name) => `${PREFIX}${name}`)];
  }
  const [from = [], to = []] = PLACES.find(([prefix]) => startsWithPath(path, prefix)) ?? [];
  return [...to, ...path.slice(from.length)];
}

/** OpenShift lets a domain in capitals through here, although no node can have such a label. */
function withLowerCaseDomains(
  labels: Json | undefined,
  document: Located,
  diagnostics: Diagnostic[],
): Json | undefined {
  if (!isObject(labels)) return labels;
  const entries = Object.entries(labels).map(([key, value]) => {
    const lowered = key.replace(/^[\w.-]+\//, (domain) => domain.toLowerCase());
    if (lowered !== key) {
      const message = `A label's domain must be in lower case, so ${key} is read as ${lowered}.`;
      diagnostics.push(
        diagnose('needs-attention', document.at(['spec', 'nodeSelector', key], 'key'), message, 'Write it that way.'),
      );
    }
    return [lowered, value] as const;
  });
  return Object.fromEntries(entries);
}

function roleOf(nodeSelector: Json | undefined): string | undefined {
  const [key = ''] = Object.keys(asObject(nodeSelector));
  return /^[^/]+\/(\w[\w.-]*)$/.exec(key)?.[1];
}

function* checkHeader(document: Located): Iterable<Diagnostic> {
  for (const [key, wanted] of Object.entries(HEADER)) {
    const found = getAt(document.value, [key]);
    if (found !== wanted) {
      yield diagnose(
        'wrong-kind',
        document.at([key]),
        `${key} is ${show(found)}, not ${wanted}.`,
        `Write ${key}: ${wanted}.`,
      );
    }
  }
}

function* checkSelectors(document: Located): Iterable<Diagnostic> {
  const keysOf = (field: string): string[] => {
    const labels = getAt(document.value, ['spec', field]);
    return isObject(labels) ? Object.keys(labels) : [];
  };
  for (const field of SELECTORS.filter((name) => keysOf(name).length > 1)) {
    yield diagnose(
      'invalid-value',
      document.at(['spec', field]),
      `spec.${field} may have only one entry.`,
      'Keep one label.',
    );
  }
  const at = document.at(['spec', 'nodeSelector']);
  const [key] = keysOf('nodeSelector');
  const namesPool = keysOf('machineConfigLabel').length > 0 && keysOf('machineConfigPoolSelector').length > 0;
  if (key === undefined) {
    yield diagnose(
      'missing-setting',
      at,
      'spec.nodeSelector is required.',
      'Add one label, such as node-role.kubernetes.io/worker-cnf: "".',
    );
  } else if (!namesPool && key.split('/').length !== 2) {
    const fix = 'Use a key of the form domain/role, or give both machineConfigLabel and machineConfigPoolSelector.';
    yield diagnose('invalid-value', at, `The pool's role cannot be read from the label ${show(key)}.`, fix);
  }
}

function kubeletFragment(document: Located, diagnostics: Diagnostic[]): JsonObject | undefined {
  const path = [...ANNOTATIONS, KUBELET_ANNOTATION];
  const text = getAt(document.value, path);
  if (text === undefined) return undefined;
  let reason = 'it is not an object';
  try {
    const parsed: unknown = JSON.parse(text as string, (key, value: unknown) =>
      key === '__proto__' ? undefined : value,
    );
    if (isObject(parsed)) return parsed;
  } catch (error) {
    reason = typeof text === 'string' ? jsonFault(error as Error) : 'it is not text';
  }
  const fix = `Write a JSON object as text, such as '{"maxPods": 100}'.`;
  diagnostics.push(
    diagnose('syntax', document.at(path), `The annotation ${KUBELET_ANNOTATION} is not valid: ${reason}.`, fix),
  );
  return undefined;
}

/** Some of the parser's messages quote the text, which may hold a header. */
function jsonFault({ message }: Error): string {
  return message.includes('"') ? 'it is not JSON' : message;
}

/** Unlike NodeProfiles, PerformanceProfiles do not merge, so two may not select the same nodes. */
export function selectorClashes(profiles: readonly Profile[]): Diagnostic[] {
  const selectorOf = ({ spec }: Profile): JsonObject | undefined => spec.value.nodeSelector?.matchLabels;
  const all = profiles.filter(
    (profile) => profile.performanceProfile && Object.keys(selectorOf(profile) ?? {}).length > 0,
  );
  return all.flatMap((profile, index) => {
    const other = all
      .slice(0, index)
      .find((earlier) => earlier.name !== profile.name && sameJson(selectorOf(earlier), selectorOf(profile)));
    if (!other) return [];
    const message = `${profile.name} has the same nodeSelector as the PerformanceProfile ${other.name}.`;
    return [diagnose('profile-conflict', profile.spec.at(['nodeSelector']), message, 'Give each pool one profile.')];
  });
}
