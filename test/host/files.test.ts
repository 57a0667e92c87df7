// Other people's files on a fake host: their content, mode and owner outlast our changes.
import { chmodSync, chownSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { digestOf } from '../../src/core/change/digest.ts';
import { FakeHost } from '../support/fake-host/index.ts';

const PATH = '/etc/app.conf';
const withFile = (fields: object = {}) => ({ files: [{ path: PATH, content: 'ours', ...fields }] });
const [REPLACE, KEEP, OTHER] = [withFile(), withFile({ ifExists: 'Keep' }), { sysctls: { 'vm.swappiness': '1' } }];
const hostWith = (original: string | undefined) => FakeHost.create(original ? { 'etc/app.conf': original } : {});
const [COPYING, LEAVING] = [
  `write ${PATH}, keeping a copy of what is there`,
  `leave ${PATH} as it is, since something else changed it`,
];

describe('a file that somebody edited after we wrote it', () => {
  it.each([
    { name: 'is repaired, with a copy', first: REPLACE, next: REPLACE, ends: 'ours', copies: ['edit'], says: COPYING },
    { name: 'is never repaired under Keep', first: KEEP, next: KEEP, ends: 'edit', copies: [] },
    { name: 'outlasts a delete', first: REPLACE, ends: 'edit', copies: [], says: LEAVING },
    { name: 'outlasts a delete under Keep', first: KEEP, ends: 'edit', copies: [], says: LEAVING },
    { name: 'outlasts a revision without it', first: REPLACE, next: OTHER, ends: 'edit', copies: [], says: LEAVING },
    { name: 'gets no stale original', original: 'old', first: REPLACE, ends: 'edit', copies: ['old'], says: LEAVING },
    { name: 'is copied as Keep ends', first: KEEP, next: REPLACE, ends: 'ours', copies: ['edit'], says: COPYING },
  ])('$name', async ({ original, first, next, ends, copies, says }) => {
    const fake = hostWith(original);
    await fake.apply(first);
    writeFileSync(fake.root + PATH, 'edit');
    const { outcome, summary } = await fake.applyWithPlan(next);

    expect(fake.read('etc/app.conf')).toEqual(ends);
    expect(fake.copies()).toEqual(copies);
    expect(summary.filter((line) => line.includes(PATH))).toEqual(says ? [says] : []);
    const remarks = ('remarks' in outcome && outcome.remarks) || [];
    expect(remarks.some((line) => line.startsWith(`Left ${PATH}`))).toBe(says === LEAVING);
    expect(remarks.some((line) => line.startsWith(`Kept a copy of ${PATH} at /var/lib/`))).toBe(copies.length > 0);
  });

  it('outlasts restore.sh, and so does the original', async () => {
    const fake = hostWith('old');
    await fake.apply(REPLACE);
    writeFileSync(fake.root + PATH, 'edit');
    await fake.shell('restore');
    expect(fake.read('etc/app.conf')).toEqual('edit');
    expect(fake.copies()).toEqual(['old']);
  });

  it.each([
    ['between the plan and the change', 'ours'],
    ['during a trial that fails', 'old'],
  ])('is copied if the edit comes %s', async (when, ends) => {
    const fake = hostWith('old');
    const edit = () => writeFileSync(fake.root + PATH, 'edit');
    if (when.startsWith('between')) {
      await fake.apply(REPLACE, { mayChange: () => (edit(), true) });
    } else {
      fake.observer.readConfigz = async ({ config }) => {
        if (fake.read('etc/app.conf') === 'ours') edit();
        return { ...config, maxPods: 110 };
      };
      const outcome = await fake.apply({ ...REPLACE, kubelet: { config: { maxPods: 50 } } }, { verifyTimeoutMs: 1500 });
      expect(outcome.result).toBe('restored');
    }
    expect(fake.read('etc/app.conf')).toBe(ends);
    expect([...fake.copies(), fake.read('var/lib/nodetailor/originals/etc/app.conf')]).toContain('edit');
  });
});

describe('a file that is replaced', () => {
  const account = process.getuid!() === 0 ? [1234, 1234] : [process.getuid!(), process.getgid!()];
  const attributes = (fake: FakeHost) => {
    const { mode, uid, gid } = statSync(fake.root + PATH);
    return [mode & 0o777, uid, gid];
  };

  it.each([
    [0o600, undefined, 0o600],
    [0o750, undefined, 0o750],
    [0o600, '0644', 0o644],
    [0o644, '0600', 0o600],
  ])('keeps its owner, and its mode unless the profile gives one (%#)', async (found, mode, wanted) => {
    const fake = hostWith('old');
    chownSync(fake.root + PATH, account[0], account[1]);
    chmodSync(fake.root + PATH, found);
    const spec = withFile(mode ? { mode } : {});
    await fake.apply(spec);
    expect(attributes(fake)).toEqual([wanted, ...account]);
    rmSync(fake.root + PATH);
    await fake.apply(spec);
    expect(attributes(fake)).toEqual([wanted, ...account]);
    await fake.apply(undefined);
    expect([fake.read('etc/app.conf'), ...attributes(fake)]).toEqual(['old', found, ...account]);
  });

  it('stays as tight as somebody has made it', async () => {
    const fake = hostWith(undefined);
    await fake.apply(REPLACE);
    chmodSync(fake.root + PATH, 0o600);
    expect(await fake.apply(REPLACE)).toEqual({ result: 'unchanged' });
    await fake.apply(withFile({ content: 'newer' }));
    expect(fake.read('etc/app.conf')).toEqual('newer');
    expect(attributes(fake)[0]).toEqual(0o600);
  });
});

describe('a script of ours that differs', () => {
  const SPEC = { kubelet: { config: { maxPods: 50 } } };
  const [SCRIPT, STATE] = ['etc/nodetailor/wrap.sh', 'var/lib/nodetailor/state.json'];

  it.each([
    { by: 'an earlier nodetailor', isRecorded: true, result: 'unchanged' },
    { by: 'somebody else', isRecorded: false, result: 'committed' },
  ])('is renewed with no restart, if $by wrote it', async ({ isRecorded, result }) => {
    const fake = FakeHost.create();
    await fake.apply(SPEC);
    const [current, starts] = [fake.read(SCRIPT)!, fake.starts];
    const other = `${current}# another version\n`;
    writeFileSync(`${fake.root}/${SCRIPT}`, other);
    if (isRecorded) {
      writeFileSync(`${fake.root}/${STATE}`, fake.read(STATE)!.replace(digestOf(current), digestOf(other)));
    }

    expect((await fake.apply(SPEC)).result).toBe(result);
    expect(fake.read(SCRIPT)).toEqual(current);
    expect(fake.starts).toEqual(starts);
    expect(fake.copies()).toEqual(isRecorded ? [] : [other]);
  });
});

it("gives the kubelet's new files the mode that CIS asks for, and keeps it through the next change", async () => {
  const fake = hostWith(undefined);
  const paths = ['/etc/nodetailor/kubelet.conf', '/etc/systemd/system/kubelet.service.d/zz-nodetailor.conf'];
  for (const config of [{ maxPods: 50 }, { staticPodURL: 'https://example.com/pods?token=x' }, { maxPods: 60 }]) {
    await fake.apply({ kubelet: { config } });
    expect(paths.map((path) => statSync(fake.root + path).mode & 0o777)).toEqual([0o600, 0o600]);
  }
});
