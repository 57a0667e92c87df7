// How two effective configurations differ, and what the difference costs.
import { costOfChanging, type ChangeCost } from '../../kubelet/cost.ts';
import { fieldOfFlag, FILE_FLAGS } from '../../kubelet/flag-fields.ts';
import type { EffectiveConfig } from '../../kubelet/layers.ts';
import type { Release } from '../../kubelet/release.ts';
import { reservedCpu, sum } from '../../kubelet/reservations.ts';
import { sameSetting } from '../../kubelet/same-setting.ts';
import { startOf, type Position } from '../../values/diagnostic.ts';
import {
  compareText,
  formatPath,
  getAt,
  leaves,
  sameJson,
  type Json,
  type JsonObject,
  type Path,
} from '../../values/json.ts';
import { divideUp, ONE } from '../../values/quantity.ts';
import { show } from '../../values/wording.ts';
import { isSecretField, redactField } from './secrets.ts';

export interface SettingChange extends ChangeCost {
  /** A field's path, or `--flag` where there is no field. */
  name: string;
  /** Empty for a flag. */
  path: Path;
  before: Json | undefined;
  after: Json | undefined;
  at: Position;
}

export const SECRET_FIELD = 'staticPodURLHeader';

const CHECKPOINTS: Readonly<Record<string, readonly string[]>> = {
  cpu_manager_state: ['cpuManagerPolicy', 'cpuManagerPolicyOptions', 'reservedSystemCPUs'],
  memory_manager_state: ['memoryManagerPolicy', 'reservedMemory'],
};

export function kubeletChanges(before: EffectiveConfig, after: EffectiveConfig, release: Release): SettingChange[] {
  const nowhere = startOf('the kubelet');
  const paths = new Map([...leaves(before.config), ...leaves(after.config)].map(([path]) => [formatPath(path), path]));
  const movesCpus = movesReservedCpus(before.config, after.config);

  const changes: SettingChange[] = [];
  for (const [name, path] of paths) {
    const values = { before: getAt(before.config, path), after: getAt(after.config, path) };
    if (isEmptyMap(values.before) || isEmptyMap(values.after)) continue;
    if (sameSetting(path, values.before, values.after, release)) continue;
    const origin = after.originOf(path);
    const costsAs = movesCpus && name.endsWith('Reserved.cpu') ? 'reservedSystemCPUs' : String(path[0]);
    changes.push({ name, path, ...values, ...costOfChanging(costsAs), at: 'at' in origin ? origin.at : nowhere });
  }
  for (const flag of new Set([...before.flags.keys(), ...after.flags.keys()])) {
    const [old, given] = [before.flags.get(flag), after.flags.get(flag)];
    if (fieldOfFlag(flag) || FILE_FLAGS.includes(flag)) continue;
    const values =
      flag === 'root-dir'
        ? { before: rootDirOf(before), after: rootDirOf(after) }
        : { before: old?.value, after: given?.value };
    if (sameJson(values.before, values.after)) continue;
    const name = `--${flag}`;
    changes.push({ name, path: [], ...values, ...costOfChanging(name), at: given?.at ?? nowhere });
  }
  return changes.sort((a, b) => compareText(a.name, b.name));
}

/** The other side's keys, if it has any, are compared one by one. */
function isEmptyMap(value: Json | undefined): boolean {
  return sameJson(value, {});
}

/** The static policy sets whole CPUs aside, so it is their number that its checkpoint depends on. */
function movesReservedCpus(before: JsonObject, after: JsonObject): boolean {
  const count = (config: JsonObject): bigint => divideUp(sum(reservedCpu(config) ?? []), ONE);
  return after.cpuManagerPolicy === 'static' && count(before) !== count(after);
}

export function rootDirOf({ flags }: EffectiveConfig): string {
  const given = flags.get('root-dir')?.value;
  return typeof given === 'string' ? given : '/var/lib/kubelet';
}

/** The checkpoints with which a kubelet would refuse to start after these changes. */
export function staleCheckpoints(changes: readonly SettingChange[], rootDir: string): string[] {
  const fields = changes.map(({ name, path, cost }) =>
    name.endsWith('Reserved.cpu') && cost === 'drain' ? 'reservedSystemCPUs' : String(path[0]),
  );
  return Object.entries(CHECKPOINTS)
    .filter(([, causes]) => causes.some((cause) => fields.includes(cause)))
    .map(([file]) => `${rootDir}/${file}`);
}

export function describeSetting({ name, path, before, after }: SettingChange): string {
  if (path[0] === SECRET_FIELD) return `${SECRET_FIELD}: changed (not shown)`;
  const field = String(path[0]);
  const text = (value: Json | undefined): string => (value === undefined ? 'unset' : show(redactField(field, value)));
  if (isSecretField(field) && text(before) === text(after)) return `${name}: changed (not shown)`;
  return `${name}: ${text(before)} -> ${text(after)}`;
}

/** The changes that `/configz` does not show. */
export function missingFromConfigz(changes: readonly SettingChange[], configz: JsonObject, release: Release): string[] {
  // With reservedSystemCPUs the kubelet rewrites both CPU reservations.
  const isRewritten = (name: string): boolean => name.endsWith('Reserved.cpu') && Boolean(configz.reservedSystemCPUs);
  return changes
    .filter(({ name, path }) => path.length > 0 && !isSecretField(String(path[0])) && !isRewritten(name))
    .filter(({ path, after }) => !sameSetting(path, after, getAt(configz, path), release))
    .map(({ name, path, after }) => `${name} is ${show(getAt(configz, path))}, not ${show(after)}`);
}

/** The fields of `/configz` that `missingFromConfigz` reads. They are copied into a NodeState, so none is secret. */
export function fieldsToConfirm(changes: readonly SettingChange[]): string[] {
  const fields = changes.flatMap(({ path }) => path.slice(0, 1).map(String));
  return [...new Set([...fields, 'reservedSystemCPUs'])].filter((field) => !isSecretField(field));
}
