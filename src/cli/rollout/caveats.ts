// What a rollout could not verify or left alone on its nodes, for the warnings at the end of a command.
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import { unverifiedOf } from '../../core/rollout/turn/test-pod-outcome.ts';
import { remarkOf } from '../../core/rollout/turn/turn-state.ts';
import { fewOf } from '../../core/values/wording.ts';

const MOST_WARNINGS = 5;

/** Collected as the rollout goes, since a deletion also removes the NodeStates that record them. */
export class Caveats {
  private readonly byNode = new Map<string, string[]>();

  note(budgets: readonly RolloutBudget[]): void {
    for (const { node, state } of budgets.flatMap(({ members }) => members)) {
      if (!state) continue;
      const caveats = [unverifiedOf(state), remarkOf(state)].filter((caveat) => caveat !== undefined);
      this.byNode.set(node.metadata.name, caveats);
    }
  }

  warnings(): string[] {
    const nodesByCaveat = new Map<string, string[]>();
    for (const [name, caveats] of this.byNode) {
      for (const caveat of caveats) {
        const names = nodesByCaveat.get(caveat) ?? [];
        names.push(name);
        nodesByCaveat.set(caveat, names);
      }
    }
    const lines = [...nodesByCaveat].map(
      ([caveat, names]) => `Warning: on ${fewOf(names)}, ${caveat.replace(/\.?$/, '.')}`,
    );
    return lines.length > MOST_WARNINGS
      ? [...lines.slice(0, MOST_WARNINGS), 'nodetailor status shows the rest.']
      : lines;
  }
}
