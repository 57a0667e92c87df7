// `nodetailor audit` with no path: audits a cluster's nodes, read as `inspect` reads them.
import { auditedNodeOf } from '../../core/audit/from-facts.ts';
import type { AuditedNode } from '../../core/audit/audited-node.ts';
import { settledFacts, type Reading } from '../../core/inspect/reading.ts';
import { parseSelector } from '../../core/k8s/parse-selector.ts';
import { fewOf } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { nodesWithAgents } from '../../cluster/client/read-nodes.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printable, say } from '../common/terminal.ts';
import { probeAll, readAllConfigz, readRecords } from '../inspect/read-nodes.ts';
import { selectNodes } from '../inspect/select-nodes.ts';
import { report, type ReportOptions } from './report.ts';

export interface FleetOptions extends ReportOptions, ClusterFlags {
  selector?: string;
  probe?: boolean;
  image: string;
}

export async function auditFleet(options: FleetOptions): Promise<ExitCode> {
  const nodeSelector = options.selector ? parseSelector(options.selector) : undefined;
  // Without it, the profile would reach nodes that were not audited.
  if (options.selector && !nodeSelector && options.output === 'profile') {
    throw new Failure("-l cannot be written as a profile's nodeSelector: use =, !=, in or notin", EXIT.usage);
  }
  const { context, nodes, unprobed } = await withCluster(options, async (cluster) => ({
    context: cluster.context,
    ...(await readFleet(cluster.client, options)),
  }));
  if (options.output === 'text') process.stdout.write(`Context ${printable(context)}\n`);
  const code = report(nodes, { ...options, nodeSelector }, { context });
  if (unprobed.length === 0) return code;
  say(printable(`No probe could read ${fewOf(unprobed)}.`));
  return EXIT.failed;
}

export async function readFleet(
  client: Client,
  { selector, probe, image }: Pick<FleetOptions, 'selector' | 'probe' | 'image'>,
): Promise<{ nodes: AuditedNode[]; unprobed: string[] }> {
  const selected = await selectNodes(client, [], selector);
  const { states, revisions } = await readRecords(client);
  const agents = states.size > 0 ? await nodesWithAgents(client) : new Set<string>();
  // Also where an agent reports: a probe shows the node as it is at this moment.
  const probed = probe ? await probeAll(client, selected, image) : new Map<string, Reading>();
  const answers = await readAllConfigz(client, selected);
  const nodes = selected.map((node, index) => {
    const [state, reading] = [states.get(node.name), probed.get(node.name)];
    const reported = settledFacts(node, state, agents.has(node.name));
    const inside = reading && 'report' in reading ? reading : (reported ?? reading);
    return auditedNodeOf({ node, state, inside, configz: answers[index]! }, revisions);
  });
  return { nodes, unprobed: [...probed].filter(([, reading]) => 'unread' in reading).map(([name]) => name) };
}
