// What GKE and AKS have in common: each takes a closed list of the kubelet's settings, and sets the rest itself.
import { withValue, type Located } from '../formats/located.ts';
import { lifetimeOf } from '../kubelet/release.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { isObject, setAt, type Json, type JsonObject, type Path } from '../values/json.ts';
import { parseQuantity, type Nanos } from '../values/quantity.ts';
import { listOf, show } from '../values/wording.ts';
import { readFields, type FieldRule, type FieldTable, type Placed } from './pool-fields.ts';
import { platformConfig, type KubeletLayer } from './pool.ts';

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

/** How many of a unit a quantity is, if that is a whole number. */
export function wholeUnits(value: Json, unit: Nanos): number | undefined {
  const amount = typeof value === 'string' ? parseQuantity(value) : undefined;
  if (amount === undefined || amount % unit !== 0n) return undefined;
  const count = Number(amount / unit);
  return Number.isSafeInteger(count) ? count : undefined;
}

/** A rule for a value that has two forms, each pair with the platform's first. */
export function either(to: string | Path, ...forms: (readonly [theirs: Json, ours: Json])[]): FieldRule {
  return {
    to,
    read: (value) => forms.find(([theirs]) => theirs === value)?.[1],
    write: (value) => forms.find(([, ours]) => ours === value)?.[0],
    takes: listOf(
      forms.map(([, ours]) => show(ours)),
      'or',
    ),
  };
}

export const HUGE_PAGE_ARGUMENT = 'transparent_hugepage';

/** The mode of transparent huge pages, which in a profile is a kernel argument. */
export function hugePageMode(nameOf: (mode: string) => string): FieldRule {
  const forms = ['always', 'madvise', 'never'].map((mode) => [nameOf(mode), `${HUGE_PAGE_ARGUMENT}=${mode}`] as const);
  return { ...either(['kernelArguments', 0], ...forms), oneOf: forms.map(([name]) => name) };
}

/** What a field needs in order to work, and the platform therefore sets along with it. */
export const COMES_WITH: readonly { field: string; path: Path; value: Json }[] = [
  { field: 'cpuCFSQuotaPeriod', path: ['featureGates', 'CustomCPUCFSQuotaPeriod'], value: true },
  { field: 'crashLoopBackOff', path: ['featureGates', 'KubeletCrashLoopBackOffMax'], value: true },
  { field: 'imageMaximumGCAge', path: ['featureGates', 'ImageMaximumGCAge'], value: true },
  { field: 'maxParallelImagePulls', path: ['serializeImagePulls'], value: false },
];

/** The user's settings, over what the platform sets along with them. */
export function withProvided(platform: string, config: Located<JsonObject>): KubeletLayer[] {
  const provided: JsonObject = {};
  for (const { field, path, value } of COMES_WITH) {
    if (Object.hasOwn(config.value, field)) setAt(provided, path, value);
  }
  return [platformConfig(platform, provided), { config }];
}

/** The user cannot set feature gates or reserve memory for NUMA nodes: the platform does what a setting needs. */
export function unlessPlatformProvides(diagnostic: Diagnostic): Diagnostic | undefined {
  const { code, path } = diagnostic;
  const isProvided = code === 'gate-required' || code === 'reserved-memory-mismatch';
  return isProvided || (code === 'missing-setting' && path.includes('memoryManager')) ? undefined : diagnostic;
}
