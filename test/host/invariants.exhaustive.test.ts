// A seeded history on a fake host, with several owners, other writers, rollbacks and failed changes.
import { chmodSync, chownSync, existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { FLAGS_ACTOR, type Actor } from '../../src/core/change/owners.ts';
import { HOME, KUBELET_DROP_IN, OWN_FOLDER, SYSCTL_FILE } from '../../src/core/ensure/host-layout.ts';
import { FakeHost } from '../support/fake-host/index.ts';

const PATHS = ['/etc/a.conf', '/etc/b.conf', '/etc/c.conf'];
const SYSCTL = 'proc/sys/vm/swappiness';
/** Each owner has a setting of its own, and both installations also use maxPods. */
const OWN_SETTING: Record<string, string> = {
  first: 'podPidsLimit',
  later: 'registryBurst',
  [FLAGS_ACTOR.id]: 'eventBurst',
};

const isOwnFile = (path: string) =>
  [OWN_FOLDER, HOME].some((folder) => path.startsWith(`${folder}/`)) || [KUBELET_DROP_IN, SYSCTL_FILE].includes(path);

const some = (shape: Record<string, fc.Arbitrary<unknown>>, requiredKeys: string[] = []) =>
  fc.record(shape, { requiredKeys, noNullPrototype: true }) as fc.Arbitrary<any>;
const paths = fc.constantFrom(...PATHS);
const file = some(
  {
    path: paths,
    content: fc.constantFrom('one', 'two'),
    mode: fc.constantFrom('0640'),
    ifExists: fc.constantFrom('Keep', 'Replace'),
  },
  ['path', 'content'],
);
const revisions = some(
  {
    files: fc.uniqueArray(file, { selector: (each) => each.path, minLength: 1 }),
    own: fc.constantFrom(2000, 3000),
    maxPods: fc.constantFrom(50, 60),
    swappiness: fc.constantFrom('1', '2'),
  },
  ['files'],
);
const step = some(
  {
    writes: fc.array(fc.tuple(fc.constantFrom('write', 'write', 'private', 'remove', 'sysctl'), paths), {
      maxLength: 2,
    }),
    verb: fc.constantFrom('apply', 'apply', 'apply', 'repair', 'repair', 'rollback', 'delete', 'fail', 'restore.sh'),
    by: fc.constantFrom('first', 'first', 'later', FLAGS_ACTOR.id),
    revision: revisions,
  },
  ['writes', 'verb', 'by', 'revision'],
);

function specOf({ files, own, maxPods, swappiness }: any, by: string): any {
  if (by === FLAGS_ACTOR.id) return { kubelet: { config: { [OWN_SETTING[by]]: own ?? 1000 } } };
  const config = { ...(own && { [OWN_SETTING[by]]: own }), ...(maxPods && { maxPods }) };
  return { files, kubelet: { config }, ...(swappiness && { sysctls: { 'vm.swappiness': swappiness } }) };
}

class Simulation {
  readonly fake = FakeHost.create();
  readonly revisions: Record<string, any[]> = {};
  private written = 0;

  writeAsOther(kind: string, path: string): void {
    const place = this.fake.root + path;
    if (kind === 'remove') return rmSync(place, { force: true });
    if (kind === 'sysctl') return writeFileSync(`${this.fake.root}/${SYSCTL}`, `${70 + this.written++}\n`);
    writeFileSync(place, `theirs ${this.written++}`);
    if (kind !== 'private') return;
    chmodSync(place, 0o600);
    if (process.getuid!() === 0) chownSync(place, 1234, 1234);
  }

  /** All that others wrote and that the node still has, in its place or in ours. */
  theirContent(): string[] {
    const originals = PATHS.map((path) => `var/lib/nodetailor/originals${path}`);
    const texts = [...PATHS.map((path) => path.slice(1)), ...originals].map((path) => this.fake.read(path) ?? '');
    return [...texts, ...this.fake.copies()].filter((text) => text.startsWith('theirs'));
  }

  attributes(path: string) {
    if (!existsSync(this.fake.root + path)) return undefined;
    const { mode, uid, gid } = statSync(this.fake.root + path);
    return { mode: mode & 0o777, uid, gid };
  }

  async run({ writes, verb, by, revision }: any): Promise<void> {
    for (const [kind, path] of writes) this.writeAsOther(kind, path);
    const theirs = this.theirContent();
    if (verb === 'restore.sh') {
      await this.fake.shell('restore');
      for (const id of Object.keys(this.revisions)) delete this.revisions[id];
    } else {
      await this.change(verb, { id: by, hasApplied: false }, specOf(revision, by));
    }
    expect(this.theirContent(), 'nothing that others wrote is lost').toEqual(expect.arrayContaining(theirs));

    const config = this.fake.kubeletConfig();
    for (const [id, history] of Object.entries(this.revisions)) {
      const wanted = history.at(-1)?.kubelet.config[OWN_SETTING[id]];
      if (wanted) expect(config[OWN_SETTING[id]], `the setting of ${id} holds`).toBe(wanted);
    }
  }

  private async change(verb: string, actor: Actor, fresh: any): Promise<void> {
    const { fake } = this;
    const history = (this.revisions[actor.id] ??= []);
    const fatal = { ...fresh, kubelet: { config: { staticPodPath: '/fatal' } } };
    const spec = { apply: fresh, repair: history.at(-1) ?? fresh, rollback: history.at(-2) ?? fresh, fail: fatal }[
      verb
    ];
    const [before, config, starts] = [fake.snapshot(), fake.kubeletConfig(), fake.starts];
    const found = new Map(PATHS.map((path) => [path, this.attributes(path)]));

    const { outcome, summary, cost } = await fake.applyWithPlan(spec, { actor });
    const after = fake.snapshot();
    const changed = changedKeys(before, after).filter((key) => before[key] !== 'folder' && after[key] !== 'folder');
    const visible = changed.filter((key) => !isOwnFile(`/${key}`) && !key.endsWith('/cmdline'));
    if (verb === 'fail') return expect([outcome.result, visible]).toEqual(['restored', []]);
    expect(outcome).toMatchObject({ result: expect.stringMatching(/committed|unchanged/) });
    history.push(spec);

    const shown = summary.flatMap(
      (line) => /^(?:(?:write|put) \/([^, ]+)|(?:sysctl )?([\w.]+):)/.exec(line)?.slice(1) ?? [],
    );
    const done = [
      ...visible.map((key) => (key === SYSCTL ? 'vm.swappiness' : key)),
      ...changedKeys(config, fake.kubeletConfig()),
    ];
    expect(shown, 'the plan showed all that was done').toEqual(expect.arrayContaining(done));
    expect(fake.starts - starts).toBe(cost === 'none' ? 0 : 1);

    for (const { path, mode, ifExists } of spec?.files ?? []) {
      const [was, now] = [found.get(path), this.attributes(path)!];
      if (!was) continue;
      if (ifExists === 'Keep') {
        if (before[path.slice(1)].includes('theirs')) expect(after[path.slice(1)]).toBe(before[path.slice(1)]);
        continue;
      }
      expect(now.uid, `the owner of ${path}`).toEqual(was.uid);
      expect(now.gid, `the owner of ${path}`).toEqual(was.gid);
      if (mode) expect(now.mode).toBe(parseInt(mode, 8));
      // No other writer uses 0640, and a profile's own mode goes with the revision that gave it.
      else if (was.mode !== 0o640) expect(now.mode & ~was.mode, `${path} is open to no more users`).toBe(0);
    }
  }
}

function changedKeys(before: Record<string, unknown>, after: Record<string, unknown>): string[] {
  return Object.keys({ ...before, ...after }).filter(
    (key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]),
  );
}

it('loses no content, opens no file, and does only what its plan showed', { timeout: 600_000 }, async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 12, maxLength: 12 }), async (steps) => {
      const simulation = new Simulation();
      for (const [index, each] of steps.entries()) {
        await simulation.run(each).catch((error) => {
          throw new Error(`At step ${index}, ${JSON.stringify(each)}: ${error.message}`, { cause: error });
        });
      }
    }),
    {
      seed: Number(process.env.SEED ?? 1),
      numRuns: Number(process.env.CASES ?? 2),
      endOnFailure: true,
      unbiased: true,
    },
  );
});
