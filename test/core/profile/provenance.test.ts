import { describe, expect, it } from 'vitest';
import { DEFAULT_VERSION, releaseOf } from '../../../src/core/kubelet/release.ts';
import { foldFlags } from '../../../src/core/profile/fold-flags.ts';
import { mergeProfiles } from '../../../src/core/profile/merge.ts';
import { settingsOfProfiles } from '../../../src/core/profile/provenance.ts';
import { profileOf } from '../../../src/core/rollout/revisions/revisions.ts';

const RELEASE = releaseOf(DEFAULT_VERSION);
const pair = (low: object, high: object) => [
  profileOf({ name: 'high' }, { priority: 1, ...high }),
  profileOf({ name: 'low' }, low),
];
const contests = (low: object, high: object) =>
  settingsOfProfiles(pair(low, high), RELEASE).flatMap(({ name, winner, losers }) =>
    losers.map((loser) => [name, loser.profile, loser.value, winner.value]),
  );

const config = (fields: object) => ({ kubelet: { config: fields } });
const flags = (given: object) => ({ kubelet: { flags: given } });
const file = (fields: object) => ({ files: [{ path: '/etc/a', ...fields }] });
const unit = (fields: object) => ({ units: [{ name: 'a.service', ...fields }] });
const mirror = (fields: object) => ({ registries: [{ host: 'docker.io', mirrors: [fields] }] });
const taint = (fields: object) => ({ taints: [{ key: 'a', effect: 'NoSchedule', ...fields }] });
const toml = (version: number, table: string, line: string) => ({
  containerd: { config: `version = ${version}\n[plugins.${table}]\n${line}\n` },
});
const CRI = '"io.containerd.grpc.v1.cri"';
const IMAGES = '"io.containerd.cri.v1.images"';
const FROM_SECRET = { contentFrom: { secretKeyRef: { name: 's', key: 'k' } } };

const LOSSES: [setting: string, low: object, high: object, lost: unknown, won: unknown][] = [
  ['kubelet.config.maxPods', flags({ '--max-pods': '60' }), config({ maxPods: 40 }), 60, 40],
  [
    'kubelet.config.kubeReserved.cpu',
    flags({ 'kube-reserved': 'cpu=1,memory=1Gi' }),
    config({ kubeReserved: { cpu: '2' } }),
    '1',
    '2',
  ],
  ['kubelet.flags.node-ip', flags({ 'node-ip': '::' }), flags({ node_ip: '0.0.0.0' }), '::', '0.0.0.0'],
  ['sysctls.vm.swappiness', { sysctls: { 'vm/swappiness': '1' } }, { sysctls: { 'vm.swappiness': '2' } }, '1', '2'],
  ['files[/etc/a].content', file({ content: 'a' }), file(FROM_SECRET), '1 byte of text', 'the key k of the Secret s'],
  ['files[/etc/a].mode', file({ content: '', mode: '0600' }), file({ content: '', mode: '0644' }), '0600', '0644'],
  ['units[a.service].enabled', unit({ enabled: true }), unit({ enabled: false }), true, false],
  [
    'units[a.service].dropIns[b.conf].content',
    unit({ dropIns: [{ name: 'b.conf', content: 'ab' }] }),
    unit({ dropIns: [{ name: 'b.conf', content: 'cd' }] }),
    '2 bytes of text',
    '2 bytes of text',
  ],
  ['kernelModules', { kernelModules: ['a'] }, { kernelModules: ['b'] }, ['a'], ['b']],
  ['dedicatedTo', { dedicatedTo: ['a.io/b'] }, { dedicatedTo: [] }, ['a.io/b'], []],
  [
    'registries[docker.io].mirrors',
    mirror({ url: 'https://a' }),
    mirror({ url: 'https://b' }),
    [{ url: 'https://a' }],
    [{ url: 'https://b' }],
  ],
  [
    `containerd.config.plugins.${IMAGES}.max_concurrent_downloads`,
    toml(2, CRI, 'max_concurrent_downloads = 4'),
    toml(3, IMAGES, 'max_concurrent_downloads = 8'),
    4,
    8,
  ],
  ['tuning.rps', { tuning: { rps: 'All' } }, { tuning: { rps: 'None' } }, 'All', 'None'],
  ['labels.a.io/token', { labels: { 'a.io/token': 'x' } }, { labels: { 'a.io/token': 'y' } }, 'x', 'y'],
  ['labels.tier', flags({ 'node-labels': 'tier=x,b=c' }), { labels: { tier: 'y' } }, 'x', 'y'],
  ['taints[a:NoSchedule]', taint({ value: 'x' }), taint({}), 'x', ''],
  ['later.field', { later: { field: 1 } }, { later: { field: 2 } }, 1, 2],
];

describe('the higher priority', () => {
  it.each(LOSSES)('wins %s', (setting, low, high, lost, won) => {
    expect(contests(low, high)).toEqual([[setting, 'low', lost, won]]);
  });

  it.each(LOSSES)('has the value of %s that the merge gives', (_setting, low, high) => {
    const winners = (profiles: ReturnType<typeof pair>) =>
      settingsOfProfiles(profiles, RELEASE).map(({ name, winner }) => [name, winner.raw]);
    const folded = pair(low, high).map((each) => ({ ...each, spec: foldFlags(each.spec, RELEASE, []) }));
    expect(winners(pair(low, high))).toEqual(winners([mergeProfiles(folded, RELEASE, [])]));
  });

  it.each([
    ['a tuning', { tuning: { cpu: { reserved: '0' } } }, { cpuManagerPolicy: 'none' }, 'static'],
    ['a flag that no file can express', flags({ 'event-burst': '0' }), { eventBurst: 5 }, 0],
  ])('loses to %s', (_what, low, fields, won) => {
    const [[field, lost]] = Object.entries(fields) as [[string, unknown]];
    expect(contests(low, config(fields))).toEqual([[`kubelet.config.${field}`, 'high', lost, won]]);
  });
});

it.each([
  ['sizes', config({ kubeReserved: { memory: '1Gi' } }), flags({ 'kube-reserved': 'memory=1024Mi' })],
  ['modes', file({ content: 'a', mode: '644' }), file({ content: 'a', mode: '0644' })],
  ['blanks', { sysctls: { 'net.ipv4.tcp_rmem': '1 2 3' } }, { sysctls: { 'net.ipv4.tcp_rmem': '1\t2  3' } }],
  ['a longer list of modules', { kernelModules: ['b', 'a'] }, { kernelModules: ['a', 'b', 'c'] }],
  ['taints with other effects', taint({ value: 'x' }), taint({ effect: 'NoExecute' })],
  ['flags to remove', { kubelet: { removeFlags: ['a'] } }, { kubelet: { removeFlags: ['b'] } }],
  ['what is not on the node', { rollout: { canary: 1 } }, { rollout: { canary: 2 } }],
])('nothing is lost to a difference in %s', (_what, low, high) => {
  expect(contests(low, high)).toEqual([]);
});

it.each([
  file({ content: 'hunter2' }),
  file({ ...FROM_SECRET, content: 'hunter2' }),
  unit({ content: 'hunter2', dropIns: [{ name: 'b.conf', content: 'hunter2' }] }),
  mirror({ url: 'https://a', headers: { 'X-Other': 'hunter2' } }),
  config({ staticPodURL: 'https://me:hunter2@a/', staticPodURLHeader: { A: ['hunter2'] } }),
  flags({ 'manifest-url-header': 'A:hunter2' }),
  { sysctls: { 'net.ipv4.tcp_fastopen_key': 'hunter2', 'net.ipv6.conf.all.stable_secret': 'hunter2' } },
  toml(2, `${CRI}.registry.configs."a".auth`, 'password = "hunter2"'),
  toml(2, `${CRI}.registry.mirrors."a"`, 'endpoint = ["https://me:hunter2@a"]'),
])('shows no secret of %j', (spec) => {
  const settings = settingsOfProfiles([profileOf({ name: 'a' }, spec as object)], RELEASE);
  expect(settings).not.toEqual([]);
  expect(JSON.stringify(settings.map(({ name, winner }) => [name, winner.value]))).not.toContain('hunter2');
});

describe("a lower profile's written value against a higher one's default", () => {
  const registry = (fields: object) => ({ registries: [{ host: 'a.io', mirrors: [{ url: 'https://m' }], ...fields }] });
  const [keep, plain] = [file({ content: 'a', ifExists: 'Keep' }), file({ content: 'a' })];

  it.each<[object, object, unknown[][]]>([
    [keep, plain, [['files[/etc/a].ifExists', 'high', 'Replace', 'Keep']]],
    [plain, keep, [['files[/etc/a].ifExists', 'low', 'Replace', 'Keep']]],
    [keep, file({ content: 'a', ifExists: 'Replace' }), [['files[/etc/a].ifExists', 'low', 'Keep', 'Replace']]],
    [keep, keep, []],
    [plain, plain, []],
    [registry({ ifExists: 'Keep' }), registry({}), [['registries[a.io].ifExists', 'high', 'Replace', 'Keep']]],
    [taint({ value: 'x' }), { dedicatedTo: ['a'] }, [['taints[a:NoSchedule]', 'high', '', 'x']]],
    [taint({}), { dedicatedTo: ['a'] }, []],
    [{}, { ...taint({ value: 'x' }), dedicatedTo: ['a'] }, []],
  ])('%j below %j', (low, high, expected) => expect(contests(low, high)).toEqual(expected));
});
