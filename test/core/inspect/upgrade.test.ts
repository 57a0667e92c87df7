import { describe, expect, it } from 'vitest';
import { makePlan } from '../../../src/cli/plan/planning.ts';
import { readYaml } from '../../../src/core/formats/yaml-read.ts';
import type { Facts } from '../../../src/core/inspect/reading.ts';
import { upgradeFaults } from '../../../src/core/inspect/upgrade.ts';
import { FACTS, releaseOf } from '../../../src/core/kubelet/release.ts';
import { blocksUpgrade } from '../../../src/core/preview/plan-upgrade.ts';
import { readReport, type Report } from '../../../src/core/rollout/report/report.ts';
import { profileOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { mergeByKey } from '../../../src/core/values/json.ts';
import { codesOf, CONFIG_HEADER, profile, rendered } from '../../support/documents.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import type { FakeHost } from '../../support/fake-host/index.ts';
import { fakeHostWith, fakeNode, reportFrom } from '../../support/survey.ts';
import { setupOf, type Image } from '../../support/wrapper.ts';

function faultsOf(report: Report, target: number) {
  const node = fakeNode('a', { nodeInfo: { kubeletVersion: `v1.${report.machine.kubeletVersion}.0` } });
  const facts: Facts = { source: 'agent', report };
  return upgradeFaults([{ node, facts }], target);
}

function reportOn(kubeletVersion: number, image: Image, cgroupVersion: 1 | 2 = 2): Report {
  const setup = setupOf(image);
  const unchanged = { sources: [], changedSinceStart: [], isWrapped: false, setAsideBecause: undefined };
  const kubelet = { base: setup, running: setup, ...unchanged };
  return { machine: { kubeletVersion, runtime: 'containerd', cgroupVersion }, kernelArguments: [], kubelet };
}

const inFile = (config: object): Image => ({
  config: `${CONFIG_HEADER}${Object.entries(config)
    .map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`)
    .join('')}`,
  flags: [],
});
const inFlags = (...flags: string[]): Image => ({ ...inFile({}), flags });

/** Applies the words of each fix, as a reader would. Returns how many there were. */
function followAdvice(report: Report, target: number): number {
  const faults = faultsOf(report, target);
  let written: any = { config: {}, flags: {} };
  for (const { fix, message, spec } of faults) {
    const text = /^Apply a profile with (kubelet: \{.*\})\./.exec(fix)?.[1];
    expect(text, `${message} ${fix}`).toBeDefined();
    expect(readYaml({ file: 'fix', text: text! })[0].content!.value).toEqual(spec);
    const lists = ['removeFlags', 'removeFeatureGates'] as const;
    const joined = lists.map((list) => [list, [...(written[list] ?? []), ...(spec!.kubelet[list] ?? [])]]);
    written = { ...mergeByKey(written, spec!.kubelet as any), ...Object.fromEntries(joined) };
  }
  expect(faultsOf({ ...report, written }, target)).toEqual([]);
  return faults.length;
}

describe('the advice for an upgrade', () => {
  it.each<[string, number, number, Image, (1 | 2)?]>([
    ['cgroup v1', 34, 35, inFlags(), 1],
    ['a removed flag', 33, 34, inFlags('--cloud-config=/a')],
    ['a removed gate in a flag', 33, 34, inFlags('--feature-gates=ElasticIndexedJob=true,MemoryQoS=true')],
    ['a removed gate in the main file', 33, 34, inFile({ featureGates: { ElasticIndexedJob: true } })],
    ['a locked gate', 32, 33, inFile({ featureGates: { SidecarContainers: false } })],
    [
      'a removed value',
      29,
      30,
      inFile({ featureGates: { NodeSwap: true }, memorySwap: { swapBehavior: 'UnlimitedSwap' } }),
    ],
    [
      'swap on cgroup v1',
      29,
      30,
      inFile({ featureGates: { NodeSwap: true }, memorySwap: { swapBehavior: 'LimitedSwap' } }),
      1,
    ],
    ['a repeat in a list', 30, 31, inFile({ enforceNodeAllocatable: ['pods', 'pods'] })],
    ['runOnce', 31, 32, inFile({ runOnce: true })],
    ['a negative age', 35, 36, inFile({ imageMinimumGCAge: '-1m' })],
    [
      'a setting that comes to need a gate',
      36,
      37,
      inFile({ memoryThrottlingFactor: 0.8, featureGates: { MemoryQoS: false } }),
    ],
  ])('clears %s', (_name, from, to, image, cgroupVersion) => {
    const report = reportOn(from, image, cgroupVersion);
    expect(followAdvice(report, to)).toBeGreaterThan(0);
    for (const { spec } of faultsOf(report, to)) {
      for (const version of [from, to]) expect(codesOf(profile(spec!), { kubeletVersion: `1.${version}` })).toEqual([]);
    }
  });

  const STEPS = Array.from({ length: FACTS.range.newest - FACTS.range.oldest }, (_, i) => FACTS.range.oldest + i);
  it.each(STEPS)('clears every flag that goes after 1.%i, and every gate that goes or is locked', (from) => {
    const [now, next] = [releaseOf(from), releaseOf(from + 1)];
    for (const flag of Object.keys(now.flags).filter((name) => !(name in next.flags))) {
      const text = { bool: 'true', duration: '1s' }[now.flags[flag] as string] ?? '1';
      expect(followAdvice(reportOn(from, inFlags(`--${flag}=${text}`)), from + 1)).toBe(1);
    }
    for (const [gate, { locked, default: value }] of Object.entries(now.gates)) {
      if (gate in next.gates && (locked || !next.gates[gate].locked)) continue;
      const choice = gate in next.gates ? !next.gates[gate].default : value;
      expect(followAdvice(reportOn(from, inFile({ featureGates: { [gate]: choice } })), from + 1)).toBeGreaterThan(0);
    }
  });

  it.each<[RegExp, number, number, Image, (1 | 2)?]>([
    [/^Upgrade to 1.31 first, .*failCgroupV1: false/, 30, 35, inFlags(), 1],
    [
      /Render new nodes .*cloud-provider: external/,
      30,
      31,
      inFlags('--cloud-provider=gce', '--feature-gates=DisableCloudProviders=false'),
    ],
    [/^No profile can mend/, 33, 34, inFile({ staticPodPath: 'here', featureGates: { ElasticIndexedJob: true } })],
  ])('says %s where a running node cannot take a fix', (expected, from, to, image, cgroupVersion) => {
    const fault = faultsOf(reportOn(from, image, cgroupVersion), to).find(({ fix }) => expected.test(fix));
    expect(fault).toMatchObject({ severity: 'error' });
    expect(fault!.spec).toBeUndefined();
  });

  it('sends the reader to the profile that has the setting, since a removal would not reach it', () => {
    const written = { config: {}, flags: { 'cloud-config': '/a' } };
    const report = { ...reportOn(33, inFlags()), written };
    expect(faultsOf(report, 34)[0].fix).toMatch(/^Take it out of the profile that sets it/);
    expect(faultsOf({ ...report, rendered: written }, 34)[0].fix).toMatch(/^Apply a profile/);
  });
});

describe('on a fake host', () => {
  const codesOn = (fake: FakeHost) => faultsOf(readReport(reportFrom(fake))!, 35).map(({ code }) => code);
  const removeFlags = ['pod-infra-container-image'];

  it('a finding follows a profile that restarts nothing, both ways', async () => {
    const fake = fakeHostWith([]);
    await fake.apply({ kubelet: { config: { maxPods: 50 } } });
    const starts = fake.starts;
    await fake.apply({ kubelet: { config: { maxPods: 50, failCgroupV1: false } } });
    expect([codesOn(fake), fake.starts]).toEqual([[], starts]);
    fake.startKubelet();
    await fake.apply({ kubelet: { config: { maxPods: 50 } } });
    expect(codesOn(fake)).toEqual(['cgroup-v1']);
  });

  it('removals reach the image and what was rendered, settle, and are given back', async () => {
    const files = {
      ...rendered(profile({ kubelet: { flags: { 'pod-infra-container-image': 'rendered' } } })),
      'var/lib/kubelet/config.yaml': `${CONFIG_HEADER}featureGates: {MemoryQoS: true}\n`,
    };
    const fake = fakeHostWith(['--pod-infra-container-image', 'pause'], files);
    const asFound = fake.snapshot();
    const spec = { kubelet: { removeFlags, removeFeatureGates: ['MemoryQoS'] } };
    expect((await fake.applyWithPlan(spec)).summary).toEqual([
      '--pod-infra-container-image: "rendered" -> unset',
      'featureGates.MemoryQoS: true -> unset',
    ]);
    expect([codesOn(fake), fake.kubeletConfig().featureGates]).toEqual([['cgroup-v1'], {}]);
    const starts = fake.starts;
    await fake.apply(spec);
    expect(fake.starts).toBe(starts);
    await fake.apply(undefined);
    expect(fake.snapshot()).toEqual(asFound);
  });
});

describe('plan for a later kubelet', () => {
  const report = reportFrom(fakeHostWith(['--pod-infra-container-image=pause']));
  const plan = (fleet: FakeFleet, kubelet: object) => {
    const put = [profileOf({ name: 'batch' }, { nodeSelector: { matchLabels: { pool: 'batch' } }, kubelet })];
    return makePlan({ client: fleet, context: 'test' }, { put, remove: [], upgradeTo: 35 });
  };
  const FIXES = { removeFlags: ['pod-infra-container-image'], config: { failCgroupV1: false } };

  it.each([
    [{ config: { maxPods: 50 } }, ['cgroup-v1', 'unknown-flag']],
    [{ removeFlags: FIXES.removeFlags }, ['cgroup-v1']],
    [FIXES, []],
    [{ ...FIXES, flags: { 'pod-infra-container-image': 'ours' } }, ['unknown-flag']],
  ])('with %j leaves %j', async (kubelet, codes) => {
    const { upgrade } = await plan(new FakeFleet().addAgent([], report), kubelet);
    expect(upgrade!.faults.map(({ code }) => code)).toEqual(codes);
    expect(blocksUpgrade(upgrade!)).toBe(codes.length > 0);
  });

  it('judges a node that the profile leaves as it is', async () => {
    const [fleet, kubelet] = [new FakeFleet(), { config: { maxPods: 110 } }];
    const { nodes, upgrade } = await plan(fleet.addAgent([fleet.store('batch', { kubelet })], report), kubelet);
    expect([nodes[0].result, upgrade!.faults.length]).toEqual(['unchanged', 2]);
  });

  it('admits what /configz does not show', async () => {
    const { nodes, upgrade } = await plan(new FakeFleet(), FIXES);
    expect([upgrade!.partlyChecked, blocksUpgrade(upgrade!)]).toEqual([['a'], true]);
    expect(nodes[0]).toMatchObject({
      cost: 'restart',
      otherChanges: expect.arrayContaining([expect.stringMatching(/^remove --pod-infra/)]),
    });
  });

  it('says what a value that equals the default is for', async () => {
    const { nodes } = await plan(new FakeFleet().addAgent([], report), { config: FIXES.config });
    expect(nodes[0].otherChanges).toEqual(['keep failCgroupV1 at false when a later kubelet changes its default']);
  });
});
