// How kernelArguments and hugepages merge, and how a node's values of them are read.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DEFAULT_VERSION, releaseOf } from '../../../src/core/kubelet/release.ts';
import { mergeProfiles } from '../../../src/core/profile/merge.ts';
import { settingsOfProfiles } from '../../../src/core/profile/provenance.ts';
import { profileOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { ValueReader } from '../../../src/core/rollout/report/value-readings.ts';
import type { Diagnostic } from '../../../src/core/values/diagnostic.ts';
import { discover } from '../../../src/host/discover.ts';
import { FakeHost } from '../../support/fake-host/index.ts';

const RELEASE = releaseOf(DEFAULT_VERSION);
const pair = (low: object, high: object, priority = 1) => [
  profileOf({ name: 'b' }, { priority, ...high }),
  profileOf({ name: 'a' }, low),
];
const given = (line: string) => ({ kernelArguments: line.split(' ') });

function merge(low: string, high: string, priority = 1) {
  const found: Diagnostic[] = [];
  const { spec } = mergeProfiles(pair(given(low), given(high), priority), RELEASE, found);
  return { line: spec.value.kernelArguments?.join(' '), codes: found.map(({ code }) => code) };
}

describe('merging', () => {
  it.each([
    ['a=1 b', 'c=2', 'a=1 b c=2'],
    ['a_b=1 c', 'a-b=2', 'a-b=2 c'],
    ['console=tty0 console=ttyS0', 'console=hvc0', 'console=hvc0'],
    ['modprobe.blacklist=a', 'modprobe.blacklist=b', 'modprobe.blacklist=a modprobe.blacklist=b'],
    [
      'hugepagesz=1G hugepages=2 hugepagesz=2M hugepages=2',
      'hugepagesz=1G hugepages=4',
      'hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=2',
    ],
    ['hugepagesz=1G hugepages=2', 'hugepages=64', 'hugepages=64 hugepagesz=1G hugepages=2'],
    ['__proto__=1 constructor', 'toString', '__proto__=1 constructor toString'],
  ])('%s under %s', (low, high, line) => expect(merge(low, high)).toEqual({ line, codes: [] }));

  it('is a conflict only where equals disagree', () => {
    expect(merge('a=1', 'a=2', 0).codes).toEqual(['profile-conflict']);
    expect(merge('a_b=1 c', 'a-b=1 d', 0).codes).toEqual([]);
  });

  it('keeps every word of the winner, and those of other parameters', () => {
    const words = fc.array(fc.constantFrom('a', 'a=1', 'a=2', 'b=1', 'b=2', 'c', 'd=1'), { minLength: 1 });
    const property = fc.property(words, words, (low, high) => {
      const kept = low.filter((word) => !high.some((other) => other[0] === word[0]));
      expect(merge(low.join(' '), high.join(' ')).line?.split(' ').toSorted()).toEqual([...kept, ...high].toSorted());
    });
    fc.assert(property, { seed: 1 });
  });

  it('reports each overridden parameter and pool by itself', () => {
    const low = {
      ...given('a=1 b'),
      hugepages: [
        { size: '2M', count: 1 },
        { size: '2M', count: 2, node: 0 },
      ],
    };
    const high = { ...given('a=2'), hugepages: [{ size: '2M', count: 3, node: 0 }] };
    const settings = settingsOfProfiles(pair(low, high), RELEASE);
    expect(
      settings.map(({ name, winner, losers }) => [name, winner.value, ...losers.map(({ value }) => value)]),
    ).toEqual([
      ['hugepages[2M on node 0]', 3, 2],
      ['hugepages[2M]', 1],
      ['kernelArguments[a]', 'a=2', 'a=1'],
      ['kernelArguments[b]', 'b'],
    ]);
  });
});

describe("a node's values", () => {
  const facts = discover(FakeHost.create().host);
  function read(spec: object, commandLine: string, count = 0) {
    const profiles = [profileOf({ name: 'a' }, spec)];
    const boot = { base: ['iommu=off'], kept: [], found: [] };
    const platform = { storage: [], hasSwap: false, failedTuning: [], boot, pagePools: [{ kilobytes: 2048, count }] };
    const reader = new ValueReader(profiles, { ...facts, platform, kernelArguments: commandLine.split(' ') });
    return settingsOfProfiles(profiles, RELEASE).map((setting) => reader.read(setting));
  }

  it.each([
    ['iommu=off iommu=pt', { state: 'in-effect', original: 'iommu=off' }],
    ['iommu=pt iommu=off', { state: 'drifted', value: 'iommu=pt iommu=off' }],
    ['quiet', { state: 'drifted', value: null }],
  ])('reads the command line %s', (commandLine, reading) => {
    expect(read(given('iommu=pt'), commandLine)).toMatchObject([reading]);
  });

  it("reads the kernel's count of pages", () => {
    const spec = { hugepages: [{ size: '2M', count: 8 }] };
    expect(read(spec, '', 8)).toMatchObject([{ state: 'in-effect' }]);
    expect(read(spec, '', 5)).toMatchObject([{ state: 'drifted', value: 5 }]);
  });
});
