import { parse } from 'yaml';
import { fieldOfFlag, flagOfField } from '../../../src/core/kubelet/flag-fields.ts';
import { pairSeparator } from '../../../src/core/kubelet/flag-values.ts';
import { FACTS, releaseOf } from '../../../src/core/kubelet/release.ts';
import { CONFIG_HEADER } from '../../support/documents.ts';
import { KUBELETS, type KubeletCase } from './judges.ts';
import { BY_FIELD, BY_TYPE, FLAGS, GROUPS, type Pool } from './values.ts';

/** These switch off the sandbox's way of telling that a kubelet was accepted. */
const UNJUDGEABLE_GATES = ['KubeletInUserNamespace', 'AllAlpha'];
const GATES = Object.keys(FACTS.gates).filter((gate) => !UNJUDGEABLE_GATES.includes(gate));

function poolsOf(type: any, prefix = ''): [string, Pool][] {
  return Object.entries<any>(type).flatMap(([key, member]): [string, Pool][] => {
    const name = prefix + key;
    if (['apiVersion', 'kind', 'featureGates'].includes(name)) return [];
    const own = BY_FIELD[name] ?? (typeof member === 'string' ? BY_TYPE[member.replace('?', '')] : undefined);
    if (!own && (Array.isArray(member) || '*' in member)) throw new Error(`values.ts has nothing for ${name}`);
    return own ? [[name, own]] : poolsOf(member, `${name}.`);
  });
}

/** Every field of the newest real kubelet, with its values. */
export const FIELD_POOLS = new Map(poolsOf(releaseOf(FACTS.range.newestFromBinary).fields));
const FIELDS = [...FIELD_POOLS.keys()];

export function seededRandom(seed: number) {
  let state = Math.imul(seed + 1, 2654435761);
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  return {
    chance: (share: number) => next() < share,
    pick: <T>(items: T[]) => items[Math.floor(next() * items.length)]!,
  };
}

export interface Generated extends KubeletCase {
  seed: number;
  fields: string[];
}

/** One configuration for each seed. Fields take turns, so that a run of seeds sets every one of them. */
export function generate(seed: number): Generated {
  const { chance, pick } = seededRandom(seed);
  const version = pick(KUBELETS);
  const release = releaseOf(Number(version.split('.')[1]));
  const choose = ({ usual, odd }: Pool, oddShare: number) => pick(odd.length > 0 && chance(oddShare) ? odd : usual);

  const settings = new Map<string, string>();
  for (const field of [pick(FIELDS), pick(FIELDS), pick(FIELDS)]) {
    settings.set(field, choose(FIELD_POOLS.get(field)!, 0.02));
  }
  const featured = FIELDS[seed % FIELDS.length]!;
  settings.set(featured, choose(FIELD_POOLS.get(featured)!, 0.25));
  if (chance(0.25)) {
    for (const [field, values] of Object.entries(pick(GROUPS))) settings.set(field, pick(values.split(' | ')));
  }
  if (chance(0.15)) {
    settings.set(
      `featureGates.${pick(chance(0.8) ? GATES.filter((gate) => gate in release.gates) : GATES)}`,
      pick(['true', 'false']),
    );
  }
  if (chance(0.05)) settings.set(pick(['maxPodz', 'MaxPods', 'authentication.extra']), pick(['5', '[a]']));
  const fields = [...settings.keys()];

  const flags = chance(0.25) ? choose(FLAGS, 0.35).split(' ') : [];
  const dropIn = new Map<string, string>();
  const usesDropIn = chance(0.2);
  for (const [field, value] of settings) {
    const flag = chance(0.15) ? asFlag(field, value) : undefined;
    if (flag) flags.unshift(flag);
    else if (usesDropIn && chance(0.5)) dropIn.set(field, value);
    else continue;
    settings.delete(field);
  }
  const config = CONFIG_HEADER + yamlOf(settings);
  return {
    seed,
    version,
    fields,
    flags,
    config: chance(0.1) ? JSON.stringify(parse(config, { version: '1.1' })) : config,
    ...(usesDropIn && { dropIns: { '10-test.conf': CONFIG_HEADER + yamlOf(dropIn) } }),
  };
}

function yamlOf(settings: Map<string, string>, indent = ''): string {
  const heads = new Set([...settings.keys()].map((name) => name.split('.')[0]!));
  const entries = [...heads].map((head) => {
    if (settings.has(head)) return `${indent}${head}: ${settings.get(head)}\n`;
    const members = [...settings].filter(([name]) => name.startsWith(`${head}.`));
    return `${indent}${head}:\n${yamlOf(new Map(members.map(([name, value]) => [name.slice(head.length + 1), value])), `${indent}  `)}`;
  });
  return entries.join('');
}

function asFlag(field: string, yaml: string): string | undefined {
  const flag = flagOfField(field.split('.'));
  // The sandbox reads the log, so it has to stay text.
  if (!flag || flag === 'logging-format') return undefined;
  const value = parse(yaml, { schema: 'failsafe' });
  if (fieldOfFlag(flag)!.join('.') !== field) return `--${flag}=${field.split('.').at(-1)}=${yaml}`;
  const items =
    Array.isArray(value) || typeof value === 'string'
      ? [value].flat()
      : Object.entries(value).map((pair) => pair.join(pairSeparator(flag)));
  return items.every((item) => typeof item === 'string') ? `--${flag}=${items.join(',')}` : undefined;
}
