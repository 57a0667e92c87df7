// Huge pages and tuning on a running node, with the real engine and scripts on a fake host.
import { describe, expect, it } from 'vitest';
import type { Assessment } from '../../src/core/change/assess.ts';
import { readPoolsAndCpus } from '../../src/host/huge-pages.ts';
import { writeUnder } from '../support/fake-boot.ts';
import { KUBELET_FILE, type FakeHost } from '../support/fake-host/index.ts';
import { hostWithPages, pagesOn, POOL } from '../support/fake-kernel.ts';

const pages = (count: number, more: object = {}) => ({ hugepages: [{ size: '2M', count, ...more }] });
const tuning = (more: object = {}) => ({ tuning: { cpu: { reserved: '0', isolated: '1-3' }, ...more } });
const pod = (requests: object) =>
  ({
    metadata: { name: 'db', namespace: 'shop', uid: 'db', ownerReferences: [{ kind: 'ReplicaSet', controller: true }] },
    spec: { containers: [{ resources: { requests } }] },
    status: { phase: 'Running' },
  }) as any;

async function assessed(fake: FakeHost, spec: object | undefined): Promise<Assessment> {
  const found: Assessment[] = [];
  await fake.apply(spec, { drain: 'possible', mayChange: ({ assessment }) => found.push(assessment) < 0 });
  return found[0];
}

const errorsOf = ({ diagnostics }: Assessment) =>
  diagnostics.filter(({ severity }) => severity === 'error').map(({ message }) => message);

describe('huge pages', () => {
  it.each(['an agent', 'a person'])('are set with a restart of the kubelet, and %s can give them back', async (who) => {
    const fake = hostWithPages({ [POOL]: '3\n' });
    const found = fake.snapshot();
    const { outcome, cost, summary } = await fake.applyWithPlan(pages(64));
    expect([outcome.result, cost, pagesOn(fake)]).toEqual(['committed', 'restart', 64]);
    expect(summary).toEqual(
      expect.arrayContaining(['huge pages of 2Mi: 3 -> 64', 'allocatable memory: 8092Mi -> 7970Mi']),
    );
    expect(fake.seen.allocatable['hugepages-2Mi']).toBe('128Mi');
    expect(await fake.apply(pages(64))).toEqual({ result: 'unchanged' });

    if (who === 'a person') await fake.shell('restore');
    else await fake.apply(undefined);
    expect([pagesOn(fake), fake.snapshot()]).toEqual([3, found]);
  });

  it('go back if the kernel gives too few, and are then left to a boot', async () => {
    const fake = hostWithPages({ 'fake/most-pages': '10\n' });
    const found = fake.snapshot();
    const reason = expect.stringContaining('the kernel gave only 10 of 64 huge pages');
    expect(await fake.apply(pages(64))).toMatchObject({ result: 'restored', reason });
    expect([pagesOn(fake), fake.snapshot()]).toEqual([0, found]);
    expect(await assessed(fake, pages(64))).toMatchObject({
      cost: 'reboot',
      rebootReasons: ['the running kernel could give only 10 huge pages of 2Mi, not 64'],
    });
    expect((await assessed(fake, pages(10))).cost).toBe('restart');
  });

  it.each([
    [8, { 'hugepages-2Mi': '32Mi' }, 'its pods request 32Mi of hugepages-2Mi, and only 16Mi would be allocatable'],
    [528, { memory: '7500Mi' }, 'its pods request 7500Mi of memory, and only 7068Mi would be allocatable'],
    [2064, {}, 'the new huge pages take 4096Mi, and the node can spare only 3996Mi'],
  ])('need a drain for %i pages beside a pod with %j', async (count, requests, reason) => {
    const fake = hostWithPages({ [POOL]: '16\n' });
    fake.seen.pods.push(pod(requests));
    expect(await assessed(fake, pages(count))).toMatchObject({
      cost: 'drain',
      drainReasons: expect.arrayContaining([reason]),
    });
  });

  it("need a drain and a new checkpoint under the image's Static memory manager", async () => {
    const reserved = 'reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]\n';
    const fake = hostWithPages({
      'var/lib/kubelet/config.yaml': `${KUBELET_FILE}memoryManagerPolicy: Static\n${reserved}`,
    });
    const { cost, transaction } = await assessed(fake, pages(8));
    expect([cost, transaction?.checkpoints.map(({ path }) => path)]).toEqual([
      'drain',
      ['/var/lib/kubelet/memory_manager_state'],
    ]);
  });

  it.each([
    [{}, pages(1, { size: '1G' }), 'This kernel has no huge pages of 1Gi.'],
    [{}, pages(1, { node: 1 }), 'This kernel has no huge pages of 2Mi on NUMA node 1.'],
    [{ 'run/systemd/container': 'docker\n' }, pages(1), 'would change the machine that it runs on'],
  ])('are refused on a host with %j, for %j', async (files, spec, message) => {
    expect(errorsOf(await assessed(hostWithPages(files), spec))).toEqual([expect.stringContaining(message)]);
  });

  it('are refused if pages of another size have taken the memory', async () => {
    const fake = hostWithPages();
    fake.seen.allocatable = { cpu: '4', memory: '900Mi', 'hugepages-1Gi': '7Gi' };
    expect(errorsOf(await assessed(fake, pages(512)))).toEqual([
      expect.stringContaining('no memory would be allocatable'),
    ]);
  });

  it('are read without the surplus, for the machine and each NUMA node', () => {
    const { host } = hostWithPages({
      [POOL]: '9\n',
      [POOL.replace('nr_', 'surplus_')]: '1\n',
      'sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages': '8\n',
      'sys/devices/system/cpu/present': '0-5\n',
    });
    expect(readPoolsAndCpus(host)).toEqual({
      pagePools: [
        { kilobytes: 2048, count: 8 },
        { kilobytes: 2048, node: 0, count: 8 },
      ],
      offlineCpus: '4-5',
    });
  });
});

describe('a tuning on containerd', () => {
  it('costs a reboot, and names what only CRI-O has', async () => {
    const assessment = await assessed(hostWithPages(), tuning());
    expect([assessment.cost, errorsOf(assessment)]).toEqual(['reboot', []]);
    expect(assessment.diagnostics.map(({ message }) => message).join()).toMatch(/Not available: .*CRI-O's annotations/);
    expect(assessment.machine?.tuning).toMatchObject({ reserved: '0', isolated: '1-3' });
  });

  it.each([
    [{ workloadHints: { perPodPowerManagement: true } }, "perPodPowerManagement works through CRI-O's annotations"],
    [{ cpu: { reserved: '0', shared: '1', isolated: '2-3' } }, "cpu.shared works through CRI-O's annotations"],
    [{ realTimeKernel: { enabled: true } }, 'does not run a real-time kernel'],
  ])('is refused if it asks for %j', async (more, message) => {
    expect(errorsOf(await assessed(hostWithPages(), tuning(more)))).toEqual([expect.stringContaining(message)]);
  });

  it.each([
    ['sys/kernel/realtime', '1\n'],
    ['proc/sys/kernel/version', '#1 SMP PREEMPT_RT Debian 6.12.9-1\n'],
  ])('takes realTimeKernel where %s shows one', async (path, text) => {
    const { diagnostics } = await assessed(
      hostWithPages({ [path]: text }),
      tuning({ realTimeKernel: { enabled: true } }),
    );
    expect(diagnostics.filter(({ severity, message }) => severity === 'error' || /real-time/.test(message))).toEqual(
      [],
    );
  });

  it('means the same once its CPUs are switched off', async () => {
    const fake = hostWithPages({ 'sys/devices/system/cpu/present': '0-3\n' });
    const spec = tuning({ cpu: { reserved: '0', isolated: '1-2', offlined: '3' } });
    const { boot } = await assessed(fake, spec);
    writeUnder(fake.root, { 'sys/devices/system/cpu/online': '0-2\n' });
    const later = await assessed(fake, spec);
    expect([errorsOf(later), later.boot]).toEqual([[], boot]);
  });

  it("edits irqbalance's file in the transaction, so that an undo has the original", async () => {
    const fake = hostWithPages({ 'etc/default/irqbalance': 'IRQBALANCE_BANNED_CPUS=2\nIRQBALANCE_ARGS=\n' });
    const { transaction } = await assessed(fake, tuning({ globallyDisableIrqLoadBalancing: true }));
    expect(transaction?.files.find(({ path }) => path === '/etc/default/irqbalance')).toMatchObject({
      existed: true,
      source: { content: 'IRQBALANCE_ARGS=\nIRQBALANCE_BANNED_CPUS=0000000e\n' },
    });
  });
});
