// The patch and the merged manifests that render writes for Karpenter.
import { parse } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { converted, findings } from '../../support/distros.ts';
import { nodeClass, nodePool, renderKarpenter } from '../../support/karpenter.ts';

const kubelet = (config: object) => ({ kubelet: { config } });
const THRESHOLD = { evictionHard: { 'memory.available': '500Mi' } };
const TAINT = { key: 'gpu', value: 'true', effect: 'NoSchedule' };
const MARKS = { labels: { 'example.com/size': '010' }, taints: [TAINT] };
const SETTINGS = {
  ...kubelet({ maxPods: 80, containerLogMaxFiles: 3, ...THRESHOLD }),
  sysctls: { 'vm.max_map_count': '262144' },
};
const NODE_CONFIG = 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config:\n';
const TOML = '# ours\n[settings.kubernetes]\nkube-api-qps = 30 # tuned\n';

function merged(spec: object, into: string) {
  const rendered = renderKarpenter(spec, into);
  expect(rendered.errors).toEqual([]);
  expect(renderKarpenter(spec, rendered.content).content).toBe(rendered.content);
  expect(findings({ 'class.yaml': rendered.content }).filter((each) => !each.endsWith('?'))).toEqual([]);
  return rendered;
}

describe('the patch', () => {
  it('leaves the user data alone if spec.kubelet can hold everything', () => {
    const { spec, diagnostics } = renderKarpenter({ kubelet: { config: THRESHOLD, flags: { 'max-pods': '80' } } });
    expect({ spec, diagnostics }).toEqual({
      spec: { amiFamily: 'AL2023', kubelet: { maxPods: 80, ...THRESHOLD } },
      diagnostics: [],
    });
  });

  it('names the command that cannot replace user data, and is read back', () => {
    const { spec, content } = renderKarpenter(SETTINGS);
    expect(content).toMatch(/^# kubectl apply --server-side /m);
    expect(spec).toMatchObject({ amiFamily: 'AL2023', kubelet: { maxPods: 80, ...THRESHOLD } });
    expect(spec.userData).not.toMatch(/maxPods|evictionHard/);
    expect(findings({ 'patch.yaml': content })).toEqual([]);
    expect(converted({ 'patch.yaml': content })).toMatchObject({ errors: [], spec: SETTINGS });
  });

  it('tells Karpenter of reserved CPUs', () => {
    const { spec, content } = renderKarpenter(kubelet({ reservedSystemCPUs: '0-1,4' }));
    expect(spec.kubelet).toEqual({ kubeReserved: { cpu: '0' }, systemReserved: { cpu: '3' } });
    expect(findings({ 'patch.yaml': content })).toEqual([]);
    expect(converted({ 'patch.yaml': content }).spec).not.toHaveProperty('kubelet.config.systemReserved.cpu');
    expect(findings({ 'patch.yaml': content.replace('"3"', '"2"') }).join()).toContain('missing-setting?');
  });

  it.each([
    ['labels', { labels: MARKS.labels }],
    ['taints', { taints: [TAINT] }],
    ['dedicatedTo', { dedicatedTo: ['example.com/gpu'] }],
    ['kubelet.config.registerWithTaints', kubelet({ registerWithTaints: [TAINT] })],
  ])('has no place for %s', (name, spec) => {
    expect(renderKarpenter(spec).errors).toMatchObject([{ fix: expect.stringContaining(`--allow-missing ${name}.`) }]);
    expect(renderKarpenter(spec, undefined, [name])).toMatchObject({ errors: [], spec: {} });
  });

  it("refuses what the CRD would, at the profile's line", () => {
    expect(renderKarpenter(kubelet({ evictionHard: { 'nodefs.available': '7.125%' } })).errors).toContainEqual(
      expect.objectContaining({ code: 'platform-refuses', file: 'workers.yaml', line: 9 }),
    );
  });
});

describe('--into', () => {
  it.each([
    ['al2023', '#!/bin/bash\necho hello\n'],
    ['al2023', '#cloud-config\npackages: [htop]\n'],
    ['AL2023', `${NODE_CONFIG}      registryBurst: 20\n`],
    ['Custom', `${NODE_CONFIG}      registryBurst: 20\n`],
    ['bottlerocket', TOML],
    ['Custom', TOML],
  ])("keeps the user's content for %s, and gives the settings back: %j", (family, userData) => {
    const own = nodeClass(family, { kubelet: { systemReserved: { memory: '1Gi' } }, userData });
    const { content, spec } = merged({ ...SETTINGS, ...MARKS }, `# pools\n${nodePool('p')}${own}# end\n`);
    expect(content).toMatch(/^# pools\n[^]*# end\n$/);
    expect(spec.userData).toContain(userData);
    expect(spec.kubelet).toMatchObject({ maxPods: 80, systemReserved: { memory: '1Gi' }, ...THRESHOLD });
    expect(/maxPods: 80|max-pods = 80/.test(spec.userData)).toBe(family === 'Custom');
    expect(converted({ 'class.yaml': content }, ['commands', 'packages']).spec).toMatchObject({
      ...SETTINGS,
      ...MARKS,
    });
  });

  it('takes a file with CRLF and a byte order mark', () => {
    const into = nodePool('p') + nodeClass('al2023', { userData: '#!/bin/sh\ntrue\n' });
    const [plain, saved] = [into, `\uFEFF${into.replaceAll('\n', '\r\n')}`].map((text) =>
      merged({ ...SETTINGS, ...MARKS }, text),
    );
    expect([saved!.spec, saved!.templates]).toEqual([plain!.spec, plain!.templates]);
  });

  it('replaces the user data of an earlier render', () => {
    const first = merged({ ...SETTINGS, ...kubelet({ reservedSystemCPUs: '0-1' }) }, nodeClass('al2023'));
    const { spec } = merged(kubelet({ reservedSystemCPUs: '0' }), first.content);
    expect(spec.userData).not.toContain('max_map_count');
    expect(spec.kubelet.systemReserved).toEqual({ cpu: '1' });
  });

  it.each([
    [nodeClass('al2'), 'family al2'],
    [nodeClass('Windows2022'), 'family Windows2022'],
    [nodeClass('Custom', { userData: '#!/bin/sh\n' }), 'neither a NodeConfig'],
    [nodeClass('al2023').replace('aws/v1', 'aws/v1beta1'), 'karpenter.k8s.aws/v1'],
    [nodePool('p'), 'no EC2NodeClass'],
    [nodeClass('al2023', { userData: TOML }), 'not user data for Amazon Linux'],
    [nodeClass('al2023', { userData: 5 }), 'wrong type'],
    [nodeClass('al2023', { kubelet: ['maxPods'] }), 'wrong type'],
    [nodeClass('bottlerocket', { userData: '#!/bin/sh\necho a\n' }), ''],
    [nodeClass('al2023', { userData: `${NODE_CONFIG}      maxPods: 9\n` }), 'has no effect'],
  ])('refuses file %#', (into, words) => {
    const { errors } = renderKarpenter(SETTINGS, into);
    expect(errors).toMatchObject([{ file: 'class.yaml', message: expect.stringContaining(words) }]);
  });

  it("takes the class with the profile's name", () => {
    const other = nodeClass('al2023');
    const { content } = merged(SETTINGS, `${other}---\n${nodeClass('bottlerocket', {}, 'workers')}`);
    expect(content.startsWith(other)).toBe(true);
    expect(content).toContain('container-log-max-files = 3');
  });
});

describe('Bottlerocket', () => {
  it('switches no other threshold off', () => {
    expect(merged(kubelet(THRESHOLD), nodeClass('bottlerocket')).spec).toMatchObject({
      kubelet: { evictionHard: { 'memory.available': '500Mi', 'nodefs.available': '10%' } },
    });
    const userData = '[settings.kubernetes.eviction-hard]\n"memory.available" = "1Gi"\n"nodefs.available" = "3%"\n';
    expect(merged(kubelet(THRESHOLD), nodeClass('bottlerocket', { userData })).spec.kubelet).toEqual({
      evictionHard: { 'memory.available': '500Mi', 'nodefs.available': '3%' },
    });
  });

  it.each(['kernel', 'kernel-parameters'])("adds to the user's boot.%s, and keeps their consoles", (table) => {
    const userData = `[settings.boot.${table}]\nconsole = ["tty0"]\nmitigations = ["auto"]\n`;
    const kernelArguments = ['console=ttyS0', 'mitigations=off'];
    const { spec } = merged({ kernelArguments }, nodeClass('bottlerocket', { userData }));
    expect(parse(spec.userData)).toHaveProperty('settings.boot', {
      'reboot-to-reconcile': true,
      [table]: { console: ['tty0', 'ttyS0'], mitigations: ['off'] },
    });
  });

  it("keeps the mirrors of the user's other registries", () => {
    const mirror = (host: string) =>
      `[[settings.container-registry.mirrors]]\nregistry = "${host}"\nendpoint = ["https://old.io"]\n`;
    const registries = [{ host: 'a.io', mirrors: [{ url: 'https://new.io' }] }];
    const { spec } = merged({ registries }, nodeClass('bottlerocket', { userData: mirror('a.io') + mirror('b.io') }));
    expect(parse(spec.userData)).toHaveProperty('settings.container-registry.mirrors', [
      { registry: 'a.io', endpoint: ['https://new.io'] },
      { registry: 'b.io', endpoint: ['https://old.io'] },
    ]);
  });

  it.each([{ reservedSystemCPUs: '0' }, { clusterDNS: ['10.0.0.1', '10.0.0.2'] }])(
    'names %j, which only Custom passes on',
    (config) => {
      const name = `kubelet.config.${Object.keys(config)[0]}`;
      const { errors } = renderKarpenter(kubelet(config), nodeClass('bottlerocket'));
      expect(errors).toMatchObject([{ file: 'workers.yaml', fix: expect.stringContaining(name) }]);
      merged(kubelet(config), nodeClass('Custom', { userData: TOML }));
    },
  );
});

describe('the NodePool', () => {
  it('keeps its own taints, and gets a startup taint as one', () => {
    const [own, startup] = ['own', 'example.com/new'].map((key) => ({ key, effect: 'NoSchedule' }));
    const spec = { ...MARKS, ...kubelet({ registerWithTaints: [startup] }), rollout: { startupTaint: startup!.key } };
    const into = nodePool('p', { taints: [{ ...TAINT, value: 'old' }, own] }) + nodeClass('al2023');
    const rendered = merged(spec, into);
    expect(rendered.spec).not.toHaveProperty('userData');
    expect(rendered.templates).toMatchObject([
      { metadata: { labels: MARKS.labels }, spec: { taints: [TAINT, own], startupTaints: [startup] } },
    ]);
  });

  it('is the selected one, if several share the class', () => {
    const into = nodePool('p') + nodePool('q') + nodeClass('al2023');
    expect(renderKarpenter(MARKS, into).errors.map(({ code }) => code)).toEqual(['cannot-express', 'cannot-express']);
    const { templates, notes } = merged(
      { ...MARKS, nodeSelector: { matchLabels: { 'karpenter.sh/nodepool': 'q' } } },
      into,
    );
    expect(templates.map(({ spec }) => spec.taints)).toEqual([undefined, [TAINT]]);
    expect(notes.join()).toContain('p and q share');
  });

  it.each([
    ['uses another class', `${nodePool('q')}${nodeClass('al2023')}---\n${nodeClass('al2023', {}, 'workers')}`],
    ['is not the one that uses the class', nodePool('p') + nodeClass('al2023')],
  ])('is an error if the selected one %s', (_case, into) => {
    const spec = { ...SETTINGS, nodeSelector: { matchLabels: { 'karpenter.sh/nodepool': 'q' } } };
    expect(renderKarpenter(spec, into).errors).toMatchObject([{ code: 'choose-pool', file: 'workers.yaml' }]);
    merged(spec, nodeClass('al2023'));
  });

  it("refuses a label in Karpenter's domain", () => {
    const { errors } = renderKarpenter({ labels: { 'karpenter.sh/a': 'b' } }, nodePool('p') + nodeClass('al2023'));
    expect(errors).toMatchObject([{ code: 'platform-refuses', file: 'workers.yaml' }]);
  });
});
