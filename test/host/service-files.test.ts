// Which files cost a restart of which service, and what is refused for the next boot's sake, on a fake host.
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { assess } from '../../src/core/change/assess.ts';
import type { HostFacts } from '../../src/core/change/facts.ts';
import { errorsIn } from '../../src/core/values/diagnostic.ts';
import { discover } from '../../src/host/discover.ts';
import { FakeHost, KUBELET_FILE, profileOf } from '../support/fake-host/index.ts';

const command = (...words: string[]) => `{ path=${words[0]} ; argv[]=${words.join(' ')} ; ignore_errors=no }`;
const NODE = {
  'fake/units/containerd.service.active': '',
  'fake/show/containerd.service': [
    'LoadState=loaded',
    'Names=containerd.service runtime.service',
    'MainPID=7',
    'KillMode=process',
    'EnvironmentFiles=/etc/proxy.env (ignore_errors=yes)',
    `ExecStartPre=${command('/bin/sh', '/opt/prepare.sh')}`,
  ].join('\n'),
  'proc/7/cmdline': '/opt/cd/containerd\0--config\0/etc/cd/link.toml\0',
  'srv/main.toml': 'imports = ["/etc/cd/d/*.toml"]\n[plugins.x]\nbase_runtime_spec = "/etc/cd/spec.json"\n',
  'etc/cd/d/a.toml': 'imports = ["../more.toml"]\n',
  'etc/kubeconfig': 'clusters:\n- cluster:\n    certificate-authority: pki/ca.crt\n',
  'fake/show/kubelet.service': `LoadState=loaded\nExecStart=${command('/usr/bin/kubelet', '--kubeconfig=/etc/kubeconfig')}`,
  'var/lib/kubelet/config.yaml': `${KUBELET_FILE}authentication: {x509: {clientCAFile: /etc/client-ca.crt}}\n`,
  'etc/fstab': '/dev/vdb /var/lib/containerd ext4 defaults\n',
  'etc/sysctl.d/99-k8s.conf': 'net.ipv4.ip_forward = 1\n',
  'proc/sys/net/ipv4/ip_forward': '1\n',
  'proc/sys/kernel/modules_disabled': '0\n',
  'sys/module/overlay/refcnt': '1\n',
  'dev/vdc': '',
};
const FLAGS = [
  '--config=/var/lib/kubelet/config.yaml',
  '--config-dir=/etc/kubelet.d',
  '--image-credential-provider-config=/etc/providers.yaml',
  '--image-credential-provider-bin-dir=/opt/providers',
];

let fake: FakeHost;
let facts: HostFacts;
beforeAll(() => {
  fake = FakeHost.create(NODE, FLAGS);
  for (const [path, target] of Object.entries({ 'etc/cd/link.toml': '../../srv/main.toml', 'opt/same': '/etc/cd' })) {
    mkdirSync(dirname(`${fake.root}/${path}`), { recursive: true });
    symlinkSync(target, `${fake.root}/${path}`);
  }
  facts = discover(fake.host);
});
const assessed = (spec: object, host = facts) => assess([profileOf(spec)], host, fake.seen, 'possible');
const file = (path: string, content = '# new\n') => ({ files: [{ path, content }] });
const restarted = (path: string, host = facts) => {
  const { restartsRuntime, restartsKubelet } = assessed(file(path), host).transaction!;
  if (restartsRuntime.length > 0) return 'both';
  return restartsKubelet ? 'the kubelet' : 'nothing';
};

describe('a file restarts', () => {
  it.each([
    ['/etc/cd/link.toml', 'both'],
    ['/srv/main.toml', 'both'],
    ['/opt/same/d/new.toml', 'both'],
    ['/etc/cd/more.toml', 'both'],
    ['/etc/cd/spec.json', 'both'],
    ['/etc/proxy.env', 'both'],
    ['/opt/prepare.sh', 'both'],
    ['/opt/cd/containerd', 'both'],
    ['/usr/lib/systemd/system/containerd.service.d/a.conf', 'both'],
    ['/etc/systemd/system/runtime.service.d/a.conf', 'both'],
    ['/etc/systemd/system/service.d/a.conf', 'both'],
    ['/etc/systemd/system.conf.d/a.conf', 'both'],
    ['/run/systemd/system/kubelet.service.d/a.conf', 'the kubelet'],
    ['/etc/kubelet.d/deep/a.conf', 'the kubelet'],
    ['/etc/providers.yaml', 'the kubelet'],
    ['/opt/providers/ecr', 'the kubelet'],
    ['/etc/kubeconfig', 'the kubelet'],
    ['/etc/pki/ca.crt', 'the kubelet'],
    ['/etc/client-ca.crt', 'the kubelet'],
    ['/etc/containerd/config.toml', 'nothing'],
    ['/etc/containerd/certs.d/docker.io/hosts.toml', 'nothing'],
    ['/etc/cd/d/notes.txt', 'nothing'],
    ['/etc/kubelet.d/notes.txt', 'nothing'],
    ['/etc/systemd/system/other.service.d/a.conf', 'nothing'],
  ])('%s: %s', (path, what) => {
    expect(restarted(path)).toBe(what);
  });

  it.each([
    ['/etc/containerd/config.toml', 'both'],
    ['/etc/containerd/conf.d/a.toml', 'both'],
    ['/etc/sysconfig/kubelet', 'the kubelet'],
    ['/etc/containerd/certs.d/docker.io/hosts.toml', 'nothing'],
  ])('%s, where the node cannot be seen: %s', (path, what) => {
    const { services: _services, ...fromAfar } = facts;
    expect(restarted(path, fromAfar)).toBe(what);
  });
});

it("judges a file in the kubelet's drop-in folder as the settings that it holds", () => {
  const { changes, cost } = assessed(
    file('/etc/kubelet.d/a.conf', `${KUBELET_FILE}topologyManagerPolicy: restricted\n`),
  );
  expect(changes.map(({ name }) => name)).toEqual(['topologyManagerPolicy']);
  expect(cost).toBe('drain');
});

it("judges the flags in a drop-in's environment in the same way", () => {
  const unit = '/lib/systemd/system/kubelet.service';
  const content = `[Service]\nExecStart=/usr/bin/kubelet ${FLAGS.join(' ')} $MORE\n`;
  const host: HostFacts = {
    ...facts,
    kubelet: { ...facts.kubelet, sources: [unit] },
    entry: (path) => (path === unit ? { kind: 'file', content, mode: 0o644 } : facts.entry(path)),
  };
  const dropIns = [{ name: 'a.conf', content: '[Service]\nEnvironment=MORE=--topology-manager-policy=restricted\n' }];
  expect(assessed({ units: [{ name: 'kubelet.service', dropIns }] }, host).cost).toBe('drain');
});

describe('refusals', () => {
  const KEPT = NODE['etc/fstab'];
  const protecting = { kubelet: { config: { protectKernelDefaults: true } } };
  const errors = (spec: object) => errorsIn(assessed(spec).diagnostics).map(({ message }) => message);

  it.each<[string, object]>([
    ['kubelet.service stopped or disabled', { units: [{ name: 'kubelet.service', enabled: false }] }],
    ['runtime.service stopped or disabled', { units: [{ name: 'runtime.service', enabled: false }] }],
    ['kubelet.service masked', { units: [{ name: 'kubelet.service', content: '' }] }],
    ['containerd.service masked', file('/run/systemd/system/containerd.service', '\n')],
    ['end every container', file('/etc/systemd/system/service.d/a.conf', '[Service]\nKillMode=mixed\n')],
    ['end every container', file('/etc/systemd/system/containerd.service', '[Service]\nExecStart=/bin/containerd\n')],
    ['set User for the unit that undoes', file('/etc/systemd/system/service.d/a.conf', '[Service]\nUser=absent\n')],
    [
      'set ProtectSystem for',
      file('/run/systemd/system/nodetailor-.service.d/a.conf', '[Service]\nProtectSystem=full\n'),
    ],
    ['lose track', file('/srv/main.toml', 'root = "/mnt/containerd"\n')],
    ['has no /dev/disk/by-uuid/12-ab', file('/etc/fstab', `${KEPT}UUID=12-ab /data ext4 defaults\n`)],
    ['the kubelet would then exit', file('/etc/fstab', `${KEPT}/dev/vdc none swap sw\n`)],
    ['no longer mount /var/lib/containerd', file('/etc/fstab', '/dev/vdc /data ext4 defaults\n')],
    ['module overlay', file('/etc/modprobe.d/cis.conf', 'install overlay /bin/false\r\n')],
    ['exits at the next boot', { ...protecting, ...file('/etc/sysctl.d/zzz.conf', 'vm.panic_on_oom=1\n') }],
  ])('%s', (message, spec) => {
    expect(errors(spec).join()).toContain(message);
  });

  it.each([
    ['/etc/fstab', `${KEPT}/dev/vdc /data ext4 defaults\nLABEL=x /x ext4 nofail\ntmpfs /y tmpfs defaults\n`],
    ['/etc/modprobe.d/cis.conf', 'install cramfs /bin/false\n'],
    ['/etc/sysctl.d/a.conf', 'kernel.modules_disabled = 1\n'],
  ])('none for a harmless %s, which is named as not tried', (path, content) => {
    expect(assessed(file(path, content)).diagnostics).toMatchObject([
      { severity: 'warning', message: expect.stringContaining('Not tried') },
    ]);
  });
});

it.each([
  ['/etc/sysctl.d/zz.conf', [{ name: 'net.ipv4.ip_forward', from: '1', to: '0' }]],
  ['/etc/sysctl.d/10-early.conf', []],
  ['/usr/lib/sysctl.d/99-k8s.conf', []],
])('tries what %s would set at the next boot, if it wins', (path, tried) => {
  expect(assessed(file(path, 'net/ipv4/ip_forward=0\r\n')).transaction!.triedSysctls).toMatchObject(tried);
});
