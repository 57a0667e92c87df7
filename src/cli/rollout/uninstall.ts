// The `uninstall` command: removes nodetailor from a cluster, unless nodes are still modified.
import { decide } from '../../core/rollout/decide.ts';
import { RESCUE_COMMAND } from '../../core/change/host-state.ts';
import { fewOf, listOf, plural } from '../../core/values/wording.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { isHalfRemoved, removeInstallation } from '../../cluster/install/uninstall.ts';
import { findUserObjects } from '../../cluster/install/user-objects.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { printJson, say } from '../common/terminal.ts';
import { DEFAULT_SETTINGS, manifestsFor } from './installing.ts';

interface Options extends ClusterFlags, OutputOption {
  keepChanges?: boolean;
}

export function run(options: Options): Promise<ExitCode> {
  return withCluster(options, async ({ client }) => {
    const cache = new FleetCache(client);
    if (await isHalfRemoved(client)) {
      say(`Finishing a removal that had begun. Nodes keep their changes. To undo them, run there: ${RESCUE_COMMAND}`);
    } else {
      await cache.load();
    }
    const held = decide(cache.fleet, Date.now()).nodeStatuses.filter(({ isReleased }) => !isReleased);
    const modified = held.filter(({ phase }) => phase !== 'Kept');
    if (modified.length > 0 && !options.keepChanges) {
      const names = [...new Set(modified.flatMap(({ awaiting }) => awaiting.map(({ name }) => name)))];
      const cause = names.length > 0 ? ` by ${listOf(names)}` : '';
      const advice =
        names.length > 0 ? `Restore them with "nodetailor delete ${names[0]}"` : 'Wait until they are restored';
      const verb = modified.length === 1 ? 'is' : 'are';
      throw new Failure(
        `${plural(modified.length, 'node')} ${verb} still modified${cause}. ${advice}, or add --keep-changes.`,
      );
    }

    say('Removing the controller, the agents and their objects.');
    const left = await removeInstallation(client, manifestsFor(DEFAULT_SETTINGS));
    if (left.length > 0) throw new Failure(`still being deleted: ${listOf(left)}. Run uninstall again to wait longer.`);
    const keptObjects = await findUserObjects(client);
    const keptNodes = held.map(({ node }) => node.metadata.name);
    const kept = keptObjects.length > 0 ? { keptNodes, keptObjects } : { keptNodes };
    if (options.output === 'json') printJson({ uninstalled: true, ...kept });
    else process.stdout.write("Nothing of nodetailor's is left in the cluster.\n");
    if (keptObjects.length > 0) {
      say(
        `The namespace stays, for your ${fewOf(keptObjects)}. To delete all that: kubectl delete namespace nodetailor`,
      );
    }
    if (keptNodes.length > 0) {
      say(`Changes were kept on ${plural(keptNodes.length, 'node')}. To undo them, run there: ${RESCUE_COMMAND}`);
    }
    return EXIT.ok;
  });
}
