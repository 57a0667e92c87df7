// Asks one mirror as containerd does, with its redirects and tokens, and keeps the answers that containerd drops.
import { createHash } from 'node:crypto';
import { STATUS_CODES, type IncomingMessage } from 'node:http';
import {
  headersAfterRedirect,
  HEADERS_REACH_TOKEN_SERVICE,
  headersReachTokenService,
  isUpstream,
  MANIFEST_TYPES,
  tokenUrl,
} from '../core/containerd/registry-api.ts';
import { isWebPage, quotable, secretsIn, wordsOf, type Answer } from '../core/containerd/registry-words.ts';
import { cleartextCredentials } from '../core/values/cleartext.ts';
import { getAt, parseJson } from '../core/values/json.ts';
import { retry } from '../kube/retry.ts';
import { namespaceOf, type MirrorCheck } from './mirror-checks.ts';
import type { DaemonNetwork } from './mirror-network.ts';

const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
/** containerd's limit for a manifest. Of a longer answer, only the digest is of the whole. */
const LARGEST_KEPT = 4 * 1024 * 1024;
const ANSWER_TIMEOUT_MS = 30_000;
/** A mirror that the same change starts needs a moment. A refused login is never tried again, which could lock it. */
const RETRIES = { retries: 3, minTimeout: 500, factor: 2, maxRetryTime: 10_000 };
const PASSING_STATUSES = [429, 502, 503, 504];
const LOGIN_ADVICE = 'The profile gives it no login: add auth, or name a public image as the testImage';

type Headers = Readonly<Record<string, string>>;

export interface Reply extends Answer {
  /** The last one, after redirects. */
  url: URL;
  digest: string;
  challenge: string;
  /** It has the header by which most registries name their API. */
  isRegistry: boolean;
  /** A token was fetched, and with no login. */
  isAnonymous?: boolean;
  /** The token service takes the login, but this containerd would not send it there. */
  cannotLogIn?: boolean;
}

/** What is wrong with a mirror. The message is fit to show, and reads after the mirror's name. */
export class MirrorFault extends Error {
  constructor(
    message: string,
    /** The mirror wants another login than it got. */
    readonly isDenial = false,
  ) {
    super(message);
  }
}

export class MirrorClient {
  readonly hasLogin: boolean;
  private readonly headers: Headers;
  private readonly secrets: string[];

  constructor(
    private readonly network: DaemonNetwork,
    readonly check: MirrorCheck,
    /** containerd's, as it reports it. */
    private readonly version: string,
    private readonly signal: AbortSignal,
  ) {
    const given = Object.entries(check.mirror.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
    this.headers = { 'user-agent': `containerd/${version}`, ...Object.fromEntries(given) };
    this.hasLogin = 'authorization' in this.headers;
    this.secrets = secretsIn(check.mirror.headers ?? {});
  }

  async get(url: URL, repository?: string, algorithm = 'sha256'): Promise<Reply> {
    const headers = { accept: MANIFEST_TYPES, ...this.headers };
    const first = await this.follow(url, headers, algorithm);
    const service = first.status === 401 ? tokenUrl(first.challenge, repository) : undefined;
    if (!service) return first;

    const sendsHeaders = headersReachTokenService(this.version);
    if (this.hasLogin && isUpstream(service, namespaceOf(this.check), url)) {
      const where = `its upstream's token service, ${this.quote(service.host)}, which must not get the mirror's login`;
      throw new MirrorFault(`sends its clients to ${where}`);
    }
    // A login goes there in any case, to tell a wrong one from one that containerd cannot use.
    const granted = await this.follow(service, sendsHeaders || this.hasLogin ? this.headers : {}, algorithm);
    if (granted.status !== 200) throw this.fault(granted);
    if (this.hasLogin && !sendsHeaders) return { ...first, cannotLogIn: true };

    const body = parseJson(granted.body);
    const token = getAt(body, ['access_token']) || getAt(body, ['token']);
    if (typeof token !== 'string' || token === '') {
      throw new MirrorFault(`got no token from ${this.quote(service.origin + service.pathname)}`);
    }
    this.secrets.push(token);
    const second = await this.follow(url, { ...headers, authorization: `Bearer ${token}` }, algorithm);
    return { ...second, isAnonymous: !this.hasLogin };
  }

  /** Other people's words, made fit to show. */
  quote(text: string): string {
    return quotable(text, this.secrets);
  }

  /** `advice` is a sentence. */
  fault(reply: Reply, advice = ''): MirrorFault {
    const { status, url } = reply;
    const words = this.quote(wordsOf(reply));
    const what = status === 200 && isWebPage(reply) ? 'a web page' : `${status} ${STATUS_CODES[status] ?? ''}`.trim();
    const isDenial = status === 401 || status === 403;
    const sentences = [
      `answered ${what} at ${this.quote(url.origin + url.pathname)}${words && ` ("${words}")`}`,
      reply.cannotLogIn ? this.tokenAdvice() : advice,
      isDenial && !this.hasLogin && !this.check.isServer ? LOGIN_ADVICE : '',
    ];
    return new MirrorFault(sentences.filter(Boolean).join('. '), isDenial);
  }

  private tokenAdvice(): string {
    const { major, minor } = HEADERS_REACH_TOKEN_SERVICE;
    return `It takes the login only at its token service, where containerd ${this.version} does not send it. That needs containerd ${major}.${minor}`;
  }

  private async follow(start: URL, startHeaders: Headers, algorithm: string): Promise<Reply> {
    let [url, headers] = [start, startHeaders];
    for (let count = 0; count < MOST_REDIRECTS; count++) {
      if (cleartextCredentials(url.origin, headers, () => ({ file: '', line: 1, column: 1, path: '' })).length > 0) {
        throw new MirrorFault(`would have containerd send its login unencrypted, to ${this.quote(url.origin)}`);
      }
      const response = await this.send(url, headers);
      const { location = '' } = response.headers;
      const isRedirect = REDIRECTS.includes(response.statusCode ?? 0) && URL.canParse(location, url.href);
      if (!isRedirect || location === '') return readReply(url, response, algorithm);
      response.destroy();
      url = new URL(location, url);
      headers = headersAfterRedirect(headers, start, url);
    }
    throw new MirrorFault(`redirects more than ${MOST_REDIRECTS} times`);
  }

  private async send(url: URL, headers: Headers): Promise<IncomingMessage> {
    let tries = 0;
    const attempt = async (): Promise<IncomingMessage> => {
      const silence = new AbortController();
      const timer = setTimeout(() => silence.abort(), ANSWER_TIMEOUT_MS);
      const signal = AbortSignal.any([this.signal, silence.signal]);
      const isLast = ++tries > RETRIES.retries;
      try {
        const response = await this.network.get(url, headers, this.check.mirror, signal);
        if (isLast || !PASSING_STATUSES.includes(response.statusCode ?? 0)) return response;
        response.destroy();
        throw new Error(`${response.statusCode} ${response.statusMessage}`);
      } catch (error) {
        const { message, code } = error as NodeJS.ErrnoException;
        const reason = silence.signal.aborted ? `no answer in ${ANSWER_TIMEOUT_MS / 1000} s` : message || String(code);
        throw new MirrorFault(`cannot be reached at ${this.quote(url.origin)}: ${this.quote(reason)}`);
      } finally {
        clearTimeout(timer);
      }
    };
    return retry(attempt, { ...RETRIES, signal: this.signal });
  }
}

async function readReply(url: URL, response: IncomingMessage, algorithm: string): Promise<Reply> {
  const { statusCode: status = 0, headers } = response;
  const [hash, kept] = [createHash(algorithm), [] as Buffer[]];
  let length = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    hash.update(chunk);
    if (length < LARGEST_KEPT) kept.push(chunk);
    else if (status !== 200) break;
    length += chunk.length;
  }
  return {
    url,
    status,
    contentType: headers['content-type'] ?? '',
    challenge: headers['www-authenticate'] ?? '',
    isRegistry: 'docker-distribution-api-version' in headers,
    body: Buffer.concat(kept).toString(),
    digest: `${algorithm}:${hash.digest('hex')}`,
  };
}
