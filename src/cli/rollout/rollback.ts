// The `rollback` command: stores an earlier revision's spec again, and follows its rollout.
import type { ProfileObject, Revision } from '../../core/rollout/objects.ts';
import { holdNote } from '../../core/rollout/revisions/held-values.ts';
import { historyOf, profileOf } from '../../core/rollout/revisions/revisions.ts';
import { abandonedNote, rollbackTarget } from '../../core/rollout/revisions/rollbacks.ts';
import { hasUnplannedNodes } from '../../core/preview/plan-profile.ts';
import { storeProfile } from '../../cluster/client/store-profile.ts';
import { confirm } from '../common/confirm.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printJson, say } from '../common/terminal.ts';
import { makePlan } from '../plan/planning.ts';
import { numberedRevision } from './numbered-revision.ts';
import { refuseIfOwned } from './ownership.ts';
import {
  costNote,
  disruptionIn,
  finishRollout,
  loadProfile,
  retryNote,
  showPlan,
  type RolloutOptions,
} from './rolling-out.ts';

interface Options extends ClusterFlags, RolloutOptions {
  to?: number;
  dryRun?: boolean;
  yes?: boolean;
  force?: boolean;
}

export function run(name: string, options: Options): Promise<ExitCode> {
  return withCluster(options, async (cluster) => {
    const { profile, fleet } = await loadProfile(cluster.client, name);
    if (profile.metadata.deletionTimestamp) throw new Failure(`${name} is being deleted, so it cannot be rolled back`);
    if (!options.dryRun) await refuseIfOwned(cluster.client, [name], 'rollback', options.force);
    const history = historyOf(profile, fleet);
    const target = options.to === undefined ? lastGood(profile, history) : numberedRevision(name, options.to, history);
    const { rollout } = profile.spec ?? {};
    const spec = { ...target.data.spec, ...(rollout && { rollout }) };

    say(`${options.dryRun ? 'This would roll' : 'Rolling'} ${name} back to revision ${target.revision}.`);
    if (target.data.values && target.data.values.secret !== history.at(-1)?.data.values?.secret) {
      say(
        "The nodes get that revision's own values. Its Secrets and ConfigMaps are not edited: " +
          'what they hold rolls out once it changes, or the profile is applied again.',
      );
    }
    const plan = await makePlan(cluster, { put: [profileOf({ name }, spec)], remove: [], rollsBackTo: target });
    for (const planned of plan.profiles) {
      const { from, to } = planned.revision;
      planned.undo = from === undefined || from === to ? undefined : `nodetailor rollback ${name} --to ${from}`;
    }
    showPlan(plan, options);
    if (options.dryRun) {
      if (options.output === 'json') printJson({ result: 'planned', plan, profiles: [] });
      return hasUnplannedNodes(plan) ? EXIT.failed : EXIT.ok;
    }
    const disruption = disruptionIn(plan);
    if (disruption) await confirm(`${disruption}, and roll back?`, options.yes);

    const notes = {
      ...costNote(plan, spec, profile.metadata),
      ...retryNote(profile, spec),
      ...abandonedNote(profile, history, target),
      ...holdNote(history, target),
    };
    const submission = { metadata: { name }, spec, notes, replaces: profile, rollbackTo: target.revision };
    const stored = await storeProfile(cluster.client, submission);
    return finishRollout(cluster.client, [stored], { ...options, ignoresUntouchedNodes: true }, plan);
  });
}

function lastGood(profile: ProfileObject, history: readonly Revision[]): Revision {
  const target = rollbackTarget(profile, history);
  if (target) return target;
  const { name } = profile.metadata;
  throw new Failure(
    `${name} has no earlier revision that every node took, and that nobody rolled back from. ` +
      `Choose one with --to, from: nodetailor status ${name} --history. ` +
      `To put its nodes back as they were found: nodetailor delete ${name}`,
  );
}
