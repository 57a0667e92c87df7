// Converts an effective kubelet configuration into a profile's `kubelet` block.
import { isUnsetZero } from '../kubelet/decode.ts';
import { typeAt } from '../kubelet/field-type.ts';
import { fieldOfFlag } from '../kubelet/flag-fields.ts';
import { formatPairs } from '../kubelet/flag-values.ts';
import type { EffectiveConfig } from '../kubelet/layers.ts';
import type { Release } from '../kubelet/release.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import {
  formatPath,
  getAt,
  isObject,
  leaves,
  own,
  setAt,
  sortKeys,
  type Json,
  type JsonObject,
} from '../values/json.ts';
import { asField } from '../profile/fold-flags.ts';
import type { ProfileSpec } from '../profile/schema.ts';

const ONE_NODE = 'it describes one node, and a profile is for many';
const IMAGE_OWNS = "it belongs to the image's own unit";

/** Settings that make no sense in a profile, and why. */
const NOT_CARRIED: Readonly<Record<string, string>> = {
  '--node-ip': ONE_NODE,
  '--hostname-override': ONE_NODE,
  providerID: ONE_NODE,
  podCIDR: ONE_NODE,
  '--config': IMAGE_OWNS,
  '--config-dir': IMAGE_OWNS,
  '--kubeconfig': IMAGE_OWNS,
  '--bootstrap-kubeconfig': IMAGE_OWNS,
};

const RELATIVE_TO_MAIN_FILE = [
  'staticPodPath',
  'authentication.x509.clientCAFile',
  'tlsCertFile',
  'tlsPrivateKeyFile',
  'resolvConf',
];

/** The part of an effective configuration that somebody wrote, as a profile's `kubelet`. */
export function kubeletFromEffective(
  effective: EffectiveConfig,
  release: Release,
  diagnostics: Diagnostic[],
): NonNullable<ProfileSpec['kubelet']> {
  const isCarried = (name: string, at: Position): boolean => {
    const reason = own(NOT_CARRIED, name);
    if (reason) {
      diagnostics.push(diagnose('left-out', at, `${name} is not in the profile: ${reason}.`, 'Leave it where it is.'));
    }
    return reason === undefined;
  };

  const config: JsonObject = {};
  for (const [path, value] of leaves(effective.config)) {
    const origin = effective.originOf(path);
    // A profile's thresholds always merge, and the field would be ignored in its drop-in.
    if (origin.layer === 'default' || path[0] === 'mergeDefaultEvictionSettings') continue;
    const isPlaceholder = origin.layer !== 'flag' && (isObject(value) || isGeneratedZero(path, value, release));
    if (!isPlaceholder && isCarried(formatPath(path), origin.at)) setAt(config, path, value);
  }
  switchOffOmittedSignals(config, effective, release);
  diagnostics.push(...relativePaths(effective));
  // A main file gets this by default, but a drop-in comes after the defaults.
  if (config.maxParallelImagePulls !== undefined) config.serializeImagePulls = effective.config.serializeImagePulls!;

  const flags: Record<string, string> = {};
  for (const [flag, { value, at }] of effective.flags) {
    const field = fieldOfFlag(flag);
    if (asField(flag, value, release) || !isCarried(`--${flag}`, at)) continue;
    if (field) setAt(config, field, undefined);
    flags[flag] = formatPairs(value);
  }
  return { config: sortKeys(config), flags };
}

/** A main file or a flag switches a default signal off by leaving it out, but a profile's maps merge. */
function switchOffOmittedSignals(config: JsonObject, effective: EffectiveConfig, release: Release): void {
  for (const signal of Object.keys(release.defaults.evictionHard as JsonObject)) {
    if (getAt(effective.config, ['evictionHard', signal]) === undefined) setAt(config, ['evictionHard', signal], '0%');
  }
}

function relativePaths(effective: EffectiveConfig): Diagnostic[] {
  return RELATIVE_TO_MAIN_FILE.flatMap((field) => {
    const [value, origin] = [getAt(effective.config, field.split('.')), effective.originOf(field.split('.'))];
    if (origin.layer !== 'file' || typeof value !== 'string' || value === '' || value.startsWith('/')) return [];
    const message = `${field} is relative to this file's folder on the node, and in a profile would name another place.`;
    return [diagnose('cannot-express', origin.at, message, 'Write an absolute path.')];
  });
}

/** kubeadm writes `0s`, `""` and `0` for fields that nobody has set. */
function isGeneratedZero(path: readonly (string | number)[], value: Json, release: Release): boolean {
  const isMapValue = typeAt(release.fields, [...path.slice(0, -1), '*']) !== undefined;
  if (path.at(-1) === 'infoBufferSize') return value === '0';
  // Port 0 closes the read-only port of a flags-only kubelet, so it is worth keeping.
  return (
    !isMapValue && path[0] !== 'readOnlyPort' && value !== false && isUnsetZero(value, typeAt(release.fields, path))
  );
}
