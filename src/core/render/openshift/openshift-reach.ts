// Where OpenShift's objects would change nodes that a profile does not select, or at a time that it forbids.
import type { Gap } from '../../ensure/node-config.ts';
import { builtInPoolLabels, NODE_ROLE } from '../../platforms/openshift/openshift-labels.ts';
import { HEADER } from '../../platforms/openshift/performance-profile.ts';
import type { Profile } from '../../profile/profile.ts';
import type { JsonObject } from '../../values/json.ts';
import type { Pool } from './openshift-pool.ts';

/** Whether the selector cannot be the pool's own. A custom pool may select its nodes by any one label. */
export function differsFromPool({ spec }: Profile, { role, nodeLabels }: Pool): boolean {
  const [key, ...others] = Object.keys(nodeLabels);
  if (others.length > 0) return true;
  if (key === undefined || role === undefined || key === NODE_ROLE + role) return false;
  if (builtInPoolLabels(role)) return true;
  if (!key.startsWith(NODE_ROLE)) return false;
  // Another role's label leads the operator to that role's pool, whose kubelets it would then change.
  const isBuiltIn = builtInPoolLabels(key.slice(NODE_ROLE.length)) !== undefined;
  return isBuiltIn || spec.value.openshift?.machineConfigLabel === undefined;
}

/** `isPoolsLabel` says that a label other than a role can be taken for the one by which a custom pool selects. */
export function selectorGaps(profile: Profile, pool: Pool, isPoolsLabel: boolean): Gap[] {
  const { spec } = profile;
  const { matchExpressions = [] } = spec.value.nodeSelector ?? {};
  const isUnchecked = !isPoolsLabel && Object.keys(pool.nodeLabels).some((key) => !key.startsWith(NODE_ROLE));
  if (!differsFromPool(profile, pool) && !isUnchecked && matchExpressions.length === 0) return [];
  return [
    {
      name: 'nodeSelector',
      message: `OpenShift would change every node of the pool${pool.role ? ` ${pool.role}` : ''}, and this selector may choose other nodes.`,
      origin: spec.at(['nodeSelector'], 'key'),
      fix: 'Give these nodes a pool of their own and select only its node-role label',
    },
  ];
}

/** Only a PerformanceProfile can be paused. Any other object reboots the pool as soon as it is applied. */
export function pauseGaps({ spec }: Profile, objects: readonly JsonObject[]): Gap[] {
  if (!spec.value.rollout?.paused || objects.every(({ kind }) => kind === HEADER.kind)) return [];
  return [
    {
      name: 'rollout.paused',
      message: 'OpenShift rolls out a MachineConfig or KubeletConfig at once, although this profile is paused.',
      origin: spec.at(['rollout', 'paused']),
      fix: 'Set spec.paused on the MachineConfigPool and remove it here',
    },
  ];
}
