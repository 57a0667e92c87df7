// Keeps a token in the path of Gardener's registration, and knows callers by it. Every replica runs this.
// An API server quotes the path when a call fails. So each replica replaces the token as it starts, and then every hour.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Notifier } from '../kube/notifier.ts';
import { hasStatus, type Client } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { CallerTokens, isToken, newTokenPath, tokenInPath } from './caller-tokens.ts';
import { REGISTRATIONS, REGISTRATIONS_PATH } from './names.ts';

interface Registration {
  metadata: { name: string; resourceVersion: string };
  webhooks?: { clientConfig: { service?: { path?: string } } }[];
}

const LIFETIME_MS = 3_600_000;
/** For every API server to have read the new path. */
const GRACE_MS = 15_000;
/** For this replica to see a token that an API server saw first. */
const CATCH_UP_MS = 1000;
const LOOK_EVERY_MS = { busy: 500, idle: 60_000 };

export class TokenRotator {
  private readonly informer: Informer<Registration, Registration>;
  private readonly tokens = new CallerTokens(GRACE_MS);
  private current: string | undefined;
  private replaceAt = 0;
  private hasReplaced = false;

  constructor(
    private readonly client: Client,
    private readonly log: Logger,
  ) {
    const query = { fieldSelector: `metadata.name=${REGISTRATIONS.gardener}` };
    this.informer = new Informer(client, { path: REGISTRATIONS_PATH, query, trim: (object: Registration) => object });
  }

  async accepts(token: string | undefined): Promise<boolean> {
    if (token === undefined) return false;
    if (!this.tokens.accepts(token)) await sleep(CATCH_UP_MS);
    return this.tokens.accepts(token);
  }

  async run(signal: AbortSignal): Promise<void> {
    const notifier = new Notifier();
    const onError = (error: Error): void => this.log.warn({ error: error.message }, 'cannot rotate the token');
    const onChange = (): void => {
      this.readToken();
      notifier.notify();
    };
    signal.addEventListener('abort', notifier.notify);
    void this.informer.follow({ signal, onChange, onError });
    while (!signal.aborted) {
      let isSettled = false;
      try {
        await this.replaceIfDue();
        isSettled = true;
      } catch (error) {
        // Someone else wrote the registration first.
        if (!hasStatus(error, 409)) onError(error as Error);
      }
      await notifier.wait(isSettled ? LOOK_EVERY_MS.idle : LOOK_EVERY_MS.busy);
    }
  }

  private readToken(): void {
    const registration = this.informer.items.get(REGISTRATIONS.gardener);
    const found = tokenInPath(registration?.webhooks?.[0]?.clientConfig.service?.path ?? '');
    const token = found !== undefined && isToken(found) ? found : undefined;
    if (token === this.current) return;
    this.current = token;
    this.tokens.replaceWith(token === undefined ? [] : [token]);
    this.replaceAt = Date.now() + LIFETIME_MS;
  }

  private async replaceIfDue(): Promise<void> {
    const registration = this.informer.items.get(REGISTRATIONS.gardener);
    const isFresh = this.hasReplaced && this.current !== undefined && Date.now() < this.replaceAt;
    if (isFresh || !registration?.webhooks?.[0]?.clientConfig.service) return;
    const patch = [
      { op: 'replace', path: '/metadata/resourceVersion', value: registration.metadata.resourceVersion },
      { op: 'add', path: '/webhooks/0/clientConfig/service/path', value: newTokenPath() },
    ];
    this.informer.remember(await this.client.patch(`${REGISTRATIONS_PATH}/${REGISTRATIONS.gardener}`, patch));
    this.hasReplaced = true;
    this.readToken();
    this.log.info('replaced the token');
  }
}
