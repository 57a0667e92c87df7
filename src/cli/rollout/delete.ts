// The `delete` command: plans, asks, deletes a profile and follows its nodes back.
import { decide } from '../../core/rollout/decide.ts';
import { PATHS } from '../../core/rollout/names.ts';
import type { ProfileObject } from '../../core/rollout/objects.ts';
import { settingsOf } from '../../core/rollout/settings.ts';
import { unless } from '../../kube/client.ts';
import { confirm } from '../common/confirm.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { Failure, type ExitCode } from '../common/exit.ts';
import { say } from '../common/terminal.ts';
import { makePlan } from '../plan/planning.ts';
import { returnedNodeWarnings } from './advice.ts';
import { refuseIfOwned } from './ownership.ts';
import { costNote, finishRollout, loadProfile, retryNote, showPlan, type RolloutOptions } from './rolling-out.ts';

interface Options extends ClusterFlags, RolloutOptions {
  yes?: boolean;
  force?: boolean;
}

export function run(name: string, options: Options): Promise<ExitCode> {
  return withCluster(options, async (cluster) => {
    const { client } = cluster;
    const { profile, fleet } = await loadProfile(client, name);
    await refuseIfOwned(client, [name], 'delete', options.force);
    const plan = await makePlan(cluster, { put: [], remove: [name] });
    showPlan(plan, options);
    // This record goes with the profile.
    const budgets = decide(fleet, Date.now()).budgets.filter(({ rollout }) => rollout.name === name);
    for (const warning of budgets.flatMap((budget) => returnedNodeWarnings(budget))) say(`Warning: ${warning}`);
    const effect = settingsOf(profile.spec?.rollout).keepsChanges
      ? 'leave its changes on the nodes'
      : 'restore its nodes';
    await confirm(`Delete ${name}, and ${effect}?`, options.yes);

    const path = `${PATHS.profiles}/${name}`;
    const { uid, generation, deletionTimestamp } = profile.metadata;
    const present = await client.find<ProfileObject>(path);
    if (present && (present.metadata.uid !== uid || present.metadata.generation !== generation)) {
      throw new Failure(`someone else changed ${name} after the plan was made. Run the command again.`);
    }
    const metadata = { ...profile.metadata, deletionTimestamp: new Date().toISOString() };
    const spec = profile.spec ?? {};
    // The limit goes first, so that no node is restored without it.
    const annotations = { ...costNote(plan, spec, metadata), ...(deletionTimestamp && retryNote(profile, spec)) };
    await unless(404, client.merge(path, { metadata: { annotations } }));
    if (!deletionTimestamp) await client.delete(path, { preconditions: { uid } });
    return finishRollout(client, [{ ...profile, metadata }], options, plan);
  });
}
