// The `inspect` command: reads what the nodes run with, and compares them.
import type { Fleet } from '../../core/rollout/objects.ts';
import {
  hasFaults,
  inspectionOf,
  questionsOf,
  type Inspection,
  type NodeFacts,
} from '../../core/inspect/inspection.ts';
import { isWindows } from '../../core/inspect/node.ts';
import { settledFacts, type Reading } from '../../core/inspect/reading.ts';
import { parseVersion } from '../../core/values/version.ts';
import { hasStatus, type Client } from '../../kube/client.ts';
import { nodesWithAgents } from '../../cluster/client/read-nodes.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { printJson } from '../common/terminal.ts';
import { formatInspection } from './print-inspection.ts';
import { probeAll, readAllConfigz, readRecords } from './read-nodes.ts';
import { selectNodes } from './select-nodes.ts';

interface Options extends ClusterFlags, OutputOption {
  selector?: string;
  probe?: boolean;
  kubeletVersion?: string;
  image: string;
}

type Sighting = Omit<NodeFacts, 'configz'>;

export async function run(names: string[], options: Options): Promise<ExitCode> {
  const inspection = await withCluster(options, (cluster) => inspect(cluster, names, options));
  if (options.output === 'json') printJson(inspection);
  else process.stdout.write(formatInspection(inspection));
  return hasFaults(inspection) ? EXIT.failed : EXIT.ok;
}

async function inspect({ client, context }: Cluster, names: string[], options: Options): Promise<Inspection> {
  const nodes = await selectNodes(client, names, options.selector);
  const { states, revisions } = await readRecords(client);
  const agents = states.size > 0 ? await nodesWithAgents(client) : new Set<string>();

  const reported = nodes.map((node): Sighting => {
    const state = states.get(node.name);
    return { node, state, inside: settledFacts(node, state, agents.has(node.name)) };
  });
  const sightings = options.probe ? await withProbes(client, reported, revisions, options) : reported;
  const answers = await readAllConfigz(client, nodes);
  const facts = sightings.map((sighting, index) => ({ ...sighting, configz: answers[index]! }));
  return inspectionOf(context, facts, parseVersion(options.kubeletVersion ?? ''), revisions);
}

/** An agent's report lacks only other profiles' sysctls and files, which an upgrade check can do without. */
async function withProbes(
  client: Client,
  sightings: readonly Sighting[],
  revisions: Fleet['revisions'],
  { kubeletVersion, image }: Options,
): Promise<Sighting[]> {
  const targets = sightings.filter(({ inside }) => !inside || kubeletVersion === undefined);
  const nodes = targets.map(({ node }) => node);
  const readings = await probeAll(client, nodes, image, questionsOf(sightings, revisions)).catch((error: Error) => {
    // Where every node has a report, the right to run probes is not needed.
    const isNeeded = targets.some(({ node, inside }) => !inside && node.isReady && !isWindows(node));
    if (isNeeded || !hasStatus(error, 403)) throw error;
    const refusal: Reading = { unread: `no probe could be started: ${error.message}` };
    return new Map(nodes.filter((node) => !isWindows(node)).map(({ name }) => [name, refusal]));
  });
  return sightings.map((sighting) => {
    const probed = readings.get(sighting.node.name);
    return { ...sighting, inside: sighting.inside ?? probed, probed };
  });
}
