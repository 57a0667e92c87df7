// Fills in the kubelet's default values.
import { clone, getAt, leaves, own, setAt, type Json, type JsonObject, type Path } from '../values/json.ts';
import { isUnsetZero } from './decode.ts';
import { typeAt, type FieldType } from './field-type.ts';
import { isGateOn } from './gates.ts';
import type { Release } from './release.ts';

/** Defaults that exist only while a gate is on. */
export const GATED_DEFAULTS = [
  { path: ['crashLoopBackOff', 'maxContainerRestartPeriod'], gate: 'KubeletCrashLoopBackOffMax', value: '5m0s' },
  {
    path: ['imagePullCredentialsVerificationPolicy'],
    gate: 'KubeletEnsureSecretPulledImages',
    value: 'NeverVerifyPreloadedImages',
  },
];

/** What a kubelet without `--config` uses in place of the defaults. It also has no eviction thresholds. */
export const LEGACY_DEFAULTS: JsonObject = {
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  readOnlyPort: 10255,
};

interface Default {
  path: Path;
  type: FieldType | undefined;
  value: Json;
}

const tables = new WeakMap<Release, Default[]>();

/** `evictionHard` is left out: it is filled in once, as the main file is loaded. */
function defaultsOf(release: Release): Default[] {
  let table = tables.get(release);
  if (!table) {
    const { evictionHard: _evictionHard, ...rest } = release.defaults;
    table = leaves(rest).map(([path, value]) => ({ path, value, type: typeAt(release.fields, path) }));
    tables.set(release, table);
  }
  return table;
}

/** Fills in what is not set, in place. Returns the paths whose written value gave way to a default. */
export function applyDefaults(config: JsonObject, gates: Json | undefined, release: Release): Path[] {
  const replaced: Path[] = [];
  const fill = (path: Path, type: FieldType | undefined, value: Json): void => {
    const written = getAt(config, path);
    if (written !== undefined && !isUnsetZero(written, type)) return;
    if (written !== undefined) replaced.push(path);
    setAt(config, path, clone(value));
  };

  const { nodeStatusUpdateFrequency: updates, maxParallelImagePulls: pulls, podPidsLimit: pids } = config;
  if (updates !== undefined && !isUnsetZero(updates, 'duration')) {
    fill(['nodeStatusReportFrequency'], 'duration', updates);
  }
  if (typeof pulls === 'number' && pulls > 1) fill(['serializeImagePulls'], 'bool?', false);
  if (typeof pids === 'number' && pids < 0) config.podPidsLimit = -1;

  for (const { path, type, value } of defaultsOf(release)) fill(path, type, value);
  for (const { path, gate, value } of GATED_DEFAULTS) {
    const isActive = own(release.gates, gate) !== undefined && isGateOn(gate, gates, release);
    if (isActive) fill(path, typeAt(release.fields, path), value);
  }
  return replaced;
}
