// A thin client for the API server. Objects pass through as plain JSON, so no field is lost.
import type { IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { open, readReply, send, unreachable, type Reply } from './http.ts';

export interface Endpoint {
  /** It may have a path, as behind Rancher. */
  server: URL;
  /** The TLS settings, agent and headers for the next request. */
  authorize(): Promise<RequestOptions>;
  /** Called after a 401, so that the next `authorize` gets new credentials. */
  forget?(): void;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly causes: readonly Cause[] = [],
    /** When a list's token has expired: one for the rest of the list, as it is now. */
    readonly freshToken?: string,
  ) {
    super(message);
  }
}

interface Cause {
  reason?: string;
  message?: string;
}

interface Status {
  message?: string;
  details?: { causes?: Cause[] };
  metadata?: { continue?: string };
}

export interface Page<T> {
  items: T[];
  metadata: { continue?: string; resourceVersion: string };
}

export type Query = Readonly<Record<string, string>>;

const MOST_RETRIES = 5;
const LONGEST_RETRY_AFTER_SECONDS = 30;
const PAGE_SIZE = 250;

export class Client {
  constructor(
    readonly endpoint: Endpoint,
    private readonly timeoutMs?: number,
  ) {}

  async text(method: string, path: string, object?: object, type = 'application/json'): Promise<string> {
    for (let retries = 0; ; retries++) {
      const options = await this.optionsFor(method, path, type);
      const reply = await send(options, object && JSON.stringify(object), this.timeoutMs);
      if (reply.status < 300) return reply.body;
      const error = errorOf(reply);
      if (reply.status === 401 && retries === 0 && this.endpoint.forget) {
        this.endpoint.forget();
        continue;
      }
      // A disruption budget answers 429 too, and waiting for that is the caller's job.
      const isThrottled = reply.status === 429 && !error.causes.some(({ reason }) => reason === 'DisruptionBudget');
      if (!isThrottled || retries === MOST_RETRIES) throw error;
      await sleep(Math.min(Number(reply.retryAfter) || 1, LONGEST_RETRY_AFTER_SECONDS) * 1000);
    }
  }

  get<T>(path: string): Promise<T> {
    return this.json('GET', path);
  }

  /** `undefined` if there is no such object, or no such kind. */
  find<T>(path: string): Promise<T | undefined> {
    return unless(404, this.get<T>(path));
  }

  create<T>(collection: string, object: object): Promise<T> {
    return this.json('POST', collection, object);
  }

  /** A merge patch: null removes. With a `resourceVersion` in it, it fails with 409 if the object has changed. */
  merge<T>(path: string, patch: object): Promise<T> {
    return this.json('PATCH', path, patch, 'application/merge-patch+json');
  }

  /** Replaces one top-level field whole. With `resourceVersion`, it fails with 409 if the object has changed. */
  replaceField<T>(path: string, field: string, value: object, resourceVersion?: string): Promise<T> {
    const guard = resourceVersion ? [{ op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion }] : [];
    return this.patch(path, [...guard, { op: 'add', path: `/${field}`, value }]);
  }

  /** A JSON Patch. */
  patch<T>(path: string, operations: readonly object[]): Promise<T> {
    return this.json('PATCH', path, operations, 'application/json-patch+json');
  }

  /** Server-side apply. */
  apply<T>(path: string, object: object): Promise<T> {
    return this.json('PATCH', `${path}?fieldManager=nodetailor&force=true`, object, 'application/apply-patch+yaml');
  }

  /** An object that is already gone is no fault. */
  async delete(path: string, options?: object): Promise<void> {
    await unless(404, this.text('DELETE', path, options));
  }

  /** Each object comes once. If the server drops its snapshot meanwhile, the later pages are from a newer one. */
  async *pages<T>(collection: string, query: Query = {}, freshness?: 'cached'): AsyncGenerator<Page<T>> {
    let next = '';
    do {
      const start: Query = next === '' && freshness ? { resourceVersion: '0' } : { continue: next };
      const page = await this.page<T>(collection, { ...query, ...start, limit: String(PAGE_SIZE) });
      yield page;
      next = page.metadata.continue ?? '';
    } while (next !== '');
  }

  async list<T>(collection: string, query: Query = {}, freshness?: 'cached'): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(collection, query, freshness)) items.push(...page.items);
    return items;
  }

  /** The body of a GET as it arrives, until `signal` ends it. */
  async stream(path: string, signal: AbortSignal): Promise<IncomingMessage> {
    const options = await this.optionsFor('GET', path, 'application/json');
    const response = await open({ ...options, signal }).catch((error: unknown) => Promise.reject(unreachable(error)));
    if (response.statusCode === 200) return response;
    if (response.statusCode === 401) this.endpoint.forget?.();
    throw errorOf(await readReply(response));
  }

  private async page<T>(collection: string, query: Query): Promise<Page<T>> {
    try {
      return await this.get(withQuery(collection, query));
    } catch (error) {
      if (!(error instanceof ApiError) || !error.freshToken) throw error;
      return this.get(withQuery(collection, { ...query, continue: error.freshToken }));
    }
  }

  private async json<T>(method: string, path: string, object?: object, type?: string): Promise<T> {
    const body = await this.text(method, path, object, type);
    try {
      return JSON.parse(body) as T;
    } catch {
      throw new ApiError(200, `the answer to ${path.replace(/\?.*/, '')} is not JSON, so it is not from an API server`);
    }
  }

  private async optionsFor(method: string, path: string, type: string): Promise<RequestOptions> {
    const { protocol, hostname, port, pathname } = this.endpoint.server;
    const access = await this.endpoint.authorize();
    return {
      ...access,
      protocol,
      host: hostname.replace(/^\[|\]$/g, ''),
      port,
      method,
      path: pathname.replace(/\/$/, '') + path,
      headers: { ...(access.headers as object), 'content-type': type, 'user-agent': 'nodetailor' },
    };
  }
}

export function withQuery(path: string, query: Query): string {
  return `${path}?${new URLSearchParams(query).toString()}`;
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** Turns one expected status into `undefined`. */
export async function unless<T>(status: number, request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, status)) return undefined;
    throw error;
  }
}

function errorOf({ status, body }: Reply): ApiError {
  try {
    const { message, details, metadata } = JSON.parse(body) as Status;
    if (typeof message === 'string') return new ApiError(status, message, details?.causes, metadata?.continue);
  } catch {
    // A proxy or a kubelet answers in plain text.
  }
  return new ApiError(status, `HTTP ${status}: ${body.trim().slice(0, 200)}`);
}
