// The `inspect` command: reads what the nodes run with, and compares them.
import type { NodeState } from '../../core/rollout/objects.ts';
import { hasFaults, inspectionOf, type Inspection } from '../../core/inspect/inspection.ts';
import type { SurveyedNode } from '../../core/inspect/node.ts';
import { freshFacts, type Reading } from '../../core/inspect/reading.ts';
import { parseVersion } from '../../core/values/version.ts';
import { hasStatus, unless, type Client } from '../../kube/client.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { listNodes, nodesWithAgents } from '../../cluster/client/read-nodes.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { printable, printJson } from '../common/terminal.ts';
import { formatInspection } from './print-inspection.ts';
import { probeAll, readAllConfigz } from './read-nodes.ts';

interface Options extends ClusterFlags, OutputOption {
  selector?: string;
  probe?: boolean;
  kubeletVersion?: string;
  image: string;
}

export async function run(options: Options): Promise<ExitCode> {
  const inspection = await withCluster(options, (cluster) => inspect(cluster, options));
  if (options.output === 'json') printJson(inspection);
  else process.stdout.write(formatInspection(inspection));
  return hasFaults(inspection) ? EXIT.failed : EXIT.ok;
}

async function inspect({ client, context }: Cluster, options: Options): Promise<Inspection> {
  const nodes = await selectNodes(client, options.selector);
  const states = await readStates(client);
  const agents = states.size > 0 ? await nodesWithAgents(client) : new Set<string>();

  const inside = new Map<string, Reading>();
  for (const node of nodes) {
    const facts = freshFacts(node, states.get(node.name), agents.has(node.name));
    if (facts) inside.set(node.name, facts);
  }
  if (options.probe) {
    const unreported = nodes.filter(({ name }) => !inside.has(name));
    for (const [name, reading] of await probeAll(client, unreported, options.image)) inside.set(name, reading);
  }
  const answers = await readAllConfigz(client, nodes);
  const facts = nodes.map((node, index) => ({ node, configz: answers[index]!, inside: inside.get(node.name) }));
  return inspectionOf(context, facts, parseVersion(options.kubeletVersion ?? ''));
}

async function selectNodes(client: Client, selector: string | undefined): Promise<SurveyedNode[]> {
  const nodes = await listNodes(client, selector).catch((error: Error) => {
    if (!hasStatus(error, 400)) throw error;
    throw new Failure(`-l is not a label selector: ${printable(error.message)}`, EXIT.usage);
  });
  if (nodes.length > 0) return nodes;
  throw new Failure(selector ? `no node matches ${printable(selector)}` : 'the cluster has no nodes');
}

/** Empty without nodetailor, or without the permission: /configz still answers. */
async function readStates(client: Client): Promise<ReadonlyMap<string, NodeState>> {
  const { states } = new FleetCache(client, 'with reports');
  await unless(403, unless(404, states.load()));
  return states.items;
}
