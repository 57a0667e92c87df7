// What a host remembers, so that it can be put back as it was found.
import * as z from 'zod';
import { getAt, parseJson } from '../values/json.ts';

export const HOME = '/var/lib/nodetailor';
/** It needs no agent and no network. */
export const RESCUE_COMMAND = `sh ${HOME}/restore.sh`;
export const STATE_PATH = `${HOME}/state.json`;
const VERSION = 1;

const hostStateSchema = z.object({
  version: z.literal(VERSION),
  /** Each file that we own, and whether one stood there before. That one is kept at `originalOf(path)`. */
  files: z.record(z.string(), z.object({ hadOriginal: z.boolean() })),
  /** Folders that we made. */
  folders: z.array(z.string()),
  /** Values as found; null for a key that only came with a module. */
  sysctls: z.record(z.string(), z.string().nullable()),
  /** Units as found. */
  units: z.record(z.string(), z.object({ enabled: z.boolean(), active: z.boolean() })),
});

export type HostState = z.infer<typeof hostStateSchema>;

export function emptyState(): HostState {
  return { version: VERSION, files: {}, folders: [], sysctls: {}, units: {} };
}

export function isEmptyState({ files, sysctls, units }: HostState): boolean {
  return [files, sysctls, units].every((part) => Object.keys(part).length === 0);
}

export function originalOf(path: string): string {
  return `${HOME}/originals${path}`;
}

/** The state, or why it cannot be used. Guessing would lose the originals. */
export function parseState(text: string): HostState | string {
  const value = parseJson(text);
  if (value === undefined) return `${STATE_PATH} is not JSON`;
  const parsed = hostStateSchema.safeParse(value);
  if (parsed.success) return parsed.data;
  const version = getAt(value, ['version']);
  const isNewer = typeof version === 'number' && version > VERSION;
  return `${STATE_PATH} ${isNewer ? `has format ${version}, which needs a newer nodetailor` : 'is damaged'}`;
}
