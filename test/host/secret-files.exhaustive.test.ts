// Files whose content comes from a Secret, on a fake host.
import { createHash } from 'node:crypto';
import { chownSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, it } from 'vitest';
import { FakeHost, KUBELET_FILE } from '../support/fake-host/index.ts';

const PATH = '/etc/example/token';
const from = (content: string, path = PATH) => ({
  files: [{ path, content, mode: '0600', contentFrom: { secretKeyRef: { name: 'a', key: 'b' } } }],
});

/** The files with the marker that somebody other than their owner could open. */
function exposed({ root }: FakeHost): string[] {
  const isShut = (path: string): boolean =>
    path !== root && ((statSync(path).mode & 0o077) === 0 || isShut(dirname(path)));
  return readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => `${entry.parentPath}/${entry.name}`)
    .filter((path) => readFileSync(path, 'utf8').includes('MARKER') && !isShut(path));
}

it('is private during a trial, in its copies and afterwards, and no hash of it is told', async () => {
  const fake = FakeHost.create({ [PATH.slice(1)]: 'as found' });
  const during: string[] = [];
  fake.observer.testPod = async () => {
    during.push(...exposed(fake));
    return { result: 'works' };
  };
  await fake.apply(from('MARKER-1'));
  writeFileSync(fake.root + PATH, 'MARKER-2');
  const outcome = await fake.apply(from('MARKER-3'));
  expect(outcome).toEqual({
    result: 'committed',
    remarks: [`Kept a copy of ${PATH} at /var/lib/nodetailor/copies/1${PATH}.`],
  });
  expect([...during, ...exposed(fake)]).toEqual([]);
  const told = fake.reported.join() + fake.read('var/lib/nodetailor/log');
  for (const content of ['MARKER-1', 'MARKER-2', 'MARKER-3']) {
    expect(told).not.toContain(content);
    expect(told).not.toContain(createHash('sha256').update(content).digest('hex').slice(0, 8));
  }
});

it.runIf(process.getuid?.() === 0)("is root's, though the file that it replaces was not", async () => {
  const fake = FakeHost.create({ [PATH.slice(1)]: 'as found' });
  chownSync(fake.root + PATH, 1000, 1000);
  await fake.apply(from('MARKER'));
  expect(statSync(fake.root + PATH).uid).toBe(0);
  await fake.apply(undefined);
  expect(statSync(fake.root + PATH).uid).toBe(1000);
});

it('is not quoted where a program complains of it', async () => {
  const fake = FakeHost.create();
  fake.observer.testPod = async (stage) =>
    stage === 'trial' ? { result: 'broken', reason: 'bad login "MARKER-1"' } : { result: 'works' };
  expect(await fake.apply(from('PROXY=http://me:MARKER-1@proxy\n'))).toMatchObject({
    reason: 'The change was undone, because bad login "redacted"',
  });
});

it("is refused among the kubelet's drop-ins, whose settings a report shows", async () => {
  const fake = FakeHost.create({}, ['--config-dir=/etc/kubelet.d']);
  const outcome = await fake.apply(from(`${KUBELET_FILE}clusterDomain: MARKER\n`, '/etc/kubelet.d/a.conf'));
  expect(outcome).toEqual({ result: 'refused', reason: expect.stringContaining('cannot be from a Secret') });
  expect(JSON.stringify(outcome)).not.toContain('MARKER');
});
