// Rewrites src/core/containerd/data/keys.json. Its argument is a git clone of containerd, with the tags.
// A real binary gives the keys that it prints, and their defaults. The source adds the keys that have no default,
// and the releases for which Debian has no binary.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { parse } from 'smol-toml';
import { compareText, isObject, type Json } from '../../src/core/values/json.ts';
import { Source, type Keys } from './containerd-source.ts';

const OUTPUT = 'src/core/containerd/data/keys.json';
/** Patch releases add keys too, so each series ends with its last. */
const RELEASES: Record<string, { suite?: string; configVersion: number }> = {
  '1.6.20': { suite: 'bookworm', configVersion: 2 },
  '1.6.39': { configVersion: 2 },
  '1.7.24': { suite: 'trixie', configVersion: 2 },
  '1.7.34': { configVersion: 2 },
  '2.0.11': { configVersion: 3 },
  '2.1.9': { suite: 'forky', configVersion: 3 },
  '2.2.7': { configVersion: 3 },
  '2.3.4': { configVersion: 4 },
};

function defaultsOf(suite: string, release: string): Json {
  const env = { ...process.env, CONTAINERD_SUITE: suite };
  const binary = `${execFileSync('lab/containerd2.sh', { env, encoding: 'utf8' }).trim()}/usr/bin/containerd`;
  const run = (...args: string[]): string => execFileSync(binary, args, { encoding: 'utf8' });
  if (!run('--version').includes(` ${release}`)) throw new Error(`${suite} no longer has ${release}`);
  return parse(run('config', 'default')) as Json;
}

/** Each printed value must have the type that the source gave its key, so the binary checks the reading of the source. */
function collect(value: Json, key: string, keys: Keys, defaults: Map<string, Json>): void {
  const type = key === '' ? 'table' : keys.get(key);
  if (type === 'any') return;
  const printed = Array.isArray(value) ? 'list' : typeof value;
  const fits = {
    object: /table/,
    list: /list/,
    string: /string|duration|nano/,
    number: /int|float|nano/,
    boolean: /bool/,
  };
  if (!fits[printed as keyof typeof fits].test(type ?? '')) throw new Error(`${key} is a ${printed}, not a ${type}`);
  if (!isObject(value)) return void defaults.set(key, value);
  for (const [name, child] of Object.entries(value)) {
    const step = keys.has(`${key}/*`) ? '*' : name;
    collect(child, key === '' ? step : `${key}/${step}`, keys, defaults);
  }
}

/** One line for each key, with the releases at which its value changed. `null` marks its removal. */
function timelines(byRelease: Map<string, Map<string, Json>>): string {
  const names = new Set([...byRelease.values()].flatMap((values) => [...values.keys()]));
  const lines = [...names].sort(compareText).map((name) => {
    const changes: Record<string, Json> = {};
    let last = 'null';
    for (const [release, values] of byRelease) {
      const value = values.get(name) ?? null;
      if (JSON.stringify(value) !== last) changes[release] = value;
      last = JSON.stringify(value);
    }
    return `${JSON.stringify(name)}: ${JSON.stringify(changes)}`;
  });
  return `{\n${lines.join(',\n')}\n}`;
}

const repository = process.argv.at(-1) ?? '';
const types = new Map<string, Keys>();
const defaults = new Map<string, Map<string, Json>>();
for (const [release, { suite }] of Object.entries(RELEASES)) {
  console.error(`Reading containerd ${release}`);
  const keys = new Source(repository, `v${release}`).readKeys();
  types.set(release, keys);
  if (!suite) continue;
  const printed = new Map<string, Json>();
  collect(defaultsOf(suite, release), '', keys, printed);
  defaults.set(release, printed);
}
const releases = Object.entries(RELEASES).map(([name, { suite, configVersion }]) => ({
  name,
  configVersion,
  from: suite ? 'binary' : 'source',
}));
const parts = [
  `"releases": ${JSON.stringify(releases)}`,
  `"types": ${timelines(types)}`,
  `"defaults": ${timelines(defaults)}`,
];
writeFileSync(OUTPUT, `{\n${parts.join(',\n')}\n}\n`);
