// A collection's objects, kept current. It lists, watches, and lists again whenever the watch cannot go on.
import { ApiError, hasStatus, withQuery, type Client, type Query } from './client.ts';
import { pause } from './pause.ts';

interface Versioned {
  metadata: { name: string; resourceVersion: string };
}

interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: T;
}

export interface Source<Raw, T> {
  path: string;
  query?: Query;
  /** What to keep of an object. */
  trim(object: Raw): T;
}

export interface Listener {
  signal: AbortSignal;
  onChange(): void;
  onError(error: Error): void;
}

/** The server ends each watch after about this long, so silence beyond it means a dead connection. */
const WATCH_SECONDS = 240;
const GRACE_SECONDS = 15;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 8000;
const GONE = 410;

export class Informer<Raw extends Versioned, T extends Versioned> {
  items = new Map<string, T>();
  /** Until then, an absent object may only be unseen. */
  isLoaded = false;
  /** Empty when only a new list will do. */
  private version = '';

  constructor(
    private readonly client: Client,
    private readonly source: Source<Raw, T>,
  ) {}

  async load(): Promise<void> {
    const items = new Map<string, T>();
    let version = '';
    for await (const page of this.client.pages<Raw>(this.source.path, this.source.query)) {
      for (const object of page.items) items.set(object.metadata.name, this.source.trim(object));
      // Later pages may be newer, and a watch from their version would miss changes to the first.
      version ||= page.metadata.resourceVersion;
    }
    // What we wrote while the pages were coming is newer than they are.
    for (const [name, known] of this.items) {
      const listed = items.get(name)?.metadata.resourceVersion ?? version;
      if (isNewer(known.metadata.resourceVersion, listed)) items.set(name, known);
    }
    [this.items, this.version, this.isLoaded] = [items, version, true];
  }

  /** Takes the answer to a write of our own, so that the next decision does not rest on the object before it. */
  remember(object: Raw): void {
    const { name, resourceVersion } = object.metadata;
    // The watch may have passed it, and seen it deleted.
    if (this.items.has(name) || isNewer(resourceVersion, this.version)) this.store(object);
  }

  private store(object: Raw): boolean {
    const known = this.items.get(object.metadata.name);
    if (known && isNewer(known.metadata.resourceVersion, object.metadata.resourceVersion)) return false;
    const trimmed = this.source.trim(object);
    this.items.set(object.metadata.name, trimmed);
    return !known || contentOf(known) !== contentOf(trimmed);
  }

  /** Reads one object again, after a write whose fate is unknown. */
  async refresh(name: string): Promise<void> {
    const object = await this.client.find<Raw>(`${this.source.path}/${name}`);
    if (object) this.store(object);
    else this.items.delete(name);
  }

  /** Runs until the signal ends it. */
  async follow(listener: Listener): Promise<void> {
    const { signal } = listener;
    for (let pauseMs = FIRST_PAUSE_MS; !signal.aborted;) {
      try {
        if (this.version === '') {
          await this.load();
          listener.onChange();
        }
        await this.watch(listener);
        pauseMs = FIRST_PAUSE_MS;
      } catch (error) {
        if (signal.aborted) return;
        if (needsNewList(error)) this.version = '';
        else listener.onError(error as Error);
        pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS);
      }
      await pause(pauseMs * (0.5 + Math.random()), signal);
    }
  }

  private async watch(listener: Listener): Promise<void> {
    const seconds = Math.round(WATCH_SECONDS * (1 + Math.random() / 4));
    const path = withQuery(this.source.path, {
      ...this.source.query,
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.version,
      timeoutSeconds: String(seconds),
    });
    const ending = new AbortController();
    const end = (): void => ending.abort();
    const timer = setTimeout(end, (seconds + GRACE_SECONDS) * 1000);
    listener.signal.addEventListener('abort', end);
    try {
      if (listener.signal.aborted) return;
      const response = await this.client.stream(path, ending.signal);
      let rest = '';
      for await (const chunk of response.setEncoding('utf8')) {
        const lines = (rest + (chunk as string)).split('\n');
        rest = lines.pop() ?? '';
        for (const line of lines) if (this.take(JSON.parse(line) as WatchEvent<Raw>)) listener.onChange();
      }
    } finally {
      clearTimeout(timer);
      listener.signal.removeEventListener('abort', end);
    }
  }

  private take({ type, object }: WatchEvent<Raw>): boolean {
    if (type === 'ERROR') {
      const { code, message, details } = object as unknown as Pick<ApiError, 'message'> & Failure;
      throw new ApiError(code, message, details?.causes);
    }
    this.version = object.metadata.resourceVersion;
    if (type !== 'DELETED') return type !== 'BOOKMARK' && this.store(object);
    const known = this.items.get(object.metadata.name);
    return !isNewer(known?.metadata.resourceVersion ?? '', this.version) && this.items.delete(object.metadata.name);
  }
}

interface Failure {
  code: number;
  details?: Pick<ApiError, 'causes'>;
}

function needsNewList(error: unknown): boolean {
  const isAhead = error instanceof ApiError && error.causes.some(({ reason }) => reason === 'ResourceVersionTooLarge');
  return isAhead || hasStatus(error, GONE);
}

/** Within one kind, versions are rising whole numbers. */
function isNewer(version: string, other: string): boolean {
  return version.length === other.length ? version > other : version.length > other.length;
}

function contentOf(object: Versioned): string {
  return JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: '' } });
}
