// Compares `check` with real containerd daemons on seeded configurations. SEED and CASES choose them.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, it } from 'vitest';
import { checkInputs } from '../../src/core/check/check.ts';
import { errorsIn } from '../../src/core/values/diagnostic.ts';
import { isObject, sameJson, type JsonObject } from '../../src/core/values/json.ts';
import { run, scratch } from '../support/run.ts';
import { generateConfig, settingsFrom, type Seeded } from './support/containerd-seeds.ts';
import { DEBIAN, describeReal, FULL } from './support/judges.ts';

const CASES = Number(process.env.CASES ?? (FULL ? 80 : 25));
const SEED = Number(process.env.SEED ?? 0);

type Verdict = 'refuses' | 'ignores' | 'takes';

function folderOf(suite: string): string {
  if (suite === 'bookworm') return join(DEBIAN, 'usr/bin');
  const env = { ...process.env, CONTAINERD_SUITE: suite };
  return join(execFileSync('lab/containerd2.sh', { env, encoding: 'utf8' }).trim(), 'usr/bin');
}

function ask(folder: string, ...args: string[]): string {
  return execFileSync(join(folder, 'containerd'), args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] });
}

function defaultsOf(folder: string): JsonObject {
  return parse(ask(folder, 'config', 'default')) as JsonObject;
}

function saved(text: string): string {
  return join(scratch({ 'config.toml': text }), 'config.toml');
}

/** containerd 2 also prints the tables of plugins that it does not have. */
function loaded(folder: string, text: string, { plugins }: JsonObject): JsonObject | undefined {
  try {
    const dump = parse(ask(folder, '--config', saved(text), 'config', 'dump')) as JsonObject;
    const tables = Object.entries(isObject(dump.plugins) ? dump.plugins : {});
    return {
      ...dump,
      imports: [],
      plugins: Object.fromEntries(tables.filter(([name]) => isObject(plugins) && name in plugins)),
    };
  } catch {
    return undefined;
  }
}

/** containerd 1 never warns of a key, so a setting also counts as ignored if what is loaded is the same without it. */
async function daemonVerdict(folder: string, { text, without }: Seeded, defaults: JsonObject): Promise<Verdict> {
  const { stdout, stderr } = await run('lab/containerd-verdict.sh', [folder, saved(text)]);
  if (stdout.trim() === 'refuses') return 'refuses';
  expect(stdout.trim(), stderr).toBe('serves');
  if (stderr.includes('Ignoring unknown key')) return 'ignores';
  const whole = loaded(folder, text, defaults);
  return without.some((other) => sameJson(loaded(folder, other, defaults), whole)) ? 'ignores' : 'takes';
}

function ourVerdict(text: string, containerdVersion: string): Verdict {
  const errors = errorsIn(checkInputs([{ file: 'config.toml', content: text }], { containerdVersion }).diagnostics);
  if (errors.some(({ effect }) => effect === 'refuses')) return 'refuses';
  return errors.length > 0 ? 'ignores' : 'takes';
}

/** The settings are drawn from the defaults of `own`, and now and then from those of `other`. */
const PAIRINGS = [
  { suite: 'bookworm', version: 2, own: 'bookworm', other: 'forky' },
  { suite: 'trixie', version: 2, own: 'trixie', other: 'forky' },
  { suite: 'forky', version: 2, own: 'trixie', other: 'forky' },
  { suite: 'forky', version: 3, own: 'forky', other: 'trixie' },
];

async function differencesOf({ suite, version, own, other }: (typeof PAIRINGS)[number]): Promise<string[]> {
  const folder = folderOf(suite);
  const defaults = defaultsOf(folder);
  const release = /\d+\.\d+\.\d+/.exec(ask(folder, '--version'))?.[0] ?? '';
  const settingsOf = (each: string) => settingsFrom(defaultsOf(folderOf(each)), defaults);
  const [ownSettings, otherSettings] = [settingsOf(own), settingsOf(FULL ? other : own)];
  const counts = { refuses: 0, ignores: 0, takes: 0 };
  const differences: string[] = [];
  for (let seed = SEED; seed < SEED + CASES; seed++) {
    const seeded = generateConfig(seed, version, ownSettings, otherSettings);
    const [real, ours] = [await daemonVerdict(folder, seeded, defaults), ourVerdict(seeded.text, release)];
    counts[real]++;
    if (real === ours) continue;
    differences.push(`seed ${seed}: containerd ${release} ${real}, check says ${ours}\n${seeded.text}`);
  }
  console.log(`${release}, version ${version}: ${CASES - differences.length} of ${CASES} agree`, counts);
  expect(Object.values(counts)).not.toContain(0);
  return differences;
}

describeReal("check against containerd's daemon", 'tools', () => {
  it.each(FULL ? ['bookworm', 'trixie', 'forky'] : ['bookworm'])(
    'finds no fault in the default file of %s',
    (suite) => {
      const content = ask(folderOf(suite), 'config', 'default');
      expect(checkInputs([{ file: 'config.toml', content }], {}).diagnostics).toEqual([]);
    },
  );

  it('agrees on at least 99% of seeded configurations', async () => {
    const chosen = FULL ? PAIRINGS : PAIRINGS.slice(0, 1);
    const differences: string[] = [];
    for (const pairing of chosen) differences.push(...(await differencesOf(pairing)));
    expect(differences.length, differences.join('\n')).toBeLessThanOrEqual((CASES * chosen.length) / 100);
  });
});
