// The steps of a turn that have to ask the cluster first. Each returns the NodeState's next spec, if it has one.
import { podsToDrain } from '../../core/rollout/marks/mark-rules.ts';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Action } from '../../core/rollout/decide.ts';
import {
  afterEvictions,
  afterWaiting,
  dependsOnPods,
  drainStep,
  whileAwaitingPods,
  type DrainTerms,
} from '../../core/rollout/turn/drain-step.ts';
import { NO_TURN } from '../../core/rollout/turn/outside-turn.ts';
import type { PodOutcome, StateSpec, Turn } from '../../core/rollout/node-state.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { awaitsFirstTest } from '../../core/rollout/turn/test-pod-outcome.ts';
import { afterFirstTest, afterRetest } from '../../core/rollout/start/test-pod-rules.ts';
import { afterLookingAgain } from '../../core/rollout/waits/awaited-pods.ts';
import { SECRET_FIELD } from '../../core/change/kubelet/kubelet-changes.ts';
import { leavesInDrain } from '../../core/k8s/pods.ts';
import { ApiError, hasStatus, type Client } from '../../kube/client.ts';
import { CONFIGZ_IS_OFF, fetchConfigz } from '../../kube/configz.ts';
import { budgetsInTheWay, evictPods } from '../../kube/drain.ts';
import { podsOn } from '../../kube/node.ts';
import { retry } from '../../kube/retry.ts';
import { Superseded, TestPods } from './test-pods.ts';

/** A kubelet's answer to /configz with `enableDebuggingHandlers: false`. */
const HANDLERS_ARE_OFF = 405;
const CONFIGZ_RETRIES = 3;
const CONFIGZ_PAUSE_MS = 1500;
const KUBELET_ANSWER_MS = 5000;
/** After a boot, the node is Ready before its network plugin and kube-proxy have started. */
const AFTER_BOOT_MS = 120_000;

/** How long each kind rests before it is made again for the same node. */
export const REST_MS = { verify: 500, drain: 1500, 'await-pods': 5000, 'recheck-pods': 5000, retest: 5000 };

export type AsyncAction = Extract<Action, { kind: keyof typeof REST_MS }>;

export function isAsyncAction(action: Action): action is AsyncAction {
  return action.kind in REST_MS;
}

/** Such an action spends seconds waiting for a kubelet. */
export function runsTestPod({ kind, state: { spec, status } }: AsyncAction): boolean {
  if (kind === 'verify') return status?.trial?.testPod === true;
  return kind === 'retest' || (kind === 'drain' && spec.turn !== undefined && awaitsFirstTest(spec.turn));
}

export async function runAsyncAction(
  client: Client,
  action: AsyncAction,
  testPods = new TestPods(client),
): Promise<StateSpec | undefined> {
  const { state } = action;
  try {
    if (action.kind === 'verify') return await verify(client, testPods, state);
    if (action.kind === 'drain') return await prepare(client, testPods, state, action.terms);
    if (action.kind === 'await-pods') return await awaitPods(client, state, action);
    if (action.kind === 'recheck-pods') {
      return afterLookingAgain(
        state.spec,
        await podsOn(client, state.metadata.name, 'cached'),
        action.wait,
        Date.now(),
      );
    }
    return afterRetest(state.spec, await testPods.run(state, { goal: 'nothing' }), Date.now());
  } catch (error) {
    if (error instanceof Superseded) return undefined;
    throw error;
  }
}

async function verify(client: Client, testPods: TestPods, state: NodeState): Promise<StateSpec | undefined> {
  const { metadata, spec, status } = state;
  const trial = status?.trial;
  if (!trial) return undefined;
  if (trial.turn === NO_TURN) {
    // The soak counts from `at`, and `testPod` is the record of the latest change.
    const { at = new Date(0).toISOString(), testPod } = spec.confirmed ?? {};
    const reading = await readFields(client, metadata.name, trial.fields);
    return { ...spec, confirmed: { trial: trial.id, at, ...reading, ...(testPod && { testPod }) } };
  }
  const { before, reachedKubelet } = spec.turn?.testPod ?? {};
  const patienceMs = Math.min((spec.turn?.reboot?.timeoutMs ?? 0) / 4, AFTER_BOOT_MS);
  const request = { goal: before?.reached ?? 'nothing', patienceMs, isInTurn: true };
  const testPod = trial.testPod ? await testPods.run(state, request) : undefined;
  const isOfNoUse = trial.testPod && !reachedKubelet && trial.fields.length === 0;
  const reading = isOfNoUse ? NOT_REACHED : await readFields(client, metadata.name, trial.fields);
  const confirmed = { trial: trial.id, at: new Date().toISOString(), ...reading, ...(testPod && { testPod }) };
  return { ...spec, confirmed };
}

type Reading = Omit<NonNullable<StateSpec['confirmed']>, 'trial' | 'at'>;

const NOT_REACHED: Reading = { unread: 'the kubelet did not answer before the change', unreadReason: 'failed' };

/** Throws if the API server cannot be reached, since that says nothing about the kubelet. */
async function readFields(client: Client, node: string, fields: readonly string[]): Promise<Reading> {
  try {
    const configz = await retry(() => fetchConfigz(client, node), {
      retries: CONFIGZ_RETRIES,
      minTimeout: CONFIGZ_PAUSE_MS,
      shouldRetry: ({ error }) => error instanceof ApiError && error.status !== HANDLERS_ARE_OFF,
    });
    if (typeof configz === 'string') return { unread: configz, unreadReason: 'failed' };
    const asked = Object.entries(configz).filter(([field]) => fields.includes(field) && field !== SECRET_FIELD);
    return { config: Object.fromEntries(asked) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === HANDLERS_ARE_OFF) return { unread: CONFIGZ_IS_OFF, unreadReason: 'disabled' };
    return { unread: error.message, unreadReason: 'failed' };
  }
}

/** The test pod's outcome goes into the same write as the step that follows it. */
async function prepare(
  client: Client,
  testPods: TestPods,
  state: NodeState,
  terms: DrainTerms,
): Promise<StateSpec | undefined> {
  const { metadata, spec } = state;
  const { turn } = spec;
  if (!turn || !awaitsFirstTest(turn)) return drain(client, metadata.name, spec, terms);
  if (turn.waitsForPods) {
    // A node that has to wait anyway is spared the test pod.
    const waiting = whileAwaitingPods(spec, await podsOn(client, metadata.name, 'cached'), terms, Date.now());
    if (waiting) return waiting;
  }
  const [before, reachedKubelet] = await Promise.all([
    firstTest(testPods, state, turn),
    reachesKubelet(client, metadata.name),
  ]);
  const found = { before, ...(reachedKubelet !== undefined && { reachedKubelet }) };
  const tested = afterFirstTest(spec, turn, found, Date.now());
  return (await drain(client, metadata.name, tested, terms)) ?? tested;
}

async function firstTest(testPods: TestPods, state: NodeState, { testPod, skips }: Turn): Promise<PodOutcome> {
  const isUndoing = testPod?.rule === 'undoing';
  try {
    return await testPods.run(state, { goal: isUndoing || skips ? 'nothing' : 'service', isInTurn: true });
  } catch (error) {
    // What is being undone may have broken a webhook that holds every new pod up.
    if (!isUndoing || error instanceof Superseded) throw error;
    return { reached: 'nothing', cause: (error as Error).message, notCreated: true };
  }
}

/** `undefined` if this one request does not settle it. The agent then finds out for itself. */
async function reachesKubelet(client: Client, node: string): Promise<true | undefined> {
  const answered = new AbortController();
  const asking = fetchConfigz(client, node).then(
    (configz) => typeof configz !== 'string',
    (error: unknown) => hasStatus(error, HANDLERS_ARE_OFF),
  );
  const timeUp = sleep(KUBELET_ANSWER_MS, false, { signal: answered.signal }).catch(() => false);
  const isReached = await Promise.race([asking, timeUp]);
  answered.abort();
  return isReached || undefined;
}

async function drain(client: Client, node: string, spec: StateSpec, terms: DrainTerms): Promise<StateSpec | undefined> {
  const { turn } = spec;
  if (!turn) return undefined;
  const pods = dependsOnPods(turn) ? await podsOn(client, node) : [];
  const step = drainStep(spec, turn, pods, terms, Date.now());
  if ('spec' in step) return step.spec;
  const obstacles = await evictPods(client, step.evict);
  return afterEvictions(spec, turn, { left: step.evict, obstacles }, Date.now());
}

async function awaitPods(
  client: Client,
  { metadata, spec }: NodeState,
  { permits, onlyFor }: Pick<DrainTerms, 'permits' | 'onlyFor'>,
): Promise<StateSpec | undefined> {
  const pods = podsToDrain(await podsOn(client, metadata.name, 'cached'), onlyFor).filter(leavesInDrain);
  const hasTimedOut = spec.turn?.gaveUpAt !== undefined && !spec.turn.lacks;
  const budgets = hasTimedOut ? await budgetsInTheWay(client, pods) : [];
  return afterWaiting(spec, { pods, budgets }, permits, Date.now());
}
