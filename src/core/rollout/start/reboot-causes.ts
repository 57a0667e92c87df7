// Which of a node's profiles cause its reboot, and so decide whether and how it may happen.
import type { Profile } from '../../profile/profile.ts';
import type { DesiredState } from '../desired-state.ts';
import type { NodePlan } from '../node-state.ts';
import type { Rollout } from '../rollouts.ts';
import type { RolloutSettings } from '../settings.ts';

export type Need = Pick<NodePlan, 'cost' | 'rebootFor'>;

/** The first group that has anybody in it, from the most exact to the least. */
function rebootCauses(desired: DesiredState, { rebootFor = [] }: Need): Rollout[] {
  const { governing, selecting, profiles, appliedProfiles } = desired;
  const involved = [...new Set([...governing, ...selecting])];
  const groups = [
    involved.filter(({ name }) => rebootFor.includes(name)),
    governing.filter(({ name }) => bootPartOf(profiles, name) !== bootPartOf(appliedProfiles, name)),
    involved.filter(({ name }) => bootPartOf(profiles, name) !== undefined),
  ];
  return groups.find((group) => group.length > 0) ?? governing;
}

function bootPartOf(profiles: readonly Profile[], name: string): string | undefined {
  const spec = profiles.find((profile) => profile.name === name)?.spec.value;
  const { kernelArguments = [], hugepages = [], tuning } = spec ?? {};
  if (kernelArguments.length + hugepages.length === 0 && !tuning) return undefined;
  return JSON.stringify([kernelArguments, hugepages, tuning]);
}

/** The settings that a change follows. A profile that only shares a reboot has no say in it. */
export function settingsFor(desired: DesiredState, need: Need): RolloutSettings[] {
  const { governing } = desired;
  if (need.cost !== 'reboot') return governing.map(({ settings }) => settings);
  const causes = rebootCauses(desired, need);
  const sharing = governing.filter((rollout) => !causes.includes(rollout));
  return [
    ...causes.map(({ settings }) => settings),
    ...sharing.map(({ settings }): RolloutSettings => ({ ...settings, reboot: 'Auto', rebootTimeoutMs: 0 })),
  ];
}
