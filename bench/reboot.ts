// A change of kernel arguments through the controller, on the lab's VM node.
import { execFile, execFileSync } from 'node:child_process';
import { promisify } from 'node:util';
import type { NodeState } from '../src/core/rollout/objects.ts';
import { cordonsDuring } from '../test/real/support/cordon-watch.ts';
import { hasLab, lab } from './lab.ts';
import { CLI, type Figure } from './measure.ts';

const VM = 'vm1';
const IMAGE = ['--image', 'lab.local/node:1'];
const STABLE_SECONDS = 5;

async function apply(change: object): Promise<void> {
  const rollout = { reboot: 'Auto', stableFor: `${STABLE_SECONDS}s`, soak: '0s', verifyTimeout: '5m' };
  const spec = { nodeSelector: { matchLabels: { pool: 'a' } }, ...change, rollout };
  const profile = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: 'workers' }, spec };
  const running = promisify(execFile)('lab/lab.sh', ['run', process.execPath, CLI, 'apply', '-', '--yes', ...IMAGE]);
  running.child.stdin?.end(JSON.stringify(profile));
  await running;
}

/** Seconds beyond `stableFor`, from the end of the drain, when the turn is approved, until the node is uncordoned. */
async function timeCordon(): Promise<number> {
  const cordons = await cordonsDuring(VM, () => apply({ kernelArguments: [`lab.mark=${Date.now()}`] }));
  const { spec } = JSON.parse(lab(['kubectl', 'get', 'nodestate', VM, '-o', 'json'])) as NodeState;
  const uncordoned = cordons.at(-1);
  if (!uncordoned || !spec.approved) throw new Error('the node was not drained');
  return (uncordoned.at - Date.parse(spec.approved.at)) / 1000 - STABLE_SECONDS;
}

function timeBareReboot(): number {
  const start = performance.now();
  lab(['reboot', VM]);
  return (performance.now() - start) / 1000;
}

function startLab(): void {
  lab(['up', '1']);
  execFileSync('lab/node-image.sh', { stdio: 'pipe' });
  // Before the VM joins, so that the controller runs on the other node.
  lab(['run', process.execPath, CLI, 'install', ...IMAGE]);
  execFileSync('lab/vm-node.sh', ['up'], { stdio: 'pipe' });
  lab(['kubectl', 'label', 'node', VM, 'pool=a']);
}

/** With REUSE_LAB set, it uses the lab that the reboot tests left up. */
export async function benchReboot(): Promise<Figure[]> {
  if (!hasLab('Reboots')) return [];
  const isOwnLab = !process.env.REUSE_LAB;
  try {
    if (isOwnLab) startLab();
    const ours = await timeCordon();
    const bare = timeBareReboot();
    return [
      { name: 'a bare reboot to Ready', value: bare, unit: ' s' },
      { name: 'time cordoned, less the drain and stableFor / that', value: ours / bare, unit: 'x', atMost: 1.5 },
    ];
  } finally {
    if (isOwnLab) lab(['down']);
  }
}
