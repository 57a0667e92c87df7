// What `status --node` says of each value, after the real agent and engine have worked on a fake host.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { beforeEach, expect, it, vi } from 'vitest';
import { StateRecord } from '../../../src/cluster/agent/state-record.ts';
import { AgentSync } from '../../../src/cluster/agent/sync.ts';
import { RUN_CONFIG_FILE, SET_ASIDE_PATH } from '../../../src/core/ensure/host-layout.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { nodeValues, type NodeValue } from '../../../src/core/rollout/report/node-values.ts';
import { viewOf } from '../../../src/core/rollout/objects.ts';
import { readReport } from '../../../src/core/rollout/report/report.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { CONFIG, hostWithContainerd } from '../../support/fake-host/containerd.ts';
import { FakeHost, KUBELET_FILE } from '../../support/fake-host/index.ts';

const STATE = `${PATHS.states}/a`;
const TIME = expect.stringMatching(/^\d{4}-.*Z$/);
const NODE = viewOf({
  metadata: { name: 'a' } as any,
  status: { conditions: [{ type: 'Ready', status: 'True' }], nodeInfo: { kubeletVersion: 'v1.34.3' } },
});

class Agent {
  readonly api = new FakeApi();
  private readonly revisions = new Map<string, any>();
  private count = 0;

  constructor(readonly fake: FakeHost) {
    this.api.put(STATE, { spec: {} });
  }

  get state(): any {
    return this.api.at(STATE);
  }

  want(specs: Record<string, object>): void {
    const revision = ++this.count;
    const profiles = Object.entries(specs).map(([name, spec]) => {
      const stored = { metadata: {}, revision, data: { spec } };
      this.api.put(`${PATHS.revisions}/${name}-${revision}`, stored);
      this.revisions.set(`${name}-${revision}`, stored);
      return { name, revision: `${name}-${revision}`, content: '' };
    });
    this.api.edit(STATE, { spec: { desired: { hash: `h${revision}`, profiles } } });
  }

  async sync(wasInterrupted = false): Promise<Record<string, NodeValue>> {
    const { host, observer, runtime, root } = this.fake;
    const record = await StateRecord.open(this.api, 'a');
    const sync = new AgentSync(record!, host, { ...observer, beginTrial: () => undefined } as any);
    await runtime.serving(root, () => sync.run(wasInterrupted));
    expect(this.state.status.trouble).toBeUndefined();
    const agent = { report: this.state.status.report, isRunning: true };
    const { values } = nodeValues(NODE, this.state, { revisions: this.revisions }, agent);
    return Object.fromEntries(values.map((each) => [each.setting, each]));
  }

  async apply(specs?: Record<string, object>): Promise<Record<string, NodeValue>> {
    if (specs) this.want(specs);
    const [id, { hash }] = [`t${this.api.count('PATCH')}`, this.state.spec.desired];
    const turn = { id, hash, rollouts: ['p/1'], cost: 'restart', stableForMs: 0, verifyTimeoutMs: 20_000 };
    this.api.edit(STATE, { spec: { turn, approved: { turn: id } } });
    const values = await this.sync();
    expect(this.state.status.result, JSON.stringify(this.state.status.plan)).toMatchObject({ outcome: 'committed' });
    return values;
  }

  write(path: string, content: string): void {
    mkdirSync(dirname(`${this.fake.root}/${path}`), { recursive: true });
    writeFileSync(`${this.fake.root}/${path}`, content);
  }
}

const swappiness = (value: string, rest: object = {}) => ({ sysctls: { 'vm.swappiness': value }, ...rest });
const SWAPPINESS = 'sysctls.vm.swappiness';
const MAX_PODS = 'kubelet.config.maxPods';

beforeEach(() => void vi.spyOn(console, 'log').mockImplementation(() => undefined));

it('tells who won, who lost, what was there and when it changed, for each kind of setting', async () => {
  const files = { 'etc/old': 'theirs', 'etc/same': 'same', 'etc/seed': 'theirs' };
  const agent = new Agent(FakeHost.create(files, ['--config=/var/lib/kubelet/config.yaml', '--max-pods=30']));
  const team = swappiness('10', {
    kubelet: { flags: { 'max-pods': '50', v: '3', 'housekeeping-interval': '20s' } },
    kernelModules: ['dummy'],
    files: [
      { path: '/etc/old', content: 'ours', mode: '0640' },
      { path: '/etc/new', content: 'ours' },
      { path: '/etc/same', content: 'same' },
      { path: '/etc/seed', content: 'ours', ifExists: 'Keep' },
    ],
    units: [
      {
        name: 'a.service',
        enabled: true,
        content: '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n',
      },
    ],
  });
  const first = await agent.apply({ team, security: swappiness('1', { priority: 5 }) });
  expect(first).toMatchObject({
    [MAX_PODS]: { value: 50, state: 'in-effect', profile: 'team', revision: 1, original: 30, changedAt: TIME },
    [SWAPPINESS]: { value: '1', profile: 'security', overrides: [{ profile: 'team', value: '10' }], original: '60' },
    'kubelet.flags.housekeeping-interval': { value: '20s', original: null, isOriginalKnown: true, changedAt: TIME },
    kernelModules: { value: ['dummy'], isOriginalKnown: false },
    'files[/etc/old].content': { value: '4 bytes of text', original: 'other content', changedAt: TIME },
    'files[/etc/old].mode': { value: '0640', original: '0644' },
    'files[/etc/new].content': { original: null, isOriginalKnown: true },
    'files[/etc/same].content': { state: 'in-effect', original: '4 bytes of text', changedAt: null },
    'files[/etc/seed].content': { state: 'no-effect', value: 'other content', changedAt: null },
    'units[a.service].enabled': { value: true, original: false, changedAt: TIME },
    'units[a.service].content': { state: 'in-effect', original: null },
  });
  expect(Object.values(first).filter(({ state }) => state !== 'in-effect')).toHaveLength(1);
  expect(readReport(agent.state.status.report)?.host).toMatchObject({
    sysctls: { 'vm.swappiness': { value: '1', written: '1', original: '60' } },
    files: { '/etc/same': { state: 'written', digest: expect.any(String) }, '/etc/seed': { state: 'kept' } },
  });

  const writes = agent.api.count('PATCH');
  expect(await agent.sync()).toEqual(first);
  expect(agent.api.count('PATCH')).toBe(writes);

  agent.want({ team });
  expect(await agent.sync()).toEqual(first);
  const second = await agent.apply();
  expect(second[SWAPPINESS]).toMatchObject({ value: '10', profile: 'team', overrides: [], original: '60' });
  expect(second[SWAPPINESS].changedAt! > first[SWAPPINESS].changedAt!).toBe(true);
  expect(second[MAX_PODS]).toMatchObject({ revision: 2, changedAt: first[MAX_PODS].changedAt });
});

it('shows what a drifted node has, and the time of the repair', async () => {
  const agent = new Agent(FakeHost.create());
  const files = ['/etc/a', '/etc/b'].map((path) => ({ path, content: 'ours' }));
  await agent.apply({ p: swappiness('10', { files }) });
  agent.write('proc/sys/vm/swappiness', '33\n');
  agent.write('etc/a', 'password=hunter2');
  rmSync(`${agent.fake.root}/etc/b`);
  const drifted = await agent.sync();
  expect(drifted).toMatchObject({
    [SWAPPINESS]: { state: 'drifted', value: '33', wanted: '10', original: '60' },
    'files[/etc/a].content': { state: 'drifted', value: 'other content' },
    'files[/etc/b].content': { state: 'drifted', value: null },
  });
  expect(readReport(agent.state.status.report)?.host?.files['/etc/a']).toEqual({ state: 'changed', mode: 0o644 });
  const repaired = await agent.apply();
  expect(repaired[SWAPPINESS]).toMatchObject({ state: 'in-effect', value: '10', original: '60' });
  expect(repaired[SWAPPINESS].changedAt! > drifted[SWAPPINESS].changedAt!).toBe(true);
});

it('does not show as in effect what the kubelet started without', async () => {
  const agent = new Agent(FakeHost.create());
  await agent.apply({ p: { kubelet: { config: { maxPods: 50 } } } });
  agent.write(RUN_CONFIG_FILE, KUBELET_FILE);
  agent.write(SET_ASIDE_PATH, 'it rejects maxPods');
  expect((await agent.sync())[MAX_PODS]).toMatchObject({ state: 'set-aside', value: 110, wanted: 50 });
});

it('reads the removal of a flag and of a feature gate', async () => {
  const flags = ['--housekeeping-interval=20s', '--feature-gates=MemoryQoS=false'];
  const agent = new Agent(FakeHost.create({}, ['--config=/var/lib/kubelet/config.yaml', ...flags]));
  const kubelet = { removeFlags: ['housekeeping-interval'], removeFeatureGates: ['MemoryQoS'] };
  const removed = { state: 'in-effect', original: false, changedAt: TIME };
  expect(Object.values(await agent.apply({ p: { kubelet } }))).toMatchObject([removed, removed]);
});

it('knows originals but no times after an agent that kept no record, and dates only what changes later', async () => {
  const agent = new Agent(FakeHost.create());
  const files = [{ path: '/etc/a', content: 'ours' }];
  await agent.apply({ p: swappiness('10', { files }) });
  agent.api.edit(STATE, { status: { report: null } });
  expect((await agent.sync())[SWAPPINESS]).toMatchObject({ value: '10', original: '60', changedAt: null });
  expect(await agent.apply({ p: swappiness('20', { files }) })).toMatchObject({
    [SWAPPINESS]: { changedAt: TIME },
    'files[/etc/a].content': { changedAt: null },
  });
});

it('dates a change whose agent died before it could report', async () => {
  const agent = new Agent(FakeHost.create());
  const first = await agent.apply({ p: swappiness('10') });
  const { status } = structuredClone(agent.state);
  await agent.apply({ p: swappiness('20') });
  agent.api.put(STATE, { spec: agent.state.spec, status });
  const after = await agent.sync(true);
  expect(after[SWAPPINESS].value).toBe('20');
  expect(after[SWAPPINESS].changedAt! > first[SWAPPINESS].changedAt!).toBe(true);
});

it("reads containerd's keys and mirrors, and keeps every login out of the NodeState", async () => {
  const cri = '[plugins."io.containerd.grpc.v1.cri"]';
  const agent = new Agent(
    hostWithContainerd('1.7.20', {
      [CONFIG]: `version = 2\n${cri}\nmax_concurrent_downloads = 4\n`,
      'var/lib/kubelet/config.yaml': `${KUBELET_FILE}staticPodURL: https://u:hunter2@a.example/?k=hunter2\n`,
      'proc/sys/net/ipv4/tcp_fastopen_key': 'hunter2\n',
    }),
  );
  const mirror = { url: 'https://m.example', verify: false, headers: { Authorization: 'Basic hunter2' } };
  const values = await agent.apply({
    p: {
      containerd: { config: `version = 2\n${cri}\nmax_concurrent_downloads = 8\n` },
      registries: [{ host: 'docker.io', mirrors: [mirror] }],
      kubelet: { config: { staticPodURL: 'https://u:hunter2@b.example/' } },
      sysctls: { 'net.ipv4.tcp_fastopen_key': 'hunter2-new' },
    },
  });
  const downloads = Object.values(values).find(({ setting }) => setting.endsWith('max_concurrent_downloads'));
  expect(downloads).toMatchObject({ state: 'in-effect', value: 8, original: 4, changedAt: TIME });
  expect(values['registries[docker.io].mirrors']).toMatchObject({ state: 'in-effect', original: null });
  expect(JSON.stringify([values, agent.state.status])).not.toContain('hunter2');

  agent.write('etc/containerd/certs.d/docker.io/hosts.toml', '');
  expect((await agent.sync())['registries[docker.io].mirrors'].state).toBe('drifted');
});
