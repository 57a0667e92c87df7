// How long a plan's rollout would take if it began now.
import { estimateEnd, usualDurationMs, type EstimatedTurn } from '../rollout/status/estimate.ts';
import { isRollingBack } from '../rollout/waits/rolling-back.ts';
import { windowOfChange } from '../rollout/waits/window.ts';
import type { Rollout } from '../rollout/rollouts.ts';
import { zoneOf } from '../rollout/waits/topology.ts';
import { openingFinder } from '../rollout/waits/window-openings.ts';
import { formatTime } from '../values/time.ts';
import type { FleetPlan, PlannedEstimate, PlannedNode, PlannedProfile } from './plan-types.ts';
import type { NodePlanInput } from './proposal.ts';

/** For the controller and the agents to start, once their image is on the nodes. */
const INSTALL_MS = 15_000;
const AGENT_START_MS = 5000;

interface Draft extends Pick<FleetPlan, 'installed' | 'profiles' | 'nodes'> {
  /** In the order of `nodes`. */
  inputs: readonly NodePlanInput[];
  isRollback: boolean;
}

/** `undefined` if no node changes. Profiles roll out side by side, so the slowest decides. */
export function estimatePlan(draft: Draft, now: number): PlannedEstimate | undefined {
  const { installed, profiles, nodes, inputs, isRollback } = draft;
  const changing = nodes.flatMap((planned, index) => (planned.cost ? [{ planned, input: inputs[index]! }] : []));
  if (changing.length === 0) return undefined;
  const byName = new Map(changing.map((each) => [each.planned.name, each]));
  const lacksAgents = changing.some(({ input }) => !input.state);
  const start = now + (installed ? 0 : INSTALL_MS) + (lacksAgents ? AGENT_START_MS : 0);
  const openingOf = openingFinder(now);
  const goesBack = (rollout: Rollout): boolean =>
    isRollingBack(rollout) || (isRollback && profiles.some(({ name }) => name === rollout.name));

  const turnOf = (name: string, { topologyKey }: PlannedProfile['order']): EstimatedTurn => {
    const { planned, input } = byName.get(name)!;
    const change = { ...input.desired, node: input.node, state: input.state };
    return {
      durationMs: durationOf(planned, input),
      zone: topologyKey && zoneOf(input.node, topologyKey),
      nextOpening: openingOf((moment) => windowOfChange(change, input.hash, moment, goesBack)),
    };
  };
  let [end, endWithoutWindows] = [start, start];
  for (const { order } of profiles) {
    const turns = order.nodes.map((name) => turnOf(name, order));
    const pace = { canary: order.canary, soakMs: order.soakSeconds * 1000, maxUnavailable: order.maxUnavailable };
    const atAnyTime = turns.map(({ durationMs, zone }) => ({ durationMs, zone }));
    end = Math.max(end, estimateEnd(turns, pace, start));
    endWithoutWindows = Math.max(endWithoutWindows, estimateEnd(atAnyTime, pace, start));
  }
  const secondsUntil = (moment: number): number => Math.ceil((moment - now) / 1000);
  return {
    workSeconds: secondsUntil(endWithoutWindows),
    ...(end < Infinity && { seconds: secondsUntil(end), endsAt: formatTime(now + secondsUntil(end) * 1000) }),
    leavesOut: unknownWaits(changing, (rollout) => rollout.isDeleting || goesBack(rollout)),
  };
}

function durationOf({ cost, evictions, testPod }: PlannedNode, { desired, changes }: NodePlanInput): number {
  const rollouts = desired.governing.length > 0 ? desired.governing : changes.map(({ after }) => after);
  const stableForMs = Math.max(...rollouts.map(({ settings }) => settings.stableForMs));
  return usualDurationMs({ cost: cost!, evictsPods: evictions > 0, isOnlyMarks: testPod === undefined }, stableForMs);
}

/** Those of this plan's waits whose length nobody knows. */
function unknownWaits(
  changing: readonly { planned: PlannedNode; input: NodePlanInput }[],
  skipsGates: (rollout: Rollout) => boolean,
): string[] {
  const waits = new Set<string>();
  for (const { planned, input } of changing) {
    if (planned.blockedBy.length > 0) waits.add('blocked drains');
    if (planned.hold !== undefined) waits.add('held nodes');
    if (planned.awaitedPods?.length) waits.add('pods that have to end');
    if (planned.reboot?.mode === 'Signal') waits.add('signalled reboots');
    if (!input.node.isReady) waits.add('nodes that are not Ready');
    for (const { settings } of [...input.desired.selecting, ...input.desired.governing]) {
      if (settings.gates.length > 0 && !input.desired.governing.every(skipsGates)) waits.add('gates');
      if (settings.paused) waits.add('paused profiles');
    }
  }
  return [...waits].sort();
}
