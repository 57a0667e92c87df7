// Brings one running node to a set of profiles: wholly, or not at all. Every kind of agent drives this.
import { setTimeout as sleep } from 'node:timers/promises';
import { releaseOf, type Release } from '../core/kubelet/release.ts';
import { assess, type Assessment } from '../core/plan/assess.ts';
import type { HostFacts, Observation } from '../core/plan/facts.ts';
import { isEmptyState, RESCUE_COMMAND } from '../core/plan/host-state.ts';
import type { Drain } from '../core/plan/pod-safety.ts';
import type { Profile } from '../core/profile/profile.ts';
import { errorsIn, type Diagnostic } from '../core/values/diagnostic.ts';
import { discover } from './discover.ts';
import { Refusal, type Host } from './host.ts';
import { tryLock } from './lock.ts';
import { begin, blame, commit, isUnsettled, removeRemains, settle } from './transaction.ts';
import { PATIENCE_MS, runTrial, type Witness } from './trial.ts';

export interface Plan {
  facts: HostFacts;
  seen: Observation;
  assessment: Assessment;
}

export interface Order {
  /** For the node's own kubelet version. With none, the node goes back to how it was found. */
  profiles(release: Release, diagnostics: Diagnostic[]): Profile[];
  stableForMs: number;
  /** The host restores itself after this. */
  verifyTimeoutMs: number;
  drain: Drain;
  /** Asked for every node that could be read. False stops short of any write. */
  mayChange(plan: Plan): boolean;
  report(line: string): void;
}

export type Outcome =
  | { result: 'unchanged' | 'committed' | 'has-work' | 'busy' }
  /** Refused: nothing was written. Restored: the node is as it was. Stuck: it needs a person. */
  | { result: 'refused' | 'restored' | 'stuck'; reason: string };

/** A mistake in one of these shows only to the API server. */
const SERVING_SETTING = /^(authentication|authorization|tls|serverTLSBootstrap)/;
const RESCUE = `Run on the node: ${RESCUE_COMMAND}`;

/** Throws if the node cannot be read just now. Nothing has been written then, and it is safe to try again. */
export async function reconcile(host: Host, witness: Witness, order: Order): Promise<Outcome> {
  const release = await tryLock(host);
  if (!release) return { result: 'busy' };
  try {
    return await reconcileLocked(host, witness, order);
  } catch (error) {
    if (error instanceof Refusal) return { result: 'refused', reason: error.message };
    throw error;
  } finally {
    await release();
  }
}

async function reconcileLocked(host: Host, witness: Witness, order: Order): Promise<Outcome> {
  if (isUnsettled(host)) {
    order.report('Settling a change that an earlier agent left unfinished.');
    if (!settle(host)) return { result: 'stuck', reason: `An earlier change could not be undone. ${RESCUE}` };
  }

  const facts = discover(host);
  const seen = await witness.observe();
  const diagnostics: Diagnostic[] = [];
  const profiles = order.profiles(releaseOf(facts.machine.kubeletVersion), diagnostics);
  const assessment = assess(profiles, facts, seen, order.drain);
  diagnostics.push(...assessment.diagnostics);
  const plan = { facts, seen, assessment };
  const mayChange = order.mayChange(plan);

  const errors = errorsIn(diagnostics).map(describe);
  const { setAsideBecause } = facts.kubelet;
  const asksForSame = assessment.transaction?.files.length === 0;
  if (setAsideBecause !== undefined && profiles.length > 0 && (asksForSame || errors.length > 0)) {
    const reason = `The kubelet would not start with these settings, so the node runs without them: ${setAsideBecause}`;
    return { result: 'refused', reason };
  }
  if (errors.length > 0) return { result: 'refused', reason: errors.join(' ') };
  if (!assessment.transaction) {
    if (profiles.length === 0 && isEmptyState(facts.state)) removeRemains(host);
    return { result: 'unchanged' };
  }
  if (!mayChange) return { result: 'has-work' };

  for (const warning of diagnostics) order.report(`Warning: ${describe(warning)}`);
  return change(host, witness, order, plan);
}

function describe({ message, fix, code }: Diagnostic): string {
  return `${message} ${fix} [${code}]`;
}

async function change(host: Host, witness: Witness, order: Order, { facts, seen, assessment }: Plan): Promise<Outcome> {
  const patienceMs = Math.min(order.verifyTimeoutMs, PATIENCE_MS);
  const restarts = assessment.cost !== 'none';
  const isReachable = restarts && (await comesTrue(() => witness.isReachable(), patienceMs / 4));
  const serving = assessment.changes.find(({ name }) => SERVING_SETTING.test(name));
  if (serving && !isReachable) {
    throw new Refusal(
      `The API server cannot reach this kubelet now, so a change to ${serving.name} could not be verified.`,
    );
  }
  const before = { ...seen, isReachable };
  const about = assessment.summary.join('; ') || 'no value changes';
  order.report(
    `Changing, ${assessment.cost === 'none' ? 'with no restart' : 'with a restart of the kubelet'}: ${about}`,
  );
  begin(host, assessment.transaction!, about, order.verifyTimeoutMs);

  const release = releaseOf(facts.machine.kubeletVersion);
  const verdict = await runTrial({
    host,
    witness,
    assessment,
    release,
    before,
    stableForMs: order.stableForMs,
    deadlineMs: order.verifyTimeoutMs,
  });
  if (verdict.passed && commit(host)) {
    for (const caveat of verdict.caveats) order.report(caveat);
    order.report('Committed.');
    settle(host);
    return { result: 'committed' };
  }

  const reason = await blame(host, verdict.passed ? 'the deadline came first' : verdict.reason);
  if (!settle(host)) {
    return { result: 'stuck', reason: `The change could not be undone. ${RESCUE}\nIt failed because ${reason}` };
  }
  if (await comesTrue(() => witness.isHealthy(assessment.before), patienceMs)) {
    return { result: 'restored', reason: `The change was undone, because ${reason}` };
  }
  const advice = 'The old files are back, but the kubelet is not. See on the node: journalctl -u kubelet';
  return { result: 'stuck', reason: `${advice}\nThe change failed because ${reason}` };
}

async function comesTrue(ask: () => Promise<boolean>, limitMs: number): Promise<boolean> {
  const end = Date.now() + limitMs;
  while (!(await ask())) {
    if (Date.now() > end) return false;
    await sleep(250);
  }
  return true;
}
