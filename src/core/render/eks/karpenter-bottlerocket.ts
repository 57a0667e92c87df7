// Divides a profile between spec.kubelet and the TOML of an EC2NodeClass for Bottlerocket.
import type { Gap } from '../../ensure/node-config.ts';
import { TEXT_START, within, withValue, type Located } from '../../formats/located.ts';
import { editToml, type TomlChange } from '../../formats/toml-edit.ts';
import { KUBERNETES_SETTINGS, SETTING_NAMES } from '../../platforms/bottlerocket/bottlerocket-settings.ts';
import { poolOfSettings } from '../../platforms/bottlerocket/bottlerocket.ts';
import { asMap, newParts } from '../../platforms/eks/eks-nodes.ts';
import { DROPPED_SETTINGS, KUBELET_FIELDS, TEXT_SETTINGS } from '../../platforms/eks/karpenter-fields.ts';
import { cpuHintsFor } from '../../platforms/eks/karpenter-prediction.ts';
import { checkLimits, PLATFORM } from '../../platforms/eks/karpenter.ts';
import { embeddedToml, type EmbeddedText } from '../../platforms/pool-embedded.ts';
import { assemble, readFields, writeFields } from '../../platforms/pool-fields.ts';
import { hasSecretValue } from '../../profile/references.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { clone, getAt, isObject, leaves, mergeByKey, own, sameJson } from '../../values/json.ts';
import type { Json, JsonObject, Path } from '../../values/json.ts';
import { bottlerocketSettings, bottlerocketToml } from '../bottlerocket/bottlerocket-settings.ts';
import type { FamilyOutput, NodeClass } from './karpenter-family.ts';
import type { TargetRequest } from '../target.ts';
import { PLATFORMS_PART, sizeWarning } from '../user-data/user-data-size.ts';

type Table = Located<JsonObject>;

const NAMES: Readonly<Record<string, string>> = SETTING_NAMES;
/** Bottlerocket ignores the policy without the reservation. */
const DEPENDS_ON: Readonly<Record<string, string>> = { 'memory-manager-policy': 'memory-manager-reserved-memory' };
/** Second names of settings. Bottlerocket refuses user data that has both names of one. */
const ALIASES: Readonly<Record<string, string>> = { 'kernel-parameters': 'kernel', credentials: 'creds' };
/** Each use of these kernel parameters adds to the earlier ones. */
const REPEATABLE_PARAMETERS = ['console', 'memmap', 'modprobe.blacklist'];

export function writeBottlerocket(request: TargetRequest, nodeClass: NodeClass): FamilyOutput {
  const { spec } = request.profile;
  const { settings: given, gaps, notes, diagnostics } = bottlerocketSettings(request);
  const settings = withValue(given, clone(given.value));
  const kubernetes = asMap(within(settings, ['kubernetes']));
  if (!nodeClass.isCustom) gaps.push(...takeOutDropped(kubernetes));
  const read = poolOfSettings(withValue(settings, clone(settings.value)), newParts(diagnostics));

  const config = assemble(
    kubernetes,
    readFields(kubernetes, KUBERNETES_SETTINGS, { platform: PLATFORM, unknown: 'open' }, []),
  );
  const fields = assemble(config, writeFields(config, KUBELET_FIELDS, PLATFORM, diagnostics).placed);
  checkLimits(fields, diagnostics);
  const users = nodeClass.userData && embeddedToml(nodeClass.userData, diagnostics)?.value;
  const kubelet: JsonObject = {};
  for (const [field, value] of Object.entries(fields.value)) {
    const name = own(NAMES, field) ?? field;
    const inToml = getAt(users, ['settings', 'kubernetes', name]);
    // Karpenter puts each map of spec.kubelet in place of the TOML's, so the user's other keys have to come along.
    const present = nodeClass.isCustom ? inToml : (own(nodeClass.kubelet.value, field) ?? inToml);
    const merged = isObject(present) && isObject(value) ? { ...present, ...askedFor(field, value, request) } : value;
    kubelet[field] = merged;
    if (!nodeClass.isCustom && inToml === undefined) delete kubernetes.value[name];
    else if (isObject(merged)) kubernetes.value[name] = merged;
    else if (!nodeClass.isCustom && TEXT_SETTINGS.includes(name)) {
      kubernetes.value[name] = [merged].flat().map(String).join();
    }
  }

  const userData = tomlWith(settings.value, nodeClass.userData, users, diagnostics);
  const hasSecret = hasSecretValue(spec.value);
  return {
    kubelet: mergeByKey(kubelet, cpuHintsFor(config.value) ?? {}),
    userData,
    mode: hasSecret ? 0o600 : 0o644,
    gaps,
    notes,
    diagnostics: [...diagnostics, ...sizeWarning(userData ?? '', spec.at([]), nodeClass.isCustom ? 0 : PLATFORMS_PART)],
    pools: read.kind === 'pool' ? [read.pool] : [],
  };
}

/** Takes the settings that Karpenter would not pass on out of the table. */
function takeOutDropped(settings: Table): Gap[] {
  const table = settings.value;
  const isDropped = (name: string): boolean =>
    DROPPED_SETTINGS.includes(own(DEPENDS_ON, name) ?? name) ||
    (name === NAMES.clusterDNS && [table[name]].flat().length > 1);
  return Object.keys(table)
    .filter(isDropped)
    .map((name) => {
      const field = Object.keys(NAMES).find((each) => NAMES[each] === name) ?? name;
      const what = field === 'clusterDNS' ? 'more than one address of clusterDNS' : (own(DEPENDS_ON, name) ?? name);
      delete table[name];
      return {
        name: `kubelet.config.${field}`,
        message: `Karpenter does not pass ${what} on to Bottlerocket, so ${field} would not take effect.`,
        origin: settings.at([name], 'key'),
        fix: 'Use amiFamily: Custom',
      };
    });
}

/** Without the default thresholds, which fill up a new map. A map that the user has keeps its own choice of signals. */
function askedFor(field: string, map: JsonObject, { config }: TargetRequest): JsonObject {
  if (field !== 'evictionHard') return map;
  const isAsked = (key: string): boolean => getAt(config.kubelet.config.value, [field, key]) !== undefined;
  return Object.fromEntries(Object.entries(map).filter(([key]) => isAsked(key)));
}

/** `undefined` if there is nothing to add. */
function tomlWith(
  settings: JsonObject,
  userData: EmbeddedText | undefined,
  users: JsonObject | undefined,
  diagnostics: Diagnostic[],
): string | undefined {
  const changes = leaves({ settings })
    .filter(([, value]) => !isObject(value))
    .map(([ours, value]): TomlChange => {
      const path = asUserSpells(ours, users);
      return { path, value: joined(path, getAt(users, path), value) };
    });
  if (changes.length === 0) return undefined;
  if (!userData) return bottlerocketToml(settings);
  const text = users && editToml(userData.text, changes);
  if (users && text === undefined) {
    const message = "The profile's settings cannot be added to this TOML without changing what the rest means.";
    diagnostics.push(diagnose('not-editable', userData.at(TEXT_START), message, 'Write its tables as [headers].'));
  }
  return text;
}

function asUserSpells(path: Path, users: JsonObject | undefined): Path {
  const alias = own(ALIASES, String(path[2]));
  return alias && getAt(users, [...path.slice(0, 2), alias]) !== undefined ? path.with(2, alias) : path;
}

function joined([, table, , name]: Path, present: Json | undefined, ours: Json): Json {
  if (table === 'container-registry') return withUsersRegistries(present, ours);
  const isRepeatable = table === 'boot' && REPEATABLE_PARAMETERS.includes(String(name));
  if (!isRepeatable || !Array.isArray(present) || !Array.isArray(ours)) return ours;
  return [...present.filter((value) => !ours.includes(value)), ...ours];
}

/** Mirrors and credentials are lists with an item for each registry. In the older form, mirrors are a map. */
function withUsersRegistries(present: Json | undefined, ours: Json): Json {
  if (!Array.isArray(ours) || present === undefined) return ours;
  const theirs = isObject(present)
    ? Object.entries(present).map(([registry, endpoint]) => ({ registry, endpoint }))
    : [present].flat();
  const isFor = (item: Json) => (other: Json) => sameJson(getAt(item, ['registry']), getAt(other, ['registry']));
  return [...theirs.map((item) => ours.find(isFor(item)) ?? item), ...ours.filter((item) => !theirs.some(isFor(item)))];
}
