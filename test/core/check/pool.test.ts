import { describe, expect, it } from 'vitest';
import { convert } from '../../../src/core/check/convert.ts';
import type { PoolOptions } from '../../../src/core/check/pool-choice.ts';
import { check, type CheckOptions, type Input } from '../../../src/index.ts';
import { profile } from '../../support/documents.ts';

const nodeadm = (config: string): string =>
  `apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: ${config}\n`;
const eksctl = (version: string, ...configs: string[]): string =>
  `apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: c, version: "${version}"}\nnodeGroups:\n` +
  configs.map((config, index) => `  - {name: ng${index}, kubeletExtraConfig: ${config}}\n`).join('');
const template = (body: string): string =>
  'apiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: KubeadmConfigTemplate\nmetadata: {name: t}\n' +
  `spec: {template: {spec: ${body}}}\n`;
const withFlags = (flags: string): string =>
  template(`{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: ${flags}}}}`);

function errors(inputs: Input | Input[], options?: CheckOptions): string[] {
  const found = check(inputs, options).diagnostics.filter(({ severity }) => severity === 'error');
  return found.map(({ code, line }) => `${code}:${line}`);
}

function converted(contents: string[], options: PoolOptions = {}): ReturnType<typeof convert> {
  const files = contents.map((content, index) => ({ file: `input-${index}`, content }));
  return convert(files, { ...options, absolutePath: (file) => file, readNamed: () => undefined });
}

describe('checking a pool', () => {
  it("says nothing of the platform's own values", () => {
    expect(check(nodeadm('{maxPods: 50}')).diagnostics).toEqual([]);
  });

  it("puts a clash with the platform's values at the user's line", () => {
    // One for each of nodeadm's two reserved cgroups.
    expect(errors(nodeadm('{reservedSystemCPUs: "0-1"}'))).toEqual([
      'conflicting-settings:5',
      'conflicting-settings:5',
    ]);
  });

  it("takes the document's version, unless a flag gives one", () => {
    const versionOf = (options: CheckOptions): unknown => check(eksctl('1.30', '{maxPods: 9}'), options).checked;
    expect(versionOf({})).toMatchObject([{ file: 'input-1', kubeletVersion: '1.30' }]);
    expect(versionOf({ kubeletVersion: '1.32' })).toMatchObject([{ kubeletVersion: '1.32' }]);
  });

  it.each(['1.19', '1.60'])('raises no error about the gates of the unknown version %s', (version) => {
    expect(errors(eksctl(version, '{featureGates: {Unheard: true}}'))).toEqual([]);
    expect(errors(eksctl('1.32', '{featureGates: {Unheard: true}}'))).toEqual(['unknown-gate:5']);
  });

  it('takes the version of the nearest related document', () => {
    const deployment = (version: string): string =>
      'apiVersion: cluster.x-k8s.io/v1beta1\nkind: MachineDeployment\nmetadata: {name: m}\n' +
      `spec: {template: {spec: {version: ${version}, bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: t}}}}}`;
    const { checked } = check([
      { file: 'a/template.yaml', content: withFlags('{max-pods: "9"}') },
      { file: 'b/machines.yaml', content: deployment('v1.33.0') },
      { file: 'a/machines.yaml', content: deployment('v1.31.2') },
    ]);
    expect(checked).toMatchObject([{ file: 'a/template.yaml', kubeletVersion: '1.31' }]);
  });

  it('reports once a fault that pools share', () => {
    expect(errors(eksctl('1.32', '&shared {maxPods: many}', '*shared'))).toEqual(['wrong-type:5']);
  });

  it("uses the platform's names in messages", () => {
    const gke = 'kubeletConfig:\n  imageGcHighThresholdPercent: 50\n  imageGcLowThresholdPercent: 60\n';
    const text = check(gke).diagnostics.map(({ message, fix }) => message + fix);
    expect(text.join()).toMatch(/imageGcHigh/);
    expect(text.join()).not.toMatch(/imageGC/);
  });

  it('skips a value that the platform fills in, but not its name', () => {
    const filled = check(withFlags('{max-pods: "${PODS}"}'));
    expect(filled.diagnostics).toEqual([]);
    expect(filled.skipped).toMatchObject([{ line: 4 }]);
    expect(errors(withFlags('{max-podz: "${PODS}"}'))).toEqual(['unknown-flag:4']);
  });

  it('layers a profile over a pool with asNode', () => {
    const inputs = [nodeadm('{imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 60}')];
    const over = profile({ kubelet: { config: { imageGCLowThresholdPercent: 75 } } });
    expect(errors([...inputs, over])).toEqual([]);
    expect(errors([...inputs, over], { asNode: true })).toHaveLength(1);
  });

  it('names a reference to a Secret as skipped, with no warning', () => {
    const files = [{ path: '/etc/a', contentFrom: { secretKeyRef: { name: 's', key: 'k' } } }];
    const { diagnostics, skipped } = check(profile({ files }));
    expect(diagnostics).toEqual([]);
    expect(skipped).toMatchObject([{ reason: 'the key k of the Secret s is not known here' }]);
  });
});

describe('converting a pool', () => {
  it.each([
    { maxPods: 50 },
    { evictionHard: { 'memory.available': '1Gi' } },
    { reservedSystemCPUs: '0-1', kubeReservedCgroup: '', systemReservedCgroup: '' },
  ])("carries %j, and none of the platform's values", (config) => {
    expect(converted([nodeadm(JSON.stringify(config))]).spec.kubelet).toEqual({ config, flags: {} });
  });

  it("gives the static policy its reserved CPU, without replacing the platform's", () => {
    const { spec, diagnostics } = converted(['kubeletConfig: {cpuManagerPolicy: static}']);
    expect(spec.kubelet?.config).toEqual({ cpuManagerPolicy: 'static', systemReserved: { cpu: '1m' } });
    expect(diagnostics).toMatchObject([{ code: 'needs-attention' }]);
  });

  it('takes along a gate that the platform switches on with a field', () => {
    const { spec } = converted(['{"cpuCfsQuota": true, "cpuCfsQuotaPeriod": "200ms"}']);
    expect(spec.kubelet?.config?.featureGates).toEqual({ CustomCPUCFSQuotaPeriod: true });
  });

  it('needs a choice between pools that differ', () => {
    const two = eksctl('1.31', '{maxPods: 20}', '{maxPods: 30}');
    expect(converted([two]).diagnostics).toMatchObject([
      { code: 'choose-pool', fix: 'Choose ng0 or ng1 with --pool NAME.' },
    ]);
    expect(converted([two], { pool: 'other' }).diagnostics).toMatchObject([{ code: 'choose-pool' }]);
    expect(converted([two], { pool: 'ng1' }).spec).toMatchObject({
      machine: { kubeletVersion: '1.31' },
      kubelet: { config: { maxPods: 30 } },
    });
    expect(converted([eksctl('1.31', '{maxPods: 20}', '{maxPods: 20}')]).diagnostics).toEqual([]);
  });

  it('joins files that describe different parts of one node', () => {
    const mirrors = 'mirrors:\n  docker.io:\n    endpoint: ["https://mirror.example.com"]\n';
    expect(converted(['kubelet-arg: ["max-pods=20"]\n', mirrors]).spec).toMatchObject({
      kubelet: { config: { maxPods: 20 } },
      registries: [{ host: 'docker.io' }],
    });
  });

  it('copies no file that holds a secret', () => {
    const text = template('{files: [{path: /etc/a, content: "password: hunter2"}, {path: /etc/b, content: b}]}');
    expect(converted([text]).diagnostics).toMatchObject([{ code: 'cannot-express' }]);
    const result = converted([text], { allowMissing: ['secrets'] });
    expect(result.spec.files).toMatchObject([{ path: '/etc/b' }]);
    expect(JSON.stringify(result)).not.toContain('hunter2');
  });

  it.each([
    ['X-Session = "hunter2"', false],
    ['X-Signature = ["hunter2"]', false],
    ['X-Login = "Bearer hunter2"', false],
    ['X-Team = "hunter2"', true],
  ])("copies a mirror's header %s: %s", (header, isCopied) => {
    const content = `[host."https://mirror.example.com".header]\n${header}\n`;
    const files = [{ path: '/etc/containerd/certs.d/docker.io/hosts.toml', content }];
    const result = converted([template(JSON.stringify({ files }))], { allowMissing: ['secrets'] });
    expect(JSON.stringify(result).includes('hunter2')).toBe(isCopied);
  });
});
