// GKE's node system configuration, the file of --system-config-from-file.
import { within, withValue, type Located } from '../../formats/located.ts';
import { parsePercentage } from '../../kubelet/reservations.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { parseDuration } from '../../values/duration.ts';
import { keysOf, own } from '../../values/json.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { closest, show } from '../../values/wording.ts';
import { DEFAULTS, KUBELET, LINUX, PAGE_SIZES, SYSCTLS, TEXT_LIMITS } from './gke-tables.ts';
import { readClosedList, unlessPlatformProvides, withProvided } from '../managed-kubelet.ts';
import { assemble, checkValue, namesOf, readFields, type Placed } from '../pool-fields.ts';
import { platformConfig, type Pool, type Unconverted } from '../pool.ts';
import type { Input } from '../reader.ts';

export const GKE_BASE = platformConfig('GKE', DEFAULTS);

const CONVERTED = ['sysctl', 'hugepageConfig', 'transparentHugepageEnabled'];

export function readGkeSystemConfig(document: Located, diagnostics: Diagnostic[]): Input[] {
  return [{ kind: 'pool', pool: gkePool(document, diagnostics) }];
}

export function gkePool(document: Located, diagnostics: Diagnostic[]): Pool {
  readFields(document, { kubeletConfig: {}, linuxConfig: {} }, { platform: 'GKE', unknown: 'refused' }, diagnostics);
  const [kubelet, linux] = [within(document, ['kubeletConfig']), within(document, ['linuxConfig'])];
  const fields = readClosedList(kubelet, KUBELET, 'GKE', diagnostics);
  diagnostics.push(...checkTextLimits(kubelet));
  const kernel = readFields(linux, LINUX, { platform: 'GKE', unknown: 'growing' }, diagnostics);
  const pages = within(linux, ['hugepageConfig']);

  return {
    format: 'GKE system configuration',
    at: document.at([]),
    layers: [GKE_BASE, ...withProvided('GKE', assemble(kubelet, fields))],
    names: namesOf(KUBELET),
    spec: assemble(document, [...sysctlsOf(within(linux, ['sysctl']), diagnostics), ...hugePagesOf(pages), ...kernel]),
    unconverted: [
      ...leftOut(linux, (name) => !CONVERTED.includes(name)),
      ...leftOut(pages, (name) => !Object.hasOwn(PAGE_SIZES, name)),
      ...leftOut(kubelet, (name) => name === 'nodeSwapSizeGib' || !Object.hasOwn(KUBELET, name)),
    ],
    adjust: unlessPlatformProvides,
  };
}

function leftOut(map: Located, isLeftOut: (name: string) => boolean): Unconverted[] {
  return keysOf(map.value)
    .filter(isLeftOut)
    .map((name) => ({ name, at: map.at([name], 'key'), message: `A profile has no place for ${name} of GKE.` }));
}

function checkTextLimits(kubelet: Located): Diagnostic[] {
  return TEXT_LIMITS.flatMap(([name, least, most]) => {
    const field = within(kubelet, name.split('.'));
    const { value } = field;
    if (typeof value !== 'string') return [];
    const parse = parserFor(least);
    const [amount, low = 0, high = 0] = [value, least, most].map(parse);
    // The kubelet's own rules report what is neither a size, a duration nor a percentage.
    const isOtherKind = name.startsWith('eviction') && (parsePercentage(value) ?? parseQuantity(value)) !== undefined;
    const mustBePositive = name.startsWith('eviction') && Number(low) === 0;
    const isInRange = amount !== undefined && (mustBePositive ? amount > low : amount >= low) && amount <= high;
    if (isInRange || (amount === undefined && (!isOtherKind || parse === parseDuration))) return [];
    const bounds = mustBePositive ? `above ${least}, up to ${most}` : `from ${least} to ${most}`;
    const range = most === '1Pi' ? `a size of at least ${least}` : `a value ${bounds}`;
    return [
      diagnose(
        'invalid-value',
        field.at([]),
        `${name} is ${show(value)}, which GKE does not allow.`,
        `Write ${range}.`,
      ),
    ];
  });
}

function parserFor(example: string): (text: string) => number | bigint | undefined {
  if (example.endsWith('%')) return (text) => (text.endsWith('%') ? parsePercentage(text) : undefined);
  return example.endsWith('s') ? parseDuration : parseQuantity;
}

/** A count that is not valid has been reported already. */
function hugePagesOf(config: Located): Placed[] {
  return Object.entries(PAGE_SIZES)
    .map(([name, size]) => ({ size, count: within(config, [name]) }))
    .filter(({ count: { value } }) => typeof value === 'number' && Number.isInteger(value) && value >= 0)
    .flatMap(({ size, count }, index): Placed[] => [
      [['hugepages', index, 'size'], withValue(count, size)],
      [['hugepages', index, 'count'], count],
    ]);
}

function sysctlsOf(map: Located, diagnostics: Diagnostic[]): Placed[] {
  return keysOf(map.value).flatMap((name): Placed[] => {
    const [field, limits] = [within(map, [name]), own(SYSCTLS, name)];
    if (!limits) {
      const meant = closest(name, Object.keys(SYSCTLS));
      const fix = meant === undefined ? 'Remove it, and set it from a DaemonSet.' : `Did you mean ${meant}?`;
      diagnostics.push(
        diagnose('platform-refuses', map.at([name], 'key'), `GKE does not allow the sysctl ${name}.`, fix),
      );
      return [];
    }
    if (!checkValue(field, { type: 'string' }, 'GKE', diagnostics)) return [];
    const [min = -Infinity, max = Infinity] = limits;
    const number = Number(field.value);
    const isInRange = Number.isNaN(number) || checkValue(withValue(field, number), { min, max }, 'GKE', diagnostics);
    return isInRange ? [[['sysctls', name], field]] : [];
  });
}
