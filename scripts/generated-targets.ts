// The tables of docs/targets.md. What a target can express is found by rendering small profiles for it.
import { existsSync } from 'node:fs';
import { API_VERSION } from '../src/core/k8s/kinds.ts';
import type { ProfileSpec } from '../src/core/profile/schema.ts';
import { renderInputs } from '../src/core/render/render.ts';
import { TARGET_NAMES, type TargetName } from '../src/core/render/target-names.ts';
import { TARGETS } from '../src/core/render/targets.ts';

const CERTIFICATE = '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n';
const CRI = 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\n';
const IMAGE_CONFIG =
  'version = 2\n[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\noptions = { SystemdCgroup = true }\n';
const UNIT = '[Service]\nExecStart=/bin/true\n\n[Install]\nWantedBy=multi-user.target\n';

const kubelet = (config: NonNullable<ProfileSpec['kubelet']>['config']): ProfileSpec => ({ kubelet: { config } });
const mirror = (options: object): ProfileSpec => ({
  registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com', ...options }] }],
});

/** For each part, a common use first, and then rarer ones. */
const PROBES: Record<string, ProfileSpec[]> = {
  'kubelet.config': [
    kubelet({ imageGCHighThresholdPercent: 84 }),
    kubelet({ evictionHard: { 'memory.available': '500Mi' } }),
    kubelet({ featureGates: { KubeletTracing: true } }),
    kubelet({ nodeStatusReportFrequency: '2m' }),
  ],
  'kubelet.flags': [
    {
      kubelet: {
        flags: {
          'image-credential-provider-bin-dir': '/opt/bin',
          'image-credential-provider-config': '/etc/providers.yaml',
        },
      },
    },
    { kubelet: { flags: { v: '3' } } },
  ],
  'kubelet.removeFlags': [{ kubelet: { removeFlags: ['pod-infra-container-image'] } }],
  containerd: [
    { containerd: { config: `${CRI}max_concurrent_downloads = 10\n` } },
    { containerd: { config: `${CRI}stats_collect_period = 20\n` } },
  ],
  registries: [
    mirror({}),
    mirror({ ca: CERTIFICATE }),
    mirror({ skipVerify: true }),
    mirror({ headers: { 'X-Team': 'a' } }),
  ],
  labels: [{ labels: { 'example.com/team': 'a' } }],
  taints: [{ taints: [{ key: 'example.com/team', value: 'a', effect: 'NoSchedule' }] }],
  sysctls: [{ sysctls: { 'vm.max_map_count': '262144' } }, { sysctls: { 'net.ipv4.icmp_ratelimit': '500' } }],
  kernelModules: [{ kernelModules: ['dummy'] }],
  kernelArguments: [{ kernelArguments: ['transparent_hugepage=never'] }, { kernelArguments: ['nosmt'] }],
  hugepages: [
    { hugepages: [{ size: '2M', count: 64 }] },
    { hugepages: [{ size: '1G', count: 1 }] },
    { hugepages: [{ size: '2M', count: 64, node: 0 }] },
  ],
  files: [
    { files: [{ path: '/var/example/motd', content: 'Hello\n' }] },
    { files: [{ path: '/etc/example/motd', content: 'Hello\n', ifExists: 'Keep' }] },
  ],
  units: [{ units: [{ name: 'example.service', enabled: true, content: UNIT }] }],
  tuning: [{ machine: { cpus: 8 }, tuning: { cpu: { reserved: '0-1', isolated: '2-7' } } }],
  bootstrap: [{ bootstrap: {} }],
};

/** Karpenter keeps labels and taints in a NodePool, so it is probed with one. */
const INTO: Partial<Record<TargetName, string>> = {
  karpenter: [
    'apiVersion: karpenter.k8s.aws/v1',
    'kind: EC2NodeClass',
    'metadata: {name: workers}',
    'spec: {amiSelectorTerms: [{alias: al2023@latest}]}',
    '---',
    'apiVersion: karpenter.sh/v1',
    'kind: NodePool',
    'metadata: {name: workers}',
    'spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: workers}}}}',
  ].join('\n'),
};

function canExpress(to: TargetName, spec: ProfileSpec): boolean {
  const document = { apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name: 'workers' } };
  const content = JSON.stringify({
    ...document,
    spec: { ...spec, ...(['openshift', 'performance-profile'].includes(to) && { openshift: { role: 'worker' } }) },
  });
  const into = INTO[to];
  const { outputs, diagnostics } = renderInputs([{ file: 'probe.json', content }], {
    to,
    containerdConfig: { file: 'config.toml', content: IMAGE_CONFIG },
    into: into === undefined ? undefined : { file: 'into.yaml', content: into },
  });
  // Any other error means that the probe or the target is faulty, and says nothing of the platform.
  const fault = diagnostics.find(
    ({ severity, code }) => severity === 'error' && code !== 'cannot-express' && code !== 'platform-refuses',
  );
  if (fault) throw new Error(`${JSON.stringify(spec)} does not render for ${to}: ${fault.message}`);
  return outputs.length > 0;
}

function cell(to: TargetName, probes: readonly ProfileSpec[]): string {
  const count = probes.filter((spec) => canExpress(to, spec)).length;
  if (count === 0) return 'no';
  return count === probes.length ? 'yes' : 'some';
}

function table(heading: readonly string[], rows: readonly string[][]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((each) => each.replaceAll('|', '\\|')).join(' | ')} |`;
  return [line(heading), `|${'---|'.repeat(heading.length)}`, ...rows.map(line), ''].join('\n');
}

function link(name: TargetName): string {
  return `[\`${name}\`](${existsSync(`docs/targets/${name}.md`) ? `targets/${name}.md` : 'rendering.md'})`;
}

export function targetTables(): string {
  const about = TARGET_NAMES.map((name) => {
    const {
      about: { writes, judge = 'none' },
      into = '',
    } = TARGETS[name];
    return [link(name), writes, into, judge];
  });
  const parts = Object.entries(PROBES).map(([part, probes]) => [
    `\`${part}\``,
    ...TARGET_NAMES.map((to) => cell(to, probes)),
  ]);
  const commands = TARGET_NAMES.map((name) => [link(name), `\`${TARGETS[name].about.handOver}\``]);
  return [
    '## What each target writes\n',
    table(['Target', 'Output', '`--into` takes', 'Real program that accepts it'], about),
    '## What each target can express\n',
    '"Some" means that the platform has a place for only certain fields, keys or options. The column for `karpenter` is for\nAL2023, with a NodePool in `--into`. `files`, `ignition`, `cloud-init` and `capi`\nneed `--containerd-config` for `containerd`.\n',
    table(['Part', ...TARGET_NAMES], parts),
    '## Handing the output over\n',
    "These commands are for a profile named `workers`. `...` stands for your pool's other options.\n",
    table(['Target', 'Command'], commands),
  ].join('\n');
}
