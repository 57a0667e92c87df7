import { describe, expect, it } from 'vitest';
import { formatInspection } from '../../../src/cli/inspect/print-inspection.ts';
import { probePod } from '../../../src/cluster/probe/manifests.ts';
import { digestOf } from '../../../src/core/change/digest.ts';
import { surveyHost } from '../../../src/core/inspect/host-survey.ts';
import { hasFaults, inspectionOf, questionsOf, type NodeFacts } from '../../../src/core/inspect/inspection.ts';
import { settledFacts } from '../../../src/core/inspect/reading.ts';
import { NOT_SHOWN, shownSysctl } from '../../../src/core/profile/shown-value.ts';
import { publicDigest } from '../../../src/core/rollout/report/host-report.ts';
import { readReport } from '../../../src/core/rollout/report/report.ts';
import { discover } from '../../../src/host/discover.ts';
import { fakeHostWith, fakeNode, reportFrom } from '../../support/survey.ts';

const [MOTD, TOKEN, HOSTS] = ['/etc/motd', '/etc/token', '/etc/containerd/certs.d/docker.io/hosts.toml'];
const dropIn = (name: string) => ({ name: 'a.service', dropIns: [{ name, content: `# ${name}\n` }] });
const SPECS: Record<string, object> = {
  'security-1': {
    sysctls: { 'vm/swappiness': '10', 'net.ipv4.tcp_rmem': '1  2 3' },
    kubelet: { config: { maxPods: 50, readOnlyPort: 0, podPidsLimit: 4096 } },
    units: [dropIn('one.conf')],
  },
  'team-1': {
    priority: 10,
    sysctls: { 'vm.swappiness': '1', 'vm.max_map_count': '262144' },
    kubelet: { flags: { 'max-pods': '70' } },
    files: [
      { path: MOTD, content: 'hello\n', mode: '0644' },
      { path: TOKEN, contentFrom: { secretKeyRef: { name: 'login', key: 'token' } } },
    ],
    units: [dropIn('two.conf')],
    registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com' }] }],
    labels: { tier: 'gold' },
    taints: [{ key: 'batch', value: 'true', effect: 'NoSchedule' }],
    dedicatedTo: ['example.com/gpu'],
  },
  'team-2': { priority: 10, sysctls: { 'vm.swappiness': '33' }, kubelet: { config: { maxPods: 99 } } },
  'keys-1': { sysctls: { 'net.ipv4.tcp_fastopen_key': 'hunter2' } },
  'boot-1': { kernelArguments: ['iommu=pt'], hugepages: [{ size: '2M', count: 8 }] },
  'twin-1': { kubelet: { config: { maxPods: 50 } } },
};
const revisions = new Map<string, any>(
  Object.entries(SPECS).map(([name, spec]) => [name, { metadata: {}, revision: Number(name.at(-1)), data: { spec } }]),
);
const refsOf = (names: string[]) => names.map((name) => ({ name: name.slice(0, -2), revision: name, content: name }));
const short = (text: string) => digestOf(text).slice(0, 12);

const fake = fakeHostWith([], {
  'etc/motd': 'other\n',
  'etc/token': 'hunter2\n',
  'etc/url': 'https://me:pw@a.example\n',
});
const stored = reportFrom(fake);
const report = readReport(stored)!;

function sighting(name: string, applied: string[], seen: any = {}): NodeFacts {
  const { config = {}, sysctls = {}, files = {}, desired = applied, kubelet, ...node } = seen;
  const values = Object.entries(sysctls).map(([key, value]) => [key, { value }]);
  const host = { sysctls: Object.fromEntries(values), files };
  const state: any = {
    spec: { desired: { profiles: refsOf(desired) } },
    status: { applied: { profiles: refsOf(applied) } },
  };
  const inside = { source: 'agent' as const, report: { ...report, host, kubelet: { ...report.kubelet, ...kubelet } } };
  return {
    node: fakeNode(name, node),
    configz: { config },
    ...(applied.length > 0 ? { state, inside } : { inside: undefined }),
  };
}

const inspect = (...nodes: NodeFacts[]) => inspectionOf('test', nodes, undefined, revisions);
const settingIn = (nodes: NodeFacts[], name: string) =>
  inspect(...nodes).nodeSettings.find((each) => each.name === name);
const by = (profile: string, revision = 1) => ({ layer: 'nodetailor', profile, revision });
const BOTH = ['security-1', 'team-1'];

it('compares the kernel arguments and huge pages that a profile sets', () => {
  const booted = (name: string, kernelArguments: string[], count: number): NodeFacts => {
    const platform = { storage: [], hasSwap: false, failedTuning: [], pagePools: [{ kilobytes: 2048, count }] };
    return {
      ...sighting(name, ['boot-1']),
      inside: { source: 'agent', report: { ...report, kernelArguments, platform } },
    };
  };
  const nodes = [booted('a', ['root=/dev/a', 'iommu=pt'], 8), booted('b', ['root=/dev/b'], 3), sighting('c', [])];
  const drift = { differsFrom: { profile: 'boot', revision: 1 } };
  expect(settingIn(nodes, 'iommu')?.values).toMatchObject([
    { value: 'iommu=pt', setBy: by('boot') },
    drift,
    { unknown: true },
  ]);
  expect(settingIn(nodes, '2M')?.values).toMatchObject([
    { value: 8, setBy: by('boot') },
    { value: 3, ...drift },
    { unknown: true },
  ]);
  expect(settingIn(nodes, 'root')).toBeUndefined();
});

describe('two nodes, of which one has a second profile', () => {
  const gpu = sighting('gpu', BOTH, {
    config: { maxPods: 70, podPidsLimit: 4096 },
    sysctls: { 'vm.swappiness': '1', 'vm.max_map_count': '262144', 'net.ipv4.tcp_rmem': '1 2 3' },
    files: { [MOTD]: { state: 'written', digest: short('hello\n'), mode: 0o644 } },
    labels: { tier: 'gold', 'kubernetes.io/hostname': 'gpu', 'beta.kubernetes.io/arch': 'arm64' },
    spec: {
      taints: [
        { key: 'batch', value: 'true', effect: 'NoSchedule' },
        { key: 'example.com/gpu', effect: 'NoSchedule' },
      ],
    },
  });
  const web = sighting('web', ['security-1'], {
    config: { maxPods: 50, podPidsLimit: 4096 },
    sysctls: { 'vm.swappiness': '10', 'net.ipv4.tcp_rmem': '1 2 3' },
    labels: { zone: 'b' },
  });
  const text = formatInspection(inspect(gpu, web)).replaceAll(/ +/g, ' ');

  it.each([
    'maxPods A 70 profile team, revision 1\n B 50 profile security, revision 1\n',
    'podPidsLimit 4096 profile security, revision 1\n',
    'profile team gpu revision 1\n web not applied\n',
    'profile security all revision 1\n',
    'sysctl vm.swappiness gpu 1 profile team, revision 1\n web 10 profile security, revision 1\n',
    'sysctl vm.max_map_count gpu 262144 profile team, revision 1\n web unknown\n',
    'sysctl net.ipv4.tcp_rmem all 1 2 3 profile security, revision 1\n',
    `file /etc/motd gpu sha256:${short('hello\n')}, mode 0644 profile team, revision 1\n web unknown\n`,
    'label tier gpu gold profile team, revision 1\n web unset\n',
    'label zone gpu unset\n web b\n',
    'taint batch:NoSchedule gpu true profile team, revision 1\n web unset\n',
    'taint example.com/gpu:NoSchedule gpu set profile team, revision 1\n web unset\n',
  ])('shows %j', (lines) => expect(text).toContain(lines));

  it('leaves out labels that are alike, or that only name the node', () => {
    expect(text).not.toMatch(/label (pool|kubernetes|beta)/);
  });

  it("fills in the other node's values from a probe, with no digest of what may be a secret", () => {
    const questions = questionsOf([gpu, web], revisions);
    expect(questions).toMatchObject({ secretFiles: [TOKEN], files: expect.arrayContaining([MOTD, HOSTS]) });
    const survey = surveyHost(discover(fake.host), { ...questions, files: [...questions.files, '/etc/url'] });
    expect(survey.files).toMatchObject({ [TOKEN]: { digest: undefined }, '/etc/url': { digest: undefined } });

    const nodes = [gpu, { ...web, probed: { source: 'probe' as const, report, survey } }];
    expect(settingIn(nodes, MOTD)!.values[1]).toEqual({
      nodes: ['web'],
      value: `sha256:${short('other\n')}`,
      mode: '0644',
    });
    expect(settingIn(nodes, HOSTS)!.values[1]).toEqual({ nodes: ['web'] });
    expect(settingIn(nodes, 'vm.swappiness')!.values[1]).toEqual({
      nodes: ['web'],
      value: '60',
      differsFrom: { profile: 'security', revision: 1 },
    });
  });

  it('only warns if the probe of a node with an agent fails', () => {
    const inspection = inspect({ ...gpu, probed: { unread: 'its probe failed' } });
    expect(inspection.warnings).toEqual([
      { node: 'gpu', reason: "only its agent's report was read: its probe failed" },
    ]);
    expect(hasFaults(inspection)).toBe(false);
  });
});

describe('a value that is not in effect', () => {
  const DRIFT = { differsFrom: { profile: 'team', revision: 1 } };
  const written = { state: 'written', digest: 'abc', mode: 0o644 };
  const shown = { value: 'sha256:abc', mode: '0644' };
  const unit = (name: string) => `/etc/systemd/system/a.service.d/${name}`;

  it.each([
    ['vm.swappiness', { sysctls: { 'vm.swappiness': '60' } }, { value: '60', ...DRIFT }],
    ['vm.swappiness', { sysctls: { 'vm.swappiness': null } }, DRIFT],
    ['vm.swappiness', {}, { unknown: true }],
    [MOTD, { files: { [MOTD]: { state: 'missing' } } }, DRIFT],
    [MOTD, { files: { [MOTD]: { state: 'changed', mode: 0o644 } } }, { hidden: true, mode: '0644', ...DRIFT }],
    [MOTD, { files: { [MOTD]: { ...written, mode: 0o666 } } }, { ...shown, mode: '0666', ...DRIFT }],
    [MOTD, { files: { [MOTD]: { state: 'unknown', mode: 0o644 } } }, { hidden: true, mode: '0644' }],
    [
      TOKEN,
      { files: { [TOKEN]: { state: 'written', mode: 0o600 } } },
      { hidden: true, mode: '0600', setBy: by('team') },
    ],
    [HOSTS, { files: { [HOSTS]: written } }, { ...shown, setBy: by('team') }],
    [unit('one.conf'), { files: { [unit('one.conf')]: written } }, { ...shown, setBy: by('security') }],
    [unit('two.conf'), { files: { [unit('two.conf')]: written } }, { ...shown, setBy: by('team') }],
    ['tier', {}, DRIFT],
    ['tier', { labels: { tier: 'tin' } }, { value: 'tin', ...DRIFT }],
    ['batch:NoSchedule', { spec: { taints: [{ key: 'batch', effect: 'NoSchedule' }] } }, { value: '', ...DRIFT }],
  ])('is told from one that is: %s with %j', (name, seen, value) => {
    expect(settingIn([sighting('a', BOTH, seen)], name)!.values).toEqual([{ nodes: ['a'], ...value }]);
  });

  it('is not taken from a revision that the node has yet to get', () => {
    const seen = { desired: ['team-2'], config: { maxPods: 70 }, sysctls: { 'vm.swappiness': '1' } };
    const inspection = inspect(sighting('a', ['team-1'], seen));
    expect(inspection.shared[0]).toMatchObject({ name: 'maxPods', value: 70, setBy: by('team') });
    expect(inspection.warnings).toEqual([{ node: 'a', reason: 'it has not taken profile team, revision 2' }]);
    expect(formatInspection(inspection)).not.toMatch(/\b(99|33)\b/);
  });

  it.each([
    ['another value', { config: { maxPods: 110 } }],
    ['our settings set aside', { config: { maxPods: 70 }, kubelet: { setAsideBecause: 'bad' } }],
  ])("gets no profile's name on a kubelet with %s", (_name, seen) => {
    expect(inspect(sighting('a', BOTH, seen)).shared[0]!.setBy).toEqual({ layer: 'default' });
  });

  it('is not taken from the report of a node in the middle of a change', () => {
    const state: any = { spec: { turn: { id: '1' } }, status: { report: stored, bootID: 'boot' } };
    expect(settledFacts(fakeNode('a'), state, true)).toBeDefined();
    state.spec.approved = { turn: '1' };
    expect(settledFacts(fakeNode('a'), state, true)).toBeUndefined();
  });

  it.each([
    ['cgroupDriver', { cgroupDriver: 'cgroupfs' }, 'containerd://2.1.4', "the runtime's own driver counts instead"],
    ['cgroupDriver', { cgroupDriver: 'cgroupfs' }, 'containerd://1.7.2', undefined],
    [
      'kubeReserved.cpu',
      { kubeReserved: { cpu: '1' }, reservedSystemCPUs: '0' },
      '',
      'reservedSystemCPUs counts instead',
    ],
    ['kubeReserved.cpu', { kubeReserved: { cpu: '1' } }, '', undefined],
  ])('is marked: %s in %j with %s', (name, config, containerRuntimeVersion, caveat) => {
    const { shared } = inspect(sighting('a', [], { config, nodeInfo: { containerRuntimeVersion } }));
    expect(shared[0]).toMatchObject({ name, caveat });
  });
});

it('keeps a secret sysctl on its node', () => {
  const name = 'net.ipv4.tcp_fastopen_key';
  const survey = surveyHost(
    { ...discover(fake.host), sysctl: () => 'hunter2' },
    { sysctls: [name], files: [], secretFiles: [] },
  );
  expect(JSON.stringify(survey)).not.toContain('hunter2');
  const node = { ...sighting('a', ['keys-1']), probed: { source: 'probe' as const, report, survey } };
  expect(settingIn([node], name)!.values).toEqual([{ nodes: ['a'], hidden: true }]);
});

it('names each profile where nodes have one value from several', () => {
  const config = { maxPods: 50 };
  const inspection = inspect(sighting('a', ['security-1'], { config }), sighting('b', ['twin-1'], { config }));
  expect(formatInspection(inspection)).toContain('profile security, revision 1 on a; profile twin, revision 1 on b');
});

it('names no profile for a value if a revision cannot be read, and says so', () => {
  const inspection = inspect(sighting('a', ['security-1', 'gone-1'], { config: { maxPods: 50 } }));
  expect(inspection.shared[0]!.setBy.profile).toBeUndefined();
  expect(inspection.warnings[0]!.reason).toContain('NodeProfileRevisions cannot be read');
});

it('does not call a node free of profiles if its NodeState cannot be read', () => {
  const nodes = [sighting('a', ['twin-1']), sighting('b', [], { labels: { 'nodetailor.dev/agent': 'true' } })];
  expect(settingIn(nodes, 'twin')).toMatchObject({ differs: false, values: [{ value: 1 }, { unknown: true }] });
});

it("gives a probe the host's namespaces only for sysctls, and keeps a path from being expanded", () => {
  const pod = (questions?: any) =>
    probePod('p', 'a', 'node', {} as any, { id: '', hasApplied: false }, questions).spec!;
  expect(pod()).not.toHaveProperty('hostNetwork');
  const asking = pod({ files: ['/etc/$(ACTOR)'] });
  expect(asking).toMatchObject({ hostNetwork: true, hostIPC: true });
  expect(asking.containers[0]!.env!.at(-1)!.value).toContain('/etc/$$(ACTOR)');
});

describe('what could help to guess a secret', () => {
  it.each([
    ['/etc/app.conf', 'workers = 8\n', true],
    ['/etc/motd', 'Authorized use only\n', true],
    ['/etc/app.conf', 'password = hunter2\n', false],
    ['/etc/a.service', 'Environment=API_KEY=hunter2\n', false],
    ['/etc/app/token', 'hunter2\n', false],
  ])('%s with %j has a digest: %s', (path, content, hasDigest) => {
    expect(publicDigest(path, { kind: 'file', mode: 0o644, content } as any) !== undefined).toBe(hasDigest);
  });

  it('asks for no digest of a path that a profile makes private', () => {
    const spec = { files: [{ path: MOTD, content: 'x', mode: '0600' }] };
    const all = new Map([...revisions, ['other-1', { metadata: {}, revision: 1, data: { spec } }]]);
    expect(questionsOf([sighting('gpu', BOTH)], all).secretFiles).toContain(MOTD);
  });

  it('does not compare a sysctl of which a part is hidden', () => {
    expect(shownSysctl('kernel.core_pattern', '|/bin/up --token=hunter2')).toBe(NOT_SHOWN);
    expect(shownSysctl('kernel.core_pattern', '|/bin/up %p')).toBe('|/bin/up %p');
  });
});
