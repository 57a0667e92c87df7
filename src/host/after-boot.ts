// The agent's work after a reboot: the trial of the new boot, or a look at a node that has fallen back from it.
import { writeFileSync } from 'node:fs';
import { checksOf } from '../core/change/effects.ts';
import type { ArgumentsEdit } from '../core/change/kernel/kernel-arguments.ts';
import { HOME, RUN } from '../core/ensure/host-layout.ts';
import { endingByKubelet } from '../core/k8s/pods.ts';
import { releaseOf } from '../core/kubelet/release.ts';
import type { BootTrial } from './boot-record.ts';
import type { Host } from './host.ts';
import { committed, undone, type Outcome } from './outcome.ts';
import { bootPhase, fallbackCause, tidyLoader } from './reboot.ts';
import { failureOf, settle } from './transaction.ts';
import { runTrial, type NodeObserver, type Verdict } from './trial.ts';
import { verifyUndo } from './verify-undo.ts';

interface Listener {
  report(line: string): void;
  /** The last moment at which this agent is sure to run. */
  beforeFallback(): Promise<unknown>;
}

/** The trial ends before the host ends it, since only the agent knows what it was waiting for. */
const DEADLINE_MARGIN_MS = 20_000;
/** For a node that has only just booted. */
const FALLBACK_PATIENCE_MS = 180_000;

/** Without a trial, nobody wants the change any more. Returns nothing if the node falls back, which reboots it. */
export async function resumeTrial(
  host: Host,
  observer: NodeObserver,
  trial: BootTrial | undefined,
  listener: Listener,
): Promise<Outcome | undefined> {
  const [id = '', seconds = '0'] = (host.read(`${HOME}/pending/boot`) ?? '').trim().split(' ');
  writeFileSync(host.locate(`${RUN}/resumed`), '');
  const verdict = trial
    ? await judge(host, observer, trial, Number(seconds) * 1000)
    : failed('the rollout no longer waited for this boot');
  if (verdict.passed) {
    // The host keeps the boot as it settles, so that no restore can run at the same time.
    writeFileSync(host.locate(`${RUN}/confirmed`), id);
  } else {
    const { reason } = await failureOf(host, verdict);
    listener.report(`Falling back, because ${trial?.assessment.scrub(reason) ?? reason}`);
    await listener.beforeFallback();
  }
  const isKept = settle(host) && bootPhase(host) === undefined;
  if (!isKept || !trial || !verdict.passed) return undefined;
  tidyLoader(host);
  return committed(host, trial, verdict, (line) => listener.report(line));
}

function failed(reason: string): Verdict {
  return { passed: false, code: 'not-verified', reason };
}

async function judge(host: Host, observer: NodeObserver, trial: BootTrial, timeoutMs: number): Promise<Verdict> {
  const missing = missingArguments(host, trial.transaction.boot);
  if (missing.length > 0) return failed(`the new boot lacks the kernel arguments ${missing.join(' ')}`);
  const startedAt = Date.now() - Number.parseFloat(host.read('/proc/uptime') ?? '0') * 1000;
  const endsAt = startedAt + timeoutMs - DEADLINE_MARGIN_MS;
  // A reboot itself ends pods, and keeps out those whose devices are not there yet. Only a lack of room is the change's.
  const pods = (await observer.observe().catch(() => undefined))?.pods ?? [];
  const ended = pods.filter((pod) => !endingByKubelet(pod)?.reason.startsWith('OutOf'));
  return runTrial({
    ...trial,
    host,
    observer,
    before: { ...trial.before, pods: [...trial.before.pods, ...ended] },
    checks: checksOf(trial.assessment.effects),
    release: releaseOf(trial.kubeletVersion),
    deadlineMs: Math.max(0, endsAt - Date.now()),
    boot: { startedAt, endsAt },
  });
}

function missingArguments(host: Host, boot: ArgumentsEdit | undefined): string[] {
  const running = (host.read('/proc/cmdline') ?? '').trim().split(/\s+/);
  return (boot?.after ?? []).filter((word) => !running.includes(word));
}

/** Holds the node to what worked before the change, and says why it fell back. */
export async function verifyFallback(
  host: Host,
  observer: NodeObserver,
  trial: BootTrial | undefined,
): Promise<Outcome> {
  if (!trial) {
    // Without the record, the host's words could not be cleared of secrets.
    const failure = { cause: 'fell-back', reason: `the new boot was not confirmed (see ${HOME}/log)` } as const;
    return undone(host, failure, undefined, ['Not verified: that the node works as it did before.']);
  }
  const { scrub } = trial.assessment;
  const { fault, caveats } = await verifyUndo({ ...trial, host, observer, patienceMs: FALLBACK_PATIENCE_MS });
  return undone(
    host,
    { cause: 'fell-back', reason: scrub(fallbackCause(host).reason) },
    fault && scrub(fault),
    caveats,
  );
}
