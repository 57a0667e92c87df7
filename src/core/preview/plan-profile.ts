// What happens to one profile of a request, and in which order its nodes change.
import { overridesIn, type NodeGroup } from '../rollout/status/overrides.ts';
import { pauseReasonOf } from '../rollout/pausing.ts';
import { selects } from '../rollout/rollouts.ts';
import { maxUnavailableOf, compareInQueue } from '../rollout/settings.ts';
import { isFailure, resultOf } from '../rollout/turn/turn-state.ts';
import { sameJson, type Json } from '../values/json.ts';
import type { FleetPlan, PlannedNode, PlannedProfile } from './plan-types.ts';
import type { NodePlanInput, ProfileChange } from './proposal.ts';
import { isHeldBack, stopsRollout } from './planned-waits.ts';
import { byZone } from './plan-zones.ts';

export function planProfile(
  change: ProfileChange,
  inputs: readonly NodePlanInput[],
  nodes: ReadonlyMap<string, PlannedNode>,
): PlannedProfile {
  const { before, after } = change;
  const { name, settings, isDeleting } = after;
  const members = inputs.filter(({ changes }) => changes.includes(change));
  const queue = members.flatMap(({ node, state }) => {
    const cost = nodes.get(node.name)?.cost;
    return cost ? [{ node, name: node.name, cost, hasFailedBefore: isFailure(resultOf(state)) }] : [];
  });
  const waits = (node: string): number => Number(isHeldBack(nodes.get(node)));
  const inOrder = queue.sort((a, b) => waits(a.name) - waits(b.name) || compareInQueue(a, b)).map(({ node }) => node);
  const zoned = settings.topologyKey === undefined ? undefined : byZone(inOrder, settings.topologyKey);
  return {
    name,
    action: actionOf(change),
    revision: { from: before?.revision?.revision, to: isDeleting ? undefined : after.revision?.revision },
    selectedNodes: members.filter(({ node }) => selects(after, node)).length,
    keepsChanges: isDeleting && settings.keepsChanges,
    paused: settings.paused,
    pauseReason: pauseReasonOf(after.profile),
    ...(before?.settings.paused && !settings.paused && { resumes: true }),
    mayDrain: settings.consentsToDrain,
    reboot: settings.reboot === 'Never' ? undefined : settings.reboot,
    order: {
      nodes: zoned?.zones.flatMap((zone) => zone.nodes) ?? inOrder.map((node) => node.name),
      canary: settings.canary,
      soakSeconds: settings.soakMs / 1000,
      maxUnavailable: maxUnavailableOf(settings, members.length),
      ...zoned,
    },
    undo: undoOf(change),
    ...overridesIn(name, groupsOf(members, nodes)),
  };
}

function groupsOf(members: readonly NodePlanInput[], planned: ReadonlyMap<string, PlannedNode>): NodeGroup[] {
  const groups = new Map<string, NodeGroup>();
  for (const { node, hash, desired } of members) {
    const { name, kubeletVersion } = node;
    const isRefused = planned.get(name)?.result === 'refused';
    const key = [hash, kubeletVersion, isRefused].join();
    const group = groups.get(key) ?? { profiles: desired.profiles, kubeletVersion, isRefused, nodes: [] };
    group.nodes.push(name);
    groups.set(key, group);
  }
  return [...groups.values()];
}

function actionOf({ before, after }: ProfileChange): PlannedProfile['action'] {
  if (after.isDeleting) return 'delete';
  if (!before) return 'create';
  return sameJson(before.profile.spec as Json, after.profile.spec as Json) ? 'none' : 'update';
}

function undoOf({ after }: ProfileChange): string | undefined {
  // Repairing drift leaves nothing to take back.
  if (after.isDeleting || after.isGood) return undefined;
  return `nodetailor ${after.lastGood ? 'rollback' : 'delete'} ${after.name}`;
}

export function hasUnplannedNodes({ nodes }: FleetPlan): boolean {
  return nodes.some((node) => stopsRollout(node) || node.result === 'unknown');
}

/** Whether applying the plan would write anything. */
export function hasPendingChanges({ profiles, nodes }: FleetPlan): boolean {
  return profiles.some(({ action }) => action !== 'none') || nodes.some(({ result }) => result === 'change');
}
