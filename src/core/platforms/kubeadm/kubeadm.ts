// kubeadm's own configuration file, and its ConfigMap with the kubelet's configuration.
import type { Located } from '../../formats/located.ts';
import { readYaml } from '../../formats/yaml-read.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { getAt, own, textIn } from '../../values/json.ts';
import { formatVersion, type Minor } from '../../values/version.ts';
import { chooseFrom, closest, show } from '../../values/wording.ts';
import { kubeadmDefaults, misplacedFields, missingHeader, registrationFlags, type Dialect } from './kubeadm-node.ts';
import { versionAt, type FindRelated, type Pool } from '../pool.ts';
import type { DocumentContext, DocumentReader, Input } from '../reader.ts';

/** The first and last kubeadm that reads each API, and the shape of its kubeletExtraArgs. */
const APIS: Readonly<Record<string, { since: Minor; until: Minor; shape: Dialect['shape'] }>> = {
  'kubeadm.k8s.io/v1alpha1': { since: 5, until: 11, shape: 'map' },
  'kubeadm.k8s.io/v1alpha2': { since: 11, until: 12, shape: 'map' },
  'kubeadm.k8s.io/v1alpha3': { since: 12, until: 14, shape: 'map' },
  'kubeadm.k8s.io/v1beta1': { since: 13, until: 21, shape: 'map' },
  'kubeadm.k8s.io/v1beta2': { since: 15, until: 25, shape: 'map' },
  'kubeadm.k8s.io/v1beta3': { since: 22, until: 36, shape: 'map' },
  'kubeadm.k8s.io/v1beta4': { since: 31, until: Infinity, shape: 'list' },
};

const NODE_KINDS = ['InitConfiguration', 'JoinConfiguration'];
const KINDS = [...NODE_KINDS, 'ClusterConfiguration', 'ResetConfiguration', 'UpgradeConfiguration'];
const CLUSTER_KEY = 'kubeadm/ClusterConfiguration';
const KUBELET_KEY = 'kubeadm/KubeletConfiguration';

export const kubeadmReader: DocumentReader = {
  recognise: ({ group }) => group === 'kubeadm.k8s.io',
  read: readKubeadm,
};

export const kubeadmConfigMapReader: DocumentReader = {
  recognise: ({ kind }) => kind === 'ConfigMap',
  read: readKubeadmConfigMap,
};

function isKubeadms(document: Located): boolean {
  return textIn(document.value, ['apiVersion']).startsWith('kubeadm.k8s.io/');
}

export function kubeadmDialect(api: string): Dialect {
  return { api, shape: own(APIS, api)?.shape };
}

/** A KubeletConfiguration in a kubeadm file is checked with that file's flags and version, not by itself. */
export function readKubeadmsKubelet(document: Located): Input[] {
  return [{ kind: 'related', key: KUBELET_KEY, document }];
}

/** kubeadm reads a file as a whole, so its first document stands for all. */
function readKubeadm(document: Located, diagnostics: Diagnostic[], { siblings }: DocumentContext): Input[] {
  const documents = siblings.includes(document) ? siblings.filter(isKubeadms) : [document];
  const kind = textIn(document.value, ['kind']);
  const related: Input = { kind: 'related', key: `kubeadm/${kind}`, document };
  diagnostics.push(...misspeltKind(document));
  if (document !== documents[0]) return [related];

  const cluster = documents.find((each) => textIn(each.value, ['kind']) === 'ClusterConfiguration');
  if (cluster) diagnostics.push(...misplacedFields(cluster));
  const [kubelet, ...repeats] = siblings.filter((each) => textIn(each.value, ['kind']) === 'KubeletConfiguration');
  if (kubelet) diagnostics.push(...missingHeader(kubelet));
  for (const repeat of repeats) {
    const message = 'kubeadm takes only one KubeletConfiguration from a file.';
    diagnostics.push(diagnose('extra-document', repeat.at([]), message, 'Merge the two.'));
  }

  const nodes = documents.filter((each) => NODE_KINDS.includes(textIn(each.value, ['kind'])));
  const pools = (nodes.length > 0 ? nodes : [document]).map((node): Pool => {
    const dialect = kubeadmDialect(textIn(node.value, ['apiVersion']));
    const args = nodes.includes(node) ? registrationFlags(node, dialect, diagnostics) : [];
    const hasPatches = getAt(node.value, ['patches', 'directory']) !== undefined;
    const poolWith = (clusterConfig: Located | undefined, config: Located | undefined): Pool => ({
      format: 'kubeadm configuration',
      // By their name, `init --from` takes a file's first and joining nodes for one group.
      name: nodes.length > 1 ? 'kubeadm' : undefined,
      at: node.at([]),
      version: clusterConfig && versionAt(clusterConfig, ['kubernetesVersion']),
      layers: [kubeadmDefaults(), ...(config ? [{ config }] : []), { args }],
      skipped: hasPatches
        ? [
            {
              at: node.at(['patches'], 'key'),
              reason: 'the patches lie in a folder of the node',
              overridesKubelet: true,
            },
          ]
        : [],
      faultsFor: (version, isAssumed) => documents.flatMap((each) => apiFaults(each, version, isAssumed)),
    });
    const pool = poolWith(cluster, kubelet);
    if (cluster || textIn(node.value, ['kind']) !== 'JoinConfiguration') return pool;
    // A joining node gets its version and its configuration from the cluster.
    const relate = (find: FindRelated): Pool[] => [
      poolWith(onlyNeighbour(node, find(CLUSTER_KEY)), kubelet ?? onlyNeighbour(node, find(KUBELET_KEY))),
    ];
    return { ...pool, relate };
  });
  return [related, ...pools.map((pool): Input => ({ kind: 'pool', pool }))];
}

/** kubeadm passes over a document of a kind that it does not know. */
function misspeltKind(document: Located): Diagnostic[] {
  const kind = textIn(document.value, ['kind']);
  if (KINDS.includes(kind)) return [];
  const hasSettings = getAt(document.value, ['nodeRegistration']) !== undefined;
  if (!hasSettings && closest(kind, KINDS) === undefined) return [];
  const message = 'kubeadm does not read this document: its kind is missing or unknown.';
  return [diagnose('wrong-kind', document.at(['kind']), message, chooseFrom(kind, KINDS))];
}

/** Nothing names a cluster in these files, so only a single one in the same folder is taken for the node's. */
function onlyNeighbour(node: Located, candidates: readonly Located[]): Located | undefined {
  const folderOf = (document: Located): string => document.at([]).file.replace(/[^\\/]*$/, '');
  const near = candidates.filter((each) => folderOf(each) === folderOf(node));
  return near.length === 1 ? near[0] : undefined;
}

function apiFaults(document: Located, version: Minor, isAssumed: boolean): Diagnostic[] {
  const name = textIn(document.value, ['apiVersion']);
  const at = document.at(['apiVersion']);
  const usable = Object.entries(APIS).flatMap(([each, { since, until }]) =>
    since <= version && version <= until ? [each] : [],
  );
  if (usable.includes(name)) return [];
  const api = own(APIS, name);
  if (!api) {
    return [diagnose('wrong-kind', at, `kubeadm has no API ${show(name)}.`, chooseFrom(name, usable.toReversed()))];
  }
  const [limit, remedy] =
    version < api.since
      ? [`it came with ${formatVersion(api.since)}`, `Write the file for ${usable.at(-1)}, or use a newer kubeadm.`]
      : [`${formatVersion(api.until)} was the last that did`, 'Convert the file with "kubeadm config migrate".'];
  const message = `kubeadm ${formatVersion(version)} does not read ${name}: ${limit}.`;
  const diagnostic = diagnose('wrong-kind', at, message, remedy);
  return [isAssumed ? asWarning(diagnostic) : diagnostic];
}

/** kubeadm keeps the cluster's KubeletConfiguration as text in a ConfigMap, under `data.kubelet`. */
function readKubeadmConfigMap(configMap: Located, diagnostics: Diagnostic[]): Input[] {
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
