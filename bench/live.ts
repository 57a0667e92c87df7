// A change on a real kubelet, in the lab.
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasLab, lab, LAB_DIR } from './lab.ts';
import { CLEAN_ENVIRONMENT, CLI, median, type Figure } from './measure.ts';

const AGENTS = ['ds/kubelet-config-updater', '-n', 'kube-system'];
const STABLE_SECONDS = 3;
const IDLE_SECONDS = 30;

const onNode = (script: string): string => lab(['exec', 'node1', 'bash', '-ec', script]);

function submit(maxPods: number, stableSeconds = STABLE_SECONDS): void {
  const options = ['--image', 'lab.local/node:1', '--stable-for', `${stableSeconds}s`];
  const command = [CLI, 'cri', 'modify-kubelet', `--custom_kubelet_config=--max-pods=${maxPods}`, ...options];
  lab(['kubectl', 'apply', '-f', '-'], execFileSync(process.execPath, command, { encoding: 'utf8' }));
}

/** Seconds beyond `stableFor`, between two lines of the agent's log. */
function timeChange(maxPods: number): number {
  submit(maxPods);
  lab(['kubectl', 'rollout', 'status', ...AGENTS, '--timeout=2m']);
  const log = lab(['kubectl', 'logs', ...AGENTS, '--timestamps']);
  const timeOf = (word: string): number => Date.parse(new RegExp(`^(\\S+) ${word}`, 'm').exec(log)![1]!);
  return (timeOf('Committed') - timeOf('Changing')) / 1000 - STABLE_SECONDS;
}

export function timeBareChange(maxPods: number): number {
  const client = join(LAB_DIR, 'state/pki/apiserver-kubelet-client');
  const script = `TIMEFORMAT=%R; exec 2>&1; time {
    lab/lab.sh exec node1 sh -c 'echo KUBELET_EXTRA_ARGS=--max-pods=${maxPods} >/etc/default/kubelet; systemctl restart kubelet'
    until curl -sk --noproxy '*' --cert "$0.crt" --key "$0.key" https://10.77.0.11:10250/configz | grep -q '"maxPods":${maxPods},'
    do sleep 0.02; done; }`;
  return Number(lab(['run', 'bash', '-c', script, client]));
}

/** Seconds from killing a kubelet on trial until one answers with the old configuration. */
function timeRestore(hasAgent: boolean): number {
  submit(hasAgent ? 91 : 92, 60);
  onNode('until [ -s /run/nodetailor/on-trial ]; do sleep 0.1; done; sleep 2');
  if (!hasAgent) lab(['kubectl', 'delete', ...AGENTS, '--cascade=foreground']);
  const seconds = onNode(`TIMEFORMAT=%R; exec 2>&1; time {
    kill -KILL "$(</run/nodetailor/on-trial)"; sleep 0.1
    until busybox wget -qO /dev/null http://127.0.0.1:10248/healthz 2>/dev/null; do sleep 0.02; done; }
    ! grep -q 'maxPods: 9' /run/nodetailor/conf.d/zz-nodetailor.conf`);
  return Number(seconds);
}

/** `pattern` picks the process among the node's Node.js ones. */
async function idleFigures(what: string, pattern: string): Promise<Figure[]> {
  const residentKilobytes = (status: string): number => Number(/VmRSS:\s*(\d+)/.exec(status)![1]);
  const pid = onNode(`pgrep -of '${pattern}'`).trim();
  const cpuSeconds = (): number =>
    Number(onNode(`cat /proc/${pid}/task/*/schedstat | awk '{ n += $1 } END { print n / 1e9 }'`));
  const bare = spawn(process.execPath, ['-e', 'setInterval(() => {}, 1e9)'], { env: CLEAN_ENVIRONMENT });
  const before = cpuSeconds();
  await sleep(IDLE_SECONDS * 1000);
  const share = (cpuSeconds() - before) / IDLE_SECONDS;
  const memory =
    residentKilobytes(onNode(`cat /proc/${pid}/status`)) /
    residentKilobytes(readFileSync(`/proc/${bare.pid}/status`, 'utf8'));
  bare.kill();
  return [
    { name: `${what}: memory / bare Node.js`, value: memory, unit: 'x', atMost: 1.4 },
    { name: `${what}: share of a core`, value: share * 100, unit: '%', atMost: 0.2 },
  ];
}

function idleAgentFigures(): Promise<Figure[]> {
  const spec = {
    nodeSelector: { matchLabels: { 'cri-resource-consume': 'true' } },
    kubelet: { config: { maxPods: 70 } },
    rollout: { stableFor: '1s' },
  };
  const profile = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: 'bench' }, spec };
  lab(['run', process.execPath, CLI, 'apply', '-', '--yes', '--image', 'lab.local/node:1'], JSON.stringify(profile));
  return idleFigures('idle agent', '^node --max-semi-space-size=1 ');
}

export async function benchLive(): Promise<Figure[]> {
  if (!hasLab('Live changes')) return [];
  lab(['up', '1']);
  try {
    execFileSync('lab/node-image.sh', { stdio: 'pipe' });
    lab(['kubectl', 'label', 'node', 'node1', 'cri-resource-consume=true']);
    const bare = median([31, 32, 33, 34, 35].map(timeBareChange));
    const ours = median([41, 42, 43, 44, 45].map(timeChange));
    return [
      { name: 'a bare write, restart and /configz poll', value: bare, unit: ' s' },
      { name: 'start of a change to commit, less stableFor / that', value: ours / bare, unit: 'x', atMost: 2 },
      ...(await idleFigures('idle modify-kubelet pod', '^node -e')),
      { name: 'crash to old configuration, with the agent', value: timeRestore(true), unit: ' s', atMost: 5 },
      { name: 'crash to old configuration, without it', value: timeRestore(false), unit: ' s', atMost: 5 },
      ...(await idleAgentFigures()),
    ];
  } finally {
    lab(['down']);
  }
}
