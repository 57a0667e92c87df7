// Picks the nodes that may be loaded, and notes what they are.
import { PATHS } from '../core/rollout/names.ts';
import type { NodeState } from '../core/rollout/objects.ts';
import { leavesInDrain, somePods } from '../core/k8s/pods.ts';
import { redactConfig } from '../core/change/kubelet/secrets.ts';
import { whyTaken } from '../core/pressure/claim.ts';
import type { NodeResult } from '../core/pressure/result.ts';
import type { Summary } from '../core/pressure/summary.ts';
import { isWindows, surveyedNodeOf, type FullNodeObject, type SurveyedNode } from '../core/inspect/node.ts';
import { ONE, parseQuantity } from '../core/values/quantity.ts';
import { selectsNode } from '../core/k8s/selector.ts';
import { plural } from '../core/values/wording.ts';
import { unless, type Client } from '../kube/client.ts';
import { podsOn } from '../kube/node.ts';
import { listNodes, factsFromConfigz } from '../cluster/client/read-nodes.ts';

export type TestNode = Omit<NodeResult, 'repeats'>;

/** Stops a test before or while it runs, in words for its user. */
export class Unfit extends Error {}

/** The first `count` by name that are fit, so that a second run gets the same ones. */
export async function chooseNodes(
  client: Client,
  selector: string,
  count: number,
  allowWorkloads: boolean,
): Promise<SurveyedNode[]> {
  const matching = await listNodes(client, selector);
  if (matching.length === 0) throw new Unfit(`no node matches ${selector}`);
  const [chosen, objections]: [SurveyedNode[], string[]] = [[], []];
  for (const node of matching) {
    const objection = await objectionTo(client, node, allowWorkloads);
    if (objection) objections.push(`${node.name} ${objection}`);
    else if (chosen.push(node) === count) return chosen;
  }
  const reasons = objections.length > 0 ? `: ${objections.slice(0, 3).join('; ')}` : '';
  const advice = /runs /.test(reasons)
    ? '. The load may kill what runs there; to accept that, add --allow-workloads'
    : '';
  throw new Unfit(
    `the test needs ${plural(count, 'node')}, and ${selector} has ${chosen.length} to load${reasons}${advice}`,
  );
}

async function objectionTo(client: Client, node: SurveyedNode, allowWorkloads: boolean): Promise<string | undefined> {
  if (isWindows(node)) return 'is a Windows node';
  if (!node.isReady) return 'is not Ready';
  const taken = whyTaken(await client.get<FullNodeObject>(`${PATHS.nodes}/${node.name}`));
  if (taken !== undefined || allowWorkloads) return taken;
  if (!selectsNode({}, node.labels)) return 'runs the control plane';
  const workloads = (await podsOn(client, node.name)).filter(leavesInDrain);
  return workloads.length > 0 ? `runs ${somePods(workloads)}` : undefined;
}

export async function describeNode(client: Client, name: string): Promise<TestNode> {
  const object = await client.get<FullNodeObject>(`${PATHS.nodes}/${name}`);
  const node = surveyedNodeOf(object);
  const [configz, summary, state] = await Promise.all([
    factsFromConfigz(client, node),
    client.get<Summary>(`${PATHS.nodes}/${name}/proxy/stats/summary`).catch(() => undefined),
    unless(403, client.find<NodeState>(`${PATHS.states}/${name}`)),
  ]);
  const amount = (resource: string): number =>
    Number(parseQuantity(node.capacity[resource] ?? '0') ?? 0n) / Number(ONE);
  const kernel = object.status?.nodeInfo?.kernelVersion ?? '';
  return {
    name,
    software: {
      kubelet: node.kubeletBuild,
      runtime: node.runtimeVersion,
      kernel,
      image: node.osImage,
      architecture: node.architecture,
    },
    capacity: {
      memory: amount('memory'),
      cpu: amount('cpu'),
      disk: summary?.node.fs?.capacityBytes,
      pids: summary?.node.rlimit?.maxpid,
    },
    allocatable: node.allocatable,
    kubeletConfig: 'config' in configz ? redactConfig(configz.config) : null,
    profiles: Object.fromEntries((state?.status?.applied?.profiles ?? []).map((each) => [each.name, each.content])),
  };
}
