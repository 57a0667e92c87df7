// The steps of a turn that have to ask the cluster first. Each returns the NodeState's next spec, if it has one.
import type { Action } from '../../core/rollout/decide.ts';
import type { Permits } from '../../core/k8s/drain-rules.ts';
import { afterEvictions, afterWaiting, drainStep, type DrainTerms } from '../../core/rollout/drain-step.ts';
import type { StateSpec } from '../../core/rollout/node-state.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { SECRET_FIELD } from '../../core/change/kubelet-changes.ts';
import { leavesInDrain } from '../../core/k8s/pods.ts';
import { ApiError, type Client } from '../../kube/client.ts';
import { CONFIGZ_IS_OFF, fetchConfigz } from '../../kube/configz.ts';
import { budgetsInTheWay, evictPods } from '../../kube/drain.ts';
import { podsOn } from '../../kube/node.ts';
import { retry } from '../../kube/retry.ts';

/** A kubelet's answer to /configz with `enableDebuggingHandlers: false`. */
const HANDLERS_ARE_OFF = 405;
const CONFIGZ_RETRIES = 3;
const CONFIGZ_PAUSE_MS = 1500;

/** How long each kind rests before it is made again for the same node. */
export const REST_MS = { verify: 500, drain: 1500, 'await-pods': 5000 };

export type AsyncAction = Extract<Action, { kind: keyof typeof REST_MS }>;

export function isAsyncAction(action: Action): action is AsyncAction {
  return action.kind in REST_MS;
}

export function runAsyncAction(client: Client, action: AsyncAction): Promise<StateSpec | undefined> {
  if (action.kind === 'verify') return verify(client, action.state);
  if (action.kind === 'drain') return drain(client, action.state, action.terms);
  return awaitPods(client, action.state, action.permits);
}

async function verify(client: Client, { metadata, spec, status }: NodeState): Promise<StateSpec | undefined> {
  const trial = status?.trial;
  if (!trial) return undefined;
  const reading = await readFields(client, metadata.name, trial.fields);
  return { ...spec, confirmed: { trial: trial.id, at: new Date().toISOString(), ...reading } };
}

type Reading = Omit<NonNullable<StateSpec['confirmed']>, 'trial' | 'at'>;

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

async function drain(client: Client, { metadata, spec }: NodeState, terms: DrainTerms): Promise<StateSpec | undefined> {
  const { turn } = spec;
  if (!turn) return undefined;
  const step = drainStep(spec, turn, await podsOn(client, metadata.name), terms, Date.now());
  if ('spec' in step) return step.spec;
  const obstacles = await evictPods(client, step.evict);
  return afterEvictions(spec, turn, { left: step.evict, obstacles }, Date.now());
}

async function awaitPods(
  client: Client,
  { metadata, spec }: NodeState,
  permits: Permits,
): Promise<StateSpec | undefined> {
  const pods = (await podsOn(client, metadata.name, 'cached')).filter(leavesInDrain);
  const hasTimedOut = spec.turn?.gaveUpAt !== undefined && !spec.turn.lacks;
  const budgets = hasTimedOut ? await budgetsInTheWay(client, pods) : [];
  return afterWaiting(spec, { pods, budgets }, permits, Date.now());
}
