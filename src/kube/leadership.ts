// Leader election on a Lease. Expiry is judged by how long we have seen it unchanged, so clocks need not agree.
import { unless, type Client } from './client.ts';
import { pause } from './pause.ts';

interface Lease {
  metadata: { name: string; resourceVersion?: string };
  spec: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string; acquireTime?: string };
}

interface Candidacy {
  namespace: string;
  name: string;
  identity: string;
  signal: AbortSignal;
  onError(error: Error): void;
}

const LEASE_SECONDS = 15;
/** A leader that cannot renew stops well before another may take over. */
const GIVE_UP_MS = 9000;
const RENEW_EVERY_MS = 4000;
const RETRY_MS = 1000;
const LOOK_EVERY_MS = 2000;

export class Election {
  private readonly collection: string;
  private seen = { version: '', at: 0 };

  constructor(
    private readonly client: Client,
    private readonly candidacy: Candidacy,
  ) {
    this.collection = `/apis/coordination.k8s.io/v1/namespaces/${candidacy.namespace}/leases`;
  }

  /** Calls `lead` for each term, and waits for it to end before the next. */
  async run(lead: (term: AbortSignal) => Promise<void>): Promise<void> {
    const { signal } = this.candidacy;
    while (!signal.aborted) {
      // A signal that came during the claim would never end the term.
      if ((await this.claim()) && !signal.aborted) await this.serve(lead);
      await pause(LOOK_EVERY_MS, signal);
    }
    await this.resign().catch((error: Error) => this.candidacy.onError(error));
  }

  private async serve(lead: (term: AbortSignal) => Promise<void>): Promise<void> {
    const term = new AbortController();
    const end = (): void => term.abort();
    const deadline = setTimeout(end, GIVE_UP_MS);
    this.candidacy.signal.addEventListener('abort', end);
    const leading = lead(term.signal)
      .catch((error: Error) => this.candidacy.onError(error))
      .finally(end);
    for (let isRenewed = true; !term.signal.aborted;) {
      await pause(isRenewed ? RENEW_EVERY_MS : RETRY_MS, term.signal);
      isRenewed = !term.signal.aborted && (await this.claim());
      if (isRenewed) deadline.refresh();
    }
    clearTimeout(deadline);
    this.candidacy.signal.removeEventListener('abort', end);
    await leading;
  }

  private async claim(): Promise<boolean> {
    const { name, identity } = this.candidacy;
    try {
      const lease = await this.client.find<Lease>(`${this.collection}/${name}`);
      if (lease && !this.isFree(lease)) return false;
      // A Lease takes exactly six fractional digits.
      const renewTime = new Date().toISOString().replace('Z', '000Z');
      const acquireTime = lease?.spec.holderIdentity === identity ? lease.spec.acquireTime : renewTime;
      const spec = { holderIdentity: identity, leaseDurationSeconds: LEASE_SECONDS, renewTime, acquireTime };
      const write = lease ? this.write(lease, spec) : this.client.create(this.collection, { metadata: { name }, spec });
      return (await unless(409, write)) !== undefined;
    } catch (error) {
      this.candidacy.onError(error as Error);
      return false;
    }
  }

  private isFree({ metadata: { resourceVersion = '' }, spec }: Lease): boolean {
    if (resourceVersion !== this.seen.version) this.seen = { version: resourceVersion, at: performance.now() };
    const hasExpired = performance.now() - this.seen.at > (spec.leaseDurationSeconds ?? LEASE_SECONDS) * 1000;
    return !spec.holderIdentity || spec.holderIdentity === this.candidacy.identity || hasExpired;
  }

  /** So that the other replica need not wait for the lease to run out. */
  private async resign(): Promise<void> {
    const lease = await this.client.find<Lease>(`${this.collection}/${this.candidacy.name}`);
    if (lease?.spec.holderIdentity === this.candidacy.identity) await this.write(lease, {});
  }

  private write(lease: Lease, spec: object): Promise<string> {
    return this.client.text('PUT', `${this.collection}/${lease.metadata.name}`, { ...lease, spec });
  }
}
