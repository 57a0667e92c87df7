// Kubelet edits that a worker pool cannot take. Gardener drains or replaces nodes only for a change of the Shoot, so
// it restarts each kubelet with ours as the node stands.
import { kubeletChanges, staleCheckpoints } from '../change/kubelet/kubelet-changes.ts';
import { applyEdits, editsToPut, type Edit } from '../formats/edit.ts';
import { withValue } from '../formats/located.ts';
import { API_GROUP } from '../k8s/kinds.ts';
import { layerConfig, type EffectiveConfig } from '../kubelet/layers.ts';
import type { Release } from '../kubelet/release.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import {
  asObject,
  formatPath,
  getAt,
  isObject,
  leaves,
  parseJson,
  sameJson,
  sortKeys,
  textIn,
} from '../values/json.ts';
import type { Json, JsonObject, Path } from '../values/json.ts';
import { listOf, show } from '../values/wording.ts';
import { inUse, type Mutation, type Subject } from './mutation.ts';
import { kubeletFieldsOf, poolNameOf } from './shoot.ts';
import { SystemContent } from './system-content.ts';
import { SystemKubelet } from './system-kubelet.ts';

/** Each guarded value that we replaced, as `{shoot, provider}`. It tells a change of the one from a change of the other. */
const RECORD = `${API_GROUP}/kubelet-overrides`;
const ANNOTATIONS = ['metadata', 'annotations'];
/** Gardener sets it each time that it writes the object afresh from the Shoot. */
const TIMESTAMP = [...ANNOTATIONS, 'gardener.cloud/timestamp'];
/** A Shoot can set these, and an in-place update waits for them. */
const SHOOT_FIELDS = ['cpuManagerPolicy', 'evictionHard', 'kubeReserved'];
const GUARDED_FIELDS = [
  ...SHOOT_FIELDS,
  'cpuManagerPolicyOptions',
  'memoryManagerPolicy',
  'reservedMemory',
  'reservedSystemCPUs',
  'systemReserved',
];
/** The node agent does not compare this one of the thresholds. */
const UNWATCHED = /^evictionHard\b.*\b(pid\.available|containerfs\.)/;

interface Kubelet {
  file: JsonObject;
  effective: EffectiveConfig;
}

interface Setting {
  name: string;
  path: Path;
}

/** `edits` are those that the profile asks for. */
export function guardPool(subject: Subject, edits: readonly Edit[], release: Release): Mutation {
  const { object } = subject;
  const stored = inUse(subject);
  const recorded = recordIn(stored);
  const untouched = { edits: [], diagnostics: [] };
  if (edits.length === 0 && Object.keys(recorded).length === 0) return untouched;

  const given = kubeletIn(subject, object.value, release);
  const wanted = kubeletIn(subject, applyEdits(object.value, edits), release);
  if (!given || !wanted) return untouched;
  const running = stored === undefined ? undefined : kubeletIn(subject, stored, release);
  const edited = differences(given, wanted);
  // Other writers send our own values back, which says nothing about the Shoot's.
  const isAfresh = !sameJson(getAt(stored, TIMESTAMP), getAt(object.value, TIMESTAMP));

  const diagnostics = [...overriddenInShoot(subject, edited), ...checkCgroupDriver(subject, given, wanted, running)];
  if (running) {
    const isOurs = ({ name, path }: Setting): boolean => {
      const [ofShoot, last] = ['shoot', 'provider'].map((side) => getAt(recorded, [name, side]));
      const isShootChanged = isAfresh && ofShoot !== undefined && !sameJson(ofShoot, valueAt(given, path));
      if (isShootChanged && SHOOT_FIELDS.includes(String(path[0]))) return false;
      // A later webhook may have replaced our value. Then neither keeping nor dropping it changes the nodes.
      if (edited.some((each) => each.name === name)) return !sameJson(last, valueAt(wanted, path));
      return sameJson(last, valueAt(running, path));
    };
    const ours = differences(running, wanted).filter(isOurs);
    diagnostics.push(...harmTo(subject, ours, running, wanted, release));
  }

  const record = isAfresh ? {} : stillInEffect(recorded, wanted);
  for (const { name, path } of edited) {
    if (!GUARDED_FIELDS.includes(String(path[0]))) continue;
    const known = isAfresh ? undefined : getAt(recorded, [name, 'shoot']);
    record[name] = { shoot: known === undefined ? valueAt(given, path) : known, provider: valueAt(wanted, path) };
  }
  return { edits: editsToRecord(object.value, record), diagnostics };
}

function kubeletIn({ object }: Subject, value: Json, release: Release): Kubelet | undefined {
  const kubelet = new SystemKubelet(new SystemContent(withValue(object, value)), release, object.at(['spec']));
  const file = kubelet.base.file?.value;
  return kubelet.isReadable && isObject(file) ? { file, effective: layerConfig(kubelet.base, release) } : undefined;
}

function valueAt({ effective }: Kubelet, path: Path): Json {
  return getAt(effective.config, path) ?? null;
}

function settingsOf(...kubelets: Kubelet[]): Setting[] {
  const paths = kubelets.flatMap(({ effective }) => leaves(effective.config).map(([path]) => path));
  return [...new Map(paths.map((path) => [formatPath(path), path]))].map(([name, path]) => ({ name, path }));
}

function differsInFile(before: Kubelet, after: Kubelet, path: Path): boolean {
  return !sameJson(getAt(before.file, path), getAt(after.file, path));
}

function differences(before: Kubelet, after: Kubelet): Setting[] {
  return settingsOf(before, after).filter(({ path }) => {
    const values = [valueAt(before, path), valueAt(after, path)];
    // A map is empty on one side, and the other side's keys are compared one by one.
    if (values.some(isObject)) return false;
    return !sameJson(values[0], values[1]) || differsInFile(before, after, path);
  });
}

function overriddenInShoot({ object, cluster }: Subject, edited: readonly Setting[]): Diagnostic[] {
  const fields = kubeletFieldsOf(object.value, cluster).filter((field) => edited.some(({ path }) => path[0] === field));
  if (fields.length === 0) return [];
  const message = `The provider overrides the Shoot's ${listOf(fields)} for ${describePool(object.value)}.`;
  return [diagnose('needs-attention', object.at(['spec']), message, 'To spare that pool, set poolSelector.')];
}

function checkCgroupDriver({ object }: Subject, given: Kubelet, wanted: Kubelet, running?: Kubelet): Diagnostic[] {
  const path = ['spec', 'criConfig', 'cgroupDriver'];
  const ofRuntime = textIn(object.value, path);
  const [theirs, ours, current] = [given, wanted, running].map((each) => each && valueAt(each, ['cgroupDriver']));
  if (!ofRuntime || ours === ofRuntime || ours === theirs) return [];
  const message = `The profile's cgroupDriver is ${show(ours)}, but Gardener gives containerd ${show(ofRuntime)}, and the two have to agree.`;
  const code = ours === current ? 'needs-attention' : 'conflicting-settings';
  return [diagnose(code, object.at(path), message, 'Remove cgroupDriver from the provider.')];
}

function harmTo(
  { object }: Subject,
  ours: readonly Setting[],
  running: Kubelet,
  wanted: Kubelet,
  release: Release,
): Diagnostic[] {
  const isInPlace = isObject(getAt(object.value, ['spec', 'inPlaceUpdates']));
  const changes = kubeletChanges(running.effective, wanted.effective, release);
  return ours.flatMap(({ name, path }) => {
    const isShootField = SHOOT_FIELDS.includes(String(path[0]));
    const change = changes.filter((each) => each.name === name);
    const checkpoint = staleCheckpoints(change, '').find((file) => isInUse(file, [running, wanted]));
    let harm: string;
    if (isInPlace && isShootField && differsInFile(running, wanted, path) && !UNWATCHED.test(name)) {
      harm = "Gardener's node agent would hold back its whole configuration, for an in-place update that never starts";
    } else if (checkpoint) {
      harm = `its kubelets would restart undrained, and may not start with their old ${checkpoint.slice(1)}`;
    } else {
      return [];
    }
    const [from, to] = [running, wanted].map((each) => getAt(each.file, path) ?? valueAt(each, path) ?? undefined);
    const describe = (value: Json | undefined): string => (value === undefined ? 'unset' : show(value));
    const message = `${name} cannot change from ${describe(from)} to ${describe(to)} in ${describePool(object.value)}, which is in use: ${harm}.`;
    const fix = isShootField
      ? `Undo that change of the provider, or set the new ${path[0]} in the Shoot, so that Gardener updates the nodes.`
      : 'Undo that change of the provider, or give it only to new pools with poolSelector.';
    return [diagnose('not-editable', object.at(['spec']), message, fix)];
  });
}

/** Without a static policy on either side, a checkpoint holds nothing that could go stale. */
function isInUse(checkpoint: string, kubelets: readonly Kubelet[]): boolean {
  const field = checkpoint.endsWith('cpu_manager_state') ? 'cpuManagerPolicy' : 'memoryManagerPolicy';
  return kubelets.some(({ effective }) => textIn(effective.config, [field]).toLowerCase() === 'static');
}

function describePool(object: Json): string {
  const name = poolNameOf(object);
  return name ? `the pool ${name}` : 'this pool';
}

function recordIn(object: Json | undefined): JsonObject {
  const record = parseJson(textIn(object, [...ANNOTATIONS, RECORD]));
  return asObject(record);
}

function stillInEffect(record: JsonObject, kubelet: Kubelet): JsonObject {
  const values = new Map(settingsOf(kubelet).map(({ name, path }) => [name, valueAt(kubelet, path)]));
  const kept = Object.entries(record).filter(([name, entry]) => sameJson(getAt(entry, ['provider']), values.get(name)));
  return Object.fromEntries(kept);
}

function editsToRecord(object: Json, record: JsonObject): Edit[] {
  if (sameJson(record, recordIn(object))) return [];
  const old = getAt(object, ANNOTATIONS);
  const { [RECORD]: _old, ...annotations } = asObject(old);
  if (Object.keys(record).length > 0) annotations[RECORD] = JSON.stringify(sortKeys(record));
  return editsToPut(object, ANNOTATIONS, annotations);
}
