// Tells an agent's pod from the others on its node.
import { NAMESPACE } from '../k8s/kinds.ts';
import type { Pod } from '../k8s/pods.ts';
import { matchesLabels } from '../k8s/selector.ts';
import { AGENT_LABELS } from './names.ts';

export function isAgent({ metadata: { namespace, labels = {} } }: Pod): boolean {
  return namespace === NAMESPACE && matchesLabels({ matchLabels: AGENT_LABELS }, labels);
}
