// Checks that a node whose change was undone works as it did before.
import type { Assessment } from '../core/change/assess.ts';
import type { Transaction } from '../core/change/steps.ts';
import { until } from '../kube/retry.ts';
import { readSysctl, type Baseline } from './baseline.ts';
import { runtimeStatus } from './cri.ts';
import type { Host } from './host.ts';
import { runtimeRegression } from './host-checks.ts';
import { API_POLLING, type NodeObserver } from './trial.ts';
import { isActive } from './unit-watch.ts';

interface Undo {
  host: Host;
  observer: NodeObserver;
  assessment: Assessment;
  transaction: Transaction;
  before: Baseline;
  patienceMs: number;
}

interface UndoVerdict {
  /** What is still broken, as a clause that can follow "The old files are back, but". */
  fault?: string;
  caveats: string[];
}

export async function verifyUndo(undo: Undo): Promise<UndoVerdict> {
  const { observer, before, patienceMs } = undo;
  const caveats = stuckSysctls(undo);
  const fault = await faultOnHost(undo);
  if (fault !== undefined) return { fault, caveats };

  // With no answer from the API server, nothing is known.
  let isReady: boolean | undefined;
  const ask = async (): Promise<boolean> => {
    isReady = (await observer.observe().catch(() => undefined))?.isReady;
    return isReady === true;
  };
  await until(ask, before.isReady ? patienceMs : 0, API_POLLING);
  if (isReady === false && before.isReady) return { fault: 'the node is not Ready.', caveats };
  if (isReady === false) caveats.push('The node is not Ready, and was not before the change.');
  if (isReady === undefined) caveats.push('Not verified: that the node is Ready, since the API server gave no answer.');

  const pod = await observer.testPod('undone');
  if (pod.result === 'broken') return { fault: `${pod.reason}.`, caveats };
  return { caveats: pod.result === 'unverified' ? [...caveats, pod.caveat] : caveats };
}

async function faultOnHost(undo: Undo): Promise<string | undefined> {
  const { host, observer, assessment, transaction, before, patienceMs } = undo;
  const comesTrue = (ask: () => boolean | Promise<boolean>): Promise<boolean> => until(ask, patienceMs, API_POLLING);
  const isNot = (what: string, unit: string): string => `${what} is not. See on the node: journalctl -u ${unit}`;

  for (const { name } of transaction.vitalUnits.filter(({ role }) => role === 'runtime')) {
    if (!(await comesTrue(() => isActive(host, name)))) return isNot('the container runtime', name);
  }
  let runtimeFault: string | undefined;
  await comesTrue(async () => {
    runtimeFault = runtimeRegression(before.runtime, await runtimeStatus(host, assessment.before))?.reason;
    return runtimeFault === undefined;
  });
  if (runtimeFault !== undefined) return `${runtimeFault}.`;
  if (!(await comesTrue(() => observer.isHealthy(assessment.before)))) return isNot('the kubelet', 'kubelet');
  for (const name of before.activeUnits) {
    if (!(await comesTrue(() => isActive(host, name)))) return isNot(`the unit ${name}`, name);
  }
  return undefined;
}

/** Some can be changed in one direction only. */
function stuckSysctls({ host, transaction }: Undo): string[] {
  return [...transaction.sysctls, ...transaction.triedSysctls]
    .filter(({ name, from, to }) => from !== undefined && readSysctl(host, name) === to)
    .map(
      ({ name, from, to }) => `The sysctl ${name} could not be set back to ${from}. It stays at ${to} until a reboot.`,
    );
}
