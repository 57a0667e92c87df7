// Reads an agent's own NodeState and writes its status. Nothing else writes that object's status.
import { PATHS } from '../../core/rollout/names.ts';
import type { Configuration, StateSpec, StateStatus } from '../../core/rollout/node-state.ts';
import type { NodeState, Revision } from '../../core/rollout/objects.ts';
import { profileOf, specInForce } from '../../core/rollout/revisions/revisions.ts';
import { valuesOfCopy } from '../../core/rollout/revisions/value-copies.ts';
import { withValues, type Values } from '../../core/profile/resolve-references.ts';
import { sourceObjectOf, type SourceFields } from '../../core/profile/sources.ts';
import type { Profile } from '../../core/profile/profile.ts';
import { sameJson, type Json } from '../../core/values/json.ts';
import { hasStatus, type Client } from '../../kube/client.ts';
import { retry } from '../../kube/retry.ts';

const MIGRATION_WAIT_MS = 60_000;
const GRANT_WAIT_MS = 15_000;

export type StatusChange = { [Field in keyof StateStatus]?: StateStatus[Field] | undefined };

export class StateRecord {
  /** The last write failed and may have landed all the same, so the stored status is not known. */
  private isUnconfirmed = false;

  private constructor(
    private readonly client: Client,
    readonly state: NodeState,
  ) {}

  static async open(client: Client, node: string): Promise<StateRecord | undefined> {
    const state = await client.find<NodeState>(`${PATHS.states}/${node}`);
    return state && new StateRecord(client, state);
  }

  get status(): StateStatus {
    return this.state.status ?? {};
  }

  async readSpec(): Promise<StateSpec> {
    return (await this.client.get<NodeState>(this.path)).spec;
  }

  profilesOf({ profiles }: Configuration): Promise<Profile[]> {
    return Promise.all(
      profiles.map(async (ref) => {
        const revision = await this.revisionNamed(ref.revision);
        const { data } = revision;
        const profile = profileOf(ref, specInForce(revision));
        return data.values ? withValues(profile, await this.valuesIn(data.values.secret)) : profile;
      }),
    );
  }

  /** Writes only if something differs. `undefined` removes a field. */
  async write(change: StatusChange): Promise<void> {
    const status = JSON.parse(JSON.stringify({ ...this.status, ...change })) as StateStatus;
    if (!this.isUnconfirmed && sameJson(status as Json, this.status as Json)) return;
    status.reportedAt = new Date().toISOString();
    this.isUnconfirmed = true;
    await this.client.replaceField(`${this.path}/status`, 'status', status);
    this.isUnconfirmed = false;
    this.state.status = status;
  }

  /** For what cannot be found out again, such as why a change was undone. */
  writeWithRetry(change: StatusChange): Promise<void> {
    return retry(() => this.write(change), {
      shouldRetry: ({ error }) => !hasStatus(error, 404),
      onFailedAttempt: ({ error }) => console.log(`Cannot write the NodeState's status: ${error.message}`),
    });
  }

  /** In an upgrade, an agent may start before the controller has moved the revisions. That is no trouble to report. */
  private revisionNamed(name: string): Promise<Revision> {
    return retry(() => this.client.get<Revision>(`${PATHS.revisions}/${name}`), {
      maxRetryTime: MIGRATION_WAIT_MS,
      shouldRetry: ({ error }) => hasStatus(error, 404),
    });
  }

  /** The right to read a copy may arrive just after its name. Without the copy, the node refuses that revision. */
  private async valuesIn(name: string): Promise<Values> {
    const secret = await retry(() => this.client.find<SourceFields>(`${PATHS.secrets}/${name}`), {
      maxRetryTime: GRANT_WAIT_MS,
      shouldRetry: ({ error }) => hasStatus(error, 403),
    });
    return valuesOfCopy(secret && sourceObjectOf('Secret', secret));
  }

  private get path(): string {
    return `${PATHS.states}/${this.state.metadata.name}`;
  }
}
