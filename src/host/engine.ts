// Brings one running node to a set of profiles: wholly, or not at all. Every kind of agent drives this.
import { releaseOf, type Release } from '../core/kubelet/release.ts';
import { assess, type Assessment } from '../core/change/assess.ts';
import { inWords } from '../core/change/describe-change.ts';
import { checksOf } from '../core/change/effects.ts';
import type { HostFacts, Observation } from '../core/change/facts.ts';
import { isEmptyState, RESCUE_COMMAND } from '../core/change/host-state.ts';
import { FLAGS_ACTOR, withFlagsClaim, type Actor } from '../core/change/owners.ts';
import type { Drain } from '../core/change/pods/pod-safety.ts';
import type { Transaction } from '../core/change/steps.ts';
import { unappliedSettings } from '../core/change/kubelet/unapplied.ts';
import { STATE_PATH } from '../core/ensure/host-layout.ts';
import type { Profile } from '../core/profile/profile.ts';
import { errorsIn, type Diagnostic } from '../core/values/diagnostic.ts';
import { until } from '../kube/retry.ts';
import { baselineOf } from './baseline.ts';
import { committed, RESCUE, undone, type Outcome } from './outcome.ts';
import { recordContainerdStart } from './containerd.ts';
import { refuseUnsuitablePlatform } from './discover.ts';
import { examine } from './examine.ts';
import { Refusal, type Host } from './host.ts';
import { kubeletUnitOf } from './kubelet.ts';
import { tryLock } from './lock.ts';
import { mirrorChecks } from './mirror-checks.ts';
import { removeMirrorTests } from './mirror.ts';
import { bootPhase, stageReboot, withdrawReboot, type RebootTerms } from './reboot.ts';
import { begin, commit, failureOf, isUnsettled, removeRemains, settle } from './transaction.ts';
import { API_POLLING, PATIENCE_MS, runTrial, type NodeObserver } from './trial.ts';
import { isActive } from './unit-watch.ts';
import { keepUp, makePrivate } from './upkeep.ts';
import { verifyUndo } from './verify-undo.ts';

export interface Plan {
  facts: HostFacts;
  seen: Observation;
  assessment: Assessment;
}

export interface ApplyRequest {
  /** Whose change it is. Default: `cri modify-kubelet`'s. */
  actor?: Actor;
  /** For the node's own kubelet version. With none, what the actor owns goes back to how it was found. */
  profiles(release: Release, diagnostics: Diagnostic[]): Profile[];
  /** A rollback or a deletion. Default: whether there are no profiles. */
  isUndo?: boolean | undefined;
  /** The node is new, and a mirror that runs in the cluster may not be reachable from it yet. */
  isJoining?: boolean | undefined;
  stableForMs: number;
  /** The host restores itself after this. */
  verifyTimeoutMs: number;
  drain: Drain;
  /** Without them, a change that needs a reboot is refused. */
  reboot?: RebootTerms | undefined;
  /** Asked for every node that could be read. False stops short of any write but the upkeep of our own files. */
  mayChange(plan: Plan): boolean;
  report(line: string): void;
}

export type { Outcome };

/** A mistake in one of these shows only to the API server. */
const SERVING_SETTING = /^(authentication|authorization|tls|serverTLSBootstrap)/;

/** Throws if the node cannot be read just now. Nothing has been written then, and it is safe to try again. */
export async function reconcile(host: Host, observer: NodeObserver, request: ApplyRequest): Promise<Outcome> {
  let unlock: Awaited<ReturnType<typeof tryLock>>;
  try {
    refuseUnsuitablePlatform(host);
    unlock = await tryLock(host);
    return unlock ? await reconcileLocked(host, observer, request) : { result: 'busy' };
  } catch (error) {
    if (error instanceof Refusal) return { result: 'refused', reason: error.message };
    throw error;
  } finally {
    await unlock?.();
  }
}

async function reconcileLocked(host: Host, observer: NodeObserver, request: ApplyRequest): Promise<Outcome> {
  if (['leaving', 'on-trial', 'falling-back'].includes(bootPhase(host) ?? '')) return { result: 'busy' };
  if (isUnsettled(host)) {
    request.report('Cleaning up after a change that an earlier agent left unfinished.');
    removeMirrorTests(host);
    if (!settle(host)) return { result: 'stuck', reason: `An earlier change could not be undone. ${RESCUE}` };
  }

  tolerantly(request, () => makePrivate(host));
  const actor = request.actor ?? FLAGS_ACTOR;
  const found = await readHost(host, actor, observer);
  const seen = await observer.observe();
  const diagnostics: Diagnostic[] = [];
  const profiles = request.profiles(releaseOf(found.machine.kubeletVersion), diagnostics);
  const planFor = (read: HostFacts): Plan => {
    const claimed = withFlagsClaim(read, seen);
    return { facts: claimed, seen, assessment: assess(profiles, claimed, seen, request.drain) };
  };
  let plan = planFor(found);
  // The second round records what the first has put right.
  for (let round = 0; round < 2; round++) {
    const touches = errorsIn(diagnostics).length > 0 ? [] : plan.assessment.upkeep();
    if (touches.length === 0 && isEmptyState(plan.facts.state)) break;
    tolerantly(request, () => keepUp(host, touches));
    if (touches.length === 0) break;
    plan = planFor(await readHost(host, actor, observer));
  }
  const { facts, assessment } = plan;
  diagnostics.push(...assessment.diagnostics);
  const mayChange = request.mayChange(plan);

  const errors = errorsIn(diagnostics).map(describe);
  const unapplied = profiles.length > 0 && unappliedSettings(facts, assessment.transaction, errors.length > 0);
  if (unapplied) return { result: 'refused', reason: unapplied };
  const withWayOut = (reason: string): string =>
    profiles.length > 0 || reason.includes(RESCUE_COMMAND)
      ? reason
      : `${reason}\nOne command undoes all of nodetailor's changes. ${RESCUE}`;
  if (errors.length > 0) return { result: 'refused', reason: withWayOut(errors.join(' ')) };
  if (!assessment.transaction) {
    if (profiles.length === 0 && isEmptyState(facts.state)) removeRemains(host);
    return { result: 'unchanged' };
  }
  if (!mayChange) return { result: 'has-work' };

  for (const warning of diagnostics) request.report(`Warning: ${describe(warning)}`);
  const isUndo = request.isUndo ?? profiles.length === 0;
  const outcome = await change(host, observer, { ...request, isUndo }, plan, assessment.transaction);
  return 'reason' in outcome ? { ...outcome, reason: withWayOut(outcome.reason) } : outcome;
}

/** No change can be planned or verified without a kubelet, but the host's own script needs none. */
async function readHost(host: Host, actor: Actor, observer: NodeObserver): Promise<HostFacts> {
  try {
    return await examine(host, actor, observer);
  } catch (error) {
    if (error instanceof Refusal || !host.stat(STATE_PATH) || isActive(host, kubeletUnitOf(host))) throw error;
    const advice = `If it stays down, undo nodetailor's changes. ${RESCUE}`;
    throw new Error(`${(error as Error).message}. ${advice}`, { cause: error });
  }
}

/** A full disk must not keep a node from being looked at. What is left undone is tried again at the next look. */
function tolerantly(request: ApplyRequest, upkeep: () => void): void {
  try {
    upkeep();
  } catch (error) {
    request.report(`Warning: nodetailor's own files could not be brought up to date: ${(error as Error).message}`);
  }
}

function describe({ message, fix, code }: Diagnostic): string {
  return `${message} ${fix} [${code}]`;
}

async function change(
  host: Host,
  observer: NodeObserver,
  request: ApplyRequest,
  { facts, seen, assessment }: Plan,
  transaction: Transaction,
): Promise<Outcome> {
  const patienceMs = Math.min(request.verifyTimeoutMs, PATIENCE_MS);
  const checks = checksOf(assessment.effects);
  const isReachable =
    checks.has('reachable') && (await until(() => observer.isReachable(), patienceMs / 4, API_POLLING));
  const serving = assessment.changes.find(({ name }) => SERVING_SETTING.test(name));
  if (serving && !isReachable) {
    throw new Refusal(
      `The API server cannot reach this kubelet now, so a change to ${serving.name} could not be verified.`,
    );
  }
  const before = await baselineOf(host, assessment, transaction, { ...seen, isReachable });
  const about = assessment.items.map(inWords).join('; ') || 'no value changes';
  const { scrub, registries, containerd } = assessment;
  const present = (path: string): string | undefined => (containerd.beginsToReadMirrors ? undefined : host.read(path));
  const mirrors = request.isUndo || request.isJoining ? [] : mirrorChecks(registries, present);
  const release = releaseOf(facts.machine.kubeletVersion);
  const terms = { assessment, transaction, isUndo: request.isUndo === true, mirrors, before };
  if (transaction.boot) {
    if (!request.reboot) throw new Refusal('This change needs a reboot, which only a NodeProfile can allow.');
    const trial = { ...terms, kubeletVersion: facts.machine.kubeletVersion, stableForMs: request.stableForMs };
    if (stageReboot(host, trial, about, request.reboot)) request.report(`Prepared for the next boot: ${about}`);
    return { result: 'staged' };
  }

  // What waits for a reboot was planned for the node as it is now. Its agent stages it again.
  if (!withdrawReboot(host)) return { result: 'busy' };
  request.report(
    `Changing, ${transaction.restartsKubelet ? 'with a restart of the kubelet' : 'with no restart'}: ${about}`,
  );
  const daemon = facts.containerd();
  // Preparing a change alters the ctime of the files that it replaces.
  if (daemon && !daemon.startedWith) recordContainerdStart(host, assessment.before);
  begin(host, transaction, about, request.verifyTimeoutMs);

  const verdict = await runTrial({
    ...terms,
    host,
    observer,
    checks,
    release,
    stableForMs: request.stableForMs,
    deadlineMs: request.verifyTimeoutMs,
  });
  if (verdict.passed && commit(host)) {
    settle(host);
    return committed(host, terms, verdict, (line) => request.report(line));
  }

  const tooLate = { code: 'not-verified', reason: 'the last check passed too late' } as const;
  const failure = await failureOf(host, verdict.passed ? tooLate : verdict);
  const [cause, reason] = [failure.cause, scrub(failure.reason)];
  if (!settle(host)) {
    return { result: 'stuck', reason: `The change could not be undone. ${RESCUE}\nIt failed because ${reason}` };
  }
  const { fault, caveats } = await verifyUndo({ host, observer, assessment, transaction, before, patienceMs });
  if (daemon?.startedWith && transaction.restartsRuntime.length > 0 && fault === undefined) {
    recordContainerdStart(host, assessment.before, daemon.startedWith);
  }
  return undone(host, { cause, reason }, fault && scrub(fault), caveats);
}
