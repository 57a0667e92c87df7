// The steps of a turn that have to ask the cluster first. Each returns the NodeState's next spec, if it has one.
import { setTimeout as sleep } from 'node:timers/promises';
import { describeLeftovers } from '../../core/fleet/drain-rules.ts';
import type { StateSpec } from '../../core/fleet/node-state.ts';
import type { NodeState } from '../../core/fleet/objects.ts';
import { SECRET_FIELD } from '../../core/plan/kubelet-changes.ts';
import { leavesInDrain } from '../../core/plan/pods.ts';
import { parseTime } from '../../core/values/time.ts';
import type { Client } from '../../kube/client.ts';
import { CONFIGZ_IS_OFF, readConfigz } from '../../kube/configz.ts';
import { budgetsInTheWay, evictPods } from '../../kube/drain.ts';
import { podsOn } from '../../kube/node.ts';

const CONFIGZ_TRIES = 4;
const CONFIGZ_PAUSE_MS = 1500;
/** Pods that take less than this to stop are no news. */
const USUAL_DRAIN_MS = 30_000;

export const INQUIRIES = {
  verify: { ask: verify, restMs: 500 },
  drain: { ask: drain, restMs: 1500 },
  'await-budgets': { ask: awaitBudgets, restMs: 5000 },
};

export type Inquiry = keyof typeof INQUIRIES;

async function verify(client: Client, { metadata, spec, status }: NodeState): Promise<StateSpec | undefined> {
  const trial = status?.trial;
  if (!trial) return undefined;
  let configz = await readConfigz(client, metadata.name);
  for (let tries = 1; typeof configz === 'string' && configz !== CONFIGZ_IS_OFF && tries < CONFIGZ_TRIES; tries++) {
    await sleep(CONFIGZ_PAUSE_MS);
    configz = await readConfigz(client, metadata.name);
  }
  const isAsked = ([field]: [string, unknown]): boolean => trial.fields.includes(field) && field !== SECRET_FIELD;
  const reading =
    typeof configz === 'string'
      ? { unread: configz }
      : { config: Object.fromEntries(Object.entries(configz).filter(isAsked)) };
  return { ...spec, confirmed: { trial: trial.id, at: new Date().toISOString(), ...reading } };
}

async function drain(client: Client, { metadata, spec }: NodeState): Promise<StateSpec | undefined> {
  const { blockedBy: old, ...turn } = spec.turn!;
  const { left, obstacles } = await evictPods(client, metadata.name);
  if (left.length === 0) return { ...spec, turn, approved: { turn: turn.id, at: new Date().toISOString() } };

  const isSlow = Date.now() - parseTime(turn.at) > Math.min(USUAL_DRAIN_MS, turn.drainTimeoutMs / 2);
  const blockedBy = obstacles.join('; ') || (isSlow ? describeLeftovers(left) : undefined);
  return blockedBy === old ? undefined : { ...spec, turn: { ...turn, ...(blockedBy && { blockedBy }) } };
}

/** After a drain has timed out, the node goes back in the queue once another could get further. */
async function awaitBudgets(client: Client, { metadata, spec }: NodeState): Promise<StateSpec | undefined> {
  const { blockedBy = '', gaveUpAt, drainTimeoutMs } = spec.turn!;
  const pods = (await podsOn(client, metadata.name, 'cached')).filter(leavesInDrain);
  const isOneStuck = pods.some((pod) => pod.metadata.deletionTimestamp);
  if (isOneStuck || (await budgetsInTheWay(client, pods)).length > 0) return undefined;
  const mayHaveCleared = blockedBy.startsWith('budget') || Date.now() > parseTime(gaveUpAt) + drainTimeoutMs;
  return mayHaveCleared ? { desired: spec.desired } : undefined;
}
