// How our settings take effect on a kubelet whose files we do not own: a drop-in, and a wrapper around its command.
import { withValue, type Located } from '../formats/located.ts';
import type { Position } from '../values/diagnostic.ts';
import { asObject, getAt, leaves, own, sortedEntries, type JsonObject } from '../values/json.ts';
import type { Nanos } from '../values/quantity.ts';
import { formatTaint, parseTaint, taintIdentity, TAINTS_FLAG, type Taint } from '../k8s/taint.ts';
import type { FlagUse } from './command-line.ts';
import { CONFIG_HEADER, withoutHeader } from './decode.ts';
import { fieldOfFlag, flagOfField } from './flag-fields.ts';
import { isSwitch, pairSeparator } from './flag-values.ts';
import type { KubeletSetup } from './layers.ts';
import type { Release } from './release.ts';
import { GATES_FLAG, joinRemovals, withoutRemoved, type Removals } from './removals.ts';

/** The kubelet settings that a profile asks for. */
export interface KubeletSettings {
  config: Located<JsonObject>;
  /** Only flags that no field can stand in for. */
  flags: Located<Record<string, string>>;
  /** What the image sets and the kubelet must not get. Our own settings are not affected. */
  removals?: Located<Removals> | undefined;
  /** Which `fields` (`FIELD` or `FIELD.KEY`) are defaults of ours, and the `memory` of which a threshold is a share. */
  fitted?: { fields: string[]; memory: Nanos | undefined };
  /** Do not clear the reserved cgroups beside reservedSystemCPUs, since the node is known to have none. */
  leavesCgroups?: boolean;
}

/**
 * One edit of the image's own command line. `wrapSetup` below and wrap.sh must agree on them:
 * - `drop` and `drop-switch` remove every use of a flag that would hide our value
 * - `remove` removes every use of a flag that this release may not know, and `remove-gate` a gate from flags and files
 * - `extend` repeats a map flag with one of our keys, but only if the flag is there: adding it would replace the files' map
 * - `join` adds a taint to those of the flag, if the flag is there
 * - `add` appends a flag
 */
export interface WrapperRule {
  action: 'drop' | 'drop-switch' | 'remove' | 'remove-gate' | 'extend' | 'join' | 'add';
  flag: string;
  text?: string;
  at: Position;
}

export interface KubeletOverride {
  /** Absent when only flags change. */
  dropIn: Located<JsonObject> | undefined;
  rules: WrapperRule[];
}

/** `extraTaints` are in `settings.config` too; they join the image's taints instead of replacing them. */
export function planOverride(
  settings: KubeletSettings,
  extraTaints: readonly Taint[],
  release: Release,
): KubeletOverride {
  // Older kubelets ignore resolvConf in a drop-in, and the flag works on all.
  const { resolvConf, ...fields } = withoutHeader(settings.config.value);
  const rules = [
    ...(settings.removals ? removalRules(settings.removals) : []),
    ...rulesForFields(withValue(settings.config, fields), extraTaints, release),
  ];
  if (typeof resolvConf === 'string') {
    rules.push(...rulesForFlag('resolv-conf', resolvConf, settings.config.at(['resolvConf']), release));
  } else if (resolvConf !== undefined) {
    fields.resolvConf = resolvConf;
  }
  for (const [flag, text] of sortedEntries(settings.flags.value)) {
    rules.push(...rulesForFlag(flag, text, settings.flags.at([flag], 'key'), release));
  }
  // The image's drop-ins lose their gates in the folder that the wrapper builds for ours.
  const needsDropIn = Object.keys(fields).length > 0 || rules.some(({ action }) => action === 'remove-gate');
  return { dropIn: needsDropIn ? withValue(settings.config, { ...CONFIG_HEADER, ...fields }) : undefined, rules };
}

export function removalRules(removals: Located<Removals>): WrapperRule[] {
  const { removeFlags = [], removeFeatureGates = [] } = joinRemovals(removals.value);
  const at = (list: keyof Removals, name: string): Position =>
    removals.at([list, removals.value[list]?.indexOf(name) ?? 0]);
  return [
    ...removeFlags.map((flag): WrapperRule => ({ action: 'remove', flag, at: at('removeFlags', flag) })),
    ...removeFeatureGates.map((text): WrapperRule => ({
      action: 'remove-gate',
      flag: GATES_FLAG,
      text,
      at: at('removeFeatureGates', text),
    })),
  ];
}

function rulesForFields(config: Located<JsonObject>, extraTaints: readonly Taint[], release: Release): WrapperRule[] {
  const flags = new Set(leaves(config.value).map(([path]) => flagOfField(path)));
  return [...flags]
    .filter((flag) => flag !== undefined)
    .sort()
    .flatMap((flag): WrapperRule[] => {
      const path = fieldOfFlag(flag)!;
      const value = getAt(config.value, path);
      const type = own(release.flags, flag);
      if (flag === TAINTS_FLAG && extraTaints.length > 0) {
        return extraTaints.map((taint) => ({ action: 'join', flag, text: formatTaint(taint), at: config.at(path) }));
      }
      if (type !== 'map' && type !== 'switches') return [dropRule(flag, config.at(path), release)];
      return sortedEntries(asObject(value)).map(([key, item]) => {
        const text = `${key}${pairSeparator(flag)}${typeof item === 'string' ? item : JSON.stringify(item)}`;
        return { action: 'extend', flag, text, at: config.at([...path, key]) };
      });
    });
}

function rulesForFlag(flag: string, text: string, at: Position, release: Release): WrapperRule[] {
  const add: WrapperRule = { action: 'add', flag, text, at };
  return own(release.flags, flag) === 'map' ? [add] : [dropRule(flag, at, release), add];
}

function dropRule(flag: string, at: Position, release: Release): WrapperRule {
  return { action: isSwitch(own(release.flags, flag)) ? 'drop-switch' : 'drop', flag, at };
}

/** What the kubelet sees once the override is in place. */
export function wrapSetup(image: KubeletSetup, { dropIn, rules }: KubeletOverride): KubeletSetup {
  const setup = withoutRemoved(image, {
    removeFlags: rules.filter(({ action }) => action === 'remove').map(({ flag }) => flag),
    removeFeatureGates: rules.flatMap(({ action, text }) => (action === 'remove-gate' ? (text ?? []) : [])),
  });
  const dropped = new Set(rules.filter(({ action }) => action.startsWith('drop')).map(({ flag }) => flag));
  const flags: FlagUse[] = setup.flags.filter(({ name }) => !dropped.has(name));
  for (const { action, flag, text, at } of rules) {
    const last = flags.findLast(({ name }) => name === flag);
    if (action === 'add' || (action === 'extend' && last)) flags.push({ name: flag, text, at });
    if (action === 'join' && last) flags.push({ name: flag, text: joinTaint(last.text ?? '', text!), at });
  }
  return { file: setup.file, dropIns: dropIn ? [...(setup.dropIns ?? []), dropIn] : setup.dropIns, flags };
}

/** The kubelet refuses two taints with one key and effect, so the image's own stays. */
function joinTaint(list: string, taint: string): string {
  const present = list
    .split(',')
    .map(parseTaint)
    .filter((item) => item !== undefined);
  const isPresent = present.map(taintIdentity).includes(taintIdentity(parseTaint(taint)!));
  if (isPresent) return list;
  return list === '' ? taint : `${list},${taint}`;
}

/** The rules as wrap.sh reads them, one a line. */
export function formatRules(rules: readonly WrapperRule[]): string {
  return rules.map(({ action, flag, text }) => `${action} --${flag}${text === undefined ? '' : `=${text}`}\n`).join('');
}
