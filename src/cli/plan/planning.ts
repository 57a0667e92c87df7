// The plan, for `plan` and for the commands that show one before they act.
import type { Profile } from '../../core/profile/profile.ts';
import { hasReferences } from '../../core/profile/references.ts';
import type { ProfileObject, Revision } from '../../core/rollout/objects.ts';
import type { Minor } from '../../core/values/version.ts';
import type { Upgrade } from '../../core/inspect/inspection.ts';
import type { SurveyedNode } from '../../core/inspect/node.ts';
import { estimatePlan } from '../../core/preview/plan-estimate.ts';
import { planNode, quickVerdict } from '../../core/preview/plan-node.ts';
import { planProfile } from '../../core/preview/plan-profile.ts';
import type { FleetPlan, PlannedNode } from '../../core/preview/plan-types.ts';
import { planUpgrade } from '../../core/preview/plan-upgrade.ts';
import { planWindows } from '../../core/preview/plan-windows.ts';
import { withHoldIfRefused } from '../../core/preview/planned-waits.ts';
import { Predictor } from '../../core/preview/predict.ts';
import { propose, requestFaults, type NodePlanInput, type SurveyedFleet } from '../../core/preview/proposal.ts';
import { freshFacts, readingOfConfigz, type Reading } from '../../core/inspect/reading.ts';
import { unless, type Client } from '../../kube/client.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { listBudgets, listNodes, nodesWithAgents, podsByNode } from '../../cluster/client/read-nodes.ts';
import type { Cluster } from '../common/connect.ts';
import { Failure } from '../common/exit.ts';
import { counting, withProgress } from '../common/progress-bar.ts';
import { requireKnownFields } from './installed-schema.ts';
import { reportFaults } from './profile-files.ts';
import { reviewTaints } from './taint-review.ts';
import { probeAll, readAllConfigz } from '../inspect/read-nodes.ts';

interface PlanRequest {
  put: Profile[];
  /** The names of profiles to delete. */
  remove: string[];
  /** Profiles as they will be while they are being deleted. They need not be stored. */
  leaving?: readonly ProfileObject[];
  rollsBackTo?: Revision | undefined;
  /** With an image, nodes that have no agent are read through probes. */
  probeImage?: string | undefined;
  /** A later kubelet, for which the result is judged too. */
  upgradeTo?: Minor | undefined;
}

type JudgedPlan = FleetPlan & { upgrade?: Upgrade };

/** It fails for a profile that no node could take. What concerns one node is in that node's result. */
export function makePlan(cluster: Cluster, request: PlanRequest): Promise<JudgedPlan> {
  return withProgress('Planning: reading the cluster', () => planWith(cluster, request));
}

async function planWith({ client, context }: Cluster, request: PlanRequest): Promise<JudgedPlan> {
  const { fleet, installed } = await loadFleet(client, request.put);
  const missing = request.remove.find((name) => !fleet.profiles.has(name));
  if (missing !== undefined) throw new Failure(`there is no profile ${missing} in ${context}`);
  reportFaults(requestFaults(request, fleet));
  if (installed) await requireKnownFields(client, request.put);
  const { changes, inputs } = propose(request, fleet, Date.now());

  const agents = installed ? await nodesWithAgents(client) : new Set<string>();
  const planned = new Map<string, PlannedNode>();
  const readings = new Map<string, Reading>();
  const open: NodePlanInput[] = [];
  for (const input of inputs) {
    const { node, state } = input;
    const reported = freshFacts(node, state, agents.has(node.name));
    const verdict = quickVerdict(input, reported);
    if (verdict) planned.set(node.name, verdict);
    else open.push(input);
    if (reported) readings.set(node.name, reported);
  }

  const names = open.map(({ node }) => node.name);
  // Before the probes, which would count as pods.
  const [pods, budgets] = await Promise.all([podsByNode(client, names), open.length > 0 ? listBudgets(client) : []]);
  const { upgradeTo } = request;
  // A node that the profiles leave as it is still has to survive the upgrade.
  const toRead = upgradeTo === undefined ? open : inputs;
  const unreported = toRead.map(({ node }) => node).filter(({ name }) => !readings.has(name));
  for (const [name, reading] of await readDirectly(client, unreported, request.probeImage)) readings.set(name, reading);

  const predictor = new Predictor();
  await counting('Planning', open.length, (count) => {
    for (const input of open) {
      const { name } = input.node;
      planned.set(name, planNode(input, readings.get(name)!, { pods: pods.get(name)!, budgets }, predictor));
      count();
    }
  });
  const taints = await reviewTaints(client, { inputs, planned, nodes: fleet.nodes, pods, installed });
  for (const node of taints.refused) planned.set(node.name, node);
  const [now, isRollback] = [Date.now(), request.rollsBackTo !== undefined];
  const plan = {
    context,
    installed,
    totalNodes: fleet.nodes.size,
    profiles: changes.map((change) => ({
      ...planProfile(change, inputs, planned),
      ...planWindows(change, inputs, planned, { now, isRollback }),
    })),
    nodes: inputs.map(({ node }) => withHoldIfRefused(planned.get(node.name)!, node.hold)),
    ...(taints.warnings.length > 0 && { taintWarnings: taints.warnings }),
    ...(upgradeTo !== undefined && { upgrade: planUpgrade(inputs, readings, planned, upgradeTo) }),
  };
  return { ...plan, estimate: estimatePlan({ ...plan, inputs, isRollback }, now) };
}

/** The cache's own nodes are left unloaded: they lack the sizes that a plan needs. */
async function loadFleet(
  client: Client,
  put: readonly Profile[],
): Promise<{ fleet: SurveyedFleet; installed: boolean }> {
  const cache = new FleetCache(client, 'with reports');
  const ours = Promise.all([cache.profiles.load(), cache.revisions.load(), cache.states.load()]);
  const [loaded, nodes] = await Promise.all([unless(404, ours), listNodes(client)]);
  // A node may still have a revision that refers to something, after its profile has ceased to.
  const specs = [
    ...put.map(({ spec }) => spec.value),
    ...[...cache.revisions.items.values()].map(({ data }) => data.spec),
  ];
  if (specs.some(hasReferences)) await cache.sourceCache.loadIfAllowed();
  const fleet = { ...cache.fleet, nodes: new Map(nodes.map((node) => [node.name, node])) };
  return { fleet, installed: loaded !== undefined };
}

async function readDirectly(client: Client, nodes: SurveyedNode[], probeImage?: string): Promise<Map<string, Reading>> {
  if (probeImage !== undefined) return probeAll(client, nodes, probeImage);
  const answers = await readAllConfigz(client, nodes);
  return new Map(
    nodes.map((node, index) => {
      const answer = answers[index]!;
      return [node.name, 'config' in answer ? readingOfConfigz(node, answer.config) : answer];
    }),
  );
}
