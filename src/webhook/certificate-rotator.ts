// Keeps the serving certificate in a Secret, and the registrations' CA bundles in step with it. Every replica runs this.
// A new certificate joins the bundles first and is served after; the old one leaves them much later. So no request fails.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { Logger } from 'pino';
import { toBase64 } from '../core/formats/base64.ts';
import { PATHS } from '../core/rollout/names.ts';
import { Notifier } from '../kube/notifier.ts';
import { hasStatus, type Client } from '../kube/client.ts';
import type { KeyPair } from '../kube/config/credentials.ts';
import { MANAGED_BY } from '../kube/events.ts';
import { Informer } from '../kube/informer.ts';
import { REGISTRATIONS, REGISTRATIONS_PATH, SECRET_NAME, SERVICE_HOST } from './names.ts';

interface Stored {
  metadata: { name: string; resourceVersion: string };
}
type Secret = Stored & { data?: Record<string, string> };
type Registration = Stored & { webhooks?: { clientConfig: { caBundle?: string } }[] };

const DAY_MS = 86_400_000;
const LIFETIME_MS = 90 * DAY_MS;
const RENEW_BEFORE_MS = 30 * DAY_MS;
/** For API servers whose clocks are behind. */
const BACKDATE_MS = 3_600_000;
/** For every API server to have read the new bundle. */
const SETTLE_MS = { first: 1000, later: 5000 };
/** For every replica to have switched. */
const OVERLAP_MS = 10 * 60_000;
const LOOK_EVERY_MS = { busy: 500, idle: 60_000 };

export class CertificateRotator {
  private readonly secrets: Informer<Secret, Secret>;
  private readonly registrations: Informer<Registration, Registration>[];
  private served = { cert: '', since: 0 };
  private trusted = { cert: '', since: 0 };

  constructor(
    private readonly client: Client,
    private readonly log: Logger,
    private readonly serve: (pair: KeyPair) => void,
  ) {
    const watch = <T extends Stored>(path: string, name: string): Informer<T, T> =>
      new Informer(client, { path, query: { fieldSelector: `metadata.name=${name}` }, trim: (object: T) => object });
    this.secrets = watch(PATHS.secrets, SECRET_NAME);
    this.registrations = Object.values(REGISTRATIONS).map((name) => watch(REGISTRATIONS_PATH, name));
  }

  async run(signal: AbortSignal): Promise<void> {
    const notifier = new Notifier();
    const onError = (error: Error): void =>
      this.log.warn({ error: error.message }, "cannot update the webhook's certificate");
    const informers = [this.secrets, ...this.registrations];
    signal.addEventListener('abort', notifier.notify);
    for (const informer of informers) void informer.follow({ signal, onChange: notifier.notify, onError });
    while (!signal.aborted) {
      let isSettled = false;
      try {
        isSettled = informers.every(({ isLoaded }) => isLoaded) && (await this.step());
      } catch (error) {
        // The other replica was first.
        if (!hasStatus(error, 409)) onError(error as Error);
      }
      await notifier.wait(isSettled ? LOOK_EVERY_MS.idle : LOOK_EVERY_MS.busy);
    }
  }

  private async step(): Promise<boolean> {
    const secret = this.secrets.items.get(SECRET_NAME);
    const stored = pairIn(secret);
    if (!stored || stored.expiresAt - Date.now() < RENEW_BEFORE_MS) {
      await this.renew(secret);
      return false;
    }
    const hasLongServed = this.served.cert === stored.cert && Date.now() - this.served.since > OVERLAP_MS;
    let isInEveryBundle = true;
    for (const informer of this.registrations) {
      for (const registration of informer.items.values()) {
        const wanted = bundleFor(registration, stored.cert, hasLongServed);
        if (registration.webhooks?.every(({ clientConfig }) => clientConfig.caBundle === wanted) ?? true) continue;
        isInEveryBundle = false;
        informer.remember(await this.writeBundle(registration, wanted));
      }
    }
    return isInEveryBundle && this.switchTo(stored);
  }

  private switchTo({ cert, key }: KeyPair): boolean {
    if (cert === this.served.cert) return true;
    if (cert !== this.trusted.cert) this.trusted = { cert, since: Date.now() };
    if (Date.now() - this.trusted.since < (this.served.cert === '' ? SETTLE_MS.first : SETTLE_MS.later)) return false;
    this.serve({ cert, key });
    this.served = { cert, since: Date.now() };
    this.log.info({ validTo: new X509Certificate(cert).validTo }, 'serving a certificate');
    return true;
  }

  private async renew(old: Secret | undefined): Promise<void> {
    const { issueCertificate } = await import('./issue-certificate.ts');
    const now = Date.now();
    const { cert, key } = await issueCertificate(
      SERVICE_HOST,
      new Date(now - BACKDATE_MS),
      new Date(now + LIFETIME_MS),
    );
    const data = { 'tls.crt': toBase64(cert), 'tls.key': toBase64(key) };
    const writing = old
      ? this.client.replaceField<Secret>(`${PATHS.secrets}/${SECRET_NAME}`, 'data', data, old.metadata.resourceVersion)
      : this.client.create<Secret>(PATHS.secrets, {
          metadata: { name: SECRET_NAME, labels: MANAGED_BY },
          type: 'kubernetes.io/tls',
          data,
        });
    this.secrets.remember(await writing);
    this.log.info('issued a certificate');
  }

  private async writeBundle({ metadata, webhooks = [] }: Registration, bundle: string): Promise<Registration> {
    const patch = [
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      ...webhooks.map((_, index) => ({ op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value: bundle })),
    ];
    return this.client.patch(`${REGISTRATIONS_PATH}/${metadata.name}`, patch);
  }
}

type Issued = KeyPair & { expiresAt: number };

function decoded(text = ''): string {
  return Buffer.from(text, 'base64').toString();
}

/** `undefined` for anything that could not serve. */
function pairIn(secret: Secret | undefined): Issued | undefined {
  const [cert, key] = [decoded(secret?.data?.['tls.crt']), decoded(secret?.data?.['tls.key'])];
  try {
    const parsed = new X509Certificate(cert);
    if (!parsed.checkPrivateKey(createPrivateKey(key)) || !parsed.checkHost(SERVICE_HOST)) return undefined;
    return { cert: parsed.toString(), key, expiresAt: Date.parse(parsed.validTo) };
  } catch {
    return undefined;
  }
}

/** It only ever adds while a certificate is new, so two replicas that see different Secrets do not undo each other. */
function bundleFor({ webhooks = [] }: Registration, cert: string, hasLongServed: boolean): string {
  const listed: string[] =
    decoded(webhooks[0]?.clientConfig.caBundle).match(/-----BEGIN[^]+?-----END CERTIFICATE-----\n/g) ?? [];
  const isOvertaken = listed.includes(cert) && listed.at(-1) !== cert;
  return toBase64([...new Set([...(hasLongServed && !isOvertaken ? [] : listed), cert])].join(''));
}
