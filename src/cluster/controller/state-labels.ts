// Corrects the NodeStates' phase labels, where no other write has carried them.
import type { Decision } from '../../core/rollout/decide.ts';
import { PATHS } from '../../core/rollout/names.ts';
import { relabellings, STATE_LABEL, type Relabelling } from '../../core/rollout/marks/state-label.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import type { FleetCache } from '../shared/fleet-cache.ts';
import { reportFailure, type Context } from './context.ts';

/** They are only for people to read, and must not delay a trial's confirmation. */
const MOST_WRITES_A_PASS = 250;

/** True if there was nothing to correct. */
export async function correctStateLabels(
  context: Context,
  { states }: FleetCache,
  { nodeStatuses, actions }: Pick<Decision, 'nodeStatuses' | 'actions'>,
): Promise<boolean> {
  const relabel = async ({ state, phase }: Relabelling): Promise<void> => {
    const { name, resourceVersion } = state.metadata;
    if (context.term.aborted || states.items.get(name)?.metadata.resourceVersion !== resourceVersion) return;
    try {
      const patch = { metadata: { labels: { [STATE_LABEL]: phase } } };
      states.remember(await context.client.merge(`${PATHS.states}/${name}`, patch));
      context.metrics.actions.inc({ action: 'label-state' });
    } catch (error) {
      reportFailure(context, error, { action: 'label-state', node: name }, 'a request failed');
    }
  };
  const wrong = relabellings(nodeStatuses, actions, Date.now());
  await mapConcurrently(wrong.slice(0, MOST_WRITES_A_PASS), relabel);
  return wrong.length === 0;
}
