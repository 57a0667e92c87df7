import { describe, expect, it } from 'vitest';
import { formatInspection } from '../../../src/cli/inspect/print-inspection.ts';
import { readReport, reportOf } from '../../../src/core/rollout/report/report.ts';
import { layerConfig } from '../../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { hasFaults, inspectionOf, type NodeFacts } from '../../../src/core/inspect/inspection.ts';
import { freshFacts } from '../../../src/core/inspect/reading.ts';
import { discover } from '../../../src/host/discover.ts';
import { failureOf } from '../../../src/cluster/client/probe-nodes.ts';
import { KUBELET_FILE, type FakeHost } from '../../support/fake-host/index.ts';
import { configzFrom, fakeHostWith, fakeNode, FLAG_FILE, reportFrom } from '../../support/survey.ts';

const seen = (name: string, config: any): NodeFacts => ({
  node: fakeNode(name),
  configz: { config },
  inside: undefined,
});
const probed = (name: string, fake: FakeHost): NodeFacts => ({
  ...seen(name, configzFrom(fake)),
  inside: { source: 'probe', report: readReport(reportFrom(fake))! },
});
const inspect = (sightings: NodeFacts[], version?: number) => inspectionOf('test', sightings, version);

describe('a report', () => {
  it('gives back the machine and the same effective configuration, null included', () => {
    const files = { 'etc/kubelet.d/10.conf': `${KUBELET_FILE}evictionHard: {nodefs.available: null}\n` };
    const fake = fakeHostWith(['--max-pods=30', '--config-dir=/etc/kubelet.d'], files);
    const [facts, report] = [discover(fake.host), readReport(reportFrom(fake))!];
    expect(report.machine).toEqual(facts.machine);
    expect(layerConfig(report.kubelet.running, releaseOf(34)).config).toEqual(configzFrom(fake));
    expect(configzFrom(fake).evictionHard).not.toHaveProperty(['nodefs.available']);
  });

  it('is small, and the same after a restart', () => {
    const fake = fakeHostWith(['--max-pods=30']);
    const text = JSON.stringify(reportFrom(fake));
    fake.startKubelet();
    expect(JSON.stringify(reportFrom(fake))).toBe(text);
    expect(text.length).toBeLessThan(2000);
  });

  it('holds no credentials', () => {
    const config = `${KUBELET_FILE}staticPodURL: https://me:secret@example.com\nstaticPodURLHeader: {Token: [secret]}\n`;
    const registry = '[plugins."io.containerd.grpc.v1.cri".registry';
    const dump = `${registry}.mirrors."quay.io"]\nendpoint = ["https://secret"]\n${registry}.configs.a.auth]\npassword = "secret"`;
    const files = { 'var/lib/kubelet/config.yaml': config, 'etc/c.toml': `version = 2\n${dump}` };
    const fake = fakeHostWith(['--manifest-url-header=Token:secret'], files);
    const daemon = { version: '2.2.0', configFile: '/etc/c.toml', changedSinceStart: [] };
    const report = reportOf({ ...discover(fake.host), containerd: () => daemon });
    expect(readReport(report)!.containerd).toMatchObject({
      version: '2.2.0',
      files: { '/etc/c.toml': { version: 2 } },
    });
    expect(JSON.stringify([report, inspect([probed('a', fake)])])).not.toContain('secret');
  });

  const stored = reportFrom(fakeHostWith([]));
  it.each([
    ['nothing', undefined],
    ['a later format', { ...stored, version: 2 }],
    ['a layer with no content', { ...stored, kubelet: { ...(stored.kubelet as object), files: {} } }],
    ['a layer that is not JSON', { ...stored, kubelet: { ...(stored.kubelet as object), files: { a: '{' } } }],
    ['a bad CPU list', { ...stored, machine: { ...(stored.machine as object), cpus: 'x' } }],
  ])('is not read from %s', (_name, damaged) => {
    expect(readReport(damaged)).toBeUndefined();
  });

  it.each([
    ['all is well', {}, {}, true, true],
    ['the agent is gone', {}, {}, false, false],
    ['the agent is in trouble', {}, { trouble: 'the kubelet is not running' }, true, false],
    ['the node has rebooted', { nodeInfo: { bootID: 'later' } }, {}, true, false],
    ['the kubelet was upgraded', { nodeInfo: { kubeletVersion: 'v1.35.0' } }, {}, true, false],
    ['the node is down', { isReady: false }, {}, true, false],
  ])('when %s, is fresh or not', (_name, node, status, hasAgent, isFresh) => {
    const state: any = { status: { report: stored, bootID: 'boot', ...status } };
    expect(freshFacts(fakeNode('a', node), state, hasAgent) !== undefined).toBe(isFresh);
  });
});

describe('grouping', () => {
  it.each([
    ['sizes', { kubeReserved: { memory: '1Gi' } }, { kubeReserved: { memory: '1024Mi' } }, []],
    ['durations', { syncFrequency: '90s' }, { syncFrequency: '1m30s' }, []],
    ['zero and nothing', { readOnlyPort: 0, featureGates: {} }, {}, []],
    ['provider ids', { providerID: 'aws:///1' }, { providerID: 'aws:///2' }, []],
    ['own addresses', { address: 'address-of-one' }, { address: 'address-of-two' }, []],
    ['own certificates', { tlsCertFile: '/pki/one.crt' }, { tlsCertFile: '/pki/two.crt' }, []],
    ['one address and all', { address: 'address-of-one' }, { address: '0.0.0.0' }, ['address']],
    ['a gate that is off and one that is unset', { featureGates: { A: false } }, {}, ['featureGates.A']],
    ['a field that only a later kubelet knows', { novelty: 1 }, { novelty: 2 }, ['novelty']],
  ])('compares %s by meaning', (_name, one, two, names) => {
    const { groups, differences } = inspect([seen('one', one), seen('two', two)]);
    expect(differences.map(({ name }) => name)).toEqual(names);
    expect(groups).toHaveLength(names.length + 1);
  });

  it('shows the reservation that one pool lacks, and a flag that has no field', () => {
    const first = fakeHostWith(['--max-pods=30', '--kube-reserved=memory=650Mi', '--node-labels=pool=a']);
    const second = fakeHostWith(['--max-pods=30', '--cloud-provider=external', '--node-labels=pool=b']);
    const text = formatInspection(inspect([probed('a-0', first), probed('b-0', second), probed('b-1', second)]));
    expect(text).toContain(`Differences
  SETTING              GROUP  VALUE     SET BY
  --cloud-provider     A      external  flag in ${FLAG_FILE}
                       B      unset     default
  kubeReserved.memory  A      unset     default
                       B      650Mi     flag in ${FLAG_FILE}
`);
  });

  it('does not split nodes by whether their flags could be read', () => {
    const fake = fakeHostWith(['--cloud-provider=external']);
    const inspection = inspect([probed('a', fake), seen('b', configzFrom(fake))]);
    expect(inspection.groups.map(({ nodes }) => nodes)).toEqual([['a', 'b']]);
    expect(formatInspection(inspection)).toContain('were not compared');
  });

  it('keeps an unread node out of every group, and its text from the terminal', () => {
    const inspection = inspect([seen('a', {}), { ...seen('b', {}), configz: { unread: 'no\u001B[2J route' } }]);
    expect(inspection.groups.map(({ nodes }) => nodes)).toEqual([['a']]);
    expect(hasFaults(inspection)).toBe(true);
    expect(formatInspection(inspection)).toContain('unread  b  no\uFFFD[2J route');
  });

  it('lets a report stand in for /configz, unless the files have changed since the start', () => {
    const sighting = { ...probed('a', fakeHostWith(['--max-pods=30'])), configz: { unread: 'forbidden' } };
    expect(inspect([sighting]).groups[0]!.config.maxPods).toBe(30);
    (sighting.inside as any).report.kubelet.changedSinceStart = [FLAG_FILE];
    expect(inspect([sighting]).unread).toEqual([{ node: 'a', reason: 'forbidden' }]);
  });
});

describe('an upgrade', () => {
  const fake = fakeHostWith(['--pod-infra-container-image=pause']);

  it('is reported by fault and file', () => {
    const inspection = inspect([probed('a', fake), probed('b', fake), probed('c', fakeHostWith([]))], 35);
    expect(inspection.upgrade!.faults.map(({ message, file, nodes }) => [message, file, nodes])).toEqual([
      [expect.stringContaining('cgroup v1'), undefined, ['a', 'b', 'c']],
      [expect.stringContaining('--pod-infra-container-image'), FLAG_FILE, ['a', 'b']],
    ]);
    expect(hasFaults(inspection)).toBe(true);
  });

  it.each([35, 36])(
    'to 1.%i finds no fault in the defaults that /configz spells out, and says what it missed',
    (to) => {
      const inspection = inspect([seen('a', configzFrom(fake))], to);
      expect(inspection.upgrade).toMatchObject({ faults: [], partlyChecked: ['a'] });
      expect(hasFaults(inspection)).toBe(true);
    },
  );

  it('is judged from the kubelet that runs, although the new binary is in place', () => {
    const sighting = probed('a', fake);
    (sighting.inside as any).report.machine.kubeletVersion = 35;
    const { upgrade, warnings } = inspect([sighting], 35);
    expect(upgrade!.faults).toHaveLength(2);
    expect(warnings).toEqual([{ node: 'a', reason: 'it runs kubelet 1.34, but would next start 1.35' }]);
  });

  it('finds a removed gate through /configz', () => {
    const node = fakeNode('a', { nodeInfo: { kubeletVersion: 'v1.29.4' } });
    const { upgrade } = inspect([{ ...seen('a', { featureGates: { KubeletPodResources: true } }), node }], 34);
    expect(upgrade!.faults).toMatchObject([{ code: 'unknown-gate', severity: 'error' }]);
  });
});

it.each([
  [{ phase: 'Pending' }, undefined],
  [{ containerStatuses: [{ state: { waiting: { reason: 'ContainerCreating' } } }] }, undefined],
  [{ containerStatuses: [{ state: { waiting: { reason: 'ErrImagePull' } } }] }, 'cannot start: ErrImagePull'],
  [{ phase: 'Failed', reason: 'OutOfpods', message: 'Full.' }, 'failed: OutOfpods: Full.'],
  [{ phase: 'Failed', containerStatuses: [{ state: { terminated: { reason: 'OOMKilled' } } }] }, 'failed: OOMKilled'],
])("a probe's status %j means %s", (status, failure) => {
  expect(failureOf(status)).toBe(failure);
});
