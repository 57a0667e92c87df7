import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { unrelatedManifest } from './manifests.ts';
import { CLI, cpuTimes, type Figure } from './measure.ts';

const KUBELET = join(process.env.LAB_DIR ?? join(homedir(), '.cache/nodetailor-lab'), 'k8s/bin/kubelet');

const KUBELET_CONFIG = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
maxPods: 150
clusterDNS: [10.96.0.10]
clusterDomain: cluster.local
kubeReserved: {cpu: 100m, memory: 1Gi}
serializeImagePulls: false
maxParallelImagePulls: 5
`;

export function benchCheck(): Figure[] {
  const folder = mkdtempSync(join(tmpdir(), 'nt-'));
  try {
    const profile = readFileSync('examples/gpu-workers.yaml', 'utf8');
    return [
      ...benchKind('kubelet config', KUBELET_CONFIG, join(folder, 'k'), 12),
      ...benchKind('profile', profile, join(folder, 'p'), 20),
      ...benchRepository(join(folder, 'repository'), profile),
      ...askKubelet(join(folder, 'k0')),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Each file differs, so that no cache could help. Profiles for one pool would conflict. */
function variant(text: string, index: number): string {
  return text
    .replace('maxPods: 150', `maxPods: ${index + 1}`)
    .replace('pool: gpu', `pool: gpu-${index}`)
    .replace('name: gpu-workers', `name: gpu-workers-${index}`);
}

function benchKind(kind: string, text: string, prefix: string, thousandAtMost: number): Figure[] {
  const files = Array.from({ length: 10_000 }, (_, index) => `${prefix}${index}`);
  files.forEach((file, index) => writeFileSync(file, variant(text, index)));
  const check = (count: number): string[] => [process.execPath, CLI, 'check', ...files.slice(0, count)];

  const [bare, one] = cpuTimes([[process.execPath, '-e', '0'], check(1)], 21) as [number, number];
  const [thousand, tenThousand] = cpuTimes([check(1000), check(10_000)], 3) as [number, number];
  return [
    { name: `check, one ${kind} / node -e 0`, value: one / bare, unit: 'x', atMost: 3 },
    { name: `check, 1,000 ${kind}s / one`, value: thousand / one, unit: 'x', atMost: thousandAtMost },
    { name: `check, 10,000 ${kind}s / 1,000`, value: tenThousand / thousand, unit: 'x', atMost: 11 },
    { name: `check, CPU for each of 10,000 ${kind}s`, value: tenThousand / 10_000, unit: ' ms' },
  ];
}

/** 10,000 unrelated manifests in 1,000 folders, with ten kubelet configurations and ten profiles among them. */
function benchRepository(root: string, profile: string): Figure[] {
  for (let app = 0; app < 1000; app++) {
    const folder = join(root, `team-${app % 25}`, `app-${app}`);
    mkdirSync(folder, { recursive: true });
    for (let index = 0; index < 10; index++) {
      writeFileSync(join(folder, `manifest-${index}.yaml`), unrelatedManifest(`app-${app}-${index}`, index));
    }
    if (app < 20) writeFileSync(join(folder, 'nodes.yaml'), variant(app < 10 ? KUBELET_CONFIG : profile, app));
  }
  const check = (path: string): string[] => [process.execPath, CLI, 'check', path];

  const report = execFileSync(process.execPath, [CLI, 'check', root, '-o', 'json'], { encoding: 'utf8' });
  const { checked } = JSON.parse(report) as { checked: unknown[] };
  if (checked.length !== 20) throw new Error(`check found ${checked.length} of the 20 node documents`);

  const [one, all] = cpuTimes([check(join(root, 'team-0/app-0/nodes.yaml')), check(root)], 7) as [number, number];
  return [{ name: 'check, a repository of 10,000 other files / one file', value: all / one, unit: 'x', atMost: 8 }];
}

function askKubelet(config: string): Figure[] {
  if (process.getuid?.() !== 0 || !existsSync(KUBELET)) {
    console.error('Skipped the real kubelet: it needs root, and lab/tools.sh run once.');
    return [];
  }
  const [cost] = cpuTimes([['lab/kubelet-verdict.sh', KUBELET, config]], 5) as [number];
  return [{ name: 'a real kubelet in the sandbox, CPU for one config', value: cost, unit: ' ms' }];
}
