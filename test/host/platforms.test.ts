// What real platforms mean for a change, on fake hosts that imitate them. `plan` must say what the agent says.
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { assess } from '../../src/core/change/assess.ts';
import { layerConfig } from '../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../src/core/kubelet/release.ts';
import { errorsIn } from '../../src/core/values/diagnostic.ts';
import { discover } from '../../src/host/discover.ts';
import { profile, rendered } from '../support/documents.ts';
import { FakeFleet } from '../support/fake-fleet.ts';
import { FakeHost, KUBELET_FILE, profileOf } from '../support/fake-host/index.ts';
import { answering, COS, KIND, MINIKUBE, mounts, supervised } from '../support/fake-host/platforms.ts';
import { writeFiles } from '../support/run.ts';
import { fakeNodeObject, reportFrom } from '../support/survey.ts';

const config = (fields: object) => ({ kubelet: { config: fields } });
const file = (path: string) => ({ files: [{ path, content: 'a\n' }] });
const image = (text: string) => ({ 'var/lib/kubelet/config.yaml': KUBELET_FILE + text });
const PINNED = config({ cpuManagerPolicy: 'static', reservedSystemCPUs: '0' });
const SWAPPINESS = { sysctls: { 'vm.swappiness': '10' } };

const assessOn = (fake: FakeHost, spec?: object) =>
  assess(spec ? [profileOf(spec)] : [], discover(fake.host), fake.seen, 'possible');

/** The agent's error codes, once `plan` is seen to agree. */
async function refusalsOn(fake: FakeHost, spec: object): Promise<string[]> {
  const errors = errorsIn(assessOn(fake, spec).diagnostics);
  const cluster = new FakeFleet().addAgent([], reportFrom(fake));
  const kubeletVersion = `v1.${discover(fake.host).machine.kubeletVersion}.0`;
  cluster.nodes = [fakeNodeObject('a', { labels: fake.seen.labels, nodeInfo: { kubeletVersion } })];
  const { result, reason = '' } = await cluster.planOfNode(spec);
  expect(result, reason).toBe(errors.length > 0 ? 'refused' : 'change');
  for (const { message } of errors) expect(reason).toContain(message);
  return errors.map(({ code }) => code);
}

describe('mounts', () => {
  it.each<[string, Record<string, string>, object, string[]]>([
    ['COS', COS, PINNED, ['volatile-etc']],
    ['COS', COS, config({ memoryManagerPolicy: 'Static', kubeReserved: { memory: '1Gi' } }), ['volatile-etc']],
    ['COS', COS, config({ maxPods: 50 }), []],
    ['COS', COS, file('/opt/bin/tool'), ['read-only-path']],
    ['COS', COS, file('/home/kubernetes/tool'), []],
    ['minikube', MINIKUBE, PINNED, ['volatile-etc']],
    ['a machine that keeps nothing', mounts('/ rw rootfs'), PINNED, []],
    ['an /etc overlay on disk', mounts('/ rw ext4', '/etc rw overlay rw,upperdir=/var/etc'), PINNED, []],
    ['a hidden mount', mounts('/ rw ext4', '/opt/a ro ext4', '/opt rw xfs'), file('/opt/a/b'), []],
    [
      'a disk that went read-only',
      mounts('/ rw ext4', '/my\\040disk rw ext4 ro'),
      file('/my disk/b'),
      ['read-only-path'],
    ],
    ['a read-only /proc/sys', mounts('/ rw ext4', '/proc/sys ro proc rw'), SWAPPINESS, ['read-only-path']],
    ['kind', KIND, PINNED, []],
    ['kind', KIND, file('/etc/hosts'), ['read-only-path']],
  ])('%s, case %#', async (_, files, spec, expected) => {
    expect(await refusalsOn(FakeHost.create(files), spec)).toEqual(expected);
  });

  it('follows the links by which a read-only image reaches its disk', async () => {
    const fake = FakeHost.create({ ...mounts('/ ro overlay', '/etc rw xfs', '/var rw xfs'), 'var/usrlocal/.keep': '' });
    mkdirSync(`${fake.root}/usr`);
    symlinkSync('../var/usrlocal', `${fake.root}/usr/local`);
    expect(await refusalsOn(fake, file('/usr/local/bin/tool'))).toEqual([]);
    expect(await refusalsOn(fake, file('/usr/bin/tool'))).toEqual(['read-only-path']);
  });

  it('lets a node with a volatile /etc keep, and give back, a CPU policy that it has', async () => {
    const fake = FakeHost.create();
    expect(await fake.apply(PINNED, { drain: 'done' })).toEqual({ result: 'committed' });
    writeFiles(fake.root, COS);
    expect(await fake.apply(PINNED)).toEqual({ result: 'unchanged' });
    expect(errorsIn(assessOn(fake).diagnostics)).toEqual([]);
  });

  it('knows COS by its name where there is no agent', async () => {
    const cluster = new FakeFleet();
    cluster.nodes = [fakeNodeObject('a', { nodeInfo: { osImage: 'Container-Optimized OS from Google' } })];
    expect((await cluster.planOfNode(PINNED)).reason).toContain('loses /etc at a reboot');
  });
});

describe('a node that is a container', () => {
  it.each<[object, string[]]>([
    [SWAPPINESS, ['shared-kernel']],
    [{ sysctls: { 'net.core.somaxconn': '1024' } }, []],
  ])('with %j', async (spec, expected) => {
    expect(await refusalsOn(FakeHost.create(KIND), spec)).toEqual(expected);
  });

  it('loads no module, but may name one that is loaded', () => {
    const fake = FakeHost.create({ ...KIND, 'sys/module/overlay/.keep': '' });
    const codes = (name: string) => errorsIn(assessOn(fake, { kernelModules: [name] }).diagnostics).map((d) => d.code);
    expect(codes('nf_nat')).toEqual(['shared-kernel']);
    expect(codes('overlay')).toEqual([]);
  });

  it('changes the kernel once its label allows it, and can go back without the label', async () => {
    const fake = FakeHost.create(KIND);
    fake.seen.labels = { 'nodetailor.dev/shared-kernel': 'allow' };
    expect(await refusalsOn(fake, SWAPPINESS)).toEqual([]);
    expect(await fake.apply(SWAPPINESS)).toEqual({ result: 'committed' });
    fake.seen.labels = {};
    expect(await fake.apply(SWAPPINESS)).toEqual({ result: 'unchanged' });
    expect(await fake.apply(undefined)).toEqual({ result: 'committed' });
    expect(fake.read('proc/sys/vm/swappiness')).toBe('60\n');
  });
});

describe("the pods' memory", () => {
  const RESERVED = config({ kubeReserved: { memory: '5Gi' } });
  const using = (cgroup: string, bytes: number) => ({
    'sys/fs/cgroup/cgroup.controllers': '',
    [`sys/fs/cgroup/${cgroup}/memory.stat`]: `anon ${bytes}\n`,
  });

  it.each([
    ['/kubelet', 'kubelet.slice/kubelet-kubepods.slice'],
    ['/kubelet', 'kubelet/kubepods'],
    ['/a-b/c/', 'a_b.slice/a_b-c.slice/a_b-c-kubepods.slice'],
    ['/', 'kubepods.slice'],
  ])('is found under the cgroupRoot %s, in %s', (root, cgroup) => {
    const fake = FakeHost.create({ ...image(`cgroupRoot: ${root}\n`), ...using(cgroup, 3.5 * 2 ** 30) });
    expect(assessOn(fake, RESERVED).drainReasons).toEqual([expect.stringContaining('its pods use 3584Mi')]);
  });

  it("is not taken for zero if it cannot be read, but cannot be more than the machine's", () => {
    const fake = FakeHost.create();
    expect(assessOn(fake, RESERVED).drainReasons).toEqual([expect.stringContaining('cannot be read')]);
    expect(assessOn(fake, config({ kubeReserved: { memory: '1Gi' } })).drainReasons).toEqual([]);
  });
});

it('refuses Talos, which has no shell to take the lock with', async () => {
  const fake = FakeHost.create({ 'etc/os-release': 'ID=talos\n' });
  fake.env.PATH = '/absent';
  expect(await fake.apply(SWAPPINESS)).toEqual({ result: 'refused', reason: expect.stringContaining('Talos') });
});

describe('reserved cgroups', () => {
  const EKS = 'systemReservedCgroup: /system\nkubeReservedCgroup: /runtime\n';

  it('give way to reservedSystemCPUs, and come back', async () => {
    const fake = FakeHost.create(image(EKS));
    expect(await refusalsOn(fake, PINNED)).toEqual([]);
    expect(await fake.apply(PINNED, { drain: 'done' })).toEqual({ result: 'committed' });
    expect(fake.kubeletConfig().kubeReservedCgroup ?? '').toBe('');
    expect(await fake.apply(PINNED)).toEqual({ result: 'unchanged' });
    await fake.apply(undefined, { drain: 'done' });
    expect(fake.kubeletConfig()).toMatchObject({ kubeReservedCgroup: '/runtime' });
  });

  it('do not where the image enforces one', async () => {
    const fake = FakeHost.create(image(`${EKS}enforceNodeAllocatable: [pods, kube-reserved]\n`));
    expect(await refusalsOn(fake, PINNED)).toEqual(['conflicting-settings']);
  });

  it('are no reason to rewrite what 0.1.0 wrote', () => {
    const files = Object.entries(rendered(profile(PINNED))).filter(([path]) => path.startsWith('etc/'));
    const old = files.map(([path, text]) => [
      path,
      path.endsWith('.sh') ? text : text.replace(/^.*reserved-?cgroup.*\n/gim, ''),
    ]);
    const { changes, transaction } = assessOn(FakeHost.create(Object.fromEntries(old)), PINNED);
    const settings = (transaction?.files ?? []).filter(({ path }) => /^\/etc\/nodetailor\/(flags|kubelet)/.test(path));
    expect(changes).toEqual([]);
    expect(settings).toEqual([]);
  });
});

describe.each([
  ['k3s', 'k3s-edge.service'],
  ['rke2', 'rke2-agent.service'],
] as const)('on %s', (program, unit) => {
  it.each<[object, string[]]>([
    [{ ...SWAPPINESS, ...file('/etc/motd'), dedicatedTo: ['example.com/gpu'] }, []],
    [config({ maxPods: 50 }), ['not-on-this-node']],
    [{ kubelet: { flags: { v: '4' } } }, ['not-on-this-node']],
    [{ registries: [{ host: 'docker.io', mirrors: [{ url: 'https://a.test' }] }] }, ['not-on-this-node']],
    [file(`/etc/rancher/${program}/config.yaml.d/50-mine.yaml`), ['not-on-this-node']],
    [{ units: [{ name: unit, dropIns: [{ name: 'a.conf', content: '[Service]\nNice=1\n' }] }] }, ['not-on-this-node']],
  ])('%j', async (spec, expected) => {
    expect(await refusalsOn(supervised(program, unit), spec)).toEqual(expected);
  });

  it('plans from /configz too', async () => {
    const cluster = new FakeFleet();
    cluster.nodes = [fakeNodeObject('a', { nodeInfo: { kubeletVersion: `v1.34.3+${program}1` } })];
    expect((await cluster.planOfNode(SWAPPINESS)).result).toBe('change');
    expect((await cluster.planOfNode(config({ maxPods: 50 }))).reason).toContain(`render --to ${program} --out DIR`);
  });

  it('makes a change, and takes it back by hand, with no restart', async () => {
    const fake = supervised(program, unit);
    expect(await fake.apply(SWAPPINESS)).toEqual({ result: 'committed' });
    expect(fake.read('proc/sys/vm/swappiness')).toBe('10\n');
    await fake.shell('restore');
    expect(fake.read('proc/sys/vm/swappiness')).toEqual('60\n');
    expect(fake.read('fake/forbidden')).toEqual(undefined);
  });
});

it.each([
  ['before 1.32', {}],
  [
    'from 1.32',
    {
      'data/agent/etc/kubelet.conf.d/00-k3s-defaults.conf': `${KUBELET_FILE}staticPodPath: /data/agent/pod-manifests\n`,
    },
  ],
])("reads k3s's kubelet from its files, %s", (_, files) => {
  const fake = supervised('k3s', 'k3s.service', {
    ...files,
    'etc/rancher/k3s/config.yaml': 'token: MARK\ndata-dir: /data\nkubelet-arg: healthz-port=1234\n',
    'etc/rancher/k3s/config.yaml.d/a.yaml': 'kubelet-arg+: ["--max-pods=7"]\n',
  });
  const { config: fields, flags } = layerConfig(discover(fake.host).kubelet.running, releaseOf(33));
  expect(fields).toMatchObject({ healthzPort: 1234, maxPods: 7, staticPodPath: '/data/agent/pod-manifests' });
  expect(flags.get('kubeconfig')?.value).toBe('/data/agent/kubelet.kubeconfig');
  expect(JSON.stringify(reportFrom(fake))).not.toContain('MARK');
});

describe('a node that lacks some of its settings', () => {
  it.each([
    ['running with swap on is not supported', 'proc/swaps'],
    [
      'Failed to enforce Kube Reserved Cgroup Limits: missing paths: /sys/fs/cgroup/cpu,cpuacct/a, /sys/fs/cgroup/pids/a"',
      '',
    ],
  ])('gets them back once "%s" no longer holds', async (error, cause) => {
    const spec = config({ maxPods: 50 });
    const fake = FakeHost.create({ 'sys/fs/cgroup/pids/a/.keep': '', 'proc/swaps': 'Filename Type\n/swap file\n' });
    await fake.apply(spec);
    writeFiles(fake.root, { 'run/nodetailor/set-aside': error, 'run/nodetailor/rejected': 'maxPods - --max-pods\n' });
    await fake.shell(
      'mv etc/nodetailor/kubelet.conf k; sed /maxPods/d k >run/nodetailor/conf.d/zz-nodetailor.conf; mv k etc/nodetailor/kubelet.conf',
    );
    expect(await fake.apply(spec)).toEqual({ result: 'refused', reason: expect.stringContaining(error) });

    if (cause) rmSync(`${fake.root}/${cause}`);
    else mkdirSync(`${fake.root}/sys/fs/cgroup/cpu,cpuacct/a`, { recursive: true });
    expect(await fake.apply(spec)).toEqual({ result: 'committed' });
    expect(fake.kubeletConfig().maxPods).toEqual(50);
    expect(fake.read('run/nodetailor/set-aside')).toEqual(undefined);
  });

  it('is not up to date while a unit of its tuning has failed', async () => {
    const spec = { units: [{ name: 'tune-kernel.service', content: '[Service]\nExecStart=/bin/true\n' }] };
    const fake = FakeHost.create({ 'opt/bin/verify-boot-tuning.sh': '' });
    await fake.apply(spec);
    answering(fake, "list-units*) printf '%s loaded failed failed A\\n' other.service tune-kernel.service ;;");
    expect(await fake.apply(spec)).toEqual({
      result: 'refused',
      reason: expect.stringContaining('tune-kernel.service failed'),
    });
    expect(await fake.apply(undefined)).toEqual({ result: 'committed' });
  });

  it('says so if its unit starts a script', async () => {
    const fake = FakeHost.create({ 'etc/nodetailor/flags': '', 'fake/launcher': '/opt/start.sh' });
    expect(await fake.apply(SWAPPINESS)).toEqual({
      result: 'refused',
      reason: expect.stringContaining('NOT in effect'),
    });
  });
});
