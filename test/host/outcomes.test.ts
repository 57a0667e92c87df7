// The engine reports what became of a change on a fake host, even where the host has the last word.
import { renameSync } from 'node:fs';
import { expect, it } from 'vitest';
import { FakeHost } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';

const FIFTY = { kubelet: { config: { maxPods: 50 } } };

it('writes nothing if it may not change the node', async () => {
  const fake = FakeHost.create();
  const found = fake.snapshot();
  expect(await fake.apply(FIFTY, { mayChange: () => false })).toEqual({ result: 'has-work' });
  expect(fake.snapshot()).toEqual(found);
});

it('is not committed if the restore claims the change after the last check', async () => {
  const fake = FakeHost.create();
  const home = `${fake.root}/var/lib/nodetailor`;
  fake.observer.readConfigz = async ({ config }) => {
    writeFiles(fake.root, { 'run/nodetailor/reason': 'nobody confirmed the change before its deadline' });
    renameSync(`${home}/pending`, `${home}/restoring`);
    return config;
  };
  expect(await fake.apply(FIFTY)).toMatchObject({ result: 'restored', cause: 'not-verified' });
  expect(fake.kubeletConfig().maxPods).toBe(110);
});

it('is stuck if the old files cannot be put back', async () => {
  const fake = FakeHost.create({ 'etc/theirs.conf': 'old' });
  const failsForOldFiles = '#!/bin/sh\ncase $* in *.old*) exit 1 ;; esac\nexec /bin/mv "$@"\n';
  const report = () => {
    writeFiles(fake.root, { 'bin/mv': failsForOldFiles });
    fake.seen.pressures.push('DiskPressure');
  };
  expect(await fake.apply({ files: [{ path: '/etc/theirs.conf', content: 'new' }] }, { report })).toEqual({
    result: 'stuck',
    reason: expect.stringContaining('could not be undone'),
  });
});

it('names a kubelet that exited as the cause', async () => {
  const outcome = await FakeHost.create().apply({ kubelet: { config: { staticPodPath: '/fatal' } } });
  expect(outcome).toMatchObject({ result: 'restored', cause: 'kubelet-exited' });
});
