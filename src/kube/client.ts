// A thin client for the API server. Objects pass through as plain JSON, so no field is lost.
import { readFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Credentials {
  host: string;
  port: number;
  ca: Buffer;
  /** Read for each request, since the kubelet replaces it. */
  token(): string;
}

export interface Reply {
  status: number;
  body: string;
  retryAfter: string | undefined;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const TIMEOUT_MS = 5000;
const MOST_RETRIES = 3;
const PAGE_SIZE = 250;

export function inClusterCredentials(): Credentials {
  return {
    host: process.env.KUBERNETES_SERVICE_HOST ?? '',
    port: Number(process.env.KUBERNETES_SERVICE_PORT ?? 443),
    ca: readFileSync(`${ACCOUNT}/ca.crt`),
    token: () => readFileSync(`${ACCOUNT}/token`, 'utf8').trim(),
  };
}

/** One request, which ends within a few seconds whatever the other side does. */
export function send(options: RequestOptions, body?: string): Promise<Reply> {
  const request = options.protocol === 'http:' ? httpRequest : httpsRequest;
  return new Promise((resolve, reject) => {
    const fail = (error: Error): void =>
      reject(error.name === 'AbortError' ? new Error(`${options.host} did not answer in time`) : error);
    const sent = request({ ...options, signal: AbortSignal.timeout(TIMEOUT_MS) }, (response) => {
      let text = '';
      response.setEncoding('utf8').on('data', (chunk: string) => (text += chunk));
      response.on('error', fail);
      response.on('end', () =>
        resolve({ status: response.statusCode ?? 0, body: text, retryAfter: response.headers['retry-after'] }),
      );
    });
    sent.on('error', fail).end(body);
  });
}

export class Client {
  constructor(readonly credentials: Credentials) {}

  async text(method: string, path: string, object?: object): Promise<string> {
    const { host, port, ca } = this.credentials;
    for (let retries = 0; ; retries++) {
      const headers = {
        authorization: `Bearer ${this.credentials.token()}`,
        'content-type': 'application/json',
        'user-agent': 'nodetailor',
      };
      const reply = await send({ host, port, ca, method, path, headers }, object && JSON.stringify(object));
      if (reply.status < 300) return reply.body;
      if (reply.status !== 429 || retries === MOST_RETRIES) throw new ApiError(reply.status, messageOf(reply));
      await sleep((Number(reply.retryAfter) || 1) * 1000);
    }
  }

  async get<T>(path: string): Promise<T> {
    return JSON.parse(await this.text('GET', path)) as T;
  }

  async list<T>(path: string, query: Record<string, string>, freshness?: 'cached'): Promise<T[]> {
    const items: T[] = [];
    let next = '';
    do {
      const start: Record<string, string> = next === '' && freshness ? { resourceVersion: '0' } : { continue: next };
      const parameters = new URLSearchParams({ ...query, ...start, limit: String(PAGE_SIZE) });
      const page = await this.get<{ items: T[]; metadata: { continue?: string } }>(`${path}?${parameters.toString()}`);
      items.push(...page.items);
      next = page.metadata.continue ?? '';
    } while (next !== '');
    return items;
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

function messageOf({ status, body }: Reply): string {
  try {
    return (JSON.parse(body) as { message: string }).message;
  } catch {
    return `HTTP ${status}: ${body.slice(0, 200)}`;
  }
}
