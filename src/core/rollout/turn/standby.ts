// When a rebooting node needs a controller of its own, since no other node could run one.
import { CONTROL_PLANE_ROLES } from '../../k8s/selector.ts';
import type { Fleet, NodeState, NodeView } from '../objects.ts';
import { openTurn } from './turn-state.ts';

/** Only taints that every installation tolerates count as harmless, so this errs towards a standby. */
export function hasRoomForController({ nodes, states }: Fleet): boolean {
  for (const [name, { isReady, isCordoned, labels, taints }] of nodes) {
    if (!isReady || isCordoned || labels['kubernetes.io/os'] === 'windows') continue;
    const isOpen = taints.every(({ key, effect }) => effect === 'PreferNoSchedule' || key === CONTROL_PLANE_ROLES[0]);
    if (isOpen && openTurn(states.get(name))?.cost !== 'reboot') return true;
  }
  return false;
}

/**
 * A graceful shutdown ends the controller's pods for good, and so does a long boot. Their successors cannot be scheduled
 * on a cordoned node, and nobody would be left to confirm the boot or to lift the cordon.
 */
export function needsStandby(node: NodeView, state: NodeState | undefined): boolean {
  if (state?.spec.turn?.cost !== 'reboot' || !node.isCordoned) return false;
  return node.hasOurCordon || openTurn(state) !== undefined;
}
