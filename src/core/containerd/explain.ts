// Looks up what `explain` prints about a key of containerd's configuration.
import type { Explanation } from '../kubelet/explain.ts';
import { own } from '../values/json.ts';
import { closest } from '../values/wording.ts';
import descriptions from './data/descriptions.json' with { type: 'json' };
import { TYPE_WORDS } from './decode.ts';
import { KEY_DEFAULTS, KEY_TYPES, RELEASES, valueIn } from './keys.ts';
import { CRI_RUNTIME } from './names.ts';
import { tableName } from './unknown-keys.ts';

/** By the last steps of a key. The longest match counts. */
const DESCRIPTIONS: Record<string, string> = descriptions;
const RUNC_OPTIONS = `plugins/${CRI_RUNTIME}/containerd/runtimes/*/options`;
/** They only repeat the keys of a runtime. */
const OLD_RUNTIME_KEY = /\/(default_runtime|untrusted_workload_runtime)\//;

export function explainableKeys(): string[] {
  return Object.keys(KEY_TYPES).filter((key) => key !== 'runc' && !key.endsWith('*') && !OLD_RUNTIME_KEY.test(key));
}

function stepsOf(key: string): string[] {
  return key.replace(/^runc(?=\/)/, RUNC_OPTIONS).split('/');
}

export function describeKey(key: string): string | undefined {
  const steps = key.split('/');
  const endings = steps.map((_, index) => steps.slice(index).join('/'));
  return endings.map((ending) => own(DESCRIPTIONS, ending)).find((text) => text !== undefined);
}

/** Takes a key's name, its last steps or its whole path, in either config version's tables. */
export function explainKey(typed: string): Explanation[] {
  const path = typed.replace(/^(spec\.)?containerd\.config\./, '').replace(/^\[|\]$/g, '');
  const wanted = [...path.matchAll(/"([^"]*)"|'([^']*)'|(io\.containerd\.[\w.-]+?\.v\d\.[\w-]+|[^.]+)/g)].map(
    ([, double, single, bare]) => double ?? single ?? bare,
  );
  const endsAsTyped = (steps: string[]): boolean =>
    wanted.length > 0 &&
    wanted.length <= steps.length &&
    steps.slice(-wanted.length).every((step, index) => step === '*' || step === wanted[index]);
  const isUnderOldName = (key: string): boolean =>
    key.startsWith('runc/') && wanted.at(-2) === 'options' && key.endsWith(`/${wanted.at(-1)}`);
  return explainableKeys()
    .filter((key) => endsAsTyped(stepsOf(key)) || isUnderOldName(key))
    .map(explanationOf);
}

export function closestKey(typed: string): string | undefined {
  return closest(typed, new Set(explainableKeys().map((key) => key.replace(/.*\//, ''))));
}

function explanationOf(key: string): Explanation {
  const timeline = KEY_TYPES[key] ?? {};
  const having = RELEASES.filter((release) => valueIn(timeline, release));
  const span = [...new Set([having[0]?.series, having.at(-1)?.series])].join(' to ');
  const type = Object.values(timeline).findLast((each) => each !== null) ?? 'any';
  // A runtime's defaults are runc's alone.
  const printed = Object.entries(key.includes('*') ? {} : (own(KEY_DEFAULTS, key) ?? {}));
  const [release, value] = printed.findLast(([, each]) => each !== null) ?? [];
  const facts = {
    type: TYPE_WORDS[type],
    ...(release !== undefined && { default: `${JSON.stringify(value)}, in Debian's ${release}` }),
    releases: span,
  };
  const description = describeKey(key) ?? 'containerd reads this key. What it does is not recorded here.';
  return { kind: 'containerd', name: tableName(stepsOf(key)), description, facts };
}
