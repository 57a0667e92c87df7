import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { scanJson } from '../../../../src/core/formats/json-syntax.ts';
import { parseJson } from '../../../../src/core/values/json.ts';
import { check, render } from '../../../../src/index.ts';
import { profile, profileText } from '../../../support/documents.ts';
import { nodetailor, scratch } from '../../../support/run.ts';
import { verdictsOn, withFile, wordingOn } from '../../../support/verdicts.ts';

const [ERROR, WARNING] = [['error invalid-file'], ['warning invalid-file']];
const CONFIG = '/etc/containerd/config.toml';
const HOSTS = '/etc/containerd/certs.d/docker.io/hosts.toml';
const LIST = '/etc/cni/net.d/10-a.conflist';
const POD = '/etc/kubernetes/manifests/a.yaml';
const network = (rest: object) => JSON.stringify({ cniVersion: '1.0.0', name: 'a', ...rest });
const pod = (container: string, rest = '') =>
  `apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a, ${container}}], ${rest}}\n`;

it.each<[string, string, string[]]>([
  [CONFIG, 'version = 2\n[plugins\n', ERROR],
  [CONFIG, 'a = 1\na = 2\n', ERROR],
  [CONFIG, 'a = {b = 1,}\n', ERROR],
  [CONFIG, 'root = {{ root }}\n', ERROR],
  [CONFIG, 'oom_score = 9223372036854775807\r\n', []],
  [CONFIG, '', []],
  [CONFIG, 'disabled_plugins = ["io.containerd.cri.v1.runtime"]', ['error stops-node-service']],
  [CONFIG, 'disabled_plugins = ["zfs"]\n# disabled_plugins = ["cri"]', []],
  ['/etc/containerd/conf.d/a.toml', 'disabled_plugins = ["cri"]', ['error stops-node-service']],
  ['/etc/crio/crio.conf.d/10-a', '[crio\n', ERROR],
  ['/etc/containers/registries.conf', 'a = b\n', ERROR],
  ['/etc/a/a.toml', 'a = {b = 1,}\n', []],
  ['/etc/a/a.toml', 'a = b\n', ERROR],
  ['/etc/a/a.toml', 'a = ${B}\n', []],
  ['/var/lib/rancher/k3s/agent/etc/containerd/config.toml.tmpl', '{{ template "base" . }}\n[', []],
  [HOSTS, '[host."https://a"]\ncapabilities = ["pul"]\n', ['error invalid-hosts-file']],
  [HOSTS, '[host."https://a"]\nskip-verify = true\n', WARNING],
  [HOSTS, '[host."https://a"]\nskip_verify = true\n', ['warning unverified-tls']],

  ['/etc/docker/daemon.json', '{"a": 1,}', ERROR],
  ['/etc/docker/daemon.json', '// a\n{}', ERROR],
  ['/etc/docker/daemon.json', '{}\n{}', ERROR],
  ['/etc/docker/daemon.json', '', []],
  ['/etc/a/a.json', '{"a": 1,}', ERROR],
  ['/etc/a/a.JSON', "{'a': 1}", ERROR],
  ['/etc/a/a.json', '{"a": "${B}",\n"c" 1}', ERROR],
  ['/etc/a/a.json', '{"a": ${B}}', []],
  ['/etc/a/a.json', '{"a": 1}\n{"a": "//"}\n', []],
  ['/etc/a/a.json', '{/* a */ "a": 1,}', WARNING],
  ['/etc/kubernetes/kubelet/config.json.d/a.json', '# a\n{a: 1}', []],

  ['/etc/a/a.yaml', 'a: [1\nb: 2\n', ERROR],
  ['/etc/a/a.yml', 'a:\n\tb: 1\n', ERROR],
  ['/etc/a/a.yaml', 'a: !ref x\n---\n? [1]\n: .inf\n---\n', []],
  ['/etc/a/a.yaml', '{{- if .A }}\na: b\n{{- end }}\n', []],
  ['/etc/a/a.conf', 'anything [', []],
  ['/etc/a/a.yaml', 'hosts:\n  - *.example.com\n', ERROR],
  ['/etc/a/a.yaml', 'a: &a {b: 1}\nc: *a\n', []],
  ['/etc/docker/daemon.json', '["a"]', ERROR],
  [CONFIG, 'version = "2"', ['error wrong-type']],
  [CONFIG, 'disabled_plugins = "aufs"', ['error wrong-type']],
  [CONFIG, 'version = 2\n[plugins.cri]', ['error containerd-config']],
  [CONFIG, 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]', []],
  [CONFIG, '[plugins.cri]', []],
  [LIST, network({ plugins: [{ type: 'cilium' }] }), WARNING],
  [LIST, network({ plugins: [{ type: 'bridge', mtu: '1450' }] }), ERROR],
  [LIST, network({ plugins: [{ type: 'aws-cni', mtu: '9001' }] }), []],
  [POD, pod('image: a', 'hostNetwork: "true"'), ERROR],
  [POD, pod('image: a, ports: [{containerPort: "80"}]'), ERROR],
  [POD, pod('image: a, env: {A: b}'), ERROR],

  [LIST, network({ plugins: [{ type: 'bridge', ipam: { type: 'host-local', subnet: '10.0.0.0/24' } }] }), []],
  [LIST, network({ plugins: [{ Type: 'my-own-plugin' }] }), []],
  [LIST, network({ plugins: [{ type: 'calico', ipam: { type: 'host-local', subnet: 'usePodCidr' } }] }), []],
  [LIST, network({ plugins: [{ type: 'brigde' }] }), WARNING],
  [LIST, network({ plugins: [{ type: 'Bridge' }] }), WARNING],
  [LIST, network({ plugins: [{ type: ' bridge ' }] }), WARNING],
  [LIST, network({ plugins: [{ type: 'ptp', ipam: { type: 'hostlocal' } }] }), WARNING],
  [
    LIST,
    network({ plugins: [{ type: 'ptp', ipam: { type: 'host-local', ranges: [[{ subnet: '10.0.0.0/33' }]] } }] }),
    ERROR,
  ],
  [LIST, network({ plugins: [] }), ERROR],
  [LIST, network({ plugins: [null] }), ERROR],
  [LIST, network({ plugins: [{ type: '/opt/cni/bin/ptp' }] }), ERROR],
  [LIST, network({ type: 'bridge' }), ERROR],
  [LIST, network({ name: undefined, plugins: [{ type: 'ptp' }] }), ERROR],
  [LIST, network({ cniVersion: 1, plugins: [{ type: 'ptp' }] }), ERROR],
  [LIST, network({ cniVersion: undefined, plugins: [{ type: 'ptp' }] }), WARNING],
  [LIST, `\uFEFF${network({ plugins: [{ type: 'ptp' }] })}`, ERROR],
  [LIST, '[]', ERROR],
  [LIST, '', WARNING],
  ['/etc/cni/net.d/10-a.conf', network({ type: 'bridge' }), []],
  ['/etc/cni/net.d/10-a.conf', network({ plugins: [{ type: 'bridge' }] }), ERROR],
  ['/etc/cni/net.d/whereabouts.d/whereabouts.conf', '{}', []],
  ['/etc/containerd/template.conflist', '{"subnet": {{.PodCIDR}}}', []],

  [POD, pod('image: a, command: [sleep, "9"], resources: {requests: {cpu: 1, memory: 1Gi}}'), []],
  [POD, `---\n${pod('image: a')}---\n`, []],
  [POD, '# off\n', []],
  [POD, 'a: [', ERROR],
  [POD, pod('image: a').replace('Pod', 'Deployment'), ERROR],
  [POD, pod('image: a').replace('{name: a}', '{}'), ERROR],
  [POD, pod(''), ERROR],
  [POD, pod('image: a, command: [sleep, 9]'), ERROR],
  [POD, pod('image: a, command: sleep'), ERROR],
  [POD, pod('image: a, env: [{name: A, value: yes}]'), ERROR],
  [POD, pod('image: a, resources: {limits: {memory: 1GB}}'), ERROR],
  [POD, pod('image: a, volumeMounts: [{name: b, mountPath: /b}]'), ERROR],
  [POD, pod('image: a', 'volumes: [{name: b, configMap: {name: b}}]'), WARNING],
  [POD, `${pod('image: a')}---\n${pod('image: a')}`, ['error extra-document']],
  ['/etc/kubernetes/manifests/README', 'Pods go here.', WARNING],
  ['/etc/kubernetes/manifests/.keep', 'a', []],

  ['/etc/modules-load.d/a.conf', '# a\n overlay \r\n; b\nbr-netfilter\n', []],
  ['/etc/modules-load.d/a.conf', 'nf_conntrack hashsize=1\n', ERROR],
  ['/etc/modules-load.d/a.conf', 'overlay.ko\n', ERROR],
  ['/etc/modules-load.d/a', 'overlay\n', WARNING],
  ['/etc/systemd/system/a.service.d/override', '[Service]\n', WARNING],
  ['/etc/default/kubelet', 'KUBELET_EXTRA_ARGS=\n', ['warning file-conflict']],
  ['/var/lib/kubelet/config.yaml', 'maxPods: 1\n', ['warning file-conflict']],
])('%s with %j gives %j', (path, content, expected) => {
  expect(verdictsOn(withFile(path, content))).toEqual(expected);
});

it('takes account of the rest of the profile', () => {
  const own = [{ path: '/opt/cni/bin/bridge2', content: '' }];
  expect(verdictsOn({ files: [...own, { path: LIST, content: network({ plugins: [{ type: 'bridge2' }] }) }] })).toEqual(
    [],
  );
  expect(verdictsOn({ ...withFile(CONFIG, 'disabled_plugins = ["cri"]'), machine: { runtime: 'cri-o' } })).toEqual([]);
  expect(verdictsOn({ ...withFile('/srv/a.yaml', 'a: b'), kubelet: { config: { staticPodPath: '/srv/' } } })).toEqual(
    ERROR,
  );
});

describe('the position of a fault', () => {
  const positions = (spec: string) => check(profileText(spec)).diagnostics.map(({ line, column }) => [line, column]);

  it.each([
    ['|', '      {\n        "a": 1,\n      }', [9, 17]],
    ['|- # a', '\n\n         [\n          x]', [11, 13]],
    ['|2', '        [1,\n      x]', [9, 9]],
    ['&a |+', '      [\n      1\n\n', [9, 9]],
  ])('is its own line and column in a block that starts with %s', (header, lines, expected) => {
    expect(positions(`files:\n  - path: /a.json\n    content: ${header}\n${lines}`)).toEqual([expected]);
  });

  it('is in the message where the text has no lines of its own', () => {
    expect(wordingOn(withFile('/a.json', '[\n1,\nx]'))).toMatch(/^\/a.json, line 3: Not valid JSON/);
  });

  it('is in the profile that wrote the file, when several are merged', () => {
    const good = profileText('files: [{path: /b, content: a}]', 'a');
    const bad = profileText('files:\n  - path: /a.toml\n    content: |\n      a = 1\n      b', 'b');
    expect(check([good, bad], { asNode: true }).diagnostics).toMatchObject([{ file: 'input-2', line: 9 }]);
  });
});

it('quotes nothing of a file that may be a secret', async () => {
  const secret = 'hunter2xyz';
  const contents = {
    '/a.toml': `a = 1\n${secret} = ${secret}`,
    '/a.json': `{"a": 1,\n"${secret}": ${secret}}`,
    '/a.yaml': `a: 1\nb: "${secret}\\${secret}" ${secret}: @${secret}`,
    '/b.yaml': `a: !${secret}!${secret} 1\nb: |${secret}\n`,
    [POD]: pod(`env: [{name: ${secret}, value: [${secret}]}], ${secret}: *${secret}`),
    [LIST]: network({ name: `${secret}!`, cniVersion: secret, plugins: [{ type: secret }] }),
    [HOSTS]: `[host."${secret} a"]\n${secret} = "${secret}"\ncapabilities = ["${secret}"]`,
    '/etc/sysctl.d/a.conf': `${secret}\nvm.swappiness = ${secret}\n${secret} = 1`,
    '/etc/modules-load.d/a.conf': `a ${secret}`,
    '/etc/systemd/system/a.service': `[Service]\nExecStart=/a '${secret}\nEnvironment=A=b ${secret}\n${secret}==\n[${secret}]`,
  };
  const files = Object.entries(contents).map(
    ([path, text]) => `  - path: ${path}\n    content: |\n${text.replace(/^/gm, '      ')}`,
  );
  const cwd = scratch({ 'p.yaml': profileText(`files:\n${files.join('\n')}`) });
  const { stdout, stderr } = await nodetailor(['check', 'p.yaml'], { cwd });
  for (const path of Object.keys(contents)) expect(stdout).toContain(`${path}: `);
  expect(stdout + stderr).not.toContain(secret);
});

it('stops render, and reports no more than 100 errors', () => {
  const { outputs, diagnostics } = render(JSON.stringify(profile(withFile('/etc/sysctl.conf', 'a\n'.repeat(500)))), {
    to: 'ignition',
  });
  expect(outputs.length).toEqual(0);
  expect(diagnostics.length).toEqual(100);
});

it('finds a fault in JSON exactly where JSON.parse finds one', () => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...'{}[],:"\\0-.e/ \n'.split(''))), {
    maxLength: 2,
  });
  const property = fc.property(fc.json({ maxDepth: 3 }), edits, (json, changes) => {
    let text = json;
    for (const [at, length, insert] of changes) {
      const start = at % (text.length + 1);
      text = text.slice(0, start) + insert + text.slice(start + length);
    }
    expect(Object.keys(scanJson(text)).length === 0, text).toBe(parseJson(text) !== undefined || text.trim() === '');
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
