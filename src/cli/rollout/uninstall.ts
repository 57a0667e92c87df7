// The `uninstall` command: removes nodetailor from a cluster, unless nodes are still modified.
import { decide } from '../../core/rollout/decide.ts';
import { cachingResolver } from '../../core/rollout/desired-state.ts';
import type { NodeRolloutStatus } from '../../core/rollout/turn/node-status.ts';
import type { Fleet } from '../../core/rollout/objects.ts';
import { taintAsFound } from '../../core/rollout/marks/owned-marks.ts';
import { isInRebootTurn } from '../../core/rollout/turn/reboot-progress.ts';
import { RESCUE_COMMAND } from '../../core/change/host-state.ts';
import { fewOf, listOf, plural } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { isControllerUp } from '../../cluster/install/install.ts';
import { isHalfRemoved, removeInstallation } from '../../cluster/install/uninstall.ts';
import { findUserObjects } from '../../cluster/install/user-objects.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printable, printJson, say } from '../common/terminal.ts';
import { refuseHelmInstallation } from './helm-guard.ts';
import { DEFAULT_SETTINGS, manifestsFor } from './installing.ts';
import { restoreNodes, type RestoreOptions } from './restore.ts';

interface Options extends ClusterFlags, RestoreOptions {
  restore?: boolean;
  keepChanges?: boolean;
  keepTaints?: boolean;
}

const BY_HAND = `To undo them, run there: ${RESCUE_COMMAND}`;

export function run(options: Options): Promise<ExitCode> {
  return withCluster(options, (cluster) => uninstall(cluster, options));
}

export async function uninstall(cluster: Cluster, options: Options): Promise<ExitCode> {
  const { client } = cluster;
  const { restore = false, keepChanges = false, keepTaints = false } = options;
  await refuseHelmInstallation(client, 'uninstall');
  let fleet = await loadFleet(client, restore);
  const stranded = foundDedications(fleet);
  const restoredNodes = restore ? await restoreNodes(cluster, fleet, options) : undefined;
  if (restore) fleet = await loadFleet(client, restore);

  const held = decide(fleet, Date.now()).nodeStatuses.filter(({ isReleased }) => !isReleased);
  if (!keepChanges) refuseModified(held.filter(({ phase }) => restore || phase !== 'Kept'));
  await refuseRebooting(client, held);

  say('Removing the controller, the agents and their objects.');
  const dedicated = await dedicatedNodes(client);
  const left = await removeInstallation(client, manifestsFor(DEFAULT_SETTINGS), keepTaints);
  if (dedicated.nodes.length > 0) say(printable(taintNote(dedicated, keepTaints)));
  if (stranded.nodes.length > 0) say(printable(strandedNote(stranded)));
  if (left.length > 0) throw new Failure(`still being deleted: ${listOf(left)}. Run uninstall again to wait longer.`);

  const keptObjects = await findUserObjects(client);
  const keptNodes = held.map(({ node }) => node.metadata.name);
  if (options.output === 'json') {
    printJson({
      uninstalled: true,
      keptNodes,
      ...(keptObjects.length > 0 && { keptObjects }),
      ...(restoredNodes && { restoredNodes }),
      ...(dedicated.nodes.length > 0 && !keepTaints && { untaintedNodes: dedicated.nodes }),
    });
  } else {
    if (restoredNodes) process.stdout.write(`Restored ${plural(restoredNodes.length, 'node')}.\n`);
    process.stdout.write("Nothing of nodetailor's is left in the cluster.\n");
  }
  if (keptObjects.length > 0) {
    say(`The namespace stays, for your ${fewOf(keptObjects)}. To delete all that: kubectl delete namespace nodetailor`);
  }
  if (keptNodes.length > 0) say(`Changes were kept on ${plural(keptNodes.length, 'node')}. ${BY_HAND}`);
  return EXIT.ok;
}

/** Empty if a removal has begun. */
async function loadFleet(client: Client, isForRestore: boolean): Promise<Fleet> {
  const cache = new FleetCache(client);
  if (!(await isHalfRemoved(client))) {
    await cache.load();
  } else if (isForRestore) {
    const advice = `Finish it with "nodetailor uninstall". Nodes keep their changes. ${BY_HAND}`;
    throw new Failure(`a removal has begun, so no node can be restored from here. ${advice}`);
  } else {
    say(`Finishing a removal that had begun. Nodes keep their changes. ${BY_HAND}`);
  }
  return cache.fleet;
}

function refuseModified(modified: readonly NodeRolloutStatus[]): void {
  if (modified.length === 0) return;
  const names = [...new Set(modified.flatMap(({ awaiting }) => awaiting.map(({ name }) => name)))];
  const cause = names.length > 0 ? ` by ${listOf(names)}` : '';
  const advice =
    names.length > 0 ? 'Restore them with "nodetailor uninstall --restore"' : 'Wait until they are restored';
  const verb = modified.length === 1 ? 'is' : 'are';
  throw new Failure(
    `${plural(modified.length, 'node')} ${verb} still modified${cause}. ${advice}, or add --keep-changes.`,
  );
}

/** With nobody left to confirm its boot, such a node would take pods, and then reboot again without a drain. */
async function refuseRebooting(client: Client, held: readonly NodeRolloutStatus[]): Promise<void> {
  const rebooting = held.filter(({ phase, state }) => phase === 'Changing' && isInRebootTurn(state));
  if (rebooting.length === 0) return;
  const names = fewOf(rebooting.map(({ node }) => node.metadata.name));
  const fault = `a reboot is prepared or under way on ${names}`;
  if (await isControllerUp(client)) {
    throw new Failure(`${fault}. Set rollout.reboot to Never, and run this again once no node is Changing.`);
  }
  // No controller would act on a pause.
  say(`Warning: ${fault}. Nothing will confirm the new boot, so each will fall back with a second reboot.`);
}

interface Dedicated {
  nodes: string[];
  keys: string[];
}

/** Read from the Nodes, which still tell when the rest of the installation is half gone. */
async function dedicatedNodes(client: Client): Promise<Dedicated> {
  const { nodes } = new FleetCache(client);
  await nodes.load();
  const tainted = [...nodes.items.values()].filter(({ ourTaints }) => ourTaints.length > 0);
  return {
    nodes: tainted.map(({ metadata }) => metadata.name),
    keys: [...new Set(tainted.flatMap(({ ourTaints }) => ourTaints))],
  };
}

/** The taints of `dedicatedTo` that a node had before its profile, perhaps from `render`. They are not ours to remove. */
export function foundDedications(fleet: Fleet): Dedicated {
  const resolve = cachingResolver(fleet);
  const [nodes, keys] = [new Set<string>(), new Set<string>()];
  for (const [name, node] of fleet.nodes) {
    const { dedications } = resolve(fleet.states.get(name)?.status?.applied?.profiles ?? []).marks;
    for (const key of dedications.filter((each) => taintAsFound(node, each, 'NoSchedule'))) {
      nodes.add(name);
      keys.add(key);
    }
  }
  return { nodes: [...nodes], keys: [...keys] };
}

function strandedNote(stranded: Dedicated): string {
  const removals = stranded.keys.map((key) => `${key}:NoSchedule-`).join(' ');
  const advice = `nodetailor removes only taints that it added. To remove others: kubectl taint node NAME ${removals}`;
  return `${taintNote(stranded, true)}\n${advice}`;
}

function taintNote({ nodes, keys }: Dedicated, areKept: boolean): string {
  const [taints, where] = [`${keys.length === 1 ? 'taint' : 'taints'} ${listOf(keys)}`, fewOf(nodes)];
  return areKept
    ? `Warning: left the ${taints} on ${where}. New pods get no toleration from nodetailor, and need one of their own.`
    : `Removed the ${taints} from ${where}, since nodetailor adds no tolerations any more. Any pod may run there now.`;
}
