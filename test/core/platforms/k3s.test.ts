// The config.yaml and registries.yaml of k3s and RKE2.
import { describe, expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { converted, findings, inputsOf } from '../../support/distros.ts';

const MIRROR = 'mirrors:\n  docker.io:\n    endpoint: ["https://m.example:5000"]\n';

describe('config.yaml', () => {
  it.each<[string, string[]]>([
    ['kubelet-arg: "max-pods=140"', []],
    ['kubelet-arg: ["--kube-reserved=cpu=1,memory=1Gi", "feature-gates+=NodeSwap=true", rotate-certificates]', []],
    ['kubelet-arg: ["eviction-hard=memory.available<1Gi"]', ['1 partial-eviction?']],
    ['kubelet-arg: ["eviction-hard=memory.available<1Gi,imagefs.available<5%,nodefs.available<5%"]', []],
    ['kubelet-arg:\n- max-pods=many', ['2 invalid-flag']],
    ['kubelet-arg:\n- shutdownGracePeriod=40s', ['2 unknown-flag']],
    ['kubelet-arg:\n- max-pods: 140', ['2 wrong-type']],
    ['token: x\nkubelet-args: [max-pods=140]', ['2 unknown-field']],
    ['kubelet-arg: [cpu-manager-policy=static]', ['1 missing-setting']],
    ['kubelet-arg: [cpu-manager-policy=static, config=/etc/k.yaml]', ['1 missing-setting?']],
    ['kubelet-arg: ["max-pods=${PODS}"]\nnode-taint: ["${TAINT}"]', []],
    ['node-label: ["zone=${ZONE}", a=b]', []],
    ['kubelet-arg:\n- feature-gates=Nope=true\n- feature-gates=NodeSwap=true', ['2 unknown-gate']],
    ['kubelet-arg:\n- system-reserved=memory=1GB\n- system-reserved=cpu=1', ['2 invalid-value']],
    ['tls-san: [a]\nmax-pods: 250', ['2 unknown-field']],
    ['node-label: a=b\ncluster-dns: 10.43.0.10\nnode-ip: 10.0.0.1\nevictionHard: {}', ['4 unknown-field']],
    ['node-taint:\n- a=b:NoExecute\n- a=b', ['3 invalid-value']],
    ['node-label:\n- node-role.kubernetes.io/worker=true\n- a=b', ['2 invalid-value']],
  ])('%s', (text, expected) => {
    expect(findings({ 'config.yaml': text })).toEqual(expected);
  });

  it.each([
    ['kubelet-arg+', []],
    ['kubelet-arg', ['1 missing-setting', '1 ignored-value?']],
  ])('merges config.yaml.d with %s', (key, expected) => {
    const files = {
      'k3s/config.yaml.d/10.yaml': `${key}: cpu-manager-policy=static`,
      'k3s/config.yaml': 'kubelet-arg: [kube-reserved=cpu=1]',
    };
    expect(findings(files).toSorted()).toEqual(expected.toSorted());
    expect(check(inputsOf(files)).checked).toHaveLength(2);
  });

  it.each([
    'server: https://example.com\ntoken: x\ndebug: true',
    'node-label: big\nrows: 80\ntheme: dark',
    'mirrors:\n  debian:\n    endpoint: https://example.com',
    'machine:\n  type: large\n  env: {A: b}',
    'configs:\n  app.conf: {file: ./app.conf}',
  ])("does not take an application's %s", (content) => {
    expect(check({ file: 'app/config.yaml', content }).checked).toEqual([]);
  });
});

describe('registries.yaml', () => {
  it.each<[string, string[]]>([
    ['mirrors:\n  "*":\n  quay.io:\n    endpoint: [m.example/v2/quay]', []],
    ['mirrors:\n  docker.io:\n    endpoints: [https://m.example]', ['3 unknown-field']],
    ['mirrors:\n  docker.io:\n    endpoint: https://m.example', ['3 wrong-type']],
    [`${MIRROR}  configs:\n    m.example: {}`, ['4 unknown-field']],
    [`${MIRROR}configs:\n  https://m.example:5000: {}`, ['5 ignored-value']],
    [`${MIRROR}configs:\n  m.example: {tls: {ca_file: /ca.pem}}`, ['5 ignored-value?']],
  ])('%s', (text, expected) => {
    expect(findings({ 'registries.yaml': text })).toEqual(expected);
  });

  it.each(['{username: me, password: ab,hunter2}', '{"me:hunter2": x}'])('does not quote the login %s', (login) => {
    const { diagnostics } = check({ file: 'registries.yaml', content: `configs:\n  m.example:\n    auth: ${login}` });
    expect(diagnostics).toMatchObject([{ code: 'unknown-field', line: 3 }]);
    expect(JSON.stringify(diagnostics)).not.toContain('hunter2');
  });
});

it('converts both files, without the token or the login', () => {
  const files = {
    'k3s/config.yaml': 'token: hunter2\nkubelet-arg: [max-pods=140]',
    'k3s/registries.yaml': `${MIRROR}configs:\n  m.example:5000:\n    auth: {username: me, password: hunter2}`,
  };
  expect(JSON.stringify(converted(files, ['registry-auth']))).not.toContain('hunter2');
  expect(converted(files).errors).toEqual(['cannot-express']);
  expect(converted(files, ['registry-auth'])).toMatchObject({
    errors: [],
    spec: {
      kubelet: { config: { maxPods: 140 } },
      registries: [{ host: 'docker.io', mirrors: [{ url: 'https://m.example:5000' }] }],
    },
  });
});
