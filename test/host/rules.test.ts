// Single rules of the trial, the plan and the host's steps, each on a fake host where no other rule hides it.
import { readFileSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { assess } from '../../src/core/change/assess.ts';
import { stage } from '../../src/core/change/steps.ts';
import { discover } from '../../src/host/discover.ts';
import { removeRemains } from '../../src/host/transaction.ts';
import { FakeHost, KUBELET_FILE, profileOf } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';

const config = (fields: object) => ({ kubelet: { config: fields } });
const FIFTY = config({ maxPods: 50 });
const HOME = 'var/lib/nodetailor';
const pod = (name: string, spec: object = {}, status: object = {}, annotations: object = {}) =>
  ({
    metadata: { name, namespace: 'shop', uid: name, annotations },
    spec: { containers: [{}], ...spec },
    status,
  }) as any;
const assessOn = (fake: FakeHost, spec: object) =>
  assess([profileOf(spec)], discover(fake.host), fake.seen, 'impossible');

describe('a trial', () => {
  it('does not blame the change for earlier pressure or evictions', async () => {
    const fake = FakeHost.create();
    fake.seen.pressures.push('DiskPressure');
    fake.seen.pods.push(pod('db', {}, { phase: 'Failed', reason: 'Evicted' }));
    expect(await fake.apply(FIFTY)).toEqual({ result: 'committed' });
  });

  it('waits for a heartbeat of the new kubelet', async () => {
    const fake = FakeHost.create();
    const heartbeat = vi.fn(async () => Date.now()).mockResolvedValueOnce(Date.now() - 1);
    fake.observer.heartbeat = heartbeat;
    expect(await fake.apply(FIFTY)).toEqual({ result: 'committed' });
    expect(heartbeat).toHaveBeenCalledTimes(2);
  });

  it('waits until the API server reaches the kubelet again', async () => {
    const fake = FakeHost.create();
    const isReachable = vi.fn(async () => true);
    fake.observer.isReachable = isReachable.mockResolvedValueOnce(true).mockResolvedValueOnce(false);
    expect(await fake.apply(FIFTY)).toEqual({ result: 'committed' });
    expect(isReachable).toHaveBeenCalledTimes(3);
  });

  it('fails if the kubelet is unhealthy once during stableFor', async () => {
    const fake = FakeHost.create();
    const isHealthy = vi.fn(async () => true);
    fake.observer.isHealthy = isHealthy.mockResolvedValueOnce(true).mockResolvedValueOnce(false);
    expect(await fake.apply(FIFTY, { stableForMs: 600 })).toEqual({
      result: 'restored',
      cause: 'not-verified',
      reason: expect.stringContaining('the kubelet became unhealthy'),
    });
  });

  it('fails if the new process lacks the change', async () => {
    const fake = FakeHost.create();
    const dropsOurFlags = "#!/bin/sh\nprintf '%s\\0' kubelet --config=/var/lib/kubelet/config.yaml\n";
    const report = () => writeFiles(fake.root, { 'bin/kubelet': dropsOurFlags });
    expect(await fake.apply(FIFTY, { report })).toEqual({
      result: 'restored',
      cause: 'not-verified',
      reason: expect.stringContaining('the kubelet started without the change maxPods'),
    });
  });
});

describe('a plan', () => {
  it.each([
    {
      message: 'runs 5 pods, and would admit only 4',
      wanted: { podsPerCore: 1 },
      pods: ['a', 'b', 'c', 'd', 'e'].map((name) => pod(name)),
    },
    {
      message: 'allowedUnsafeSysctls would no longer admit shop/a',
      found: 'allowedUnsafeSysctls: ["net.core.*"]\n',
      wanted: { allowedUnsafeSysctls: ['kernel.msgmax'] },
      pods: [pod('a', { securityContext: { sysctls: [{ name: 'net.core.somaxconn' }] } })],
    },
    {
      message: 'of cpu, and only',
      wanted: { kubeReserved: { cpu: '2' } },
      pods: [pod('a', { containers: [{ resources: { requests: { cpu: '3' } } }] })],
    },
    {
      message: 'only 4096Mi of 8192Mi is free',
      wanted: { evictionSoft: { 'memory.available': '60%' }, evictionSoftGracePeriod: { 'memory.available': '1m' } },
      pods: [],
    },
    {
      message: 'would stop the static pods that come from it: shop/a',
      found: 'staticPodURL: https://example.com/old\n',
      wanted: { staticPodURL: 'https://example.com/new' },
      pods: [pod('a', {}, {}, { 'kubernetes.io/config.mirror': 'hash', 'kubernetes.io/config.source': 'http' })],
    },
  ])('is refused: $message', async ({ message, found = '', wanted, pods }) => {
    const fake = FakeHost.create({ 'var/lib/kubelet/config.yaml': KUBELET_FILE + found });
    fake.seen.pods = pods;
    expect(await fake.apply(config(wanted))).toEqual({ result: 'refused', reason: expect.stringContaining(message) });
  });

  it("costs a restart for a drop-in of the kubelet's unit", () => {
    const units = [{ name: 'kubelet.service', dropIns: [{ name: '20-nice.conf', content: '[Service]\nNice=-5\n' }] }];
    expect(assessOn(FakeHost.create(), { units }).cost).toBe('restart');
  });
});

describe.each(['do', 'undo'])('the steps in "%s"', (list) => {
  const stepsFor = (spec: object) => stage(assessOn(FakeHost.create(), spec).transaction!, 'id')[list].content;

  it('reload systemd before the kubelet starts', () => {
    expect(stepsFor(FIFTY)).toMatch(/\nreload\nstart-kubelet\n/);
  });

  it('reload CRI-O for its mirrors', () => {
    const files = [{ path: '/etc/containers/registries.conf.d/50-mirror.conf', content: '' }];
    expect(stepsFor({ files })).toMatch(/\nstart\treload\tcrio.service\n/);
  });

  it('stop the kubelet before they move a checkpoint', () => {
    const steps = stepsFor(config({ cpuManagerPolicy: 'static', reservedSystemCPUs: '0' }));
    expect(steps).toMatch(/\nstop-kubelet\nmove\t.*cpu_manager_state/);
  });
});

describe("somebody else's content", () => {
  it.each(['copies', 'originals'])('in %s outlasts the clean-up', (folder) => {
    const fake = FakeHost.create({ [`${HOME}/${folder}/etc/theirs.conf`]: 'theirs' });
    removeRemains(fake.host);
    expect(fake.read(`${HOME}/${folder}/etc/theirs.conf`)).toBe('theirs');
  });

  it('stays in place if restore.sh can neither copy nor rename it', async () => {
    const fake = FakeHost.create({
      'etc/theirs.conf': 'theirs',
      [`${HOME}/restore.sh`]: readFileSync('src/host/scripts/restore.sh', 'utf8'),
      [`${HOME}/revert`]: 'format\t2\nrescue\t/etc/theirs.conf\t-\nput-back\t/etc/theirs.conf\t-\n',
      'bin/mv': '#!/bin/sh\nexit 1\n',
    });
    await fake.shell('restore');
    expect(fake.read('etc/theirs.conf')).toBe('theirs');
    expect(fake.read(`${HOME}/log`)).toContain('the step "rescue /etc/theirs.conf" failed');
  });
});
