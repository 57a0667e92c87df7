// The engine on a fake host.
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { tryLock } from '../../src/host/lock.ts';
import { HOSTILE, profile, rendered } from '../support/documents.ts';
import { FakeHost, KUBELET_FILE } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';

const config = (fields: object) => ({ kubelet: { config: fields } });
const FIFTY = config({ maxPods: 50 });
const reasonOf = async (outcome: Promise<any>, result: string) => {
  const { reason, remarks: _remarks, cause: _cause, ...rest } = await outcome;
  expect(rest, reason).toEqual({ result });
  return reason;
};
const pod = (name: string, spec: object = {}, status: object = {}) =>
  ({ metadata: { name, namespace: 'shop', uid: name }, spec: { containers: [{}], ...spec }, status }) as any;

describe('the summary of a change', () => {
  it("names a user's file whatever it is called, and none of our own", async () => {
    const fake = FakeHost.create();
    await fake.apply({ ...FIFTY, files: [{ path: '/etc/nodetailor-notes', content: '' }] });
    expect(fake.reported.find((line) => line.startsWith('Changing'))).toMatch(
      /: maxPods: 110 -> 50; write \/etc\/nodetailor-notes$/,
    );
  });
});

describe('a change', () => {
  const EVERYTHING = {
    ...FIFTY,
    sysctls: { 'vm.swappiness': '1' },
    kernelModules: ['br_netfilter'],
    files: [
      { path: '/etc/theirs.conf', content: HOSTILE, mode: '0600' },
      { path: '/etc/link.conf', content: 'a file now' },
      { path: '/etc/kept.conf', content: 'ours', ifExists: 'Keep' },
      { path: '/etc/new/deep/$(touch ran) *.conf', content: '' },
    ],
    units: [
      { name: 'ours.service', enabled: true, content: '[Service]\nExecStart=/bin/true\n' },
      { name: 'theirs.service', enabled: false },
    ],
  };
  const usedHost = () => {
    const units = { 'fake/units/theirs.service.enabled': '', 'fake/units/theirs.service.active': '' };
    const fake = FakeHost.create({ 'etc/theirs.conf': 'old', 'etc/kept.conf': 'theirs', ...units });
    symlinkSync('/etc/kept.conf', `${fake.root}/etc/link.conf`);
    return fake;
  };

  it.each(['an agent', 'a person'])('makes every part of a profile, once, and %s can take it all back', async (who) => {
    const fake = usedHost();
    const found = fake.snapshot();
    expect(await fake.apply(EVERYTHING)).toEqual({ result: 'committed' });
    expect(fake.snapshot()).toMatchObject({
      'etc/theirs.conf': `100600 ${HOSTILE}`,
      'etc/link.conf': '100644 a file now',
      'etc/kept.conf': '100644 theirs',
      'etc/new/deep/$(touch ran) *.conf': '100644 ',
      'proc/sys/vm/swappiness': '100644 1\n',
      'fake/units/ours.service.active': '100644 ',
    });
    expect(fake.read('fake/units/theirs.service.active')).toEqual(undefined);
    expect(existsSync(`${fake.root}/sys/module/br_netfilter`)).toEqual(true);
    expect(await fake.apply(EVERYTHING)).toEqual({ result: 'unchanged' });
    expect(fake.starts).toEqual(2);

    await fake.apply({
      ...EVERYTHING,
      files: [{ path: '/etc/theirs.conf', content: 'newer' }],
      sysctls: { 'vm.swappiness': '2' },
    });
    expect(fake.read('etc/theirs.conf')).toEqual('newer');
    expect(fake.snapshot()['etc/link.conf']).toEqual('-> /etc/kept.conf');
    expect(fake.starts).toEqual(2);

    if (who === 'an agent') await fake.apply(undefined);
    else await fake.shell('restore');
    expect(fake.snapshot()).toEqual(found);
    expect(
      ['var/lib/nodetailor', 'run/nodetailor', 'run/nodetailor.lock'].filter((path) =>
        existsSync(`${fake.root}/${path}`),
      ),
    ).toEqual([]);
  });

  it.each([undefined, false])('sees no drift in a unit with no [Install] section and enabled: %s', async (enabled) => {
    const fake = usedHost();
    const spec = { units: [{ name: 'static.service', enabled, content: '[Service]\nExecStart=/bin/true\n' }] };
    expect(await fake.apply(spec)).toEqual({ result: 'committed' });
    expect(await fake.apply(spec)).toEqual({ result: 'unchanged' });
  });

  it('switches a unit with no `enabled` only to undo an earlier revision', async () => {
    const fake = usedHost();
    const mark = `${fake.root}/fake/units/ours.service.enabled`;
    const unit = (enabled?: boolean) => ({ units: [{ ...EVERYTHING.units[0], enabled }] });
    await fake.apply(unit(true));
    await fake.apply(unit());
    expect(existsSync(mark)).toBe(false);
    writeFileSync(mark, '');
    expect(await fake.apply(unit())).toEqual({ result: 'unchanged' });
  });

  it.each([
    [
      'the kubelet exits',
      config({ staticPodPath: '/fatal' }),
      'the kubelet exited: "command failed" err="a fatal value"',
    ],
    [
      'a unit does not start',
      { units: [{ name: 'broken.service', enabled: true }] },
      'the unit broken.service did not start',
    ],
  ])('is undone when %s', async (_name, spec, reason) => {
    const fake = usedHost();
    const found = fake.snapshot();
    expect(await reasonOf(fake.apply({ ...EVERYTHING, ...spec }), 'restored')).toContain(reason);
    expect(fake.snapshot()).toEqual(found);
  });

  it.each<[string, (fake: FakeHost) => unknown]>([
    ['the node came under DiskPressure', (fake) => fake.seen.pressures.push('DiskPressure')],
    [
      'the pod shop/db failed: Evicted',
      (fake) => fake.seen.pods.push(pod('db', {}, { phase: 'Failed', reason: 'Evicted' })),
    ],
    [
      '/configz shows that maxPods is 110, not 50',
      (fake) => (fake.observer.readConfigz = async () => ({ maxPods: 110 })),
    ],
    [
      'nobody confirmed',
      (fake) => Object.defineProperty(fake.seen, 'isReady', { get: () => !fake.read('etc/nodetailor/flags') }),
    ],
    ['nobody confirmed', (fake) => (fake.observer.observe = () => Promise.reject(new Error('no route')))],
  ])('is undone because %s', async (reason, spoil) => {
    const fake = FakeHost.create();
    const found = fake.snapshot();
    const order = { report: () => void spoil(fake), verifyTimeoutMs: reason.startsWith('nobody') ? 1500 : 20_000 };
    expect(await reasonOf(fake.apply(FIFTY, order), 'restored')).toContain(reason);
    expect(fake.snapshot()).toEqual(found);
  });

  it('is not called undone while the kubelet stays down', async () => {
    const fake = FakeHost.create({});
    const report = () => writeFiles(fake.root, { 'fake/doom': 'fatal' });
    expect(await reasonOf(fake.apply(FIFTY, { report, verifyTimeoutMs: 1000 }), 'stuck')).toContain(
      'but the kubelet is not',
    );
  });

  it('ends if the host cannot even take it', async () => {
    const fake = FakeHost.create({ 'bin/mv': '#!/bin/sh\nexit 1\n' });
    expect(await reasonOf(fake.apply(FIFTY), 'restored')).toContain('cannot rename');
  });

  it('says so where the API server cannot reach the kubelet, and leaves its authentication alone', async () => {
    const fake = FakeHost.create();
    fake.observer.isReachable = async () => false;
    const clientCA = { kubelet: { flags: { 'client-ca-file': '/etc/ca.crt' } } };
    expect(await reasonOf(fake.apply(clientCA, { verifyTimeoutMs: 0 }), 'refused')).toContain('could not be verified');
    await reasonOf(fake.apply(FIFTY, { verifyTimeoutMs: 8000 }), 'committed');
    expect(fake.reported.join()).toContain('was not checked');
  });

  it('is not blamed for a Job that fails by itself', async () => {
    const fake = FakeHost.create();
    const report = () => void fake.seen.pods.push(pod('job', {}, { phase: 'Failed' }));
    expect(await fake.apply(FIFTY, { report })).toEqual({ result: 'committed' });
  });

  it('restarts nothing if no value changes', async () => {
    const fake = FakeHost.create();
    expect(await fake.apply(config({ maxPods: 110, syncFrequency: '60s' }))).toEqual({ result: 'committed' });
    expect(fake.starts).toEqual(1);
  });

  it("moves the CPU manager's checkpoint aside, and back on a restore", async () => {
    const fake = FakeHost.create();
    const fields = { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' };
    await reasonOf(fake.apply(config({ ...fields, staticPodPath: '/fatal' }), { drain: 'done' }), 'restored');
    expect(fake.read('var/lib/kubelet/cpu_manager_state')).toBe('as found');
    await reasonOf(fake.apply(config(fields), { drain: 'done' }), 'committed');
    expect(fake.read('var/lib/kubelet/cpu_manager_state')).toBeUndefined();
  });

  it('keeps the settings that render gave the machine, and returns to them', async () => {
    const fake = FakeHost.create(
      rendered(profile({ kubelet: { config: { podPidsLimit: 900 }, flags: { 'node-labels': 'a=b' } } })) as any,
    );
    const found = fake.snapshot();
    await fake.apply(FIFTY);
    expect(fake.reported[0]).toBe('Changing, with a restart of the kubelet: maxPods: 110 -> 50');
    await fake.apply(undefined);
    expect(fake.snapshot()).toEqual(found);
  });

  it('warns of what a restart does to probed pods, and of a reservation that EKS sized for fewer', async () => {
    const fake = FakeHost.create({
      'var/lib/kubelet/config.yaml': `${KUBELET_FILE}maxPods: 29\nkubeReserved: {memory: 574Mi}\n`,
    });
    fake.seen.pods.push(pod('api', { containers: [{ readinessProbe: {} }] }));
    await fake.apply(config({ maxPods: 110 }));
    expect(fake.reported.join('\n')).toMatch(/1465Mi .* 574Mi/);
    expect(fake.reported.join('\n')).toContain('unready: shop/api');
  });

  it('never shows a header', async () => {
    const fake = FakeHost.create();
    await fake.apply(
      config({ staticPodURL: 'https://example.com', staticPodURLHeader: { Authorization: ['secret'] } }),
    );
    expect(`${fake.reported.join()}${fake.read('var/lib/nodetailor/log')}`).toMatch(/^(?!.*secret).*not shown/s);
  });

  it('waits while another agent holds the host', async () => {
    const fake = FakeHost.create();
    const release = await tryLock(fake.host);
    expect(await fake.apply(FIFTY)).toEqual({ result: 'busy' });
    await release!();
    expect(await fake.apply(FIFTY)).toEqual({ result: 'committed' });
  });

  it('opens a state of format 1', async () => {
    const state = readFileSync('test/support/host-state-1.json', 'utf8');
    const files = {
      'etc/theirs.conf': 'ours',
      'etc/new/ours.conf': '',
      'var/lib/nodetailor/originals/etc/theirs.conf': 'old',
    };
    const fake = FakeHost.create({ ...files, 'var/lib/nodetailor/state.json': state });
    await reasonOf(fake.apply(undefined), 'committed');
    expect(
      ['etc/theirs.conf', 'proc/sys/vm/swappiness', 'fake/units/theirs.service.active'].map((path) => fake.read(path)),
    ).toEqual(['old', '30\n', '']);
    expect(existsSync(`${fake.root}/etc/new`)).toBe(false);
  });
});

describe('a refusal comes before any write', () => {
  const requesting = (memory: string) => ({ resources: { requests: { memory } } });
  const affinity = (requirement: object) => ({
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [requirement] }] },
      },
    },
  });
  const MIRRORED = { 'kubernetes.io/config.mirror': 'hash', 'kubernetes.io/config.source': 'file' };
  const sidecarThenInit = [{ ...requesting('2Gi'), restartPolicy: 'Always' }, requesting('5Gi')];

  it.each<[string, object, Record<string, string>?, any[]?]>([
    ['render --to talos', FIFTY, { 'etc/os-release': 'ID=talos\n' }],
    ['render --to bottlerocket', FIFTY, { 'etc/os-release': 'ID="bottlerocket"\n' }],
    ['--to performance-profile', FIFTY, { 'etc/machine-config-daemon/currentconfig': '' }],
    ['Gardener', FIFTY, { 'var/lib/gardener-node-agent/config.yaml': '' }],
    ['starts /bin/bash', FIFTY, { 'fake/launcher': '/bin/bash' }],
    ['needs a newer nodetailor', FIFTY, { 'var/lib/nodetailor/state.json': '{"version": 3}' }],
    ['is not JSON', FIFTY, { 'var/lib/nodetailor/state.json': '{"vers' }],
    [
      'changed after the kubelet started',
      FIFTY,
      { 'var/lib/kubelet/config.yaml': `${KUBELET_FILE}maxPods: 50\n`, 'fake/started': 'Wed 2020-01-01 00:00:00 UTC' },
    ],
    [
      'stop the static pods',
      config({ staticPodPath: '/other' }),
      {},
      [{ ...pod('etcd'), metadata: { annotations: MIRRORED } }],
    ],
    ['would not survive a restart', FIFTY, { 'var/lib/kubelet/config.yaml': 'a: [' }],
    ['imageGCLowThresholdPercent', config({ imageGCHighThresholdPercent: 70 })],
    ['could no longer reach', config({ address: '127.0.0.1' })],
    ['old folder', { kubelet: { flags: { 'root-dir': '/mnt' } } }],
    ['needs a reboot', { tuning: { cpu: { reserved: '0', isolated: '1-3' } } }],
    ['only 4096Mi of 8192Mi is free', config({ evictionHard: { 'memory.available': '60%' } })],
    ['would admit only 1', config({ maxPods: 1 }), {}, [pod('a'), pod('b'), pod('c', {}, { phase: 'Succeeded' })]],
    [
      'request 7168Mi of memory',
      config({ kubeReserved: { memory: '1Gi' } }),
      {},
      [pod('a', { initContainers: sidecarThenInit })],
    ],
    [
      'use 7680Mi of memory',
      config({ kubeReserved: { memory: '1Gi' } }),
      { 'sys/fs/cgroup/cgroup.controllers': '', 'sys/fs/cgroup/kubepods.slice/memory.stat': 'anon 8053063680\n' },
    ],
    ['rejects shop/a', FIFTY, {}, [pod('a', affinity({ key: 'gone', operator: 'Exists' }))]],
    [
      "CPU manager's checkpoint",
      config({ kubeReserved: { cpu: '2' } }),
      { 'var/lib/kubelet/config.yaml': `${KUBELET_FILE}cpuManagerPolicy: static\nkubeReserved: {cpu: 500m}\n` },
    ],
    [
      'does not create it',
      config({ enforceNodeAllocatable: ['pods', 'kube-reserved'], kubeReservedCgroup: '/absent' }),
    ],
    ['needs it as a folder', { files: [{ path: '/etc/tuning/extra.conf', content: '' }] }, { 'etc/tuning': '' }],
    ['not a plain file', { files: [{ path: '/etc/systemd', content: '' }] }],
    ["distribution's kubelet files", { files: [{ path: '/var/lib/kubelet/config.yaml', content: '' }] }],
    ['no sysctl vm.absent', { sysctls: { 'vm.absent': '1' } }],
  ])('%s', async (reason, spec, files = {}, pods = []) => {
    const fake = FakeHost.create(files);
    fake.seen.pods = pods;
    const found = fake.snapshot();
    expect(await reasonOf(fake.apply(spec), 'refused')).toContain(reason);
    expect(fake.snapshot()).toEqual(found);
    expect(fake.starts).toEqual(1);
    expect(fake.read('var/lib/nodetailor/restore.sh')).toEqual(undefined);
  });

  it('without systemd', async () => {
    const fake = FakeHost.create();
    rmSync(`${fake.root}/run/systemd`, { recursive: true });
    expect(await reasonOf(fake.apply(FIFTY), 'refused')).toContain('does not run systemd');
  });
});

it("resolves a host's absolute links inside the host", () => {
  const { root, host } = FakeHost.create();
  mkdirSync(`${root}/opt`);
  symlinkSync('/etc/../../etc', `${root}/opt/config`);
  writeFiles(root, { 'etc/passwd': 'of the host' });
  expect(host.read('/opt/config/passwd')).toBe('of the host');
});

describe('setting aside', () => {
  it('is not needed for a kubelet to start when wrap.sh itself fails', async () => {
    const fake = FakeHost.create();
    await fake.apply(FIFTY);
    writeFiles(fake.root, { 'bin/cp': '#!/bin/sh\nexit 1\n' });
    await fake.shell('for try in 1 2; do sh etc/nodetailor/wrap.sh touch "started-$try"; done');
    expect(fake.read('started-1')).toEqual(undefined);
    expect(fake.read('started-2')).toEqual('');
  });
});
