// The `status` command: shows how far each rollout has got.
import { downNodes } from '../../core/rollout/turn/broken-nodes.ts';
import { decide, type Decision } from '../../core/rollout/decide.ts';
import { PATHS } from '../../core/rollout/names.ts';
import { nodeValues, type AgentView } from '../../core/rollout/report/node-values.ts';
import type { Fleet, NodeState } from '../../core/rollout/objects.ts';
import { findCondition, nodeOverview, profileOverview } from '../../core/rollout/status/overview.ts';
import { SETBACKS } from '../../core/rollout/status/profile-status.ts';
import { RESCUE_COMMAND } from '../../core/change/host-state.ts';
import { closest } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { isControllerUp } from '../../cluster/install/install.ts';
import { findPodTrouble } from '../../cluster/client/pod-trouble.ts';
import { nodesWithAgents } from '../../cluster/client/read-nodes.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { printable, printJson, say } from '../common/terminal.ts';
import { returnedNodeWarnings, valueWarnings } from './advice.ts';
import { follow } from './follow.ts';
import { formatHistory } from './print-history.ts';
import { formatNode, formatProfile } from './print-status.ts';
import { formatValues } from './print-values.ts';
import { profileNamed } from './rolling-out.ts';

interface Options extends ClusterFlags, OutputOption {
  node?: string;
  history?: boolean;
  wait?: boolean;
  timeout: number;
}

export function run(name: string | undefined, options: Options): Promise<ExitCode> {
  return withCluster(options, async ({ client }) => {
    const cache = new FleetCache(client);
    const isInstalled = await cache.load();
    const names =
      name === undefined ? [...cache.fleet.profiles.keys()] : [profileNamed(name, cache.fleet).metadata.name];
    const problem =
      options.wait && names.length > 0 ? await follow(client, cache, names, { timeoutMs: options.timeout }) : undefined;

    const { fleet } = cache;
    const now = Date.now();
    const decision = decide(fleet, now);
    const budgets = decision.budgets.filter(({ rollout }) => names.includes(rollout.name));
    const returned = budgets.flatMap((budget) => returnedNodeWarnings(budget, options.node));
    const warnings = isInstalled
      ? [...(await findWarnings(client)), ...returned, ...valueWarnings(budgets, fleet)]
      : [];
    for (const warning of warnings) say(`Warning: ${printable(warning)}`);
    if (options.node !== undefined) return showNode(client, options.node, decision, fleet, options);

    const shown = budgets.map((budget) => ({ budget, overview: profileOverview(budget, fleet, now) }));
    const profiles = shown.map(({ overview }) => overview);
    const blocks = shown.map(({ budget, overview }) =>
      options.history ? formatHistory(overview, now) : formatProfile(overview, budget, now),
    );
    const nothing = isInstalled
      ? `The cluster has no profile${name ? ` ${name} any more` : ''}.\n`
      : 'nodetailor is not installed in this cluster.\n';
    if (options.output === 'json') printJson({ installed: isInstalled, warnings, profiles });
    else process.stdout.write(blocks.join('\n') || nothing);

    if (problem !== undefined) throw new Failure(problem.message.split('\n')[0]!, problem.exitCode);
    const isDegraded = profiles.some((each) => findCondition(each, 'Degraded').status === 'True');
    return isDegraded && !options.history ? EXIT.failed : EXIT.ok;
  });
}

/** Agents report only what is new, so an old report is worth something only while its agent runs. */
async function findWarnings(client: Client): Promise<string[]> {
  const [isUp, troubles] = await Promise.all([isControllerUp(client), findPodTrouble(client)]);
  const pods = troubles.slice(0, 5).map(({ node, message }) => (node ? `on ${node}, ${message}` : message));
  return isUp ? pods : ['the controller is not running, or is being replaced.', ...pods];
}

async function readAgent(client: Client, name: string): Promise<AgentView> {
  const [state, running] = await Promise.all([
    client.find<NodeState>(`${PATHS.states}/${name}`),
    nodesWithAgents(client),
  ]);
  return { report: state?.status?.report, isRunning: running.has(name) };
}

function unknownNode(name: string, { nodes }: Fleet): Failure {
  const meant = closest(name, nodes.keys());
  const hint = meant === undefined ? 'List the nodes with: kubectl get nodes' : `Did you mean ${meant}?`;
  return new Failure(`the cluster has no node ${printable(name)}. ${hint}`);
}

async function showNode(
  client: Client,
  name: string,
  { nodeStatuses }: Decision,
  fleet: Fleet,
  { output }: OutputOption,
): Promise<ExitCode> {
  if (!fleet.nodes.has(name)) throw unknownNode(name, fleet);
  const nodeStatus = nodeStatuses.find(({ node }) => node.metadata.name === name);
  if (!nodeStatus) {
    if (output === 'json') printJson({ node: null });
    else process.stdout.write(`No profile selects ${name}.\n`);
    return EXIT.ok;
  }
  const overview = nodeOverview(nodeStatus, fleet);
  const story = nodeValues(nodeStatus.node, nodeStatus.state, fleet, await readAgent(client, name));
  const { values, unknownBecause: valuesUnknownBecause } = story;
  if (output === 'json') printJson({ node: { ...overview, values, valuesUnknownBecause, rescue: RESCUE_COMMAND } });
  else process.stdout.write(formatNode(overview, nodeStatus, Date.now()) + formatValues(story));
  const isDown = nodeStatus.awaiting.some((rollout) => downNodes(rollout, [nodeStatus]).length > 0);
  return isDown || nodeStatus.isDenied || SETBACKS.includes(nodeStatus.phase) ? EXIT.failed : EXIT.ok;
}
