// The `apply` command: plans, asks, installs if need be, stores the profiles and follows their rollout.
import type { Command } from 'commander';
import { holdNote } from '../../core/rollout/revisions/held-values.ts';
import { PATHS, REREAD_ANNOTATION } from '../../core/rollout/names.ts';
import type { ProfileObject } from '../../core/rollout/objects.ts';
import { withStoredPause } from '../../core/rollout/pausing.ts';
import { historyOf } from '../../core/rollout/revisions/revisions.ts';
import { ABANDONED_ANNOTATION, abandonedNote } from '../../core/rollout/revisions/rollbacks.ts';
import { stopsRollout } from '../../core/preview/planned-waits.ts';
import { hasReferences } from '../../core/profile/references.ts';
import { sameJson, type Json } from '../../core/values/json.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { plural } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { findInstallation } from '../../cluster/install/install.ts';
import { storeProfile } from '../../cluster/client/store-profile.ts';
import { SourceCache } from '../../cluster/shared/source-cache.ts';
import { confirm } from '../common/confirm.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { Failure, type ExitCode } from '../common/exit.ts';
import { say } from '../common/terminal.ts';
import { makePlan } from '../plan/planning.ts';
import { readProfileFiles } from '../plan/profile-files.ts';
import { refuseHelmInstallation } from './helm-guard.ts';
import { describeInstallation, installationFor } from './install-notice.ts';
import { chosenImage, install, manifestsFor } from './installing.ts';
import { refuseIfOwned, wouldOverwrite } from './ownership.ts';
import { costNote, finishRollout, loadProfile, retryNote, showPlan, type RolloutOptions } from './rolling-out.ts';

interface Options extends ClusterFlags, RolloutOptions {
  yes?: boolean;
  probe?: boolean;
  force?: boolean;
  webhook: boolean;
}

export function run(paths: string[], options: Options, command: Command): Promise<ExitCode> {
  const files = readProfileFiles(paths);
  const profiles = files.map(({ profile }) => profile);
  return withCluster(options, async (cluster) => {
    const { client } = cluster;
    const presence = await findInstallation(client);
    const chosen = { ...chosenImage(command), ...(!options.webhook && { webhook: false }) };
    const specs = profiles.map(({ spec }) => spec.value);
    const { settings, isNeeded: installs } = installationFor(presence, chosen, specs);
    if (installs) await refuseHelmInstallation(client, 'install');
    const stored = await Promise.all(
      profiles.map(({ name }) => client.find<ProfileObject>(`${PATHS.profiles}/${name}`)),
    );
    const leaving = stored.find((each) => each?.metadata.deletionTimestamp)?.metadata.name;
    if (leaving) {
      throw new Failure(`${leaving} is being deleted. Wait for that with: nodetailor status ${leaving} --wait`);
    }
    const overwritten = files.filter((file, index) => wouldOverwrite(file, stored[index]));
    await refuseIfOwned(
      client,
      overwritten.map(({ profile }) => profile.name),
      'apply',
      options.force,
    );

    const plan = await makePlan(cluster, {
      put: profiles,
      remove: [],
      ...(options.probe && { probeImage: settings.image }),
    });
    showPlan(plan, options);
    const refusing = plan.nodes.filter(stopsRollout).length;
    if (refusing > 0) throw new Failure(`nothing was changed: ${plural(refusing, 'node')} would refuse this`);
    const isStored = profiles.every(({ spec }, index) =>
      sameJson(withStoredPause(spec.value, stored[index]) as Json, stored[index]?.spec as Json),
    );
    if (installs) say(describeInstallation(manifestsFor(settings), settings, specs));
    if (installs || !isStored || plan.nodes.some(({ result }) => result === 'change')) {
      await confirm(installs ? 'Install nodetailor and apply?' : 'Apply?', options.yes);
    }

    if (installs) await install(client, settings);
    const written: ProfileObject[] = [];
    for (const [index, { metadata, profile }] of files.entries()) {
      const [spec, replaces] = [profile.spec.value, stored[index]];
      const notes = {
        ...costNote(plan, spec, replaces?.metadata ?? { name: profile.name }),
        ...retryNote(replaces, spec),
        ...(await rollbackRecord(client, replaces)),
        ...holdNote([]),
        ...(hasReferences(spec) && (await rereadNote(client))),
      };
      written.push(await storeProfile(client, { metadata, spec, notes, replaces }));
    }
    return finishRollout(client, written, options, plan);
  });
}

/** Without the record, applying an earlier spec again would be taken for a rollback. */
async function rollbackRecord(client: Client, stored: ProfileObject | undefined): Promise<Labels> {
  if (!stored || stored.metadata.annotations?.[ABANDONED_ANNOTATION] !== undefined) return abandonedNote(stored, []);
  const { fleet } = await loadProfile(client, stored.metadata.name);
  return abandonedNote(stored, historyOf(stored, fleet));
}

/** Whoever may not read Secrets cannot see that one has just changed, and so has the controller look. */
async function rereadNote(client: Client): Promise<Labels> {
  const cache = new SourceCache(client);
  await cache.loadIfAllowed();
  return cache.sources ? {} : { [REREAD_ANNOTATION]: new Date().toISOString() };
}
