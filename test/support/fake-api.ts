// A fake API server in memory, with resource versions, patches and watches. It is for injecting faults into requests.
import { syncBuiltinESMExports } from 'node:module';
import { PassThrough } from 'node:stream';
import timers from 'node:timers/promises';
import { afterEach, beforeEach, vi } from 'vitest';
import { ApiError, Client } from '../../src/kube/client.ts';
import { Unreachable } from '../../src/kube/http.ts';

/** `lost`: the request takes effect, and its answer never comes. `down`: it never arrives. A number is a status. */
type Fault = 'lost' | 'down' | number | (() => unknown);

const COLLECTION =
  /\/(node(s|profiles|states|profilerevisions)|controllerrevisions|pods|events|secrets|configmaps|mutating\w+)$/;

export class FakeApi extends Client {
  readonly objects = new Map<string, any>();
  /** Each request as `METHOD path`. */
  readonly requests: string[] = [];
  private readonly faults: { request: string; fault: Fault; times: number }[] = [];
  private readonly history: { path: string; type: string; object: any }[] = [];
  private readonly watchers = new Set<() => void>();

  constructor() {
    super({ server: new URL('https://fake.invalid'), authorize: async () => ({}) });
  }

  /** For the next requests that start with this text. A function runs just before the request is served. */
  inject(request: string, fault: Fault, times = 1): void {
    this.faults.push({ request, fault, times });
  }

  clearFaults(): void {
    this.faults.length = 0;
  }

  /** Stores an object as another client would. */
  put(path: string, object: any): any {
    const old = this.objects.get(path);
    const version = this.history.length + 1;
    const hasNewSpec = JSON.stringify(old?.spec) !== JSON.stringify(object.spec);
    const metadata = {
      name: path.split('/').at(-1),
      uid: `uid-${version}`.padEnd(8, 'x'),
      creationTimestamp: new Date().toISOString(),
      ...object.metadata,
      resourceVersion: String(version),
      generation: (old?.metadata.generation ?? 0) + Number(hasNewSpec),
    };
    this.objects.set(path, structuredClone({ ...object, metadata }));
    this.record(path, old ? 'MODIFIED' : 'ADDED', this.objects.get(path));
    return this.at(path);
  }

  edit(path: string, patch: object): any {
    return this.put(path, merged(this.at(path), patch));
  }

  at(path: string): any {
    return structuredClone(this.objects.get(path));
  }

  under(collection: string): any[] {
    return [...this.objects.keys()].filter((path) => parentOf(path) === collection).map((path) => this.at(path));
  }

  count(request: string): number {
    return this.requests.filter((each) => each.startsWith(request)).length;
  }

  override async text(method: string, url: string, body?: any): Promise<string> {
    const request = `${method} ${url.split('?')[0]}`;
    this.requests.push(request);
    const fault = this.faults.find((each) => request.startsWith(each.request) && each.times-- > 0)?.fault;
    if (typeof fault === 'number') throw new ApiError(fault, `HTTP ${fault}`);
    if (fault === 'down') throw new Unreachable('connection refused');
    if (typeof fault === 'function') await fault();
    const answer = this.serve(method, url, body && JSON.parse(JSON.stringify(body)));
    if (fault === 'lost') throw new Unreachable('connection reset');
    return JSON.stringify(answer);
  }

  override async stream(url: string, signal: AbortSignal): Promise<any> {
    const response = new PassThrough();
    let seen = Number(new URL(url, 'https://fake.invalid').searchParams.get('resourceVersion'));
    const send = () => {
      for (const { path, ...event } of this.history.slice(seen)) {
        if (selects(url, path)) response.write(`${JSON.stringify(event)}\n`);
      }
      seen = this.history.length;
    };
    this.watchers.add(send);
    signal.addEventListener('abort', () => this.watchers.delete(send) && response.end());
    send();
    return response;
  }

  private serve(method: string, url: string, body: any): object {
    const path = url.split('?')[0].replace(/\/status$/, '');
    if (method === 'POST') {
      const place = `${path}/${body.metadata.name ?? this.history.length}`;
      if (this.objects.has(place)) throw new ApiError(409, 'already exists');
      return this.put(place, body);
    }
    if (COLLECTION.test(path)) {
      const items = [...this.objects].filter(([place]) => selects(url, place)).map(([, object]) => object);
      return { items, metadata: { resourceVersion: String(this.history.length) } };
    }
    const old = this.at(path);
    if (!old && url.includes('fieldManager=')) return this.put(path, body);
    if (!old) throw new ApiError(404, 'not found');
    if (method === 'GET') return old;
    const next =
      method === 'PUT' ? body : patched(old, method === 'DELETE' ? { metadata: { ...body?.preconditions } } : body);
    const isStale = ['resourceVersion', 'uid'].some(
      (key) => (next.metadata[key] ?? old.metadata[key]) !== old.metadata[key],
    );
    if (isStale) throw new ApiError(409, 'the object has been modified');
    if (method === 'DELETE') next.metadata.deletionTimestamp = new Date().toISOString();
    if (!next.metadata.deletionTimestamp || next.metadata.finalizers?.length > 0) return this.put(path, next);
    this.objects.delete(path);
    this.record(path, 'DELETED', merged(old, { metadata: { resourceVersion: String(this.history.length + 1) } }));
    return old;
  }

  private record(path: string, type: string, object: any): void {
    this.history.push({ path, type, object });
    for (const send of this.watchers) send();
  }
}

const parentOf = (path: string) => path.slice(0, path.lastIndexOf('/'));

/** Of the selectors, it knows only a field selector on the name. */
function selects(url: string, path: string): boolean {
  const name = /metadata\.name%3D([^&]+)/.exec(url)?.[1];
  return parentOf(path) === url.split('?')[0] && (!name || path.endsWith(`/${name}`));
}

function patched(object: any, patch: any): any {
  if (!Array.isArray(patch)) return merged(object, patch);
  const result = structuredClone(object);
  for (const { path, value } of patch) {
    const keys = path.split('/').slice(1);
    const parent = keys.slice(0, -1).reduce((node, key) => node[key], result);
    parent[keys.at(-1)] = value;
  }
  return result;
}

function merged(target: any, patch: any): any {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

/** A fake clock for each test of the file, which `node:timers/promises` follows too. */
export function useFakeClock(): void {
  beforeEach(() => {
    vi.useFakeTimers({
      now: Date.parse('2030-01-01T00:00:00Z'),
      toFake: ['Date', 'performance', 'setTimeout', 'clearTimeout'],
    });
    timers.setTimeout = ((ms, value, { signal }: any = {}) =>
      new Promise((resolve, reject) => {
        signal?.addEventListener('abort', reject);
        setTimeout(() => {
          signal?.removeEventListener('abort', reject);
          resolve(value);
        }, ms);
      })) as any;
    syncBuiltinESMExports();
  });
  const realSleep = timers.setTimeout;
  afterEach(() => {
    vi.restoreAllMocks();
    vi.useRealTimers();
    timers.setTimeout = realSleep;
    syncBuiltinESMExports();
  });
}

export const advance = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

/** Runs the fake clock until the work has ended. It fails if that takes longer than `limitMs` on that clock. */
export async function finish<T>(work: Promise<T>, limitMs = 120_000): Promise<T> {
  let hasEnded = false;
  void work.catch(() => undefined).then(() => (hasEnded = true));
  for (let waited = 0; waited <= limitMs; waited += 500) {
    await advance(waited === 0 ? 0 : 500);
    if (hasEnded) return work;
  }
  throw new Error('the work did not end');
}
