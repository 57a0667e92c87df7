// The controller's writes about profiles: finalizers, revisions and status.
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import { EXPIRY_ANNOTATION, FINALIZER, PATHS } from '../../core/rollout/names.ts';
import type { ProfileObject, Revision } from '../../core/rollout/objects.ts';
import { statusOf } from '../../core/rollout/status/profile-status.ts';
import { authorshipOf } from '../../core/rollout/revisions/authorship.ts';
import { historyOf, nextRevision, obsoleteRevisions } from '../../core/rollout/revisions/revisions.ts';
import type { Rollout } from '../../core/rollout/rollouts.ts';
import { conditionOf, type ProfileStatus } from '../../core/rollout/status/status-schema.ts';
import { API_VERSION } from '../../core/k8s/kinds.ts';
import { sameJson, sortKeys, type Json } from '../../core/values/json.ts';
import { parseTime } from '../../core/values/time.ts';
import type { EventSpec } from '../../kube/events.ts';
import type { FleetCache } from '../shared/fleet-cache.ts';
import { announce, reportFailure, type Context } from './context.ts';
import type { ValueStore } from './value-store.ts';

/** A status in which only the counts have changed can wait this long. */
const COUNTS_EVERY_MS = 2000;

export class ProfileReconciler {
  private readonly writtenAt = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly cache: FleetCache,
    private readonly values: ValueStore,
  ) {}

  /** True if every profile is Ready, and says so. One profile's trouble does not hold up the others. */
  async reconcile(budgets: readonly RolloutBudget[]): Promise<boolean> {
    let isAtRest = true;
    for (const budget of budgets) {
      if (this.context.term.aborted) return false;
      try {
        if (!(await this.reconcileOne(budget))) isAtRest = false;
      } catch (error) {
        isAtRest = false;
        reportFailure(this.context, error, { name: budget.rollout.name }, 'cannot update the profile');
      }
    }
    return isAtRest;
  }

  async pruneRevisions(): Promise<void> {
    for (const { metadata } of obsoleteRevisions(this.cache.fleet)) {
      await this.context.client.delete(`${PATHS.revisions}/${metadata.name}`);
      this.cache.revisions.items.delete(metadata.name);
    }
  }

  private async reconcileOne(budget: RolloutBudget): Promise<boolean> {
    const { profile, isDeleting, needsRevision, revision } = budget.rollout;
    const finalizers = profile.metadata.finalizers ?? [];
    const hasFinalizer = finalizers.includes(FINALIZER);
    const expiry = parseTime(profile.metadata.annotations?.[EXPIRY_ANNOTATION]);
    if (!isDeleting && expiry > 0 && expiry < Date.now()) {
      await this.expire(profile);
    } else if (isDeleting && hasFinalizer && budget.members.length === 0) {
      const others = finalizers.filter((name) => name !== FINALIZER);
      await this.setFinalizers(profile, others);
      this.writtenAt.delete(profile.metadata.name);
    } else if (!isDeleting && !hasFinalizer && (needsRevision || revision)) {
      await this.setFinalizers(profile, [...finalizers, FINALIZER]);
    } else if (needsRevision) {
      await this.storeRevision(budget.rollout);
    } else {
      // An expiry comes with no event.
      return (await this.writeStatus(profile, statusOf(budget, Date.now()))) && expiry === 0;
    }
    return false;
  }

  /** The answer is left to the watch, since the profile may be gone with it. */
  private async setFinalizers({ metadata }: ProfileObject, finalizers: readonly string[]): Promise<void> {
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, finalizers } };
    await this.context.client.merge(`${PATHS.profiles}/${metadata.name}`, patch);
  }

  private async expire(profile: ProfileObject): Promise<void> {
    const { name, uid, resourceVersion } = profile.metadata;
    await this.context.client.delete(`${PATHS.profiles}/${name}`, { preconditions: { uid, resourceVersion } });
    this.announce(profile, {
      type: 'Normal',
      reason: 'Expired',
      message: 'The profile has reached its expiry time, so it is being deleted.',
    });
  }

  private async storeRevision({ profile, revision: newest, wanted }: Rollout): Promise<void> {
    const history = historyOf(profile, this.cache.fleet);
    // The copy's name was chosen for the revision after the one that the decision saw.
    if (history.at(-1)?.revision !== newest?.revision) return;
    const next = nextRevision(profile, history, wanted.values, authorshipOf(profile, history, wanted.values));
    if (wanted.copy) await this.values.store(wanted.copy);
    const stored = await this.context.client.create<Revision>(PATHS.revisions, next);
    this.cache.revisions.remember(stored);
    const { revision } = stored;
    this.context.metrics.actions.inc({ action: 'store-revision' });
    this.announce(profile, { type: 'Normal', reason: 'NewRevision', message: `Stored revision ${revision}.` });
  }

  private async writeStatus(profile: ProfileObject, status: ProfileStatus): Promise<boolean> {
    const { metadata, status: old = {} } = profile;
    if (sameJson(status as Json, old as Json)) return conditionOf(status, 'Ready')?.status === 'True';
    const isRecent = Date.now() - (this.writtenAt.get(metadata.name) ?? 0) < COUNTS_EVERY_MS;
    if (isRecent && withoutCounts(status) === withoutCounts(old)) return false;

    const path = `${PATHS.profiles}/${metadata.name}/status`;
    this.cache.profiles.remember(
      await this.context.client.replaceField(path, 'status', status, metadata.resourceVersion),
    );
    this.writtenAt.set(metadata.name, Date.now());
    this.context.metrics.actions.inc({ action: 'write-status' });

    const overridden = conditionOf(status, 'Overridden');
    if (overridden?.status === 'True' && overridden.message !== conditionOf(old, 'Overridden')?.message) {
      this.announce(profile, { type: 'Warning', reason: 'Overridden', message: overridden.message });
    }
    const ready = conditionOf(status, 'Ready');
    if (!ready) return false;
    const { reason, message } = ready;
    const hasChanged = reason !== conditionOf(old, 'Ready')?.reason || status.revision !== old.revision;
    const type = conditionOf(status, 'Degraded')?.status === 'True' ? 'Warning' : 'Normal';
    if (hasChanged) this.announce(profile, { type, reason, message });
    return false;
  }

  private announce({ metadata: { name, uid } }: ProfileObject, event: EventSpec): void {
    announce(this.context, { apiVersion: API_VERSION, kind: 'NodeProfile', name, uid }, event);
  }
}

function withoutCounts({
  observedGeneration,
  revision,
  halt,
  canary,
  zone,
  replaced,
  references,
  conditions = [],
}: ProfileStatus): string {
  const states = conditions.map(({ status, reason }) => `${status} ${reason}`);
  return [
    observedGeneration,
    revision,
    halt?.rollout,
    JSON.stringify(sortKeys({ canary, zone, replaced, references } as Json)),
    ...states,
  ].join();
}
