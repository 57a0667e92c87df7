import { COST_ANNOTATION } from '../../core/fleet/names.ts';
import type { ProfileObject, Revision } from '../../core/fleet/objects.ts';
import { historyOf, profileOf, specHash } from '../../core/fleet/revisions.ts';
import { listOf } from '../../core/values/wording.ts';
import { storeProfile } from '../../rollout/store-profile.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { Failure, type ExitCode } from '../common/exit.ts';
import { say } from '../common/terminal.ts';
import { makePlan } from '../survey/planning.ts';
import { finishRollout, loadProfile, retryNote, showPlan, type RolloutOptions } from './rolling-out.ts';

interface Options extends ClusterFlags, RolloutOptions {
  to?: number;
}

export function run(name: string, options: Options): Promise<ExitCode> {
  return withCluster(options, async (cluster) => {
    const { profile, fleet } = await loadProfile(cluster.client, name);
    if (profile.metadata.deletionTimestamp) throw new Failure(`${name} is being deleted, so it cannot be rolled back`);
    const history = historyOf(profile, fleet);
    const { revision, data } = options.to === undefined ? lastGood(profile, history) : numbered(options.to, history);
    const { rollout } = profile.spec ?? {};
    const spec = { ...data.spec, ...(rollout && { rollout }) };

    say(`Rolling ${name} back to revision ${revision}.`);
    const plan = await makePlan(cluster, { put: [profileOf({ name }, spec)], remove: [] });
    showPlan(plan, options);
    // Nobody is asked, so there is no cost to hold it to.
    const submission = {
      metadata: { name },
      spec,
      notes: { [COST_ANNOTATION]: '', ...retryNote(profile, spec) },
      replaces: profile,
    };
    return finishRollout(cluster.client, [await storeProfile(cluster.client, submission)], options, plan);
  });
}

/** A rollback that is run again while it is under way, or has halted, keeps its aim. */
function lastGood({ metadata, spec = {}, status }: ProfileObject, history: readonly Revision[]): Revision {
  const good = history.filter(({ revision }) => status?.goodRevisions?.includes(revision));
  const newest = history.at(-1);
  const isSettled = newest !== undefined && newest === good.at(-1) && specHash(newest.data.spec) === specHash(spec);
  const target = isSettled ? good.findLast(({ data }) => specHash(data.spec) !== specHash(spec)) : good.at(-1);
  if (target) return target;
  const advice = `To put its nodes back as they were found: nodetailor delete ${metadata.name}`;
  throw new Failure(`${metadata.name} has no earlier revision that every node took. ${advice}`);
}

function numbered(wanted: number, history: readonly Revision[]): Revision {
  const found = history.find(({ revision }) => revision === wanted);
  if (found) return found;
  const known = listOf(history.map(({ revision }) => String(revision))) || 'none';
  throw new Failure(`there is no revision ${wanted}. The stored ones are ${known}.`);
}
