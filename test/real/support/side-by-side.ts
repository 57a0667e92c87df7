// Tries profiles on several lab nodes at once. Each node has a profile of its own, named after it.
import { beforeAll } from 'vitest';
import { apply, cli, IMAGE, profile, succeeds, tryApply } from './fleet.ts';
import { get, lab, onNode } from './lab.ts';
import { describeNode } from './working-node.ts';

const FIRST_REVISION = { files: [{ path: '/etc/first-revision', content: 'harmless\n' }] };

export function profileFor(node: string, spec: any): object {
  const nodeSelector = { matchLabels: { 'kubernetes.io/hostname': node } };
  return profile({ ...spec, nodeSelector, rollout: { soak: '1s', verifyTimeout: '30s', ...spec.rollout } }, node);
}

/** Gives each node a good first revision. Returns a function that runs a test on the next node to be free. */
export function useNodesSideBySide(nodes: string[]): (test: (node: string) => Promise<void>) => Promise<void> {
  beforeAll(async () => {
    await succeeds(cli(`install ${IMAGE.join(' ')}`));
    await Promise.all(nodes.map((node) => apply(profileFor(node, FIRST_REVISION))));
  });

  const free = [...nodes];
  const waiting: ((node: string) => void)[] = [];
  return async (test) => {
    const node = free.shift() ?? (await new Promise<string>((resolve) => waiting.push(resolve)));
    try {
      await test(node);
    } catch (error) {
      process.stderr.write(`${String(error)}\n${await describeNode(node)}`);
      await rescue(node).catch((failure) => process.stderr.write(`${node} was not rescued: ${failure}\n`));
      throw error;
    } finally {
      const next = waiting.shift();
      if (next) next(node);
      else free.push(node);
    }
  };
}

/** So that one broken node does not fail every later test. */
async function rescue(node: string): Promise<void> {
  const isUp = await onNode(node, 'systemctl -q is-active containerd && systemctl -q is-active kubelet').then(
    () => true,
    () => false,
  );
  if (isUp && (await tryApply(profileFor(node, FIRST_REVISION), '--timeout 40s')).status === 0) return;
  await apply(profileFor(node, FIRST_REVISION), '--no-wait');
  await onNode(node, 'sh /var/lib/nodetailor/restore.sh');
  await lab(['reboot', node]);
}

export type Outcome = 'refused by check' | 'refused by the node' | 'undone' | 'applied' | 'unfinished';

/** Checks and applies a spec. The outcome comes from exit codes and the node's own record, not from messages. */
export async function tryOn(node: string, spec: object): Promise<{ outcome: Outcome; said: string }> {
  const document = profileFor(node, spec);
  const lastResult = async () => (await get(`nodestate ${node}`)).status.result;
  const [before, checked] = await Promise.all([lastResult(), cli('check -', document)]);
  const { status, all: said } = await tryApply(document);
  const result = await lastResult();

  if (status === 0) return { outcome: 'applied', said };
  if (status !== 1 || said.includes('not finished after')) return { outcome: 'unfinished', said };
  if (result.turn === before.turn || result.outcome === 'refused') {
    return { outcome: checked.status === 1 ? 'refused by check' : 'refused by the node', said };
  }
  return { outcome: result.outcome === 'restored' ? 'undone' : 'unfinished', said };
}
