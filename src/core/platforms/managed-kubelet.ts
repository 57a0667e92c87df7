// What GKE and AKS have in common: each takes a closed list of the kubelet's settings, and sets the rest itself.
import { withValue, type Located } from '../formats/located.ts';
import { lifetimeOf } from '../kubelet/release.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { isObject } from '../values/json.ts';
import { readFields, type FieldTable, type Placed } from './pool-fields.ts';

/** A name that is not in the table may be new, unless it is the kubelet's own. */
export function readClosedList(map: Located, table: FieldTable, platform: string, diagnostics: Diagnostic[]): Placed[] {
  if (!isObject(map.value)) return readFields(map, table, { platform, unknown: 'growing' }, diagnostics);
  const entries = Object.entries(map.value).filter(([name]) => {
    if (Object.hasOwn(table, name) || !lifetimeOf('fields', name)) return true;
    const own = ownName(table, name);
    const fix = own === undefined ? `Remove it: this file of ${platform} cannot set it.` : `Write ${own}.`;
    diagnostics.push(diagnose('platform-refuses', map.at([name], 'key'), `${platform} has no setting ${name}.`, fix));
    return false;
  });
  return readFields(withValue(map, Object.fromEntries(entries)), table, { platform, unknown: 'growing' }, diagnostics);
}

/** The platform's name for a field of the kubelet's. */
function ownName(table: FieldTable, field: string): string | undefined {
  for (const [name, entry] of Object.entries(table)) {
    const rule = typeof entry === 'string' ? { to: entry } : entry;
    if (rule.to === field) return name;
    const inner = rule.fields && ownName(rule.fields, field);
    if (inner !== undefined) return `${name}.${inner}`;
  }
  return undefined;
}

/** The user cannot set feature gates or reserve memory for NUMA nodes: the platform does what a setting needs. */
export function unlessPlatformProvides(diagnostic: Diagnostic): Diagnostic | undefined {
  const { code, path } = diagnostic;
  const isProvided = code === 'gate-required' || code === 'reserved-memory-mismatch';
  return isProvided || (code === 'missing-setting' && path.includes('memoryManager')) ? undefined : diagnostic;
}
