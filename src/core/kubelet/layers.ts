// Layers a main file, drop-ins and flags into the effective configuration.
import type { Located } from '../formats/located.ts';
import { diagnose, describePosition, type Diagnostic, type Position } from '../values/diagnostic.ts';
import {
  addAll,
  asObject,
  clone,
  formatPath,
  getAt,
  isObject,
  keysOf,
  leaves,
  mergeByKey,
  setAt,
} from '../values/json.ts';
import type { Json, JsonObject, Path } from '../values/json.ts';
import { formatBytes, parseQuantity } from '../values/quantity.ts';
import { show, showAt } from '../values/wording.ts';
import { parseFlags, type FlagUse, type FlagValue } from './command-line.ts';
import { decodeConfig, isUnsetZero } from './decode.ts';
import { applyDefaults, LEGACY_DEFAULTS } from './defaults.ts';
import { isMapType, typeAt } from './field-type.ts';
import { fieldOfFlag, FLAGS_WITH_DEAD_FIELDS } from './flag-fields.ts';
import { checkGateChoices } from './gates.ts';
import type { Release } from './release.ts';
import { sameSetting } from './same-setting.ts';
import { WriteLog } from './write-log.ts';

/** Everything that configures one kubelet. */
export interface KubeletSetup {
  /** The `--config` file. Without one, the kubelet keeps its old command-line defaults. */
  file?: Located | undefined;
  /** The `--config-dir` files in the kubelet's order; absent without that flag. */
  dropIns?: readonly Located[] | undefined;
  flags: readonly FlagUse[];
}

export type Origin = { layer: 'default' } | { layer: 'file' | 'drop-in' | 'flag'; at: Position };

export interface EffectiveConfig {
  /** What `/configz` would show, but for spelling: compare values with `sameSetting`. */
  config: JsonObject;
  /** Every flag that was given, with or without a field. */
  flags: ReadonlyMap<string, FlagValue>;
  /** The layer that won a value. For a map, the last layer that wrote to it. */
  originOf(path: Path, part?: 'key'): Origin;
  /** Faults found on the way, and values that a later layer hides. `checkKubelet` adds the rules. */
  diagnostics: Diagnostic[];
}

/** Layers defaults, the file, the drop-ins and the flags exactly as this kubelet release does. */
export function layerConfig(setup: KubeletSetup, release: Release): EffectiveConfig {
  const layers = new Layers(setup.flags, release);
  if (setup.file) layers.loadFile(setup.file);
  else layers.loadLegacyDefaults();
  if (setup.dropIns) layers.mergeDropIns(setup.dropIns);
  layers.applyFlags();
  return layers;
}

class Layers implements EffectiveConfig {
  config: JsonObject = {};
  readonly diagnostics: Diagnostic[] = [];
  readonly flags: Map<string, FlagValue>;
  private readonly writes = new WriteLog();

  constructor(
    uses: readonly FlagUse[],
    private readonly release: Release,
  ) {
    this.flags = parseFlags(uses, release, this.diagnostics);
  }

  originOf(path: Path, part?: 'key'): Origin {
    const write = this.writes.lastTouching(path);
    if (!write?.source || write.layer === 'default') return { layer: 'default' };
    return { layer: write.layer, at: write.source.at(path, part) };
  }

  loadLegacyDefaults(): void {
    this.config = clone(LEGACY_DEFAULTS);
    applyDefaults(this.config, undefined, this.release);
  }

  loadFile(file: Located): void {
    this.config = decodeConfig(file, 'file', this.release, this.diagnostics);
    for (const [path, value] of leaves(this.config)) {
      if (!this.isEmptyStruct(path, value)) this.writes.push({ path, layer: 'file', source: file });
    }
    this.fillDefaults();

    const { evictionHard, mergeDefaultEvictionSettings } = this.config;
    const defaults = clone(this.release.defaults.evictionHard as JsonObject);
    if (!isObject(evictionHard)) this.config.evictionHard = defaults;
    else if (mergeDefaultEvictionSettings === true) this.config.evictionHard = { ...defaults, ...evictionHard };
  }

  mergeDropIns(dropIns: readonly Located[]): void {
    const { dropInsPatchFileForm } = this.release.behaviours;
    this.passThroughJson();
    for (const dropIn of dropIns) {
      const patch = decodeConfig(dropIn, 'drop-in', this.release, this.diagnostics);
      for (const [path, value] of leaves(patch)) this.patch(path, value, dropIn);
    }
    if (dropInsPatchFileForm) this.fillDefaults();
  }

  applyFlags(): void {
    for (const flag of FLAGS_WITH_DEAD_FIELDS) this.resetField(flag);
    for (const [flag, given] of this.flags) {
      const path = fieldOfFlag(flag);
      if (path && !hasNoEffect(flag, given.value)) this.applyFlag(flag, path, given);
    }
    this.checkGates();
  }

  /** With `--config-dir` the kubelet writes its configuration as JSON and reads it back, which changes it a little. */
  private passThroughJson(): void {
    const { enforceNodeAllocatable, reservedMemory } = this.config;
    if (this.release.behaviours.dropInsPatchFileForm && Array.isArray(enforceNodeAllocatable)) {
      if (enforceNodeAllocatable.length === 0) delete this.config.enforceNodeAllocatable;
    }
    for (const reservation of Array.isArray(reservedMemory) ? reservedMemory : []) {
      const limits = getAt(reservation, ['limits']);
      if (!isObject(limits)) continue;
      for (const [name, size] of Object.entries(limits)) limits[name] = formatBytes(parseQuantity(size as string)!);
    }
  }

  private patch(path: Path, value: Json, dropIn: Located): void {
    const ignoredBecause = this.whyDropInIgnores(path, value);
    if (ignoredBecause) {
      const [message, fix] = ignoredBecause;
      this.diagnostics.push(diagnose('ignored-value', dropIn.at(path), message, fix));
      if (path[0] !== 'mergeDefaultEvictionSettings') return;
    }
    // An empty map changes nothing that is there.
    if (isObject(value) && getAt(this.config, path) !== undefined) return;
    if (value === null && getAt(this.config, path) === undefined) return;
    setAt(this.config, path, value ?? undefined);
    if (this.isEmptyStruct(path, value)) return;
    this.writes.push(value === null ? { path, layer: 'default' } : { path, layer: 'drop-in', source: dropIn });
  }

  /** `logging: {}` sets nothing, and must not be taken for the origin of the defaults inside it. */
  private isEmptyStruct(path: Path, value: Json): boolean {
    return isObject(value) && !isMapType(typeAt(this.release.fields, path));
  }

  private whyDropInIgnores(path: Path, value: Json): [message: string, fix: string] | undefined {
    if (path[0] === 'mergeDefaultEvictionSettings' && value === true) {
      const fix = 'Remove it: thresholds in a drop-in or a profile always merge with those below.';
      return ['mergeDefaultEvictionSettings works only in the main configuration file.', fix];
    }
    if (this.release.behaviours.dropInsPatchFileForm) return undefined;
    if (value === null) return ['This kubelet ignores null in a drop-in.', 'Write the value that you want.'];
    if (path[0] !== 'resolvConf') return undefined;
    return ['This kubelet ignores resolvConf in a drop-in.', 'Set it in the main file, or with --resolv-conf.'];
  }

  private resetField(flag: string): void {
    const path = fieldOfFlag(flag)!;
    const origin = getAt(this.config, path) === true ? this.originOf(path) : undefined;
    if (!origin || origin.layer === 'default') return;
    setAt(this.config, path, undefined);
    if (this.flags.has(flag)) return;
    const message = `The kubelet resets ${formatPath(path)} to false after it has read its files.`;
    this.diagnostics.push(diagnose('ignored-value', origin.at, message, `Use the flag --${flag}.`));
  }

  private applyFlag(flag: string, path: Path, { value, at, keysAt }: FlagValue): void {
    const source = { at: (asked: Path): Position => keysAt?.get(String(asked[path.length])) ?? at };
    const below = getAt(this.config, path);
    const mergesByKey = flag === 'feature-gates' && isObject(value);
    const appends = flag === 'vmodule' && Array.isArray(below) && Array.isArray(value);
    let result = value;
    if (mergesByKey) result = mergeByKey(asObject(below), value);
    if (appends) result = [...below, ...value];

    if (!appends) this.reportHidden(flag, path, result, at);
    setAt(this.config, path, clone(result));
    const written = mergesByKey ? Object.keys(value).map((gate) => [...path, gate]) : [path];
    for (const writtenPath of written) this.writes.push({ path: writtenPath, layer: 'flag', source });
  }

  private reportHidden(flag: string, path: Path, result: Json, flagAt: Position): void {
    const below = getAt(this.config, path);
    const isMap = isMapType(typeAt(this.release.fields, path));
    const parts: Path[] = isMap ? keysOf(below).map((key) => [key]) : [[]];
    for (const part of parts) {
      const full = [...path, ...part];
      const [lost, winner] = [getAt(below, part), getAt(result, part)];
      if (lost === undefined || sameSetting(full, lost, winner, this.release)) continue;
      const origin = this.originOf(full);
      if (origin.layer === 'default' || (!isMap && isUnsetZero(lost, typeAt(this.release.fields, full)))) continue;

      const outcome =
        winner === undefined ? 'replaces the whole map, leaving it unset' : `sets it to ${showAt(full, winner)}`;
      const message = `${formatPath(full)} has no effect: --${flag} (${describePosition(flagAt)}) ${outcome}.`;
      const fix = `Remove --${flag}, or put the value there. A NodeProfile overcomes the flag by itself.`;
      this.diagnostics.push(diagnose('hidden-by-flag', origin.at, message, fix));
    }
  }

  private fillDefaults(): void {
    if (this.release.behaviours.checksGatesOnLoad) this.checkGates();
    const [fromFlag, fromFiles] = [this.flags.get('feature-gates')?.value, this.config.featureGates];
    const gates = mergeByKey(asObject(fromFlag), asObject(fromFiles));

    const before = { ...this.config };
    for (const path of applyDefaults(this.config, gates, this.release)) {
      const origin = this.originOf(path);
      // Generated files are full of "0s" and "", so only a zero count is taken as meant.
      if (origin.layer !== 'default' && getAt(before, path) === 0 && getAt(this.config, path) !== 0) {
        const message = `${formatPath(path)}: 0 means the default, ${show(getAt(this.config, path))}.`;
        this.diagnostics.push(
          diagnose('zero-means-default', origin.at, message, 'Write the value that you want, or remove it.'),
        );
      }
      this.writes.push({ path, layer: 'default' });
    }
  }

  private checkGates(): void {
    const positionOf = (gate: string): Position =>
      (this.originOf(['featureGates', gate], 'key') as { at: Position }).at;
    addAll(this.diagnostics, checkGateChoices(this.config.featureGates, positionOf, this.release));
  }
}

/** Values that leave the field as it is. `--seccomp-default` can only switch its field on. */
function hasNoEffect(flag: string, value: Json): boolean {
  if (flag === 'address' || flag === 'healthz-bind-address') return value === '';
  if (flag === 'reserved-memory') return Array.isArray(value) && value.length === 0;
  return flag === 'seccomp-default' && value === false;
}
