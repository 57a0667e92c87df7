// What a change to containerd's configuration costs, and when it is refused. The host is plain data.
import { describe, expect, it } from 'vitest';
import { assess } from '../../../src/core/change/assess.ts';
import { reportedValue } from '../../../src/core/change/containerd/containerd-running.ts';
import { inWords } from '../../../src/core/change/describe-change.ts';
import type { HostFacts, RunningContainerd } from '../../../src/core/change/facts.ts';
import { emptyState } from '../../../src/core/change/host-state.ts';
import { defaultSetup } from '../../../src/core/check/setup.ts';
import { CRI_IMAGES, CRI_RUNTIME } from '../../../src/core/containerd/names.ts';
import { errorsIn, startOf } from '../../../src/core/values/diagnostic.ts';
import { profileOf } from '../../support/fake-host/index.ts';

const MAIN = '/etc/containerd/config.toml';
const OURS = '/etc/containerd/certs.d';
const cri = (table: string, lines: string) => `[plugins."io.containerd.grpc.v1.cri"${table}]\n${lines}\n`;
const handler = (name: string, type = 'io.containerd.runc.v2') =>
  cri(`.containerd.runtimes.${name}`, `runtime_type = "${type}"`);
const path = (folders: string) => cri('.registry', `config_path = "${folders}"`);
const keys = (text: string) => ({ containerd: { config: `version = 2\n${text}` } });
const whole = (text: string) => ({ files: [{ path: MAIN, content: `version = 2\n${text}` }] });
const driver = (isSystemd: boolean) =>
  handler('runc') + cri('.containerd.runtimes.runc.options', `SystemdCgroup = ${isSystemd}`);
const DOWNLOADS = cri('', 'max_concurrent_downloads = 8');
const MIRROR = { registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com' }] }] };
const pod = (spec: object = {}, kind = 'ReplicaSet') => ({
  metadata: { name: 'a', namespace: 'shop', uid: 'a', ownerReferences: [{ kind, name: 'a', controller: true }] },
  spec: { containers: [], ...spec },
});

interface Node extends Partial<RunningContainerd> {
  text?: string;
  folders?: string[];
  pods?: ReturnType<typeof pod>[];
  facts?: Partial<HostFacts>;
}

function planOn({ text = '', folders = [], pods = [pod()], facts, ...daemon }: Node, spec: object) {
  const setup = defaultSetup(startOf('the kubelet'));
  const kubelet = { running: setup, base: setup, sources: [], changedSinceStart: [], isWrapped: false };
  const host: HostFacts = {
    machine: { kubeletVersion: 34, runtime: 'containerd' },
    kubelet: { ...kubelet, setAsideBecause: undefined },
    state: emptyState(),
    kernelArguments: [],
    entry(name) {
      if (name === MAIN) return { kind: 'file', content: `version = 2\n${text}`, mode: 0o644 };
      if (folders.some((folder) => name === `${folder}/hosts.toml`)) return { kind: 'file', content: '', mode: 0o644 };
      return folders.includes(name) ? { kind: 'folder' } : undefined;
    },
    list: (folder) => folders.filter((each) => each.startsWith(`${folder}/`)).map((each) => each.split('/').at(-1)!),
    sysctl: () => undefined,
    unit: () => ({ enabled: true, active: true }),
    isModuleLoaded: () => true,
    supply: () => undefined,
    podMemory: () => 0n,
    containerd: () => ({
      version: '1.7.24',
      configFile: MAIN,
      unit: 'containerd.service',
      changedSinceStart: [],
      ...daemon,
    }),
    ...facts,
  };
  const seen = { labels: {}, allocatable: {}, isReady: true, pressures: [], pods };
  const { diagnostics, cost, items, drainReasons } = assess([profileOf(spec)], host, seen, 'possible');
  const errors = errorsIn(diagnostics).map(({ message }) => message);
  return errors.length > 0
    ? `refused: ${errors.join(' ')}`
    : `${cost}: ${[...drainReasons, ...items.map(inWords)].join('; ')}`;
}

describe('a key', () => {
  const KATA = { text: handler('runc') + handler('kata', 'io.containerd.kata.v2') };
  const RETYPED = keys(handler('kata', 'io.containerd.kata-qemu.v2'));
  const EDITED = { changedSinceStart: [MAIN] };
  const readOnly = {
    storage: [{ path: '/etc', isReadOnly: true, isVolatile: false }],
    hasSwap: false,
    failedTuning: [],
  };

  it.each<[RegExp, Node, object]>([
    [/^restart: containerd .*max_concurrent_downloads: unset -> 8; edit /, {}, keys(DOWNLOADS)],
    [/^restart: .*: 3 -> 8/, { reported: { maxConcurrentDownloads: 3 } }, keys(DOWNLOADS)],
    [/^none: $/, { text: DOWNLOADS }, keys(DOWNLOADS)],
    [/^restart: .*: 3 -> 8/, { text: DOWNLOADS, reported: { maxConcurrentDownloads: 3 } }, keys(DOWNLOADS)],
    [/^restart: .*may not have read/, { text: DOWNLOADS, ...EDITED }, keys(DOWNLOADS)],
    [/^restart: .*changed \(not shown\)/, {}, keys(cri('.registry.configs.a.auth', 'password = "a"'))],
    [/^restart: /, {}, keys(handler('kata', 'io.containerd.kata.v2'))],
    [/^restart: /, {}, keys('root = "/var/lib/containerd/"')],
    [/^restart: /, KATA, RETYPED],
    [/^drain: the runtime handler kata gets another/, { ...KATA, pods: [pod({ runtimeClassName: 'vm' })] }, RETYPED],
    [/^refused: Even drained/, { ...KATA, pods: [pod({ runtimeClassName: 'kata' }, 'DaemonSet')] }, RETYPED],
    [/^drain: containerd's snapshotter/, {}, keys(cri('.containerd', 'snapshotter = "native"'))],
    [/^refused: .*lose track/, {}, keys('root = "/mnt/containerd"')],
    [/^refused: .*lose track/, {}, keys('state = "/run/other"')],
    [/^refused: .*old socket/, {}, keys('[grpc]\naddress = "/run/other.sock"')],
    [/^refused: .*cgroup driver/, {}, keys(cri('.containerd.runtimes.runc.options', 'SystemdCgroup = true'))],
    [/^drain: containerd's cgroup driver becomes the kubelet's/, { text: driver(true) }, keys(driver(false))],
    [/^refused: .*cgroup driver/, { version: '2.1.9', text: driver(true) }, keys(driver(false))],
    [/^refused: .*cgroup driver/, {}, whole(driver(true))],
    [/^restart: write /, {}, whole('misspelt = 1')],
    [/^refused: .*absent/, {}, keys(cri('.containerd', 'default_runtime_name = "absent"'))],
    [/^refused: .*enable_cdi/, { version: '1.6.20' }, keys(cri('', 'enable_cdi = true'))],
    [
      /^refused: .*enable_cdi/,
      { version: '1.6.20', text: cri('', 'enable_cdi = true') },
      keys(cri('', 'enable_cdi = true')),
    ],
    [/^restart: /, { text: 'misspelt = 1\n' }, keys(DOWNLOADS)],
    [/^refused: containerd starts with .* read-only/, { facts: { platform: readOnly } }, keys(DOWNLOADS)],
    [/^refused: .*not the process of containerd.service/, { unit: undefined }, keys(DOWNLOADS)],
    [/^refused: No running containerd/, { facts: { containerd: () => undefined } }, keys(DOWNLOADS)],
    [/^refused: containerd's binary changed/, { isReplaced: true }, keys(DOWNLOADS)],
    [/^refused: .*changed after containerd started/, { text: 'oom_score = 1\n', ...EDITED }, keys(DOWNLOADS)],
    [/^restart: /, { text: 'oom_score = 1\n', ...EDITED, startedWith: { [MAIN]: 'version = 2' } }, keys(DOWNLOADS)],
    [/^refused: .*lose track/, { text: 'root = "/b"\n', ...EDITED, startedWith: { [MAIN]: '' } }, keys(DOWNLOADS)],
  ])('%s', (expected, node, spec) => {
    expect(planOn(node, spec)).toMatch(expected);
  });
});

describe("containerd 2's cgroup driver", () => {
  it.each([
    [30, undefined, /^drain: /],
    [30, true, /^refused: .*cgroup driver/],
    [32, undefined, /^refused: .*cgroup driver/],
    [32, false, /^drain: /],
  ])('on kubelet 1.%i with KubeletCgroupDriverFromCRI %s', (kubeletVersion, gate, expected) => {
    const facts = { machine: { kubeletVersion, runtime: 'containerd' as const } };
    const kubelet = { config: gate === undefined ? {} : { featureGates: { KubeletCgroupDriverFromCRI: gate } } };
    const node = { version: '2.1.9', text: driver(true), facts };
    expect(planOn(node, { ...keys(driver(false)), kubelet })).toMatch(expected);
  });
});

describe('a mirror', () => {
  const LIST = path(`${OURS}:/etc/docker/certs.d`);
  const LOCAL = handler('runc') + cri('.containerd', 'discard_unpacked_layers = true');
  const other = (name: string) => ({ text: path('/etc/hosts.d'), folders: [`/etc/hosts.d/${name}`] });
  const SETS_OURS = /^restart: .*config_path: .* -> "\/etc\/containerd\/certs.d"/;

  it.each<[string, Node, RegExp]>([
    ['no config_path', {}, SETS_OURS],
    ['our folder', { text: path(`${OURS}/`) }, /^none/],
    [
      'our folder, which the daemon has not read',
      { text: path(OURS), reported: { registry: { configPath: '' } } },
      SETS_OURS,
    ],
    ['a list, with local pulls', { text: LIST }, /^none/],
    ['a list, with the transfer service', { version: '2.1.9', text: LIST }, SETS_OURS],
    ['a list, with pulls forced to be local', { version: '2.1.9', text: LIST + LOCAL }, /^none/],
    ['the default of 2.3, with local pulls', { version: '2.3.1', text: LOCAL }, /^none/],
    ['the default of 2.3, with the transfer service', { version: '2.3.1' }, SETS_OURS],
    ['no default in 2.1', { version: '2.1.9', text: LOCAL }, SETS_OURS],
    ['another folder', other('quay.io'), /^restart: .*-> "\/etc\/hosts.d:\/etc\/containerd\/certs.d"/],
    ['another folder with a default', other('_default'), /^restart: .*-> "\/etc\/containerd\/certs.d:\/etc\/hosts.d"/],
    ['another folder with the same registry', other('docker.io'), /^refused: .*settings for docker.io/],
    ['another folder, with the transfer service', { version: '2.1.9', ...other('quay.io') }, /^refused: .*quay.io/],
    ['settings that were never in effect', { folders: [`${OURS}/_default`] }, /^refused: .*begins to use .*_default/],
    ['inline mirrors', { text: cri('.registry.mirrors."quay.io"', 'endpoint = ["https://a"]') }, /^refused: .*inline/],
  ])('on a node with %s', (_name, node, expected) => {
    expect(planOn(node, MIRROR)).toMatch(expected);
  });

  it('is refused beside a config_path that leaves it out', () => {
    expect(planOn({}, { ...MIRROR, ...keys(path('/srv')) })).toMatch(/^refused: .*sets config_path to "\/srv"/);
  });
});

it.each<[string, string, object, unknown]>([
  [CRI_IMAGES, 'pinned_images.sandbox', { sandboxImage: 'a' }, 'a'],
  [CRI_IMAGES, 'snapshotter', { containerd: { snapshotter: 'a' } }, 'a'],
  [CRI_RUNTIME, 'max_container_log_line_size', { maxContainerLogSize: 1 }, 1],
  [CRI_RUNTIME, 'cni.bin_dirs', { cni: { binDir: '/a' } }, ['/a']],
  [CRI_RUNTIME, 'cni.bin_dirs', { cni: { binDir: '', binDirs: ['/a'] } }, ['/a']],
  [
    CRI_RUNTIME,
    'containerd.runtimes.a_b.runtime_type',
    { containerd: { runtimes: { ab: { runtimeType: 'a' } } } },
    undefined,
  ],
  ['io.containerd.nri.v1.nri', 'disable', { disable: true }, undefined],
])('finds %s %s in what the daemon reports', (plugin, key, reported, value) => {
  expect(reportedValue(reported as any, ['plugins', plugin, ...key.split('.')])).toEqual(value);
});
