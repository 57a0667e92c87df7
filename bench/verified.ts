// A change through the controller, with its test pods, on a real node in the lab.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { NodeState } from '../src/core/rollout/objects.ts';
import { hasLab, lab } from './lab.ts';
import { timeBareChange } from './live.ts';
import { CLI, median, type Figure } from './measure.ts';

const IMAGE = 'lab.local/node:1';
const STABLE_SECONDS = 5;
/** It passes `check`, and containerd exits on it. */
const FATAL_CONFIG = {
  path: '/etc/containerd/config.toml',
  content: `version = 2
[metrics]
address = "no address"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
`,
};

function apply(change: object, ...options: string[]): void {
  const spec = {
    nodeSelector: { matchLabels: { 'kubernetes.io/hostname': 'node1' } },
    ...change,
    rollout: { stableFor: `${STABLE_SECONDS}s`, soak: '0s' },
  };
  const profile = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: 'bench' }, spec };
  lab(['run', process.execPath, CLI, 'apply', '-', '--yes', '--image', IMAGE, ...options], JSON.stringify(profile));
}

/** Seconds beyond `stableFor`, from the node's turn, which is before its first test pod, to its agent's result. */
function timeChange(maxPods: number): number {
  apply({ kubelet: { config: { maxPods } } });
  const { spec, status } = JSON.parse(lab(['kubectl', 'get', 'nodestate', 'node1', '-o', 'json'])) as NodeState;
  if (spec.confirmed?.testPod?.reached !== 'service') throw new Error('the change was not verified by a pod');
  return (Date.parse(status!.result!.at) - Date.parse(spec.turn!.at)) / 1000 - STABLE_SECONDS;
}

/** By the API server's own count, without the statuses that the kubelet writes. */
function countWrites(): number {
  const lines = lab(['kubectl', 'get', '--raw', '/metrics']).split('\n');
  const isOurs =
    /^apiserver_request_total\{.*resource="(nodestates"|pods".*subresource="",).*verb="(POST|PUT|PATCH|DELETE\w*)"/;
  return lines.filter((line) => isOurs.test(line)).reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
}

function timeBarePod(): number {
  const overrides = JSON.stringify({ spec: { nodeName: 'node1', terminationGracePeriodSeconds: 0 } });
  const start = performance.now();
  lab(['kubectl', 'run', 'bare', '--image', IMAGE, '--overrides', overrides, '--command', '--', 'sleep', '99']);
  lab(['kubectl', 'wait', 'pod/bare', '--for=condition=Ready']);
  const seconds = (performance.now() - start) / 1000;
  lab(['kubectl', 'delete', 'pod', 'bare']);
  return seconds;
}

/** Seconds from the first moment at which the runtime is down until it answers again. */
async function timeDeadRuntime(): Promise<number> {
  const script = `TIMEFORMAT=%R; exec 2>&1
    while systemctl -q is-active containerd; do sleep 0.05; done
    time until systemctl -q is-active containerd && ctr version >/dev/null 2>&1; do sleep 0.05; done`;
  const watcher = spawn('lab/lab.sh', ['exec', 'node1', 'timeout', '120', 'bash', '-c', script]);
  let seconds = '';
  watcher.stdout.on('data', (text: Buffer) => (seconds += text.toString()));
  apply({ files: [FATAL_CONFIG] }, '--no-wait');
  await once(watcher, 'close');
  lab(['kubectl', 'wait', 'nodestate/node1', '--for=jsonpath={.status.result.outcome}=restored', '--timeout=90s']);
  return parseFloat(seconds);
}

export async function benchVerified(): Promise<Figure[]> {
  if (!hasLab('Verified changes')) return [];
  lab(['up', '1']);
  try {
    execFileSync('lab/node-image.sh', { stdio: 'pipe' });
    const bare = median([31, 32, 33, 34, 35].map((maxPods) => timeBareChange(maxPods) + timeBarePod()));
    timeChange(40);
    const writesBefore = countWrites();
    const times = [41, 42, 43, 44, 45].map(timeChange);
    const writes = (countWrites() - writesBefore) / times.length;
    const ours = median(times);
    return [
      { name: 'a bare restart, and then a bare pod start', value: bare, unit: ' s' },
      { name: 'a verified kubelet change, less stableFor / that', value: ours / bare, unit: 'x', atMost: 2 },
      { name: 'writes to its NodeState and to pods', value: writes, unit: '', atMost: 12 },
      { name: 'a dead runtime, until it answers again', value: await timeDeadRuntime(), unit: ' s', atMost: 10 },
    ];
  } finally {
    lab(['down']);
  }
}
