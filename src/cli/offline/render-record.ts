// The list of rendered files that `render --out` keeps, so that a later run can tell its own from anyone else's.
import { createHash } from 'node:crypto';
import * as z from 'zod';
import { compareText } from '../../core/values/json.ts';
import { isCleanPath } from '../../core/values/names.ts';

export const RECORD = '.nodetailor-render.json';
const VERSION = 2;

const entrySchema = z.object({
  path: z.string(),
  /** Absent for a tree of files from format 1, which did not say. */
  profile: z.string().optional(),
  target: z.string(),
  fingerprint: z.string(),
  /** What the profile asked for, whatever the user has made of it since. Absent for a link, and from format 1. */
  mode: z.int().optional(),
});

/** A path has several entries if profiles share the file, or while a run is replacing it. */
export type Entry = z.infer<typeof entrySchema>;

const recordSchema = z.union([
  z.object({ version: z.literal(1), files: z.record(z.string(), z.string()) }),
  z.object({ version: z.literal(VERSION), files: z.array(entrySchema) }),
]);

/** The targets of format 1 that named their one file after the profile. */
const DOCUMENT_SUFFIXES = { ignition: '.ign', 'cloud-init': '.cloud-config.yaml', openshift: '.openshift.yaml' };

export function fingerprintOf(file: { linkTo: string } | { content: string | Buffer }): string {
  return 'linkTo' in file ? `link:${file.linkTo}` : `sha256:${createHash('sha256').update(file.content).digest('hex')}`;
}

/** `undefined` if the text is damaged, or in a later format. */
export function parseRecord(text: string): Entry[] | undefined {
  let record: z.infer<typeof recordSchema>;
  try {
    record = recordSchema.parse(JSON.parse(text), { jitless: true });
  } catch {
    return undefined;
  }
  const entries = record.version === 1 ? Object.entries(record.files).map(fromFormat1) : record.files;
  return entries.filter(({ path }) => isCleanPath(`/${path}`));
}

function fromFormat1([path, fingerprint]: [string, string]): Entry {
  for (const [target, suffix] of Object.entries(DOCUMENT_SUFFIXES)) {
    if (path.endsWith(suffix) && !path.includes('/')) {
      return { path, profile: path.slice(0, -suffix.length), target, fingerprint };
    }
  }
  return { path, target: 'files', fingerprint };
}

export function formatRecord(entries: readonly Entry[]): string {
  const files = entries.toSorted((a, b) => compareText(a.path, b.path));
  return `${JSON.stringify({ version: VERSION, files }, null, 2)}\n`;
}
