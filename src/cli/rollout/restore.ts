// The first half of `uninstall --restore`: deletes all profiles as one change, and follows their nodes back.
import { decide } from '../../core/rollout/decide.ts';
import { profilesToDelete, RESTORE_ANNOTATION, RESTORING } from '../../core/rollout/leaving.ts';
import { PATHS } from '../../core/rollout/names.ts';
import type { Fleet, ProfileObject } from '../../core/rollout/objects.ts';
import type { FleetPlan } from '../../core/preview/plan-types.ts';
import { API_VERSION } from '../../core/k8s/kinds.ts';
import { plural } from '../../core/values/wording.ts';
import { unless, type Client } from '../../kube/client.ts';
import { until } from '../../kube/retry.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { confirm } from '../common/confirm.ts';
import type { Cluster } from '../common/connect.ts';
import { Failure } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { printable, say } from '../common/terminal.ts';
import { makePlan } from '../plan/planning.ts';
import { returnedNodeWarnings } from './advice.ts';
import { Caveats } from './caveats.ts';
import { follow } from './follow.ts';
import { refuseIfOwned } from './ownership.ts';
import { costNote, disruptionIn, retryNote, showPlan } from './rolling-out.ts';

export interface RestoreOptions extends OutputOption {
  yes?: boolean;
  force?: boolean;
  timeout: number;
}

const RELEASE_WAIT_MS = 60_000;
const KEPT_ARGUMENTS =
  ". If a deleted profile's kernel arguments are the cause, apply that profile again with rollout.reboot first";
const TRY_AGAIN = 'nodetailor is still installed. To go on, run again: nodetailor uninstall --restore';

/** Returns the nodes that were put back. It fails, with the installation intact, if one could not be. */
export async function restoreNodes(cluster: Cluster, fleet: Fleet, options: RestoreOptions): Promise<string[]> {
  const { client } = cluster;
  const leaving = profilesToDelete(fleet, Date.now());
  if (leaving.length === 0) return [];
  await refuseIfOwned(client, [...fleet.profiles.keys()], 'delete', options.force);
  const plan = await makePlan(cluster, { put: [], remove: [], leaving });
  showPlan(plan, options);
  // This record goes with the profiles.
  for (const budget of decide(fleet, Date.now()).budgets) {
    for (const warning of returnedNodeWarnings(budget)) say(`Warning: ${warning}`);
  }
  const refused = plan.nodes.filter(({ result }) => result === 'refused');
  if (refused.length > 0) {
    const advice = leaving.some(({ metadata }) => !fleet.profiles.has(metadata.name)) ? KEPT_ARGUMENTS : '';
    throw new Failure(`nothing was changed: ${plural(refused.length, 'node')} would refuse to be restored${advice}`);
  }
  const disruption = disruptionIn(plan);
  if (disruption) await confirm(`${disruption}, restore every node, and uninstall?`, options.yes);

  await deleteTogether(client, leaving, plan, fleet);
  const cache = new FleetCache(client);
  await cache.load();
  const caveats = new Caveats();
  const names = leaving.map(({ metadata }) => metadata.name);
  const problem = await follow(client, cache, names, {
    timeoutMs: options.timeout,
    onProgress: (budgets) => caveats.note(budgets),
  });
  if (problem !== undefined) throw new Failure(`${problem.message}\n${TRY_AGAIN}`, problem.exitCode);
  for (const line of caveats.warnings()) say(printable(line));
  // A canary keeps its agent through the soak, which may outlast its profile.
  await until(async () => {
    await cache.load();
    return decide(cache.fleet, Date.now()).nodeStatuses.every(({ isReleased }) => isReleased);
  }, RELEASE_WAIT_MS);
  return plan.nodes.filter(({ leaves }) => leaves.length > 0).map(({ name }) => name);
}

/** All are paused until the last is deleted, or a node that has several could restart once for each. */
export async function deleteTogether(
  client: Client,
  leaving: readonly ProfileObject[],
  plan: FleetPlan,
  { profiles }: Pick<Fleet, 'profiles'>,
): Promise<void> {
  const pathOf = ({ metadata }: ProfileObject): string => `${PATHS.profiles}/${metadata.name}`;
  for (const profile of leaving) {
    const { metadata, spec: whole = {} } = profile;
    const { name, finalizers } = metadata;
    const stored = profiles.get(name);
    const annotations = {
      [RESTORE_ANNOTATION]: 'true',
      ...costNote(plan, whole, metadata),
      ...retryNote(stored, whole),
    };
    const spec = { rollout: { ...RESTORING, paused: true } };
    const standIn = { apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name, annotations, finalizers }, spec };
    if (stored) await unless(404, client.merge(pathOf(profile), { metadata: { annotations }, spec }));
    else await client.create(PATHS.profiles, standIn);
  }
  for (const profile of leaving) await client.delete(pathOf(profile));
  for (const profile of leaving) await unless(404, client.merge(pathOf(profile), { spec: { rollout: RESTORING } }));
}
