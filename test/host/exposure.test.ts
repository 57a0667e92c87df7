import { chmodSync, linkSync, mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { pathOnHost } from '../../src/core/change/files/storage.ts';
import { discover } from '../../src/host/discover.ts';
import { FakeHost, KUBELET_FILE } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';

const VOLUME = 'var/lib/kubelet/pods/1/volumes/proxy';
const mounts = (...rows: string[]) => rows.map((row) => `1 1 ${row} rw - ext4 /dev/x rw\n`).join('');
const HOST = mounts('8:1 / /', '8:2 / /var');
const POD = mounts('0:50 / /', '8:2 /lib/kubelet/pods/1/volumes/proxy /var/lib/kube-proxy');
const PROXY_FILE = 'kind: KubeProxyConfiguration\n';
const exposureOf = (fake: FakeHost) => discover(fake.host).exposure!().report;

function withProxy(words: string, { files = {}, mountinfo = HOST, isOnNodeNetwork = true } = {}): FakeHost {
  const fake = FakeHost.create({
    'proc/1/mountinfo': HOST,
    'proc/1/net/dev': '',
    'proc/7/comm': 'kube-proxy\n',
    'proc/7/cmdline': ['kube-proxy', ...words.split(' '), ''].join('\0'),
    'proc/7/mountinfo': mountinfo,
    ...files,
  });
  mkdirSync(`${fake.root}/proc/7/net`);
  if (isOnNodeNetwork) linkSync(`${fake.root}/proc/1/net/dev`, `${fake.root}/proc/7/net/dev`);
  else writeFiles(fake.root, { 'proc/7/net/dev': '' });
  return fake;
}

describe("the kubelet's files", () => {
  it('are those that its flags and drop-ins name, through links', () => {
    const files = {
      'etc/kubelet.d/10.conf': `${KUBELET_FILE}authentication: {x509: {clientCAFile: /etc/ca.crt}}\n`,
      'etc/ca.crt': '',
      'etc/real': 'token: secret',
    };
    const fake = FakeHost.create(files, ['--config-dir=/etc/kubelet.d', '--kubeconfig', '/etc/link']);
    symlinkSync('/etc/real', `${fake.root}/etc/link`);
    chmodSync(`${fake.root}/etc/real`, 0o640);
    expect(exposureOf(fake).files).toMatchObject({
      'kubelet-config': [{ path: '/etc/kubelet.d/10.conf' }],
      'kubelet-kubeconfig': [{ path: '/etc/link', mode: 0o640, uid: process.getuid!() }],
      'client-ca': [{ path: '/etc/ca.crt' }],
    });
    expect(JSON.stringify(exposureOf(fake))).not.toContain('secret');
  });

  it('are unseen if they are gone or relative, and absent if none is named', () => {
    expect(exposureOf(FakeHost.create({}, ['--kubeconfig=/gone', '--client-ca-file=ca.crt'])).files).toMatchObject({
      'kubelet-config': { absent: expect.any(String) },
      'kubelet-kubeconfig': { unseen: expect.stringContaining('/gone') },
      'client-ca': { unseen: expect.stringContaining('relative') },
    });
  });
});

describe('kube-proxy', () => {
  it.each([
    ['--v=2', undefined],
    ['--metrics-bind-address 0.0.0.0', '0.0.0.0'],
    ['--metrics-bind-address=127.0.0.1 --metrics_bind_address=[::]:10249', '[::]:10249'],
    ['--metrics-bind-address=', ''],
  ])('with %s', (words, metricsBindAddress) => {
    expect(exposureOf(withProxy(words)).kubeProxy).toEqual({ metricsBindAddress });
  });

  it("in a pod is read from the pod's volume, and its file beats its flags", () => {
    const files = {
      [`${VOLUME}/config`]: `${PROXY_FILE}metricsBindAddress: 0.0.0.0:10249\nclientConnection: {kubeconfig: /var/lib/kube-proxy/login}\n`,
      [`${VOLUME}/login`]: '',
      'var/lib/kube-proxy/config': PROXY_FILE,
    };
    const words = '--config=/var/lib/kube-proxy/config --metrics-bind-address=127.0.0.1';
    expect(exposureOf(withProxy(words, { files, mountinfo: POD }))).toMatchObject({
      kubeProxy: { metricsBindAddress: '0.0.0.0:10249', source: '/var/lib/kube-proxy/config' },
      files: { 'proxy-kubeconfig': [{ path: '/var/lib/kube-proxy/login' }] },
    });
  });

  it.each([
    ['is missing', {}],
    ['is of another kind', { 'etc/proxy': 'metricsBindAddress: 127.0.0.1' }],
    ['holds no address', { 'etc/proxy': `${PROXY_FILE}metricsBindAddress: hunter2` }],
  ])('is unseen if its file %s', (_name, files) => {
    const { kubeProxy, files: seen } = exposureOf(withProxy('--config /etc/proxy', { files }));
    expect([kubeProxy, seen['proxy-kubeconfig']]).toEqual(Array(2).fill({ unseen: expect.any(String) }));
  });

  it("is not a process of that name in a pod's own network", () => {
    expect(exposureOf(withProxy('--v=2', { isOnNodeNetwork: false })).kubeProxy).toHaveProperty('absent');
  });
});

it.each([
  ['/etc/a', HOST, '/etc/a'],
  ['/var/lib/a', HOST, '/var/lib/a'],
  ['/var/lib/kube-proxy/a', POD, `/${VOLUME}/a`],
  ['/var/lib/kube-proxy-2/a', POD, undefined],
  ['/login', mounts('0:50 / /', '8:1 /etc/my\\040login /login'), '/etc/my login'],
])("finds a process's %s on the host", (path, inside, expected) => {
  expect(pathOnHost(path, inside, HOST)).toBe(expected);
});
