// Shares the kubelet's settings out among a node's registration and a kubeadm patch, so that no flag hides one.
import type { Gap } from '../../ensure/node-config.ts';
import { formatTaint, taintIdentity, TAINTS_FLAG, type Taint } from '../../k8s/taint.ts';
import { withoutHeader } from '../../kubelet/decode.ts';
import { fieldOfFlag } from '../../kubelet/flag-fields.ts';
import { formatPairs, pairSeparator } from '../../kubelet/flag-values.ts';
import type { KubeletSettings } from '../../kubelet/override.ts';
import type { Release } from '../../kubelet/release.ts';
import { GATES_FLAG } from '../../kubelet/removals.ts';
import { LIMITS } from '../../platforms/cluster-api/cluster-api-tables.ts';
import { normaliseFlag } from '../../profile/fold-flags.ts';
import { LABELS_FLAG } from '../../profile/node-labels.ts';
import { asObject, clone, getAt, isObject, listAt, own, sameJson, setAt, sortedEntries } from '../../values/json.ts';
import type { Json, JsonObject } from '../../values/json.ts';
import type { BodyEditor, Flag } from './capi-body.ts';
import { JINJA } from './capi-host.ts';

/** One item of a list with commas. A comma within a placeholder, as in `${LABELS:=a=1,b=2}`, ends none. */
const ITEM = /(?:\$\{[^{}]*\}|\{\{[^{}]*\}\}|[^,])+/g;
/** kubeadm gives a control-plane node this taint only while its registration has no list of taints. */
const CONTROL_PLANE_TAINT = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };

export interface Registration {
  editor: BodyEditor;
  phase: string;
  isControlPlane: boolean;
  release: Release;
  gaps: Gap[];
  notes: string[];
}

/** Edits the phase's nodeRegistration, and returns the fields that are left for the patch. */
export function register(settings: KubeletSettings, registration: Registration): JsonObject {
  const { editor, phase } = registration;
  const { registerWithTaints = [], containerRuntimeEndpoint, ...fields } = clone(withoutHeader(settings.config.value));
  const taints = listAt(registerWithTaints, []) as Taint[];
  const { removeFlags = [], removeFeatureGates = [] } = settings.removals?.value ?? {};

  const present = editor.flags(phase).filter(({ name }) => !removeFlags.includes(normaliseFlag(name)));
  const hasTaintsFlag = present.some(({ name }) => normaliseFlag(name) === TAINTS_FLAG);
  const ours = carriedFlags(settings, registration.gaps);
  const labels = ours.find(({ name }) => name === LABELS_FLAG)?.value.split(',') ?? [];
  const theirs = present.flatMap(({ name, value }): Flag[] => {
    const flag = normaliseFlag(name);
    const path = fieldOfFlag(flag);
    const type = own(registration.release.flags, flag);
    const join = (items: string[], removed?: readonly string[]): Flag[] =>
      withItems({ name, value }, items, removed ?? [], registration);
    if (flag === LABELS_FLAG) return join(labels);
    if (flag === TAINTS_FLAG) return join(taints.map(formatTaint));
    const wanted = path && (path[0] === 'containerRuntimeEndpoint' ? containerRuntimeEndpoint : getAt(fields, path));
    if (path && (type === 'map' || type === 'switches')) {
      // Such a flag replaces the file's whole map, so our keys join it.
      const pairs = sortedEntries(asObject(wanted));
      const items = pairs.map(([key, item]) => key + pairSeparator(flag) + formatPairs(item));
      if (wanted !== undefined) setAt(fields, path, undefined);
      return join(items, flag === GATES_FLAG ? removeFeatureGates : []);
    }
    if (wanted === undefined) return [{ name, value }];
    registration.notes.push(`The flag ${name} is taken out of ${phase}, since it would hide the profile's value.`);
    return [];
  });

  const hasLabelsFlag = theirs.some(({ name }) => normaliseFlag(name) === LABELS_FLAG);
  const newLabels = hasLabelsFlag ? [] : withItems({ name: LABELS_FLAG, value: '' }, labels, [], registration);
  const plain = ours.filter(({ name }) => name !== LABELS_FLAG);
  const merged = editor.merge(`${phase} flag`, theirs, plain, ({ name }) => normaliseFlag(name));
  editor.setFlags(phase, [...merged, ...newLabels]);
  // Such a flag would hide the list.
  setTaints(hasTaintsFlag ? [] : taints, registration);
  setSocket(containerRuntimeEndpoint, registration);

  for (const gate of removeFeatureGates) {
    if (getAt(settings.config.value, ['featureGates', gate]) === undefined) setAt(fields, ['featureGates', gate], null);
  }
  return fields;
}

function carriedFlags({ flags }: KubeletSettings, gaps: Gap[]): Flag[] {
  return sortedEntries(flags.value).flatMap(([name, value]) => {
    // kubeadm joins the flags with spaces in an environment file, and systemd splits them there again.
    const isWord = !/[\s"'\\$`]/.test(value) && !JINJA.test(value);
    if (isWord && value.length <= LIMITS.flagValue) return [{ name, value }];
    const problem = isWord
      ? `takes at most ${LIMITS.flagValue} characters for`
      : 'cannot pass a blank, quote, backslash, $ or Jinja in';
    const message = `Cluster API ${problem} the value of --${name}.`;
    gaps.push({ name: name === LABELS_FLAG ? 'labels' : 'kubelet.flags', message, origin: flags.at([name], 'key') });
    return [];
  });
}

/** A flag whose value is a list with commas. It goes with its last item, since an empty one would hide the file's map. */
function withItems(flag: Flag, ours: string[], removed: readonly string[], { editor, phase }: Registration): Flag[] {
  const name = normaliseFlag(flag.name);
  const keyOf = (item: string): string =>
    name === TAINTS_FLAG ? item.replace(/=.*:/, ':') : item.replace(/[<=].*/s, '').trim();
  const before: string[] = flag.value.match(ITEM) ?? [];
  const kept = before.filter((item) => !removed.includes(keyOf(item)));
  const items = editor.merge(`${phase} ${name}`, kept, ours, keyOf);
  if (items.length === 0) return before.length > 0 || name === LABELS_FLAG ? [] : [flag];
  return [sameJson(items, before) ? flag : { name: flag.name, value: items.join(',') }];
}

/** The list is never removed: on a control plane an empty one means something else than none. */
function setTaints(taints: Taint[], { editor, phase, isControlPlane }: Registration): void {
  const path = [phase, 'nodeRegistration', 'taints'];
  const written = getAt(editor.body, path) ?? undefined;
  if (written === undefined && taints.length === 0) return;
  const before = written === undefined && isControlPlane ? [CONTROL_PLANE_TAINT] : listAt(written, []).filter(isObject);
  setAt(editor.body, path, editor.merge(`${phase} taint`, before as Taint[], taints, taintIdentity));
}

/** kubeadm puts criSocket, or the socket that it finds, over the file's endpoint. */
function setSocket(endpoint: Json | undefined, { editor, phase }: Registration): void {
  const path = [phase, 'nodeRegistration', 'criSocket'];
  const wasAdded = editor.wasAdded(phase, 'criSocket');
  if (typeof endpoint !== 'string') return wasAdded ? editor.put(path, '') : undefined;
  if (wasAdded || getAt(editor.body, path) === undefined) editor.record(phase, 'criSocket');
  editor.put(path, endpoint);
}
