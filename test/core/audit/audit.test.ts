import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { auditNodes, isSuccess } from '../../../src/core/audit/audit.ts';
import type { AuditedNode, SeenKubelet } from '../../../src/core/audit/audited-node.ts';
import { BENCHMARK_NAMES } from '../../../src/core/audit/benchmark-names.ts';
import { fixingProfile } from '../../../src/core/audit/fixes.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { check } from '../../../src/index.ts';
import { nodesOf, resultsOf, type Files } from '../../support/audit.ts';
import { CONFIG_HEADER, profile } from '../../support/documents.ts';

const main = (text = ''): Files => ({ 'config.yaml': CONFIG_HEADER + text });
const dropIn = (text: string): Files => ({ 'k.d/10-a.conf': CONFIG_HEADER + text });
const ofProfile = (spec: object): Files => ({ 'p.yaml': JSON.stringify(profile(spec)) });
const configz = (config: object): Files => ({ 'configz.json': JSON.stringify({ kubeletconfig: config }) });
const unit = (flags: string): Files => ({ 'kubelet.service': `[Service]\nExecStart=/bin/kubelet ${flags}\n` });
const named = (name: string, files: Files, flags?: string): AuditedNode => ({ ...nodesOf(files, flags)[0]!, name });
const controlOf = (nodes: AuditedNode[], id: string) =>
  auditNodes(nodes, 'cis').controls.find((each) => each.id === id)!;

const CA = 'authentication: {x509: {clientCAFile: /ca.crt}}\n';
const CLOSED = ofProfile({ kubelet: { config: { readOnlyPort: 0 } } });
const NODEADM = {
  'node.yaml': `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config: {podPidsLimit: -1}
    flags: [--anonymous-auth=true]
`,
};

describe('results', () => {
  it.each<[string, Files, string | undefined, Record<string, string>]>([
    [
      'an empty file',
      main(),
      undefined,
      {
        '4.2.1': 'pass',
        '4.2.2': 'pass',
        '4.2.3': 'fail',
        '4.2.4': 'pass',
        '4.2.7': 'unknown',
        '4.2.10': 'fail',
        '4.2.11': 'pass',
        '4.2.13': 'fail',
        '4.2.14': 'fail',
        '4.1.9': 'unknown',
        '4.3.1': 'unknown',
      },
    ],
    ['no file', {}, '--v=2', { '4.2.1': 'fail', '4.2.2': 'fail', '4.2.4': 'fail', '4.2.7': 'pass' }],
    [
      'a file that is named and not given',
      {},
      '--config=/c --read-only-port=1',
      { '4.2.1': 'unknown', '4.2.4': 'fail' },
    ],
    [
      'added flags alone',
      { env: 'KUBELET_KUBEADM_ARGS="--v=2"' },
      undefined,
      { '4.2.1': 'unknown', '4.2.7': 'unknown' },
    ],
    ['drop-ins that are named and not given', main('readOnlyPort: 0'), '--config-dir=/d', { '4.2.4': 'unknown' }],
    [
      'a drop-in that closes',
      { ...main('readOnlyPort: 1'), ...dropIn('readOnlyPort: 0') },
      undefined,
      { '4.2.4': 'pass' },
    ],
    [
      'a drop-in that opens',
      { ...main('readOnlyPort: 0'), ...dropIn('readOnlyPort: 1') },
      undefined,
      { '4.2.4': 'fail' },
    ],
    ['a drop-in alone', dropIn('seccompDefault: true'), undefined, { '4.2.14': 'pass', '4.2.1': 'unknown' }],
    ['a profile alone', CLOSED, undefined, { '4.2.4': 'pass', '4.2.1': 'unknown', '4.2.10': 'unknown' }],
    ['a flag over a file', main('readOnlyPort: 0'), '--read-only-port=1', { '4.2.4': 'fail' }],
    ['a profile over a flag', { ...main(), ...CLOSED }, '--read-only-port=1', { '4.2.4': 'pass' }],
    ['no timeout in a file', main('streamingConnectionIdleTimeout: 0s'), undefined, { '4.2.5': 'pass' }],
    ['no timeout in a flag', main(), '--streaming-connection-idle-timeout=0', { '4.2.5': 'fail' }],
    ['no timeout in /configz', configz({ streamingConnectionIdleTimeout: '0s' }), undefined, { '4.2.5': 'fail' }],
    [
      'a self-signed pair in /configz',
      configz({ tlsCertFile: '/p/kubelet.crt', tlsPrivateKeyFile: '/p/kubelet.key' }),
      undefined,
      { '4.2.9': 'unknown' },
    ],
    ['a pair', main('tlsCertFile: /a\ntlsPrivateKeyFile: /b'), undefined, { '4.2.9': 'pass' }],
    ['a requested certificate', main('serverTLSBootstrap: true'), undefined, { '4.2.9': 'manual' }],
    [
      'a gate that is off',
      main('featureGates: {RotateKubeletServerCertificate: false}'),
      undefined,
      { '4.2.11': 'fail' },
    ],
    [
      'a weak suite',
      main('tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_RSA_WITH_AES_128_CBC_SHA]'),
      undefined,
      { '4.2.12': 'fail' },
    ],
    [
      'strong suites',
      main('tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_AES_128_GCM_SHA256]'),
      undefined,
      { '4.2.12': 'pass' },
    ],
    ['TLS 1.3', main('tlsMinVersion: VersionTLS13'), undefined, { '4.2.12': 'pass' }],
    ['a limit of 0 pids', main('podPidsLimit: 0'), undefined, { '4.2.13': 'fail' }],
    ['a limit of 1 pid', main('podPidsLimit: 1'), undefined, { '4.2.13': 'pass' }],
    [
      'a template among the files',
      { ...main(), 'kubelet.service': '[Service]\nExecStart=/bin/kubelet {{ args }}\n' },
      undefined,
      { '4.2.1': 'unknown' },
    ],
    [
      'added flags over a file',
      { ...main(), env: 'KUBELET_EXTRA_ARGS=--v=2' },
      undefined,
      { '4.2.1': 'pass', '4.2.7': 'unknown' },
    ],
    ['a file that the unit names', { ...main(), ...unit('--config=/c') }, undefined, { '4.2.1': 'pass' }],
    [
      'a file that the unit does not name',
      { ...main('readOnlyPort: 0'), ...unit('--v=2') },
      undefined,
      { '4.2.1': 'unknown', '4.2.4': 'unknown', '4.2.7': 'pass' },
    ],
    [
      'a drop-in that the unit does not name',
      { ...main('readOnlyPort: 1'), ...dropIn('readOnlyPort: 0'), ...unit('--config=/c') },
      undefined,
      { '4.2.4': 'unknown' },
    ],
    [
      'a pool whose drop-ins are on the node',
      { 'node.yaml': NODEADM['node.yaml'].replace(/config:.*/s, 'flags: [--config-dir=/d]') },
      undefined,
      { '4.2.1': 'unknown', '4.2.3': 'unknown' },
    ],
    [
      "a pool whose own folder replaces the platform's drop-in",
      { 'node.yaml': NODEADM['node.yaml'].replace('-1', '99').replace('--anonymous-auth=true', '--config-dir=/d') },
      undefined,
      { '4.2.3': 'unknown', '4.2.13': 'unknown' },
    ],
    [
      'a pool whose patches are on the node',
      {
        'join.yaml': `apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\npatches: {directory: /p}\n---\n${CONFIG_HEADER}readOnlyPort: 0`,
      },
      undefined,
      { '4.2.3': 'unknown', '4.2.4': 'unknown' },
    ],
    ['a pool', NODEADM, undefined, { '4.2.1': 'fail', '4.2.3': 'pass', '4.2.12': 'unknown', '4.2.7': 'unknown' }],
  ])('judges %s', (_, files, flags, expected) => {
    expect(resultsOf(files, flags)).toMatchObject(expected);
  });

  it.each<[string, Files]>([
    ['a value that the kubelet refuses', main('readOnlyPort: many')],
    ['an empty file', { 'config.yaml': '' }],
    ['no kubelet', { 'config.toml': 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\n' }],
    ['nothing to judge', ofProfile({ kubelet: { config: { maxPods: 50 } } })],
  ])('calls %s no success', (_, files) => {
    expect(new Set(Object.values(resultsOf(files)))).toEqual(new Set(['unknown']));
    expect(isSuccess(auditNodes(nodesOf(files), 'cis'))).toBe(false);
  });

  it('succeeds only with no failure and every kubelet read', () => {
    const good = named('a', CLOSED);
    const lists = [[good], [], [good, named('b', main())], [good, { name: 'b', kubelet: { unseen: 'it is down' } }]];
    expect(lists.map((nodes) => isSuccess(auditNodes(nodes, 'cis')))).toEqual([true, false, false, false]);
  });

  it('takes each answer of /configz for a node', () => {
    const answer = (readOnlyPort: number) => JSON.stringify({ kubeletconfig: { readOnlyPort } });
    const nodes = nodesOf({ 'a.json': answer(10255), 'b.json': answer(0) });
    expect(controlOf(nodes, '4.2.4')).toMatchObject({ result: 'fail', nodes: ['a.json'] });
  });

  it("does not let one pool's profile hide another's failure", () => {
    const port = (name: string, priority: number, readOnlyPort: number, pool?: string): Files => {
      const spec = { priority, nodeSelector: pool && { matchLabels: { pool } }, kubelet: { config: { readOnlyPort } } };
      return { [`${name}.yaml`]: JSON.stringify({ ...profile(spec), metadata: { name } }) };
    };
    const pools = { ...port('a', 1, 10255, 'a'), ...port('b', 2, 0, 'b') };
    expect(controlOf(nodesOf(pools), '4.2.4')).toMatchObject({ result: 'fail', nodes: ['a.yaml (pool=a)'] });
    expect(resultsOf({ ...pools, ...port('all', 3, 0) })['4.2.4']).toBe('pass');
    const masters = profile({ nodeSelector: { matchLabels: { 'node-role.kubernetes.io/control-plane': '' } } });
    expect(resultsOf({ 'm.yaml': JSON.stringify(masters), ...port('all', 0, 1) })['4.2.4']).toBe('fail');
    const one = nodesOf({ ...port('a', 1, 10255, 'a'), ...port('b', 2, 0, 'a'), ...port('all', 0, 1) });
    expect(one.map(({ selector }) => selector)).toEqual([{ matchLabels: { pool: 'a' } }]);
    expect(controlOf(one, '4.2.4').result).toBe('pass');
  });

  it('groups nodes by the layer behind a failure', () => {
    const opened = { ...main(), ...dropIn('readOnlyPort: 1') };
    const nodes = [
      named('a', main()),
      named('b', opened),
      named('c', main(), '--read-only-port=1'),
      named('d', opened),
    ];
    expect(controlOf(nodes, '4.2.4')).toMatchObject({
      result: 'fail',
      nodes: ['b', 'd', 'c'],
      groups: [
        { layer: 'drop-in', file: 'k.d/10-a.conf', line: 3, value: 1, nodes: ['b', 'd'] },
        { layer: 'flag', nodes: ['c'] },
        { result: 'pass', nodes: ['a'] },
      ],
    });
  });

  it.each([
    [0o600, 0, 0, 'pass', 'pass'],
    [0o400, 0, 1, 'pass', 'fail'],
    [0o444, 1, 0, 'fail', 'fail'],
    [0o700, 0, 0, 'fail', 'pass'],
  ])('judges a file of mode %d and owner %d:%d', (mode, uid, gid, ...expected) => {
    const files = [
      { path: '/a', mode: 0o600, uid: 0, gid: 0 },
      { path: '/b', mode, uid, gid },
    ];
    const nodes = [{ ...named('a', main()), files: { 'kubelet-config': files } }];
    expect(['4.1.9', '4.1.10'].map((id) => controlOf(nodes, id).result)).toEqual(expected);
  });

  it.each([
    [undefined, 'pass'],
    ['127.0.0.1:10249', 'pass'],
    ['127.0.0.1', 'pass'],
    ['[::1]:10249', 'pass'],
    ['0.0.0.0:10249', 'fail'],
    ['[::]:10249', 'fail'],
    ['127.0.0.1.example.com:1', 'fail'],
  ])("judges kube-proxy's metrics on %s", (metricsBindAddress, result) => {
    expect(controlOf([{ ...named('a', main()), kubeProxy: { metricsBindAddress } }], '4.3.1').result).toBe(result);
  });

  it('does not pass a value under a flag that it cannot read', () => {
    const kubelet = nodesOf(main())[0]!.kubelet as SeenKubelet;
    const flags = [{ name: 'anonymous-auth', text: '{{ open }}', at: startOf('pool.yaml') }];
    const node = { name: 'a', kubelet: { ...kubelet, setup: { ...kubelet.setup, flags } } };
    expect(controlOf([node], '4.2.1').result).toBe('unknown');
  });

  it('holds only AKS to an event rate of 0', () => {
    const rateUnder = (benchmark: 'cis-eks' | 'cis-aks') =>
      auditNodes(nodesOf(main()), benchmark).controls.find(({ id }) => id === '3.2.7')?.result;
    expect([rateUnder('cis-eks'), rateUnder('cis-aks')]).toEqual(['pass', 'fail']);
  });
});

describe('the fixing profile', () => {
  const OPEN = '--anonymous-auth=true --authorization-mode=AlwaysAllow --read-only-port=10255';
  const WORST = `${OPEN} --streaming-connection-idle-timeout=0 --make-iptables-util-chains=false --pod-max-pids=-1
    --feature-gates=RotateKubeletServerCertificate=false --kubeconfig=/k --bootstrap-kubeconfig=/b`;
  const leftOutOf = (nodes: AuditedNode[]) => fixingProfile(nodes, 'cis').leftOut.map(({ id }) => id);

  it.each(BENCHMARK_NAMES)('passes check, and leaves only what it explains, under %s', (benchmark) => {
    const { text, leftOut } = fixingProfile(nodesOf(main(CA), WORST), benchmark);
    expect(check(text).diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
    const after = auditNodes(nodesOf({ ...main(CA), 'fix.yaml': text }, WORST), benchmark);
    const failing = after.controls.filter(({ result }) => result === 'fail').map(({ id }) => id);
    expect(after.unread).toEqual([]);
    expect(failing).toEqual(leftOut.map(({ id }) => id));
    expect(failing).toEqual(benchmark === 'cis' ? ['4.2.9'] : []);
  });

  it.each([
    ['no client CA', main(), `${OPEN} --kubeconfig=/k`, ['4.2.1', '4.2.2', '4.2.3', '4.2.9', '4.2.10']],
    ['no kubeconfig', {}, '--client-ca-file=/ca', ['4.2.2', '4.2.9', '4.2.10']],
    ['a name of its own', main(CA), '--hostname-override=a --bootstrap-kubeconfig=/b', ['4.2.7', '4.2.9']],
  ])('leaves out what is unsafe with %s', (_, files, flags, ids) => {
    expect(leftOutOf(nodesOf(files, flags))).toEqual(ids);
  });

  it.each([
    ['turns tokens on where it would lock their bearers out', {}, '--client-ca-file=/ca --kubeconfig=/k', true],
    ['leaves tokens off with no API server to ask', {}, '--client-ca-file=/ca', undefined],
    ['leaves tokens alone where they are on', main(CA), WORST, undefined],
  ])('%s', (_, files, flags, enabled) => {
    const { authentication } = parse(fixingProfile(nodesOf(files, flags), 'cis').text).spec.kubelet.config;
    expect([authentication.anonymous.enabled, authentication.webhook?.enabled]).toEqual([false, enabled]);
  });

  it('minds the nodes that do not fail', () => {
    const open = named('a', main(CA), WORST);
    expect(leftOutOf([open, { name: 'b', kubelet: { unseen: 'it is down' } }])).toContain('4.2.1');
    expect(
      leftOutOf([open, named('b', main(`${CA}podPidsLimit: 100`), WORST.replace('--pod-max-pids=-1', ''))]),
    ).toEqual(['4.2.9', '4.2.13']);
    expect(leftOutOf([open, named('b', main(CA), '--bootstrap-kubeconfig=/b')])).toEqual(['4.2.9']);
  });

  it('sets only what fails, over the profile that sets it', () => {
    const files = ofProfile({ priority: 5, kubelet: { config: { readOnlyPort: 10255 } } });
    expect(controlOf(nodesOf(files), '4.2.4').groups[0]).toMatchObject({ layer: 'profile', file: 'p.yaml' });
    const { text } = fixingProfile(nodesOf(files), 'cis');
    expect(parse(text).spec).toEqual({ priority: 6, kubelet: { config: { readOnlyPort: 0 } } });
    expect(resultsOf({ ...files, 'fix.yaml': text })['4.2.4']).toBe('pass');
  });

  it('does not replace an earlier one', () => {
    const first = fixingProfile(nodesOf(main()), 'cis').text;
    const second = fixingProfile(nodesOf({ ...main(), 'fix.yaml': first }), 'cis').text;
    expect(parse(second).metadata.name).not.toBe(parse(first).metadata.name);
  });

  it("keeps a node's name in its comment", () => {
    expect(Object.keys(parse(fixingProfile([named('a\nb: c', main())], 'cis').text))).not.toContain('b');
  });
});
