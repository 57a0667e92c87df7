// Compares two values of a kubelet setting by meaning, not by spelling.
import { formatCpuSet, parseCpuSet } from '../values/cpu-set.ts';
import { parseDuration } from '../values/duration.ts';
import { getAt, isObject, sameJson, type Json, type JsonObject, type Path } from '../values/json.ts';
import { parseQuantity } from '../values/quantity.ts';
import { isUnsetZero } from './decode.ts';
import { keepsZero, scalarOf, typeAt } from './field-type.ts';
import type { Release } from './release.ts';

/** Fields that are plain text to the decoder, but hold sizes. */
const SIZE_FIELDS = [
  'kubeReserved',
  'systemReserved',
  'evictionHard',
  'evictionSoft',
  'evictionMinimumReclaim',
  'containerLogMaxSize',
];

/** Whether two values of a field mean the same: `90s` and `1m30s`, `1Gi` and `1024Mi`, or zero and nothing. */
export function sameSetting(path: Path, a: Json | undefined, b: Json | undefined, release: Release): boolean {
  return sameJson(meaningOf(a, path, release), meaningOf(b, path, release));
}

function meaningOf(value: Json | undefined, path: Path, release: Release): Json | undefined {
  if (value === undefined || value === null) return undefined;
  if (Array.isArray(value)) {
    const items = value.map((item, index) => meaningOf(item, [...path, index], release) ?? null);
    return items.length > 0 ? items : undefined;
  }
  if (isObject(value)) {
    const members: JsonObject = {};
    for (const key of Object.keys(value)) {
      const member = meaningOf(getAt(value, [key]), [...path, key], release);
      if (member !== undefined) members[key] = member;
    }
    return Object.keys(members).length > 0 ? members : undefined;
  }

  const type = typeAt(release.fields, path);
  const isMapValue = typeAt(release.fields, [...path.slice(0, -1), '*']) !== undefined;
  if (!isMapValue && isUnsetZero(value, type)) return undefined;
  const scalar = scalarOf(type);
  const text = String(value);
  if (scalar === 'duration-or-nanoseconds' && typeof value === 'number') return text;
  if (scalar?.startsWith('duration') || path[0] === 'evictionSoftGracePeriod') {
    return String(parseDuration(text) ?? text);
  }
  if (scalar === 'quantity' || SIZE_FIELDS.includes(String(path[0]))) {
    const size = parseQuantity(text);
    return size === 0n && !isMapValue && !keepsZero(type) ? undefined : String(size ?? text);
  }
  const cpus = path[0] === 'reservedSystemCPUs' ? parseCpuSet(text) : undefined;
  return cpus === undefined ? value : formatCpuSet(cpus);
}
