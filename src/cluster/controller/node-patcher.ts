// Patches Nodes. A denial goes on record in the NodeState, so that `status` and the profile's conditions show it.
import type { Action } from '../../core/rollout/actions.ts';
import { DENIAL_ANNOTATION, PATHS } from '../../core/rollout/names.ts';
import type { NodeView } from '../../core/rollout/objects.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { hasStatus } from '../../kube/client.ts';
import type { FleetCache } from '../shared/fleet-cache.ts';
import { announce, type Context } from './context.ts';

/** What RBAC, an admission webhook and an admission policy answer. */
const DENIALS = [400, 403, 422];
const ASK_AGAIN_MS = 15_000;
const ASK_AGAIN_IF_OPTIONAL_MS = 10 * 60_000;
const LONGEST_MESSAGE = 1000;

export class NodePatcher {
  /** For each node, the patch that was last denied. */
  private readonly denied = new Map<string, { patch: string; at: number }>();
  /** For each node, when an optional patch was last denied. */
  private readonly optionalDeniedAt = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly cache: FleetCache,
  ) {}

  /** The same patch to the same version of the Node was denied a moment ago. */
  isTooSoon({ node, patch, isOptional }: Extract<Action, { kind: 'patch-node' }>): boolean {
    const { name } = node.metadata;
    if (isOptional) return Date.now() - (this.optionalDeniedAt.get(name) ?? 0) < ASK_AGAIN_IF_OPTIONAL_MS;
    const last = this.denied.get(name);
    return last !== undefined && last.patch === JSON.stringify(patch) && Date.now() - last.at < ASK_AGAIN_MS;
  }

  async patch(node: NodeView, patch: JsonObject, isOptional = false): Promise<void> {
    const { name } = node.metadata;
    try {
      this.cache.nodes.remember(await this.context.client.merge(`${PATHS.nodes}/${name}`, patch));
    } catch (error) {
      const isDenied = DENIALS.some((status) => hasStatus(error, status));
      if (isDenied && isOptional) {
        this.optionalDeniedAt.set(name, Date.now());
      } else if (isDenied) {
        this.denied.set(name, { patch: JSON.stringify(patch), at: Date.now() });
        await this.record(node, (error as Error).message.slice(0, LONGEST_MESSAGE));
      }
      throw error;
    }
    if (isOptional) return;
    this.denied.delete(name);
    await this.record(node, undefined);
  }

  private async record({ metadata: { name, uid } }: NodeView, denial: string | undefined): Promise<void> {
    const state = this.cache.states.items.get(name);
    const recorded = state?.metadata.annotations?.[DENIAL_ANNOTATION];
    // A webhook may word each denial anew, with a request's id.
    if (!state || (recorded === undefined) === (denial === undefined)) return;
    const patch = { metadata: { annotations: { [DENIAL_ANNOTATION]: denial ?? null } } };
    this.cache.states.remember(await this.context.client.merge(`${PATHS.states}/${name}`, patch));
    if (denial === undefined) return;
    const subject = { apiVersion: 'v1', kind: 'Node', name, uid };
    announce(this.context, subject, { type: 'Warning', reason: 'NodePatchDenied', message: denial });
  }
}
