// Where the controller may run, and where it would rather not.
import type { NodeSelectorRequirement, PreferredSchedulingTerm } from 'kubernetes-types/core/v1.js';
import { requirementsOf } from '../../core/k8s/selector.ts';
import type { ProfileSpec } from '../../core/profile/schema.ts';
import { DEDICATED_LABEL } from '../../core/rollout/names.ts';
import type { InstallSettings } from './manifests/settings.ts';

/** The prefixes are those that the cluster autoscaler takes for temporary. */
export const STANDARD_TOLERATIONS = [
  'startup-taint.cluster-autoscaler.kubernetes.io/nodetailor',
  'ignore-taint.cluster-autoscaler.kubernetes.io/nodetailor',
  'node-role.kubernetes.io/control-plane',
  'CriticalAddonsOnly',
];

const OPPOSITES: Readonly<Record<string, string>> = {
  In: 'NotIn',
  NotIn: 'In',
  Exists: 'DoesNotExist',
  DoesNotExist: 'Exists',
};

/**
 * For an installation that these profiles follow. Where every node gets their taints, the controller would have nowhere
 * to run. It is also placed before any node is tainted, so only their selectors can keep it off those nodes.
 */
export function withPlacementFor(settings: InstallSettings, specs: readonly ProfileSpec[]): InstallSettings {
  const keysOf = ({ dedicatedTo = [], taints = [] }: ProfileSpec): string[] => [
    ...dedicatedTo,
    ...taints.filter(({ effect }) => effect !== 'PreferNoSchedule').map(({ key }) => key),
  ];
  const keys = specs.flatMap((spec) => [spec.rollout?.startupTaint ?? [], keysOf(spec)].flat());
  const tolerate = [...new Set([...settings.tolerate, ...keys])].filter((key) => !STANDARD_TOLERATIONS.includes(key));
  const avoid = specs.filter((spec) => keysOf(spec).length > 0).map(({ nodeSelector = {} }) => nodeSelector);
  return { ...settings, tolerate, ...(avoid.length > 0 && { avoid }) };
}

/** The scheduler gives a tolerated NoSchedule taint no weight, so the preference goes by labels. */
export function preferredNodes({ avoid = [] }: InstallSettings): PreferredSchedulingTerm[] {
  const term = (weight: number, requirement: NodeSelectorRequirement): PreferredSchedulingTerm => ({
    weight,
    preference: { matchExpressions: [requirement] },
  });
  const elsewhere = avoid
    .flatMap(requirementsOf)
    .map(({ key, operator, values }) => term(50, { key, operator: OPPOSITES[operator] ?? operator, values }));
  return [term(100, { key: DEDICATED_LABEL, operator: 'DoesNotExist' }), ...elsewhere];
}
