// What a temporary profile may cost, on its way to the nodes and on its way back.
import type { ProfileSpec } from '../../core/profile/schema.ts';
import type { FleetPlan } from '../../core/preview/plan-types.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { plural } from '../../core/values/wording.ts';
import { confirm } from '../common/confirm.ts';
import { Failure } from '../common/exit.ts';
import { printable } from '../common/terminal.ts';
import { costNote } from './rolling-out.ts';

/** Returns the spec and annotations to store. It asks only if the plan would evict a pod. */
export async function consentToExperiment(
  plan: FleetPlan,
  spec: ProfileSpec,
  yes: boolean | undefined,
): Promise<{ spec: ProfileSpec; notes: Labels }> {
  const blocked = plan.nodes.find(({ needs }) => needs.length > 0);
  if (blocked) throw new Failure(printable(`nothing was run: on ${blocked.name}, ${blocked.blockedBy.join('; ')}`));
  const evictions = plan.nodes.reduce((total, node) => total + node.evictions, 0);
  if (evictions === 0 || spec.rollout?.drain !== undefined) {
    // A drain that evicts nothing needs no consent, and must not leave any for pods that come later.
    const drains = plan.nodes.some(({ cost }) => cost === 'drain');
    return { spec, notes: drains ? {} : costNote(plan, spec) };
  }
  await confirm(`Evict ${plural(evictions, 'pod')} for the profile, and drain again to take it back?`, yes);
  // Written in the profile, the consent also holds if the controller has to take it back after its expiry.
  return { spec: { ...spec, rollout: { ...spec.rollout, drain: 'Auto' } }, notes: {} };
}
