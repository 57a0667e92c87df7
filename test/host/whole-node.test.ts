// A trial and its undo are held to all that worked before, on a fake host.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { FakeHost } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';

const RUNTIME = { 'fake/units/containerd.service.active': '', 'fake/units/containerd.service.enabled': '' };
const file = (path: string, content = 'new') => ({ files: [{ path, content }] });
const A_FILE = file('/etc/a');
const unit = (name: string, more = '') => ({
  units: [{ name, enabled: true, content: `[Service]\nExecStart=/bin/true\n${more}` }],
});
const hasFile = (fake: FakeHost) => fake.read('etc/a') !== undefined;
const onPod = (fake: FakeHost, effect: () => unknown) => {
  fake.observer.testPod = async (stage) => {
    if (stage === 'trial') effect();
    return { result: 'works' };
  };
};

describe.concurrent('a change is undone because', () => {
  it.each<[string, object, ((fake: FakeHost) => unknown)?]>([
    [
      'no new pod starts',
      A_FILE,
      (fake) =>
        (fake.observer.testPod = async () =>
          hasFile(fake) ? { result: 'broken', reason: 'no new pod starts' } : { result: 'works' }),
    ],
    [
      'does not serve the kubelet (unix:///run/containerd/containerd.sock: unknown service)',
      A_FILE,
      (fake) => (fake.runtime.faults = () => (hasFile(fake) ? { call: 'unknown service' } : {})),
    ],
    [
      'has no pod network (no CNI)',
      A_FILE,
      (fake) => (fake.runtime.faults = () => (hasFile(fake) ? { network: 'no CNI' } : {})),
    ],
    [
      'the unit a.service failed (exit status 203',
      unit('a.service'),
      (fake) =>
        writeFiles(fake.root, { 'fake/state/a.service': 'ActiveState=failed\nExecMainCode=1\nExecMainStatus=203' }),
    ],
    [
      'the unit a.service did not keep running',
      unit('a.service'),
      (fake) => writeFiles(fake.root, { 'fake/state/a.service': 'SubState=auto-restart' }),
    ],
    ['the unit hanging.service was still starting', unit('hanging.service')],
    ['verify says: a.service: Unknown key', unit('a.service', '#says a.service: Unknown key\n')],
    [
      'the sysctl vm.swappiness did not stay at 1',
      { sysctls: { 'vm.swappiness': '1' } },
      (fake) => onPod(fake, () => writeFiles(fake.root, { 'proc/sys/vm/swappiness': '60\n' })),
    ],
    [
      'containerd.service would no longer start at boot',
      A_FILE,
      (fake) => onPod(fake, () => rmSync(`${fake.root}/fake/units/containerd.service.enabled`)),
    ],
    [
      'would not find the kernel module absent',
      file('/etc/modules-load.d/a.conf', '# ours\nabsent\n'),
      (fake) => writeFiles(fake.root, { 'bin/modprobe': '#!/bin/sh\n[ "$3" != absent ]\n' }),
    ],
  ])('%s', async (reason, spec, spoil = () => {}) => {
    const fake = FakeHost.create(RUNTIME);
    const found = fake.snapshot();
    spoil(fake);
    const waits = reason.includes('still starting');
    const outcome = await fake.apply(spec, { verifyTimeoutMs: waits ? 3000 : 20_000 });
    expect(outcome).toMatchObject({ result: 'restored', reason: expect.stringContaining(reason) });
    expect(fake.snapshot()).toEqual(found);
  });
});

it('restarts a runtime that dies in any trial, and then the kubelet', async () => {
  const daemon = spawn('sleep', ['60']);
  const fake = FakeHost.create({ ...RUNTIME, 'fake/runtime-pid': String(daemon.pid) });
  const found = fake.snapshot();
  fake.observer.isHealthy = async () => daemon.kill() || true;
  expect(await fake.apply(A_FILE, { stableForMs: 15_000 })).toMatchObject({
    result: 'restored',
    cause: 'host-fault',
    reason: expect.stringContaining('the container runtime (containerd.service) exited'),
  });
  expect(fake.read('fake/restarts')).toBe('containerd.service\n');
  expect(fake.starts).toBe(2);
  expect(fake.snapshot()).toEqual(found);
});

it('does not call a change undone while no pod starts', async () => {
  const fake = FakeHost.create();
  fake.observer.testPod = async () => ({ result: 'broken', reason: 'no new pod starts' });
  expect(await fake.apply(A_FILE)).toMatchObject({
    result: 'stuck',
    reason: expect.stringContaining('The old files are back, but no new pod starts.'),
  });
});

it('names what it could not check', async () => {
  const fake = FakeHost.create({ 'bin/systemd-analyze': '#!/bin/sh\nexit 127\n' });
  fake.runtime.faults = () => ({ call: 'unknown service' });
  expect(await fake.apply(unit('a.service'))).toEqual({
    result: 'committed',
    unchecked: [
      expect.stringContaining('systemd-analyze does not run'),
      expect.stringContaining('did not answer before'),
    ],
  });
});

it('does not take a killed systemd-analyze for one with no complaint', async () => {
  const fake = FakeHost.create({ 'bin/systemd-analyze': '#!/bin/sh\n[ "$1" != verify ] || kill -9 $$\n' });
  expect(await fake.apply(unit('a.service'))).toMatchObject({
    unchecked: [expect.stringContaining("Not verified: the units' files")],
  });
});

it("sets a sysctl file's values for the trial only", async () => {
  const fake = FakeHost.create();
  let tried;
  onPod(fake, () => (tried = fake.read('proc/sys/vm/swappiness')));
  expect(await fake.apply(file('/etc/sysctl.d/a.conf', 'vm.swappiness = 1'))).toEqual({ result: 'committed' });
  expect(tried).toBe('1\n');
  expect(fake.read('proc/sys/vm/swappiness')).toBe('60\n');
});

describe('the way back', () => {
  const CONFIG = file('/etc/containerd/config.toml', 'version = 2\n');

  it.each(['a deletion', 'restore.sh'])('restarts a runtime that is down, by %s', async (how) => {
    const fake = FakeHost.create(RUNTIME);
    const found = fake.snapshot();
    await fake.apply(CONFIG);
    rmSync(`${fake.root}/fake/units/containerd.service.active`);
    fake.seen.isReady = false;
    if (how === 'restore.sh') await fake.shell('restore');
    else expect(await fake.apply(undefined)).toMatchObject({ result: 'committed' });
    expect(fake.snapshot()).toEqual(found);
  });

  it('is not held up by the faults of the revision that it returns to', async () => {
    const fake = FakeHost.create();
    onPod(fake, () => writeFiles(fake.root, { 'proc/sys/vm/swappiness': '60\n' }));
    const spec = { ...unit('a.service', '#says a.service: Unknown key\n'), sysctls: { 'vm.swappiness': '1' } };
    expect(await fake.apply(spec, { isUndo: true })).toEqual({
      result: 'committed',
      unchecked: [expect.stringContaining('Unknown key'), expect.stringContaining('did not stay at 1')],
    });
  });

  it.each([
    ['committed', ['DiskPressure']],
    ['restored', []],
  ])('is %s if a pod is evicted, on a node that was under %j', async (result, pressures) => {
    const fake = FakeHost.create();
    await fake.apply(A_FILE);
    fake.seen.pressures = pressures;
    const metadata = { name: 'web', namespace: 'shop', uid: 'web' };
    const evicted = { metadata, spec: { containers: [] }, status: { phase: 'Failed', reason: 'Evicted' } };
    onPod(fake, () => (fake.seen.pods = [evicted]));
    expect(await fake.apply(undefined)).toMatchObject({ result });
  });

  it('settles a change that the script of 0.1.0 began', async () => {
    const released = JSON.parse(readFileSync('test/data/released/node-files.json', 'utf8'));
    const fake = FakeHost.create({
      'var/lib/nodetailor/restore.sh': released['var/lib/nodetailor/restore.sh'].content,
      'var/lib/nodetailor/pending/doing': '',
      'var/lib/nodetailor/pending/undo': 'move\t/etc/.a.old\t/etc/a\n',
      'var/lib/nodetailor/pending/tidy': '',
      'etc/a': 'on trial',
      'etc/.a.old': 'old',
    });
    expect(await fake.apply(undefined)).toEqual({ result: 'unchanged' });
    expect(fake.read('etc/a')).toBe('old');
  });

  it('does not take an original that cannot be read for one that is absent', async () => {
    const fake = FakeHost.create({ 'etc/a': 'old' });
    await fake.apply(A_FILE);
    const originals = `${fake.root}/var/lib/nodetailor/originals/etc`;
    rmSync(originals, { recursive: true });
    symlinkSync('etc', originals);
    await fake.shell('restore || : >failed');
    expect(fake.read('etc/a')).toBe('new');
    expect(existsSync(`${fake.root}/failed`)).toBe(true);
    expect(fake.read('var/lib/nodetailor/revert')).toBeDefined();
  });
});
