// kubeadm's files, the platforms that run kubeadm, kOps and OpenShift's KubeletConfig.
import { describe, expect, it } from 'vitest';
import { convert } from '../../../src/core/check/convert.ts';
import { check } from '../../../src/index.ts';
import { CONFIG_HEADER } from '../../support/documents.ts';

/** Each line that must have a diagnostic ends in a comment: `#! code` for an error, `#? code` for a warning. */
function expectMarked(text: string, kubeletVersion?: string): void {
  const wanted = text.split('\n').flatMap((line, index) => {
    const mark = /#([!?] [a-z-]+)$/.exec(line)?.[1];
    return mark ? [`${index + 1}${mark}`] : [];
  });
  const result = check(text, kubeletVersion ? { kubeletVersion } : {});
  const found = result.diagnostics.map(
    ({ line, severity, code }) => `${line}${severity === 'error' ? '!' : '?'} ${code}`,
  );
  expect(found).toEqual(wanted);
  expect(result.checked).not.toEqual([]);
}

const indent = (text: string, spaces: number): string => text.replace(/^/gm, ' '.repeat(spaces));
const file = (...documents: string[]): string => `${documents.join('\n---\n')}\n`;

describe('kubeadm', () => {
  const init = (api: string, args = ''): string =>
    `apiVersion: kubeadm.k8s.io/${api}\nkind: InitConfiguration\nnodeRegistration:\n  ${args}`;
  const cluster = (api: string, version: string): string =>
    `apiVersion: kubeadm.k8s.io/${api}\nkind: ClusterConfiguration\nkubernetesVersion: ${version}`;
  const oldFlag = 'kubeletExtraArgs: [{name: pod-infra-container-image, value: a}]';

  it.each([
    ['a map in v1beta3', init('v1beta3', 'kubeletExtraArgs: {max-pods: "5"}')],
    ['a map in v1beta4', init('v1beta4', 'kubeletExtraArgs: {max-pods: "5"} #! wrong-type')],
    ['a list in v1beta3', init('v1beta3', 'kubeletExtraArgs: [{name: max-pods, value: "5"}] #! wrong-type')],
    ['a number in a map', init('v1beta3', 'kubeletExtraArgs: {max-pods: 5} #! wrong-type')],
    ['a number in a list', init('v1beta4', 'kubeletExtraArgs: [{name: max-pods, value: 5}] #! wrong-type')],
    ['a misspelt field', init('v1beta4', 'kubeletExtraArg: [] #! unknown-field')],
    ['an API that is too new', cluster('v1beta4 #! wrong-kind', 'v1.30.3')],
    ['an API that is too old', cluster('v1beta2 #! wrong-kind', 'v1.29.0')],
    ['an old API with no version', cluster('v1beta2 #? wrong-kind', 'stable')],
    [
      'a flag that its version lacks',
      file(init('v1beta4', `${oldFlag} #! unknown-flag`), cluster('v1beta4', 'v1.35.1')),
    ],
    [
      'a configuration that comes first',
      file(`${CONFIG_HEADER}crashLoopBackOff: {maxContainerRestartPeriod: 90s}`, cluster('v1beta4', 'v1.35.1')),
    ],
    [
      'a value under a flag',
      file(init('v1beta3', 'kubeletExtraArgs: {max-pods: "5"}'), `${CONFIG_HEADER}maxPods: 9 #! hidden-by-flag`),
    ],
  ])('judges %s', (_name, text) => expectMarked(text));

  it('lets the option choose the version', () => {
    expectMarked(cluster('v1beta4', 'v1.30.3'), '1.31');
    expectMarked(cluster('v1beta4 #! wrong-kind', 'v1.33.0'), '1.30');
  });
});

describe('Cluster API', () => {
  const template = (body: string, api = 'v1beta1'): string =>
    `apiVersion: bootstrap.cluster.x-k8s.io/${api}\nkind: KubeadmConfigTemplate\nmetadata: {name: w}\nspec:\n  template:\n    spec:\n${indent(body, 6)}`;
  const flags = (args: string): string => `joinConfiguration:\n  nodeRegistration:\n    kubeletExtraArgs: ${args}`;
  const files = (path: string, content: string): string =>
    `files:\n- path: ${path}\n  content: |\n${indent(content, 4)}\n`;
  const patched = 'joinConfiguration: {patches: {directory: /p/}}';
  const oldFlag = template(flags('{pod-infra-container-image: a} #! unknown-flag'));
  const reference = '{kind: KubeadmConfigTemplate, name: w}';
  const object = (kind: string, spec: string): string =>
    `apiVersion: cluster.x-k8s.io/v1beta1\nkind: ${kind}\nmetadata: {name: c}\nspec: ${spec}`;

  it.each([
    ['a map in v1beta2', template(flags('{max-pods: "5"} #! wrong-type'), 'v1beta2')],
    [
      'a repeat in v1beta2',
      template(flags('[{name: v, value: "1"}, {name: v, value: "2"}] #! platform-refuses'), 'v1beta2'),
    ],
    ['placeholders', template(flags('{max-pods: "${PODS}", node-ip: "{{ ds.meta_data.ip }}", v: "2"}'))],
    [
      'a patch',
      template(files('/p/kubeletconfiguration0+merge.yaml', 'maxPods: 5\nmaxPod: 5 #! unknown-field') + patched),
    ],
    [
      'a JSON patch',
      template(
        files('/p/kubeletconfiguration+json.yaml', '- {op: add, path: /maxPods, value: -1} #! invalid-value') + patched,
      ),
    ],
    [
      'a patch in no named folder',
      template(files('/q/kubeletconfiguration.yaml #! ignored-value', 'maxPods: 5') + patched),
    ],
    [
      'a patch with a wrong name',
      template(files('/p/kubeletconfiguration.yml #! ignored-value', 'maxPods: 5') + patched),
    ],
    [
      'a patch that is a template',
      template(
        files('/p/kubeletconfiguration.json', '{"maxPods": ${PODS}}') +
          flags('{v: "2"}') +
          '\n  patches: {directory: /p}',
      ),
    ],
    [
      'a whole file',
      template(files('/etc/k.yaml', `${CONFIG_HEADER}maxPods: -1 #! invalid-value`) + flags('{config: /etc/k.yaml}')),
    ],
    [
      'the version of a MachineDeployment',
      file(
        oldFlag,
        object('MachineDeployment', `{template: {spec: {version: v1.35.0, bootstrap: {configRef: ${reference}}}}}`),
      ),
    ],
    [
      'the version of a topology',
      file(
        object('Cluster', '{topology: {class: c, version: v1.35.0}}'),
        object('ClusterClass', `{workers: {machineDeployments: [{template: {bootstrap: {ref: ${reference}}}}]}}`),
        oldFlag,
      ),
    ],
    [
      'a control plane whose first node lacks the patch',
      `apiVersion: controlplane.cluster.x-k8s.io/v1beta1\nkind: KubeadmControlPlane\nspec:\n  kubeadmConfigSpec:\n${indent(files('/p/kubeletconfiguration.yaml #? ignored-value', 'maxPods: 5') + patched, 4)}`,
    ],
  ])('judges %s', (_name, text) => expectMarked(text));

  it('reads a file of flags', () => {
    const { diagnostics } = check(template(files('/etc/default/kubelet', 'KUBELET_EXTRA_ARGS=--max-pod=5')));
    expect(diagnostics).toMatchObject([{ code: 'unknown-flag', line: 10 }]);
  });

  it('names a script and a Secret as skipped', () => {
    const { skipped } = check(
      template('preKubeadmCommands: [a]\nfiles: [{path: /a, contentFrom: {secret: {name: a}}}]'),
    );
    expect(skipped.map(({ reason }) => reason).join()).toMatch(/script.*Secret|Secret.*script/);
  });
});

describe('kind', () => {
  const cluster = (body: string): string => `apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n${body}\n`;
  const patch = (text: string): string => `kubeadmConfigPatches:\n- |\n${indent(text, 2)}`;
  const worker = (version: string, text: string): string =>
    cluster(
      `nodes:\n- role: control-plane\n- role: worker\n  image: kindest/node:${version}\n${indent(patch(text), 2)}`,
    );
  const join = (args: string): string => `kind: JoinConfiguration\nnodeRegistration:\n  kubeletExtraArgs: ${args}`;

  it.each([
    ['a kubelet patch', cluster(patch('kind: KubeletConfiguration\nmaxPods: -1 #! invalid-value'))],
    ['one threshold over its own', cluster(patch('kind: KubeletConfiguration\nevictionHard: {nodefs.available: 1%}'))],
    ['a misspelt kind', cluster(patch('kind: KubeletConfig #! ignored-value\nmaxPods: 5'))],
    ['a gate', cluster('featureGates:\n  NoSuchGate: true #! unknown-gate')],
    ["a worker's kubelet patch", worker('v1.33.1', 'kind: KubeletConfiguration #! ignored-value\nmaxPods: 5')],
    [
      "a worker's InitConfiguration",
      worker('v1.33.1', 'kind: InitConfiguration #! ignored-value\nnodeRegistration: {}'),
    ],
    ['another API', worker('v1.33.1', `apiVersion: kubeadm.k8s.io/v1beta4 #! ignored-value\n${join('[]')}`)],
    ['a list before 1.36', worker('v1.33.1', join('[{name: v, value: "2"}] #! wrong-type'))],
    ["the image's version", worker('v1.35.0@sha256:ab', join('{pod-infra-container-image: a} #! unknown-flag'))],
    [
      'a containerd patch',
      cluster(
        'containerdConfigPatches:\n- |\n  [plugins."io.containerd.grpc.v1.cri"]\n  sandbox_image = 5 #! wrong-type',
      ),
    ],
  ])('judges %s', (_name, text) => expectMarked(text));
});

describe('kOps', () => {
  const cluster = (spec: string): string =>
    `apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: c}\nspec:\n  kubernetesVersion: 1.32.4\n${indent(spec, 2)}`;
  const group = (spec: string): string =>
    `apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: g, labels: {kops.k8s.io/cluster: c}}\nspec:\n  role: Node\n${indent(spec, 2)}`;

  it.each([
    ['a gate as text', cluster('kubelet:\n  featureGates:\n    NodeSwap: "true"\n    Gone: "true" #! unknown-gate')],
    ['a gate as a boolean', cluster('kubelet:\n  featureGates: {NodeSwap: true} #! wrong-type')],
    ['thresholds as a map', cluster('kubelet:\n  evictionHard: {memory.available: 1Gi} #! wrong-type')],
    ['a soft threshold alone', cluster('kubelet:\n  evictionSoft: memory.available<1Gi #! missing-setting')],
    ['a misspelt field', cluster('masterKubelet:\n  maxPod: 5 #! platform-refuses')],
    [
      'a group that completes its cluster',
      file(cluster('kubelet: {kubeReserved: {cpu: 100m}}'), group('kubelet: {cpuManagerPolicy: static}')),
    ],
    [
      'a group that conflicts with its cluster',
      file(
        cluster('kubelet: {imageGCHighThresholdPercent: 60, imageGCLowThresholdPercent: 50}'),
        group('kubelet: {imageGCLowThresholdPercent: 70} #! conflicting-settings'),
      ),
    ],
    ['a taint', group('taints: ["a=b:NoSchedul"] #! invalid-flag')],
    ['sysctls', group('sysctlParameters:\n- vm.max_map_count = 262144\n- vm.swappiness #! invalid-value')],
    [
      'containerd',
      cluster(
        'containerd:\n  registryMirrors: {"*": [https://m.example.com]}\n  configAdditions:\n    plugins."io.containerd.grpc.v1.cri".enable_cdi: "true"\n    plugins."io.containerd.grpc.v1.cri".sandbox_image: 5 #! wrong-type',
      ),
    ],
  ])('judges %s', (_name, text) => expectMarked(text));
});

describe("OpenShift's KubeletConfig", () => {
  it.each([
    ['kubeletConfig: {cpuManagerPolicy: static, protectKernelDefaults: true}'],
    ['kubeletConfig: {cgroupDriver: systemd} #! platform-refuses'],
    ['kubeletConfig: {clusterDomain: "", memorySwap: {}}'],
    ['kubeletConfig: {maxPods: -1} #! invalid-value'],
    ['kubeletconfig: {maxPods: 5} #! unknown-field'],
    ['logLevel: 11 #! invalid-value'],
    ['autoSizingReserved: true\nkubeletConfig: {systemReserved: {cpu: "1"}} #! conflicting-settings'],
  ])('judges %j', (spec) => {
    const header = 'apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\nspec:';
    expectMarked(`${header}\n  machineConfigPoolSelector: {}\n${indent(spec, 2)}\n`);
  });
});

describe('converting node labels', () => {
  const group = (labels: string): string =>
    `apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nspec:\n  kubelet: {maxPods: 50}\n  nodeLabels: {${labels}}\n`;
  const kind =
    'apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes:\n  - role: control-plane\n    labels: {tier: a}\n';

  it.each([
    {
      name: "kOps's",
      content: group('tier: a, gen: "1.10", node-role.kubernetes.io/batch: ""'),
      labels: { tier: 'a', gen: '1.10', 'node-role.kubernetes.io/batch': '' },
      lines: [],
    },
    { name: "kOps's own", content: group('kops.k8s.io/instancegroup: a'), labels: undefined, lines: [] },
    { name: 'a placeholder', content: group('tier: a, b: "{{ .b }}"'), labels: { tier: 'a' }, lines: [5] },
    { name: "the kubelet's", content: group('kubernetes.io/os: linux'), labels: undefined, lines: [5] },
    { name: "kind's", content: kind, labels: { tier: 'a' }, lines: [] },
  ])('keeps what a profile can, and names the rest: $name', ({ content, labels, lines }) => {
    const converted = (allowMissing: string[]) =>
      convert([{ file: 'a.yaml', content }], { absolutePath: String, allowMissing });
    const errors = (allowMissing: string[]) =>
      converted(allowMissing)
        .diagnostics.filter(({ severity }) => severity === 'error')
        .map(({ line }) => line);
    expect(errors([])).toEqual(lines);
    expect(errors(['node-labels'])).toEqual([]);
    expect(converted(['node-labels']).spec.labels).toEqual(labels);
  });
});
