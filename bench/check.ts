import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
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
      ...benchKind('kubelet config', KUBELET_CONFIG, join(folder, 'k')),
      ...benchKind('profile', profile, join(folder, 'p')),
      ...askKubelet(join(folder, 'k0')),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function benchKind(kind: string, text: string, prefix: string): Figure[] {
  const files = Array.from({ length: 10_000 }, (_, index) => `${prefix}${index}`);
  // Each file differs, so that no cache could help.
  files.forEach((file, index) => writeFileSync(file, text.replace('maxPods: 150', `maxPods: ${index + 1}`)));
  const check = (count: number): string[] => [process.execPath, CLI, 'check', ...files.slice(0, count)];

  const [bare, one] = cpuTimes([[process.execPath, '-e', '0'], check(1)], 21) as [number, number];
  const [thousand, tenThousand] = cpuTimes([check(1000), check(10_000)], 3) as [number, number];
  return [
    { name: `check, one ${kind} / node -e 0`, value: one / bare, unit: 'x', atMost: 3 },
    { name: `check, 1,000 ${kind}s / one`, value: thousand / one, unit: 'x', atMost: 12 },
    { name: `check, 10,000 ${kind}s / 1,000`, value: tenThousand / thousand, unit: 'x', atMost: 11 },
    { name: `check, CPU for each of 10,000 ${kind}s`, value: tenThousand / 10_000, unit: ' ms' },
  ];
}

function askKubelet(config: string): Figure[] {
  if (process.getuid?.() !== 0 || !existsSync(KUBELET)) {
    console.error('Skipped the real kubelet: it needs root, and lab/tools.sh run once.');
    return [];
  }
  const [cost] = cpuTimes([['lab/kubelet-verdict.sh', KUBELET, config]], 5) as [number];
  return [{ name: 'a real kubelet in the sandbox, CPU for one config', value: cost, unit: ' ms' }];
}
