// The part of a plan that is about taints: the nodes that must not get one, and whom the others would lock out.
import type { SurveyedNode } from '../../core/inspect/node.ts';
import type { Pod } from '../../core/k8s/pods.ts';
import { isWorkload } from '../../core/k8s/drain-rules.ts';
import type { PlannedNode } from '../../core/preview/plan-types.ts';
import type { NodePlanInput } from '../../core/preview/proposal.ts';
import { addedTaints, taintWarnings, type TaintWarning } from '../../core/preview/taint-warnings.ts';
import { marksOf } from '../../core/profile/node-marks.ts';
import { offeredBy, taintRefusal } from '../../core/rollout/marks/misspelt-taints.ts';
import type { Client } from '../../kube/client.ts';
import { isAdmissionMissing, listDaemonSets } from '../../cluster/client/read-taints.ts';

interface Draft {
  inputs: readonly NodePlanInput[];
  planned: ReadonlyMap<string, PlannedNode>;
  /** All of the cluster's. */
  nodes: ReadonlyMap<string, SurveyedNode>;
  pods: ReadonlyMap<string, Pod[]>;
  installed: boolean;
}

interface TaintReview {
  /** These take the place of the draft's. */
  refused: PlannedNode[];
  warnings: TaintWarning[];
}

export async function reviewTaints(client: Client, draft: Draft): Promise<TaintReview> {
  const offered = offeredBy(draft.nodes.values());
  const refused: PlannedNode[] = [];
  const tainted = draft.inputs.flatMap((input) => {
    const { node, desired } = input;
    const planned = draft.planned.get(node.name);
    if (!planned || desired.isOnlyKept) return [];
    const { taints: wanted, dedications: all } = marksOf(desired.profiles);
    const reason = taintRefusal(node, wanted, offered);
    if (reason !== undefined) refused.push(refusing(planned, reason));

    const added = addedTaints(node, wanted);
    const dedications = added.length > 0 || namesDedications(input) ? all : [];
    const pods = (draft.pods.get(node.name) ?? []).filter((pod) => !(planned.evictions > 0 && isWorkload(pod)));
    return added.length + dedications.length > 0 ? [{ node, added, dedications, pods }] : [];
  });

  const [daemonSets, lacksWebhook] = await Promise.all([
    tainted.some(({ added }) => added.length > 0) ? listDaemonSets(client) : [],
    draft.installed && tainted.some(({ dedications }) => dedications.length > 0) && isAdmissionMissing(client),
  ]);
  return { refused, warnings: taintWarnings(tainted, { offered, daemonSets, lacksWebhook }) };
}

/** A plan of another profile does not speak of dedications that are in place. */
function namesDedications({ changes }: NodePlanInput): boolean {
  return changes.some(({ after }) => !after.isDeleting && after.profile.spec?.dedicatedTo !== undefined);
}

function refusing(planned: PlannedNode, reason: string): PlannedNode {
  const noChange = { settings: [], containerd: [], allocatable: [], otherChanges: [] };
  const noDrain = { drainReasons: [], blockedBy: [], evictions: 0, lostPods: [], lostData: [], needs: [] };
  return { ...planned, ...noChange, ...noDrain, result: 'refused', reason, cost: undefined, testPod: undefined };
}
