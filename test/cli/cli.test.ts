import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { CONFIG_HEADER, profileText } from '../support/documents.ts';
import { nodetailor, scratch } from '../support/run.ts';

const FILES = {
  'good.yaml': profileText('files: [{path: /etc/a, content: one}]'),
  'bad.yaml': `${CONFIG_HEADER}maxPodz: 5\n`,
  'odd.yaml': `${CONFIG_HEADER}evictionHard: {memory.available: 500Mi}\n`,
  'conf.d/10-a.conf': `${CONFIG_HEADER}imageGCHighThresholdPercent: 70\n`,
  'conf.d/20-b/low.conf': `${CONFIG_HEADER}imageGCLowThresholdPercent: 60\n`,
};
const cwd = scratch(FILES);

describe('exit codes', () => {
  it.each([
    ['check good.yaml', 0],
    ['check conf.d', 0],
    ['check odd.yaml', 0],
    ['check odd.yaml --strict', 1],
    ['check bad.yaml', 1],
    ['check --flags --nope', 1],
    ['check missing.yaml', 2],
    ['check', 2],
    ['check good.yaml --kubelet-version latest', 2],
    ['render bad.yaml --to ignition', 1],
    ['render good.yaml --to files', 2],
    ['render good.yaml --to nope', 2],
    ['explain --max-pods', 0],
    ['explain nonsense', 1],
    ['nonsense', 2],
    ['--help', 0],
  ])('nodetailor %s exits with %i', async (command, status) => {
    const ran = await nodetailor(command.split(' '), { cwd });
    expect(ran.status).toBe(status);
    expect(ran.stderr).not.toMatch(/internal error|\n\s+at /);
  });
});

describe('check', () => {
  it('shows the position, the line and the fix', async () => {
    const { stdout } = await nodetailor(['check', 'bad.yaml'], { cwd });
    expect(stdout).toMatch(/^bad.yaml:3:1: error.*\n {2}3 \| maxPodz: 5\n {4}\| \^\n {2}fix: Did you mean maxPods\?\n/);
  });

  it('reads standard input and prints JSON', async () => {
    const { stdout } = await nodetailor(['check', '-', '-o', 'json'], { input: FILES['bad.yaml'] });
    const [diagnostic] = JSON.parse(stdout).diagnostics;
    expect(Object.keys(diagnostic)).toEqual([
      'code',
      'severity',
      'effect',
      'message',
      'file',
      'line',
      'column',
      'path',
      'fix',
    ]);
  });
});

describe('explain', () => {
  it.each([
    ['failCgroupV1', { default: 'false (1.31 to 1.34); true (1.35 to 1.37)', flag: '--fail-cgroupv1' }],
    ['evictionHard.memory.available', { flag: '--eviction-hard' }],
    ['cpuManagerPolicy', { type: 'none or static', cost: expect.stringMatching(/^drain/) }],
    ['--cloud-config', { versions: '1.29 to 1.33; removed in 1.34' }],
    ['CPUManager', { default: 'on, stable, locked' }],
    ['unknown-field', { effect: 'ignores' }],
  ])('%s', async (name, facts) => {
    const { stdout } = await nodetailor(['explain', name, '-o', 'json']);
    expect(JSON.parse(stdout).explanations).toMatchObject([{ facts, description: expect.stringMatching(/\w/) }]);
  });
});

describe('init', () => {
  const specOf = async (args: string[], files = {}) => {
    const ran = await nodetailor(['init', ...args], { cwd: scratch(files) });
    expect(ran.status, ran.stderr).toBe(0);
    return parse(ran.stdout).spec;
  };

  it('prints a starter that passes a strict check', async () => {
    const { stdout } = await nodetailor(['init']);
    expect((await nodetailor(['check', '-', '--strict'], { input: stdout })).status).toBe(0);
  });

  it.each([
    ['gke', '2', '8Gi', '70m', '1843Mi'],
    ['gke', '64', '256Gi', '230m', '12165Mi'],
    ['eks', '8', '32Gi', '90m', '1465Mi'],
    ['aks', '2', '8Gi', '100m', '2048Mi'],
    ['aks', '64', '256Gi', '740m', '2250Mi'],
    ['openshift', '8', '32Gi', '500m', '2Gi'],
    ['openshift', '64', '256Gi', '820m', '10Gi'],
  ])('reserves as %s does for %s CPUs and %s', async (formula, cpus, size, cpu, memory) => {
    const { config } = (await specOf(['--reserve', formula, '--cpus', cpus, '--memory', size])).kubelet;
    expect(formula === 'openshift' ? config.systemReserved : config.kubeReserved).toMatchObject({ cpu, memory });
  });

  it("converts a node's files to what was in effect", async () => {
    const files = {
      'config.yaml': `${CONFIG_HEADER}maxPods: 10\nsyncFrequency: 0s\nlogging: {}\nmaxParallelImagePulls: 3\n`,
      flags:
        'KUBELET_EXTRA_ARGS="--max-pods=20 --node-ip=10.0.0.1 --node-labels=a=b --streaming-connection-idle-timeout=0"',
      'quay.io/hosts.toml': '[host."mirror.example.com"]\nskip_verify = true\n',
    };
    expect(await specOf(['x', '--from', ...Object.keys(files)], files)).toEqual({
      machine: { kubeletVersion: '1.34' },
      kubelet: {
        config: { maxPods: 20, maxParallelImagePulls: 3, serializeImagePulls: false },
        flags: { 'streaming-connection-idle-timeout': '0' },
      },
      labels: { a: 'b' },
      registries: [
        {
          host: 'quay.io',
          mirrors: [{ url: 'https://mirror.example.com', capabilities: ['pull', 'resolve', 'push'], skipVerify: true }],
        },
      ],
    });
  });

  const machine = (annotations: Record<string, string>) => {
    const entries = Object.entries(annotations).map(([key, value]) => [
      `v1.kubelet-${key.replace('/', '.machine-controller.kubermatic.io/')}`,
      value,
    ]);
    const metadata = { name: 'm', annotations: Object.fromEntries(entries) };
    return {
      'm.json': JSON.stringify({
        apiVersion: 'cluster.k8s.io/v1alpha1',
        kind: 'Machine',
        metadata,
        spec: { versions: { kubelet: '1.31.2' } },
      }),
    };
  };

  it("converts Kubermatic's annotations", async () => {
    const annotations = {
      'config/KubeReserved': 'cpu=1, memory=1Gi',
      'config/MaxPods': '50',
      'featuregates/SeccompDefault': 'true',
      'featuregates/NodeSwap': 'f',
      'flags/ExternalCloudProvider': 'true',
    };
    expect(await specOf(['x', '--from', 'm.json'], machine(annotations))).toEqual({
      machine: { kubeletVersion: '1.31.2' },
      kubelet: {
        config: {
          kubeReserved: { cpu: '1', memory: '1Gi' },
          maxPods: 50,
          seccompDefault: true,
          featureGates: { NodeSwap: false },
        },
      },
      bootstrap: { external: true },
    });
  });

  it.each([
    { 'config/EvictionHard': 'memory.available=200Mi' },
    { 'config/MaxPods': '-1' },
    { 'config/ContainerLogMaxFiles': '1' },
    { 'featuregates/NodeSwap': 'ture' },
  ])('refuses %j, which machine-controller lets through', async (annotations) => {
    expect(await nodetailor(['init', '--from', 'm.json'], { cwd: scratch(machine(annotations as any)) })).toMatchObject(
      { status: 1, stdout: '' },
    );
  });
});
