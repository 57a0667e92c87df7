// Whether the gates of some profiles pass for one node just now.
import type { GateSpec } from '../../profile/gate-schema.ts';
import { own } from '../../values/json.ts';
import type { NodeView } from '../objects.ts';
import type { Rollout } from '../rollouts.ts';
import { isRollingBack } from '../waits/rolling-back.ts';
import { faultOfGate, FRESH_FOR_MS, needsReading, type GateFault } from './reading.ts';

export interface GateVerdict {
  /** `unread`: nothing is known to fail, but there is no fresh reading. */
  kind: GateFault['kind'] | 'unread' | 'passed';
  message: string;
  /** When the oldest reading behind it began; 0 if that is not known. */
  at: number;
}

/** The verdict on several gates is the first of these that any of them has. */
const PRECEDENCE: readonly GateVerdict['kind'][] = ['invalid', 'unreadable', 'unread', 'failing', 'passed'];
const UNREAD: GateVerdict = { kind: 'unread', message: 'the controller has yet to read the gates', at: 0 };

/** The way back never waits for gates, since it may be what mends them. */
export function isWayBack(rollout: Rollout): boolean {
  return rollout.isDeleting || isRollingBack(rollout);
}

export function isGating(rollout: Rollout): boolean {
  return rollout.settings.gates.length > 0 && !isWayBack(rollout);
}

export function hasInvalidGates({ faults }: Rollout): boolean {
  return faults.some(({ path }) => path.includes('rollout.gates'));
}

export function isFault({ kind }: GateVerdict): boolean {
  return kind !== 'passed' && kind !== 'unread';
}

export function verdictOn(node: NodeView, rollouts: readonly Rollout[], now: number): GateVerdict {
  const verdicts = rollouts.filter(isGating).flatMap((rollout) => {
    const found = verdictsOf(rollout, node, now);
    return rollouts.length === 1
      ? found
      : found.map((each) => ({ ...each, message: `${rollout.name}: ${each.message}` }));
  });
  const [gravest] = PRECEDENCE.flatMap((kind) => verdicts.filter((each) => each.kind === kind));
  if (gravest && isFault(gravest)) return gravest;
  if (gravest?.kind !== 'unread') {
    return { kind: 'passed', message: '', at: Math.min(now, ...verdicts.map(({ at }) => at)) };
  }
  // A known failure says more than that the rest is unread, but must not count as a whole reading.
  const failing = verdicts.find(({ kind }) => kind === 'failing');
  return failing ? { ...failing, at: 0 } : gravest;
}

function verdictsOf(rollout: Rollout, node: NodeView, now: number): GateVerdict[] {
  if (hasInvalidGates(rollout)) return [{ kind: 'invalid', message: 'rollout.gates is invalid', at: 0 }];
  const { gates } = rollout.settings;
  const ofConditions = gates.flatMap((gate, index) => conditionVerdict(gate, index, node, now) ?? []);
  return needsReading(gates) ? [...ofConditions, readVerdict(rollout, node, now)] : ofConditions;
}

function conditionVerdict(gate: GateSpec, index: number, node: NodeView, at: number): GateVerdict | undefined {
  if (!gate.nodeCondition) return undefined;
  const { type, status } = gate.nodeCondition;
  const found = own(node.conditions, type);
  if (found?.toLowerCase() === status.toLowerCase()) return undefined;
  const finding: GateFault =
    found === undefined
      ? { kind: 'unreadable', message: `the node has no condition ${type}` }
      : { kind: 'failing', message: `${type} is ${found}, not ${status}` };
  return { ...faultOfGate(gate, index, finding), at };
}

function readVerdict({ gateReading, settings }: Rollout, { metadata: { name } }: NodeView, now: number): GateVerdict {
  if (!gateReading) return UNREAD;
  const { time, fault, nodes, omitted } = gateReading;
  const at = time && now - time.endedAt <= FRESH_FOR_MS ? time.startedAt : 0;
  if (fault) return { ...fault, at };
  const failure = nodes.get(name);
  if (failure !== undefined) return { kind: 'failing', message: failure, at };
  if (omitted) return { kind: 'failing', message: `a podsReady gate fails on ${nodes.size + omitted} nodes`, at };
  const isCovered = nodes.has(name) || !settings.gates.some(({ podsReady }) => podsReady);
  return at > 0 && isCovered ? { kind: 'passed', message: '', at } : UNREAD;
}
