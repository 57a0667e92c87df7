// Changes to the container runtime's unit, on a fake host.
import { rmSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { assess } from '../../src/core/change/assess.ts';
import { simulatedHost } from '../../src/core/preview/simulated-host.ts';
import { discover } from '../../src/host/discover.ts';
import { FakeHost, KUBELET_FILE, profileOf } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';

const dropInFor = (name: string) => ({
  units: [{ name, dropIns: [{ name: 'a.conf', content: '[Service]\nNice=-5\n' }] }],
});
const DROP_IN = dropInFor('containerd.service');
const running = (unit = 'containerd.service', endpoint = 'containerd/containerd') =>
  FakeHost.create({
    [`fake/units/${unit}.active`]: '',
    [`fake/units/${unit}.enabled`]: '',
    'var/lib/kubelet/config.yaml': `${KUBELET_FILE}containerRuntimeEndpoint: unix:///run/${endpoint}.sock\n`,
  });
const costOn = (fake: FakeHost, spec: object) =>
  assess([profileOf(spec)], discover(fake.host), fake.seen, 'possible').cost;

describe.each([
  ['containerd.service', 'containerd'],
  ['crio.service', 'crio'],
  ['docker.service', 'cri-dockerd'],
])('%s', (name, endpoint) => {
  it('costs a restart for a drop-in', () => {
    expect(costOn(running(name, endpoint), dropInFor(name))).toBe('restart');
  });

  it('costs the same on the simulated host that plan uses', () => {
    const fake = running(name, endpoint);
    const facts = { source: 'configz', report: discover(fake.host) } as any;
    const wanted = [profileOf(dropInFor(name))];
    const host = simulatedHost({ facts, applied: [], wanted, capacity: {} });
    expect(assess(wanted, host, fake.seen, 'possible').cost).toBe('restart');
  });

  it('cannot be disabled', async () => {
    const fake = running(name, endpoint);
    const found = fake.snapshot();
    expect(await fake.apply({ units: [{ name, enabled: false }] })).toEqual({
      result: 'refused',
      reason: expect.stringContaining('could start no pod'),
    });
    expect(fake.snapshot()).toEqual(found);
  });
});

it("restarts Docker's units in the order in which they need each other", () => {
  const order = ['containerd.service', 'docker.service', 'cri-docker.service'];
  const fake = running('docker.service', 'cri-dockerd');
  writeFiles(fake.root, Object.fromEntries(order.map((unit) => [`fake/units/${unit}.active`, ''])));
  const files = [{ path: '/etc/systemd/system/service.d/a.conf', content: '[Service]\nNice=1\n' }];
  const { transaction } = assess([profileOf({ files })], discover(fake.host), fake.seen, 'possible');
  expect(transaction!.restartsRuntime).toEqual(order);
});

it('treats a runtime that the kubelet does not use as any other unit', () => {
  expect(costOn(running('docker.service'), { units: [{ name: 'docker.service', enabled: false }] })).toBe('none');
});

describe('a restart of the runtime', () => {
  it('is verified by a new kubelet, and so is taking the drop-in away', async () => {
    const fake = running();
    const heartbeat = vi.spyOn(fake.observer, 'heartbeat');
    const { outcome, summary } = await fake.applyWithPlan(DROP_IN);
    expect(outcome).toEqual({ result: 'committed' });
    expect(summary).toContain('restart the container runtime (containerd), and then the kubelet');
    expect(fake.starts).toBe(2);
    expect(heartbeat).toHaveBeenCalled();
    expect(await fake.applyWithPlan(undefined)).toMatchObject({ outcome: { result: 'committed' }, cost: 'restart' });
  });

  it('is undone if the runtime crashes and comes back', async () => {
    const fake = running();
    const found = fake.snapshot();
    fake.observer.heartbeat = async () => {
      writeFiles(fake.root, { 'fake/state/containerd.service': 'NRestarts=1' });
      return Date.now();
    };
    expect(await fake.apply(DROP_IN)).toMatchObject({
      result: 'restored',
      reason: expect.stringContaining('containerd.service did not keep running'),
    });
    expect(fake.snapshot()).toEqual(found);
  });

  it('is not called undone while the runtime stays down', async () => {
    const fake = running();
    const breakRuntime = () => {
      rmSync(`${fake.root}/fake/units/containerd.service.active`, { force: true });
      writeFiles(fake.root, {
        'bin/systemctl': fake.read('bin/systemctl')!.replace('broken.service', 'containerd.service'),
      });
    };
    expect(await fake.apply(DROP_IN, { report: breakRuntime, verifyTimeoutMs: 500 })).toMatchObject({
      result: 'stuck',
      reason: expect.stringContaining('but the container runtime is not'),
    });
  });
});
