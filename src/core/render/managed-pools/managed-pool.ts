// What the targets of GKE and AKS share: a closed list of the kubelet's settings, and flags of the pool for some others.
import { writtenArguments } from '../../ensure/argument-effects.ts';
import type { Gap } from '../../ensure/node-config.ts';
import { formatTaint, uniqueTaints, type Taint } from '../../k8s/taint.ts';
import { locatedAt, within, type Located } from '../../formats/located.ts';
import { CONFIG_HEADER } from '../../kubelet/decode.ts';
import { COMES_WITH, HUGE_PAGE_ARGUMENT } from '../../platforms/managed-kubelet.ts';
import { assemble, writeFields, type FieldTable, type Placed } from '../../platforms/pool-fields.ts';
import { dedicationTaint } from '../../profile/node-marks.ts';
import type { Profile } from '../../profile/profile.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { formatPath, getAt, isObject, leaves, sameJson, sortedEntries } from '../../values/json.ts';
import type { JsonObject, Path } from '../../values/json.ts';
import { parseArgument } from '../../values/kernel-arguments.ts';
import { normaliseSysctl } from '../../values/names.ts';

export interface ManagedPool {
  platform: string;
  kubelet: FieldTable;
  linux: FieldTable;
  /** The command that makes a pool. */
  command: string;
  maxPodsFlag: string;
  /** With its value, given the labels as `key=value`. */
  labelsFlag(labels: readonly string[]): string;
}

/** What a target has found so far. */
export interface Findings {
  gaps: Gap[];
  diagnostics: Diagnostic[];
}

/** The profile's own fields, without those that the ensurers derive: the platform derives its own. */
export function writeKubelet({ spec }: Profile, pool: ManagedPool, found: Findings): Located<JsonObject> {
  const config = within(spec, ['kubelet', 'config']);
  const { placed, rest } = writeFields(config, pool.kubelet, pool.platform, found.diagnostics);
  const isProvided = (path: Path): boolean =>
    COMES_WITH.some(
      (each) =>
        sameJson([...each.path], [...path]) &&
        getAt(config.value, path) === each.value &&
        getAt(config.value, [each.field]) !== undefined &&
        !rest.some(([field]) => field === each.field),
    );
  for (const path of rest) {
    const [field, value] = [String(path[0]), getAt(config.value, path)];
    if (value === null || Object.hasOwn(CONFIG_HEADER, field)) continue;
    const settings = isObject(value) ? leaves(value, path).map(([leaf]) => leaf) : [path];
    if (settings.every(isProvided)) continue;
    const fix = field === 'maxPods' ? passing(`${pool.maxPodsFlag} ${JSON.stringify(value)}`, pool) : undefined;
    found.gaps.push({
      name: `kubelet.config.${field}`,
      message: `${pool.platform} has no place for the kubelet's ${formatPath(path)}.`,
      origin: config.at(path, 'key'),
      ...(fix !== undefined && { fix }),
    });
  }
  return assemble(config, placed);
}

/** Of all kernel arguments, only the mode of transparent huge pages has a field. The kernel takes the last. */
export function writeKernelArguments({ spec }: Profile, pool: ManagedPool, found: Findings): Placed[] {
  const all = writtenArguments(spec);
  const mode = all.findLast(({ word }) => parseArgument(word).name === HUGE_PAGE_ARGUMENT);
  const words = all.flatMap(({ word, origin }): Placed[] => {
    if (word === mode?.word) return [[['kernelArguments', 0], locatedAt(word, origin)]];
    const message = `${pool.platform} has no place for the kernel argument ${word}.`;
    found.gaps.push({ name: 'kernelArguments', message, origin });
    return [];
  });
  return writeFields(assemble(spec, words), pool.linux, pool.platform, found.diagnostics).placed;
}

/** The profile's sysctls by their dotted names, in order. */
export function sysctlsOf({ spec }: Profile): [name: string, value: Located][] {
  const entries = Object.keys(spec.value.sysctls ?? {}).map((name): [string, Located] => [
    normaliseSysctl(name),
    within(spec, ['sysctls', name]),
  ]);
  return sortedEntries(Object.fromEntries(entries));
}

export function sysctlGap(name: string, value: Located, { platform }: ManagedPool): Gap {
  const message = `${platform} does not allow the sysctl ${name}.`;
  return { name: 'sysctls', message, origin: value.at([], 'key'), fix: 'Set it from a DaemonSet and remove it here' };
}

/** Labels and taints are properties of the pool. */
export function poolFlagFix(part: string, { spec }: Profile, pool: ManagedPool): string | undefined {
  const { labels = {}, taints = [], dedicatedTo = [] } = spec.value;
  if (part === 'labels') {
    return passing(pool.labelsFlag(sortedEntries(labels).map(([key, value]) => `${key}=${value}`)), pool);
  }
  if (part !== 'taints' && part !== 'dedicatedTo') return undefined;
  const all = uniqueTaints([...dedicatedTo.map(dedicationTaint), ...(taints as Taint[])]);
  return passing(`--node-taints ${all.map(withEqualsSign).join(',')}`, pool);
}

/** gcloud needs the `=` even where a taint has no value. */
function withEqualsSign(taint: Taint): string {
  return taint.value ? formatTaint(taint) : `${taint.key}=:${taint.effect}`;
}

function passing(flag: string, { command }: ManagedPool): string {
  return `Pass ${flag} to ${command} and remove it here`;
}
