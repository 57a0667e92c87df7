// kind's Cluster: its kubeadm patches, its containerd patches and its nodes' images.
import { itemsAt, within, withValue, type Located } from '../../formats/located.ts';
import { CONFIG_HEADER, withoutHeader } from '../../kubelet/decode.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, keysOf, leaves, mergeByKey, sameJson, type Json, type JsonObject } from '../../values/json.ts';
import { valueAt, type Timeline } from '../../values/version.ts';
import { chooseFrom, closest } from '../../values/wording.ts';
import { kubeadmDefaults, misplacedFields, registrationFlags } from './kubeadm-node.ts';
import { jsonPatchLayers, mergePatchLayers, type PatchNotes } from './kubeadm-patches.ts';
import { kubeadmDialect } from './kubeadm.ts';
import { reportMisplaced, type Layout } from '../misplaced.ts';
import { embeddedYaml, textAt, type EmbeddedText } from '../pool-embedded.ts';
import { assemble, checkValue, unknownName } from '../pool-fields.ts';
import { platformConfig, versionAt, type ConfigLayer, type FlagLayer, type Pool, type PoolVersion } from '../pool.ts';
import type { Input } from '../reader.ts';

const KIND_CONFIG: JsonObject = {
  cgroupRoot: '/kubelet',
  failSwapOn: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'nodefs.available': '0%', 'nodefs.inodesFree': '0%', 'imagefs.available': '0%' },
};

/** The API of the kubeadm file that kind writes. A patch that names another is not applied. */
const WRITTEN_API: Timeline<string> = {
  0: 'kubeadm.k8s.io/v1beta1',
  15: 'kubeadm.k8s.io/v1beta2',
  23: 'kubeadm.k8s.io/v1beta3',
  36: 'kubeadm.k8s.io/v1beta4',
};
const CURRENT_APIS = Object.values(WRITTEN_API).slice(-2);
/** Patches that name both are meant for images of either kind, each of which ignores one. */
const CRI_PLUGINS = ['io.containerd.grpc.v1.cri', 'io.containerd.cri.v1.'];

const [INIT, JOIN, KUBELET] = ['InitConfiguration', 'JoinConfiguration', 'KubeletConfiguration'] as const;
const TARGETS = [INIT, JOIN, KUBELET, 'ClusterConfiguration', 'KubeProxyConfiguration'];
const NODE_PATCHES = ['kubeadmConfigPatches', 'kubeadmConfigPatchesJSON6902'];
const CLUSTER_PATCHES = [...NODE_PATCHES, 'containerdConfigPatches', 'containerdConfigPatchesJSON6902'];

const LAYOUT: Layout = {
  platform: 'kind',
  outline: { nodes: { kubeadmConfigPatches: true }, kubeadmConfigPatches: true },
  home: 'kubeadmConfigPatches',
};

interface KindNode {
  node: Located;
  version: PoolVersion | undefined;
  patches: Located[];
}

function ofKind(patches: readonly Located[], kind: string): Located[] {
  return patches.filter(({ value }) => getAt(value, ['kind']) === kind);
}

export function readKind(cluster: Located, diagnostics: Diagnostic[]): Input[] {
  const notes: PatchNotes = { diagnostics, skipped: [] };
  const shared = patchesOf(cluster, CLUSTER_PATCHES, notes);
  const nodes = itemsAt(cluster, ['nodes']).map((node) => ({
    node,
    version: imageVersion(node),
    patches: patchesOf(node, NODE_PATCHES, notes),
  }));
  reportMisplaced(cluster, LAYOUT, diagnostics);
  if (nodes.length === 0) nodes.push({ node: withValue(cluster, {}), version: undefined, patches: [] });
  const first = nodes.find(({ node }) => getAt(node.value, ['role']) !== 'worker') ?? (nodes[0] as KindNode);

  const gates = within(cluster, ['featureGates']);
  const configs: ConfigLayer[] = [
    ...(gates.value === null ? [] : [{ config: assemble(cluster, [[['featureGates'], gates]]) }]),
    ...kubeletLayers(cluster, shared, notes),
    ...kubeletLayers(first.node, first.patches, notes),
  ];
  const containerd = containerdPatches(cluster, notes);
  const serveBothVersions = CRI_PLUGINS.every((plugin) => containerd.some(({ text }) => text.includes(plugin)));

  const pools = new Map<string, Pool>();
  for (const each of nodes) {
    const phase = each === first ? INIT : JOIN;
    diagnostics.push(...unreadPatches(each, phase, configs));
    const flags = flagLayer(ofKind([...shared, ...each.patches], phase), each.version, diagnostics);
    const labels = within(each.node, ['labels']);
    const key = JSON.stringify([each.version?.minor, flags.args, labels.value]);
    if (pools.has(key)) continue;
    pools.set(key, {
      format: 'kind Cluster',
      name: each === first ? 'control-plane' : `node-${nodes.indexOf(each) + 1}`,
      at: cluster.at([]),
      version: each.version,
      layers: [kubeadmDefaults(), platformConfig('kind', KIND_CONFIG), ...configs, flags],
      containerd,
      skipped: notes.skipped,
      labels: { maps: [labels] },
      adjust: (found) => (serveBothVersions && found.code === 'containerd-ignores' ? asWarning(found) : found),
    });
  }
  return [...pools.values()].map((pool) => ({ kind: 'pool', pool }));
}

/** A custom image's tag, such as `1.2`, need not be a Kubernetes version. */
function imageVersion(node: Located): PoolVersion | undefined {
  const image = getAt(node.value, ['image']);
  return typeof image === 'string' && /:v1\.\d\d\./.test(image) ? versionAt(node, ['image']) : undefined;
}

function patchesOf(owner: Located, known: readonly string[], { diagnostics, skipped }: PatchNotes): Located[] {
  for (const name of keysOf(owner.value)) {
    const field = within(owner, [name]);
    if (known.includes(name)) {
      if (field.value !== null) checkValue(field, { type: 'list' }, 'kind', diagnostics);
    } else if (closest(name, CLUSTER_PATCHES) !== undefined) {
      diagnostics.push(...unknownName(owner, name, known, { platform: 'kind', unknown: 'refused' }));
    }
  }
  const operations = itemsAt(owner, ['kubeadmConfigPatchesJSON6902']);
  for (const patch of [...ofKind(operations, INIT), ...ofKind(operations, JOIN)]) {
    skipped.push({ at: patch.at([]), reason: "a JSON patch of a node's registration is not followed" });
  }

  const patches = itemsAt(owner, ['kubeadmConfigPatches']).flatMap((item) => {
    const text = checkValue(item, { type: 'string' }, 'kind', diagnostics) ? textAt(item, []) : undefined;
    return text ? embeddedYaml(text, diagnostics) : [];
  });
  for (const patch of patches) {
    const kind = getAt(patch.value, ['kind']);
    if (kind === 'ClusterConfiguration') diagnostics.push(...misplacedFields(patch).map(asWarning));
    if (typeof kind === 'string' && TARGETS.includes(kind)) continue;
    const message = 'kind does not apply this patch: its kind is none of those in the kubeadm file.';
    const fix = chooseFrom(typeof kind === 'string' ? kind : '', TARGETS);
    diagnostics.push(diagnose('ignored-value', patch.at(['kind']), message, fix));
  }
  return patches;
}

/** The patches that kind applies. Some files hold one for each API, so the others are then no fault. */
function matching(patches: readonly Located[], apis: readonly string[], diagnostics: Diagnostic[]): Located[] {
  const applied = patches.filter(({ value }) => ['', ...apis].includes(apiOf(value)));
  if (applied.some(({ value }) => apiOf(value) !== '')) return applied;
  for (const patch of patches.filter((each) => !applied.includes(each))) {
    const message = `kind does not apply this patch, because its apiVersion is not ${apis.join(' or ')}.`;
    const found = diagnose('ignored-value', patch.at(['apiVersion']), message, 'Remove apiVersion.');
    // With no image named, the file may be for an old kind.
    diagnostics.push(apis.length > 1 ? asWarning(found) : found);
  }
  return applied;
}

function apiOf(patch: Json): string {
  const api = getAt(patch, ['apiVersion']);
  return typeof api === 'string' ? api : '';
}

function kubeletLayers(owner: Located, patches: readonly Located[], notes: PatchNotes): ConfigLayer[] {
  const merges = matching(ofKind(patches, KUBELET), [CONFIG_HEADER.apiVersion], notes.diagnostics);
  const operations = ofKind(itemsAt(owner, ['kubeadmConfigPatchesJSON6902']), KUBELET).flatMap((item) => {
    const text = textAt(item, ['patch']);
    return text ? embeddedYaml(text, notes.diagnostics) : [];
  });
  return [
    ...merges.flatMap((patch) => mergePatchLayers(patch, notes)),
    ...operations.flatMap((patch) => jsonPatchLayers(patch, notes)),
  ];
}

function flagLayer(
  patches: readonly Located[],
  version: PoolVersion | undefined,
  diagnostics: Diagnostic[],
): FlagLayer {
  const written = version && valueAt(WRITTEN_API, version.minor);
  const args = matching(patches, written ? [written] : CURRENT_APIS, diagnostics).flatMap((patch) => {
    const named = apiOf(patch.value);
    const dialect = kubeadmDialect(named || (written ?? 'a kind patch'));
    // kind converts the map of a patch that names no API.
    const shape = named === '' && dialect.shape === 'list' ? undefined : dialect.shape;
    return registrationFlags(patch, { ...dialect, shape }, diagnostics);
  });
  // A later patch replaces a flag, where the kubelet would join the two.
  return { args: [...new Map(args.map((arg) => [arg.text.split('=')[0], arg])).values()] };
}

/** The first control-plane node runs `kubeadm init`. The others join, and get its KubeletConfiguration. */
function unreadPatches({ patches }: KindNode, phase: string, configs: readonly ConfigLayer[]): Diagnostic[] {
  const unread = phase === INIT ? JOIN : INIT;
  const registrations = ofKind(patches, unread)
    .filter(({ value }) => getAt(value, ['nodeRegistration']) !== undefined && ofKind(patches, phase).length === 0)
    .map((patch) => {
      const message = `This node ${phase === INIT ? 'starts' : 'joins'} the cluster, so it does not read its ${unread}.`;
      return diagnose('ignored-value', patch.at(['kind']), message, `Write kind: ${phase}.`);
    });
  if (phase === INIT) return registrations;

  const inForce = configs.reduce((all, { config }) => mergeByKey(all, withoutHeader(config.value)), KIND_CONFIG);
  const differs = ({ value }: Located): boolean =>
    leaves(withoutHeader(value)).some(
      ([path, leaf]) => path[0] !== 'metadata' && !sameJson(leaf, getAt(inForce, path)),
    );
  const message = 'This KubeletConfiguration has no effect: every node gets that of the first control-plane node.';
  const fix = "Move it to the cluster's kubeadmConfigPatches, or use kubeletExtraArgs in a JoinConfiguration.";
  const kubelets = ofKind(patches, KUBELET).filter(differs);
  return [...registrations, ...kubelets.map((patch) => diagnose('ignored-value', patch.at(['kind']), message, fix))];
}

function containerdPatches(cluster: Located, { diagnostics, skipped }: PatchNotes): EmbeddedText[] {
  for (const patch of itemsAt(cluster, ['containerdConfigPatchesJSON6902'])) {
    skipped.push({ at: patch.at([]), reason: "a JSON patch of containerd's configuration is not followed" });
  }
  return itemsAt(cluster, ['containerdConfigPatches']).flatMap((item) =>
    checkValue(item, { type: 'string' }, 'kind', diagnostics) ? (textAt(item, []) ?? []) : [],
  );
}
