import { PATHS } from '../../core/fleet/names.ts';
import { settingsOf } from '../../core/fleet/settings.ts';
import { confirm } from '../common/confirm.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import type { ExitCode } from '../common/exit.ts';
import { makePlan } from '../survey/planning.ts';
import { finishRollout, loadProfile, retryNote, showPlan, type RolloutOptions } from './rolling-out.ts';

interface Options extends ClusterFlags, RolloutOptions {
  yes?: boolean;
}

export function run(name: string, options: Options): Promise<ExitCode> {
  return withCluster(options, async (cluster) => {
    const { client } = cluster;
    const { profile } = await loadProfile(client, name);
    const plan = await makePlan(cluster, { put: [], remove: [name] });
    showPlan(plan, options);
    const effect = settingsOf(profile.spec?.rollout).keepsChanges
      ? 'leave its changes on the nodes'
      : 'restore its nodes';
    await confirm(`Delete ${name}, and ${effect}?`, options.yes);

    const path = `${PATHS.profiles}/${name}`;
    if (profile.metadata.deletionTimestamp) {
      await client.merge(path, { metadata: { annotations: retryNote(profile, profile.spec ?? {}) } });
    } else {
      await client.delete(path, { preconditions: { uid: profile.metadata.uid } });
    }
    const metadata = { ...profile.metadata, deletionTimestamp: new Date().toISOString() };
    return finishRollout(client, [{ ...profile, metadata }], options, plan);
  });
}
