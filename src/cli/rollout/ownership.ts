// Keeps commands from writing a profile that Flux, Argo CD or Helm would write back.
import type { Labels } from '../../core/k8s/selector.ts';
import type { Profile } from '../../core/profile/profile.ts';
import { PATHS } from '../../core/rollout/names.ts';
import type { ProfileObject } from '../../core/rollout/objects.ts';
import { withStoredPause } from '../../core/rollout/pausing.ts';
import { ownerOf, type OwnedMetadata, type ProfileOwner } from '../../core/rollout/revisions/profile-owner.ts';
import { sameJson, type Json } from '../../core/values/json.ts';
import type { Client } from '../../kube/client.ts';
import { Failure } from '../common/exit.ts';
import { printable, say } from '../common/terminal.ts';

const INSTEAD = {
  apply: 'Change the profile',
  rollback: 'Revert the change',
  delete: 'Remove the profile',
  pause: 'Set spec.rollout.paused to true',
  resume: 'Remove spec.rollout.paused',
};

const TOOLS: Record<ProfileOwner['tool'], { where: string; undoes: string }> = {
  Flux: { where: 'in the source that Flux reads', undoes: 'its next reconciliation' },
  'Argo CD': { where: 'in the source that Argo CD reads', undoes: 'its next sync' },
  Helm: { where: 'in the chart or its values, and run helm upgrade', undoes: 'the next helm upgrade' },
};

interface Filed {
  metadata: { labels?: Labels | undefined; annotations?: Labels | undefined };
  profile: Profile;
}

/** To apply what is stored already only confirms its plan, or asks for a retry. */
export function wouldOverwrite({ metadata, profile }: Filed, stored: ProfileObject | undefined): boolean {
  if (!stored) return false;
  const differs = (field: 'labels' | 'annotations'): boolean =>
    Object.entries(metadata[field] ?? {}).some(([key, value]) => stored.metadata[field]?.[key] !== value);
  return (
    !sameJson(withStoredPause(profile.spec.value, stored) as Json, stored.spec as Json) ||
    differs('labels') ||
    differs('annotations')
  );
}

/** With `force` it only warns. A profile that is already being deleted has no owner to fight with. */
export async function refuseIfOwned(
  client: Client,
  names: readonly string[],
  intent: keyof typeof INSTEAD,
  force: boolean | undefined,
): Promise<void> {
  const refusals: string[] = [];
  for (const name of names) {
    const found = await client.find<{ metadata: OwnedMetadata & { deletionTimestamp?: string } }>(
      `${PATHS.profiles}/${encodeURIComponent(name)}`,
    );
    const owner = found && !found.metadata.deletionTimestamp ? ownerOf(found.metadata) : undefined;
    if (!owner) continue;
    const { where, undoes } = TOOLS[owner.tool];
    const fact = printable(`${name} is managed by ${owner.tool} (${owner.source}), and ${undoes} may undo this.`);
    if (force) say(`Warning: ${fact}`);
    else refusals.push(`${fact} ${INSTEAD[intent]} ${where}.`);
  }
  if (refusals.length > 0) {
    throw new Failure(`nothing was changed: ${refusals.join('\n')}\nTo go ahead all the same, add --force.`);
  }
}
