// The controller's writes about referenced values: the revisions' copies, and the Role that lets agents read them.
import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { PATHS, REREAD_ANNOTATION } from '../../core/rollout/names.ts';
import type { Rollout } from '../../core/rollout/rollouts.ts';
import {
  copiesForAgents,
  copySecret,
  obsoleteCopies,
  textOfCopy,
  type Copy,
} from '../../core/rollout/revisions/value-copies.ts';
import { getAt, sameJson, type Json, type JsonObject } from '../../core/values/json.ts';
import type { FleetCache } from '../shared/fleet-cache.ts';
import { AGENT_NAME, RBAC_GROUP, VALUES_PATHS, VALUES_ROLE } from '../shared/names.ts';
import type { StoredSource } from '../shared/source-cache.ts';
import { reportFailure, type Context } from './context.ts';

/** Nothing watches the Role, so it is read this often in case somebody has edited or deleted it. */
const RECHECK_MS = 60_000;

export class ValueStore {
  /** The requests to read the sources again that have been met, by profile. */
  private reread = new Map<string, string | undefined>();
  private granted: { names: string; at: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly cache: FleetCache,
  ) {}

  /** A watch may lag. So the status repeats a profile's request only after a list that began later than it. */
  async rereadIfAsked(): Promise<void> {
    for (;;) {
      const profiles = [...this.cache.profiles.items];
      const asked = new Map(profiles.map(([name, { metadata }]) => [name, metadata.annotations?.[REREAD_ANNOTATION]]));
      if ([...asked].every(([name, request]) => request === undefined || request === this.reread.get(name))) return;
      await this.cache.sourceCache.load();
      this.reread = asked;
    }
  }

  /** No revision names it yet. One of its name may be left from an attempt that did not get as far as its revision. */
  async store(copy: Copy): Promise<void> {
    const { secrets } = this.cache.sourceCache;
    const earlier = secrets.items.get(copy.name);
    if (textOfCopy(earlier) === copy.text) return;
    if (earlier) await this.delete(copy.name);
    secrets.remember(await this.context.client.create<StoredSource>(PATHS.secrets, copySecret(copy)));
  }

  async prune(): Promise<void> {
    for (const name of obsoleteCopies(this.cache.fleet)) await this.delete(name);
  }

  /** False if it failed, which holds up only the nodes that need a value. */
  async grantToAgents(rollouts: readonly Rollout[]): Promise<boolean> {
    const offered = rollouts.flatMap(({ current, lastGood }) =>
      [current, lastGood].flatMap((each) => each?.revision ?? []),
    );
    const names = copiesForAgents(this.cache.fleet, offered);
    const { granted } = this;
    if (granted?.names === names.join() && (names.length === 0 || Date.now() - granted.at < RECHECK_MS)) return true;
    try {
      this.granted = undefined;
      await this.keepRole(names);
      this.granted = { names: names.join(), at: Date.now() };
      return true;
    } catch (error) {
      reportFailure(this.context, error, { name: VALUES_ROLE }, "cannot update the agents' Role");
      return false;
    }
  }

  /** Neither object is in the manifests, so that applying those again, or a GitOps tool, never resets them. */
  private async keepRole(resourceNames: string[]): Promise<void> {
    if (resourceNames.length === 0) {
      // A rule with no names would allow every Secret.
      if (await this.context.client.find(VALUES_PATHS.Role)) await this.context.client.delete(VALUES_PATHS.Role);
      return;
    }
    const rule = { verbs: ['get'], apiGroups: [''], resources: ['secrets'], resourceNames } satisfies PolicyRule;
    await this.keep('Role', { rules: [rule] });
    await this.keep('RoleBinding', {
      roleRef: { apiGroup: RBAC_GROUP, kind: 'Role', name: VALUES_ROLE },
      subjects: [{ kind: 'ServiceAccount', name: AGENT_NAME, namespace: NAMESPACE }],
    });
  }

  private async keep(kind: keyof typeof VALUES_PATHS, fields: JsonObject): Promise<void> {
    const { client } = this.context;
    const found = await client.find<Json>(VALUES_PATHS[kind]);
    if (Object.entries(fields).every(([field, value]) => sameJson(getAt(found, [field]), value))) return;
    const metadata = { name: VALUES_ROLE, namespace: NAMESPACE };
    await client.apply(VALUES_PATHS[kind], { apiVersion: `${RBAC_GROUP}/v1`, kind, metadata, ...fields });
  }

  private async delete(name: string): Promise<void> {
    await this.context.client.delete(`${PATHS.secrets}/${name}`);
    this.cache.sourceCache.secrets.items.delete(name);
  }
}
