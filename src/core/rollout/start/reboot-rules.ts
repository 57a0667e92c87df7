// The start rules that only a reboot has.
import { CONTROL_PLANE_ROLES } from '../../k8s/selector.ts';
import type { Blocker } from './blocker.ts';
import { repeatsOf } from './new-turn.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { Fleet, NodeView } from '../objects.ts';
import { isOverdue, openTurn, resultOf } from '../turn/turn-state.ts';

/** One node of the control plane, whether or not a profile selects it. */
export interface ControlPlaneNode {
  name: string;
  isReady: boolean;
  turn: 'reboot' | 'other' | undefined;
}

/** After this many repairs in a row, a drifted node is no longer rebooted. */
const MOST_REPAIRS = 2;

export function isControlPlane({ labels }: NodeView): boolean {
  return CONTROL_PLANE_ROLES.some((role) => role in labels);
}

export function controlPlaneOf({ nodes, states }: Fleet, now: number): ControlPlaneNode[] {
  return [...nodes.values()].filter(isControlPlane).map(({ metadata: { name }, isReady }) => {
    const state = states.get(name);
    const turn = openTurn(state);
    const node: ControlPlaneNode = { name, isReady, turn: undefined };
    if (turn?.cost === 'reboot') return { ...node, turn: 'reboot' };
    return turn && !isOverdue(state, now) ? { ...node, turn: 'other' } : node;
  });
}

interface Subject {
  nodeStatus: NodeRolloutStatus;
  controlPlane: readonly ControlPlaneNode[];
}

function peersOf({ nodeStatus: { node }, controlPlane }: Subject): ControlPlaneNode[] {
  return isControlPlane(node) ? controlPlane.filter(({ name }) => name !== node.metadata.name) : [];
}

/** With two of its nodes away, etcd may lose its quorum, and then no trial can be confirmed. */
export function controlPlaneIsBusy(subject: Subject): Blocker | undefined {
  const reboots = subject.nodeStatus.cost === 'reboot';
  const busy = peersOf(subject).find(({ turn }) => turn === 'reboot' || (reboots && turn !== undefined));
  if (!busy) return undefined;
  const message = `waiting for ${busy.name}, since control-plane nodes reboot one at a time`;
  return { reason: 'ControlPlaneBusy', message };
}

export function controlPlaneIsDown(subject: Subject): Blocker | undefined {
  if (subject.nodeStatus.cost !== 'reboot') return undefined;
  const down = peersOf(subject).find(({ isReady }) => !isReady);
  if (!down) return undefined;
  const message = `it is not rebooted while ${down.name}, another control-plane node, is not Ready`;
  return { reason: 'ControlPlaneDown', message };
}

/** Whatever keeps undoing the arguments must not keep the node rebooting. A retry is another attempt. */
export function rebootsKeepRepeating(input: { nodeStatus: NodeRolloutStatus; now: number }): Blocker | undefined {
  const { cost, state, governing } = input.nodeStatus;
  const last = state?.spec.turn;
  if (cost !== 'reboot' || last?.cost !== 'reboot' || resultOf(state)?.outcome !== 'committed') return undefined;
  const isSameAttempt = governing.every(({ id }) => last.rollouts.includes(id));
  if (!isSameAttempt || repeatsOf(input.nodeStatus, input.now) === 0) return undefined;
  if ((last.repeats ?? 0) < MOST_REPAIRS) return undefined;
  const message =
    'something keeps undoing its kernel arguments, so it is not rebooted again. Remove the cause, and apply the profile again';
  return { reason: 'KeepsDrifting', message };
}
