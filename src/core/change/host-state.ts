// What a host remembers: who owns each entry, what we wrote there, and how it was found.
import * as z from 'zod';
import { HOME, RESTORE_SCRIPT, STATE_PATH } from '../ensure/host-layout.ts';
import { getAt, parseJson, type JsonObject } from '../values/json.ts';

/** It needs no agent and no network. */
export const RESCUE_COMMAND = `sh ${RESTORE_SCRIPT}`;
const VERSION = 2;

/** Owns the files that carry every owner's kubelet settings, sysctls and modules together. */
export const SHARED = 'shared';

const unitAsFound = z.object({ enabled: z.boolean(), active: z.boolean() });

const pageCounts = z.array(z.object({ kilobytes: z.int(), node: z.int().optional(), count: z.int() }));

const ownerSchema = z.object({
  id: z.string(),
  /** Its profiles, for a person who reads the record. */
  name: z.string(),
  kubelet: z.object({
    config: z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>,
    flags: z.record(z.string(), z.string()),
    removeFlags: z.array(z.string()).optional(),
    removeFeatureGates: z.array(z.string()).optional(),
  }),
  /** Those of its settings that are only defaults, and give way to higher values of the image's. */
  fitted: z.array(z.string()).optional(),
  modules: z.array(z.string()),
});

const fileSchema = z.object({
  owner: z.string(),
  /** One stood there before. It is kept at `originalOf(path)`. */
  hadOriginal: z.boolean(),
  originalMode: z.int().optional(),
  /** The SHA-256 of what we wrote, and the mode that was asked for. Format 1 recorded neither. */
  written: z.string().optional(),
  mode: z.int().optional(),
  /** The text that we wrote, where the file is the node's own and only some of its keys are ours. */
  merged: z.string().optional(),
  /** Its content comes from a Secret. */
  isSecret: z.boolean().optional(),
});

const sysctlSchema = z.object({
  owner: z.string(),
  /** Null for a key that only came with a module. */
  found: z.string().nullable(),
  written: z.string().optional(),
  mayFail: z.boolean().optional(),
});

const hostStateSchema = z.object({
  version: z.literal(VERSION),
  /** Where two set the same kubelet setting, the later one wins. */
  owners: z.array(ownerSchema),
  files: z.record(z.string(), fileSchema),
  /** Folders that we made. */
  folders: z.array(z.string()),
  sysctls: z.record(z.string(), sysctlSchema),
  units: z.record(z.string(), unitAsFound.extend({ owner: z.string(), setsEnabled: z.boolean().optional() })),
  /** The kernel arguments that we have made permanent. Absent if they are as found. */
  boot: z.object({ owner: z.string(), arguments: z.array(z.string()), checkpoints: z.array(z.string()) }).optional(),
  /** The huge pages that we have set, and the pools of those sizes as they were found. */
  pages: z.object({ owner: z.string(), found: pageCounts, written: pageCounts }).optional(),
  /** containerd has been seen to read our mirrors, which 0.1.0 never asked it. */
  readsMirrors: z.boolean().optional(),
});

const firstStateSchema = z.object({
  version: z.literal(1),
  files: z.record(z.string(), z.object({ hadOriginal: z.boolean() })),
  folders: z.array(z.string()),
  sysctls: z.record(z.string(), z.string().nullable()),
  units: z.record(z.string(), unitAsFound),
});

export type HostState = z.infer<typeof hostStateSchema>;
export type FirstHostState = z.infer<typeof firstStateSchema>;
export type Owner = z.infer<typeof ownerSchema>;
export type FileRecord = z.infer<typeof fileSchema>;

export function emptyState(): HostState {
  return { version: VERSION, owners: [], files: {}, folders: [], sysctls: {}, units: {} };
}

export function isEmptyState({ files, sysctls, units, boot }: HostState): boolean {
  return !boot && [files, sysctls, units].every((part) => Object.keys(part).length === 0);
}

export function originalOf(path: string): string {
  return `${HOME}/originals${path}`;
}

/** The state, or why it cannot be used. Guessing would lose the originals. */
export function parseState(text: string): HostState | FirstHostState | string {
  const value = parseJson(text);
  if (value === undefined) return `${STATE_PATH} is not JSON`;
  const version = getAt(value, ['version']);
  const parsed = (version === 1 ? firstStateSchema : hostStateSchema).safeParse(value);
  if (parsed.success) return parsed.data;
  const isNewer = typeof version === 'number' && version > VERSION;
  return `${STATE_PATH} ${isNewer ? `has format ${version}, which needs a newer nodetailor` : 'is damaged'}`;
}
