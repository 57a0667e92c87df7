// kubelet.reserve, offline and on a fake host. test/real/reserve.test.ts has real nodes.
import { describe, expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { assess } from '../../../src/core/change/assess.ts';
import { TARGET_NAMES } from '../../../src/core/render/target-names.ts';
import { discover } from '../../../src/host/discover.ts';
import { check, render } from '../../../src/index.ts';
import { profile, rendered } from '../../support/documents.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { FakeHost, profileOf } from '../../support/fake-host/index.ts';
import { writeFiles } from '../../support/run.ts';
import { fakeHostWith, fakeNodeObject } from '../../support/survey.ts';

const meminfo = (mebibytes: number) => ({
  'proc/meminfo': `MemTotal: ${mebibytes * 1024} kB\nMemAvailable: 4194304 kB\n`,
});
const reserving = (reserve: string, rest: object = {}) => ({ kubelet: { reserve, ...rest } });

function assessOn(fake: FakeHost, ...specs: object[]) {
  const profiles = specs.map((spec, index) => ({ ...profileOf(spec), name: `p${index}` }));
  return assess(profiles, discover(fake.host), fake.seen, 'possible');
}

describe('a node of 4 CPUs and 8Gi, whose image allows 29 pods', () => {
  const fake = fakeHostWith(['--max-pods=29', '--kube-reserved=memory=1Gi,pid=100']);
  const eks = { cpu: '80m', 'ephemeral-storage': '1Gi' };

  it.each<[object[], object]>([
    [[reserving('gke')], { cpu: '80m', memory: '1843Mi' }],
    [[reserving('eks')], { ...eks, memory: '574Mi' }],
    [[reserving('aks')], { cpu: '140m', memory: '630Mi' }],
    [[reserving('aks', { config: { maxPods: 250 } })], { cpu: '140m', memory: '2048Mi' }],
    [[reserving('eks', { flags: { 'max-pods': '58' } })], { ...eks, memory: '893Mi' }],
    [[reserving('eks', { config: { podsPerCore: 5 } })], { ...eks, memory: '475Mi' }],
    [[reserving('eks', { removeFlags: ['max-pods'] })], { ...eks, memory: '1465Mi' }],
    [[reserving('gke', { config: { kubeReserved: { cpu: '1' } } })], { cpu: '1', memory: '1843Mi' }],
    [[reserving('gke', { flags: { 'kube-reserved': 'memory=2Gi' } })], { cpu: '80m', memory: '2Gi' }],
    [[reserving('gke', { config: { reservedSystemCPUs: '0' } })], { memory: '1843Mi' }],
    [[reserving('eks'), { kubelet: { config: { maxPods: 58 } } }], { ...eks, memory: '893Mi' }],
    [[reserving('eks'), { priority: 1, ...reserving('aks') }], { cpu: '140m', memory: '630Mi' }],
    [
      [{ priority: 1, ...reserving('gke') }, { kubelet: { config: { kubeReserved: { memory: '2Gi' } } } }],
      { cpu: '80m', memory: '2Gi' },
    ],
  ])('gets from %j the figures %j', (specs, figures) => {
    const { after, diagnostics } = assessOn(fake, ...specs);
    expect(diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
    expect(after.config.kubeReserved).toEqual({ pid: '100', ...figures });
  });

  it("gets OpenShift's figures as systemReserved", () => {
    expect(assessOn(fake, reserving('openshift')).after.config.systemReserved).toEqual({ cpu: '500m', memory: '1Gi' });
  });

  it('refuses two formulas of one priority', () => {
    expect(assessOn(fake, reserving('gke'), reserving('eks')).diagnostics).toMatchObject([
      { code: 'profile-conflict' },
    ]);
  });
});

it('follows a resize, but not a small difference in reported memory', async () => {
  const fake = FakeHost.create(meminfo(7950));
  expect(await fake.apply(reserving('gke'))).toMatchObject({ result: 'committed' });
  const changesAt = (mebibytes: number) => {
    writeFiles(fake.root, meminfo(mebibytes));
    const { transaction, changes } = assessOn(fake, reserving('gke'));
    return transaction && changes.map(({ after }) => after);
  };
  expect([7900, 7949, 7950, 8010, 6144, 16384].map(changesAt)).toEqual([...Array(4), ['1433Mi'], ['2662Mi']]);
});

it.each([
  ['8Gi', []],
  ['32Gi', ['1794Mi']],
])('changes a machine of 7950Mi that was rendered for %s to %j', (memory, figures) => {
  const image = rendered(profile({ ...reserving('gke'), machine: { cpus: 4, memory } }));
  const fake = FakeHost.create({ ...image, ...meminfo(7950) });
  expect(assessOn(fake, reserving('gke')).changes.map(({ after }) => after)).toEqual(figures);
});

it('plans by size', async () => {
  const cluster = new FakeFleet();
  cluster.nodes = ['a', 'b', 'c'].map((name) => fakeNodeObject(name));
  Object.assign(cluster.nodes[2].status.capacity, { cpu: '16', memory: '64Gi' });
  const text = formatPlan(await cluster.plan(reserving('gke')));
  expect(text).toMatch(/2 nodes: .*4 CPUs.*\n.*\n.*cpu +unset +80m\n.*memory +574Mi +1843Mi/);
  expect(text).toMatch(/1 node: .*16 CPUs.*\n.*\n.*cpu +unset +110m\n.*memory +574Mi +5611Mi/);
});

describe('offline', () => {
  it.each<[object, RegExp | undefined]>([
    [reserving('gke'), /machine\.cpus and machine\.memory/],
    [{ ...reserving('aks'), machine: { cpus: 4 } }, /without machine\.memory/],
    [{ ...reserving('eks'), machine: { cpus: 4 } }, undefined],
    [reserving('gke', { config: { kubeReserved: { cpu: '1', memory: '1Gi' } } }), undefined],
  ])('check of %j skips %s', (spec, reason) => {
    const { diagnostics, skipped } = check(profile(spec));
    expect(diagnostics).toEqual([]);
    expect(skipped).toMatchObject(reason ? [{ reason: expect.stringMatching(reason) }] : []);
  });

  it('reports figures that do not fit the machine at the formula', () => {
    const { diagnostics } = check(profile({ ...reserving('eks'), machine: { cpus: 1, memory: '1Gi' } }));
    expect(diagnostics).toMatchObject([{ severity: 'error', path: 'spec.kubelet.reserve' }]);
  });

  it.each(TARGET_NAMES)('%s writes what the plain figures give, and nothing without a size', (to) => {
    const machine = { cpus: 16, memory: '64Gi' };
    const outcome = (spec: object) => {
      const { outputs, diagnostics } = render(profile(spec), { to });
      return { files: outputs.map(({ files }) => files), codes: diagnostics.map(({ code }) => code) };
    };
    const plain = { kubelet: { config: { kubeReserved: { cpu: '110m', memory: '5611Mi' } } } };
    expect(outcome({ ...reserving('gke'), machine })).toEqual(outcome({ ...plain, machine }));
    const { outputs, diagnostics } = render(profile(reserving('gke')), { to });
    expect(outputs).toEqual([]);
    expect(diagnostics.map(({ message }) => message).join()).toContain('machine.cpus');
  });
});
