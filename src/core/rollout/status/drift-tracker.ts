// Follows each node's drift from one decision to the next, and tells when it begins and how it ends.
import { own } from '../../values/json.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { NodeState, NodeView } from '../objects.ts';
import { taintNotesOf, taintValues } from '../marks/owned-marks.ts';

export interface DriftNews {
  node: NodeView;
  /** It `ended` if somebody else put it right, or no profile asks for it any more. */
  kind: 'detected' | 'repaired' | 'ended';
  /** Those that the node had when it drifted. */
  profiles: string[];
  lines: string[];
}

interface Drift extends Pick<DriftNews, 'profiles' | 'lines'> {
  /** The last turn that had ended by then. */
  afterTurn: string | undefined;
}

export class DriftTracker {
  /** By the Node's uid. */
  private onHosts = new Map<string, Drift>();
  private ofMarks = new Map<string, Drift>();

  observe(nodeStatuses: readonly NodeRolloutStatus[]): DriftNews[] {
    const news: DriftNews[] = [];
    const follow = (known: Map<string, Drift>, rules: Rules): Map<string, Drift> => {
      const open = new Map<string, Drift>();
      for (const nodeStatus of nodeStatuses) {
        const { node, state } = nodeStatus;
        let drift = known.get(node.metadata.uid);
        const ending = drift && rules.endingOf(drift, nodeStatus);
        if (drift && ending) news.push({ node, kind: ending, profiles: drift.profiles, lines: drift.lines });
        if (!drift || ending) {
          drift = driftWith(rules.linesOf(nodeStatus), state);
          if (drift) news.push({ node, kind: 'detected', profiles: drift.profiles, lines: drift.lines });
        }
        if (drift) open.set(node.metadata.uid, drift);
      }
      return open;
    };
    this.onHosts = follow(this.onHosts, ON_HOST);
    this.ofMarks = follow(this.ofMarks, OF_MARKS);
    return news;
  }
}

function driftWith(lines: string[], state: NodeState | undefined): Drift | undefined {
  if (lines.length === 0) return undefined;
  const { applied, result } = state?.status ?? {};
  return { lines, profiles: (applied?.profiles ?? []).map(({ name }) => name), afterTurn: result?.turn };
}

interface Rules {
  linesOf: (nodeStatus: NodeRolloutStatus) => string[];
  endingOf: (drift: Drift, nodeStatus: NodeRolloutStatus) => 'repaired' | 'ended' | undefined;
}

const ON_HOST: Rules = {
  linesOf: ({ drift }) => drift,
  endingOf: ({ afterTurn }, { state }) => {
    const { plan, applied, result } = state?.status ?? {};
    if (result?.outcome === 'committed' && result.turn !== afterTurn) return 'repaired';
    // A plan for a newer revision may leave the drift out, so only a plan with no work shows that it has gone.
    const isRight = plan !== undefined && plan.hash === applied?.hash && !plan.hasWork && plan.refusal === undefined;
    return isRight ? 'ended' : undefined;
  },
};

const OF_MARKS: Rules = {
  // Most nodes have nothing pending, and are not looked at.
  linesOf: ({ node, patch, drainsFor }) => ((patch ?? drainsFor) ? ourMarks(node, 'strayed') : []),
  endingOf: ({ lines }, { node }) => {
    if (ourMarks(node, 'strayed').length > 0) return undefined;
    const kept = ourMarks(node, 'kept');
    return lines.some((line) => kept.includes(line)) ? 'repaired' : 'ended';
  },
};

/** Of the labels and taints that we put on the Node, those that are still as we wrote them, or the others. */
function ourMarks(node: NodeView, which: 'kept' | 'strayed'): string[] {
  const kinds = [
    { kind: 'label', notes: node.owned.labels, present: node.labels },
    { kind: 'taint', notes: taintNotesOf(node), present: taintValues(node.taints) },
  ];
  return kinds.flatMap(({ kind, notes, present }) =>
    Object.entries(notes)
      .filter(([name, { value }]) => (own(present, name) === value) === (which === 'kept'))
      .map(([name]) => `${kind} ${name}`),
  );
}
