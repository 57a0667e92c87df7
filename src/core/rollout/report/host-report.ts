// What a node's report says of the sysctls and files that nodetailor has set on it, as they are now.
import * as z from 'zod';
import { digestOf, digestOfEntry } from '../../change/digest.ts';
import type { Entry, HostFacts } from '../../change/facts.ts';
import { SHARED } from '../../change/host-state.ts';
import type { NodeFile } from '../../ensure/node-config.ts';
import { WORLD_READABLE } from '../../profile/private-paths.ts';
import { shownSysctl } from '../../profile/shown-value.ts';
import { own, sortedEntries } from '../../values/json.ts';
import { isSecretFileName, namesSecret } from '../../values/secret-lines.ts';

const DIGEST_LENGTH = 12;

const sysctlSchema = z.object({
  /** Null if the kernel has no such key. */
  value: z.string().nullable(),
  written: z.string().optional(),
  original: z.string().nullable().optional(),
});

const fileSchema = z.object({
  /** `kept`: it is there, and its content is the node's own affair. `unknown`: 0.1.0 wrote it, and kept no digest. */
  state: z.enum(['written', 'changed', 'missing', 'kept', 'unknown']),
  /** Only of our own content, and not where a digest would help to guess a secret. */
  digest: z.string().optional(),
  mode: z.int().optional(),
  isSecret: z.boolean().optional(),
});

export const hostReportSchema = z.object({
  sysctls: z.record(z.string(), sysctlSchema),
  files: z.record(z.string(), fileSchema),
});

export type HostReport = z.infer<typeof hostReportSchema>;
export type FileReport = z.infer<typeof fileSchema>;

interface Expected {
  digest: string | undefined;
  isSecret?: boolean | undefined;
  keepExisting?: boolean | undefined;
}

/** The host has no record of a file that was right before we came, so `wanted` has to name those. */
export function hostReportOf(facts: HostFacts, wanted: readonly NodeFile[] = []): HostReport {
  const sysctls: HostReport['sysctls'] = {};
  for (const [name, { found, written }] of sortedEntries(facts.state.sysctls)) {
    const shown = (text: string | null): string | null => text && shownSysctl(name, text);
    sysctls[name] = {
      value: shown(facts.sysctl(name) ?? null),
      written: shown(written ?? null) ?? undefined,
      original: shown(found),
    };
  }
  const files: HostReport['files'] = {};
  for (const [path, { owner, merged, written, isSecret }] of sortedEntries(facts.state.files)) {
    if (owner === SHARED || merged !== undefined) continue;
    files[path] = fileReportOf(path, { digest: written, isSecret }, facts);
  }
  for (const { path, content, isSecret, keepExisting } of wanted) {
    const known = own(facts.state.files, path);
    const digest = known?.written ?? digestOf(content);
    files[path] = fileReportOf(path, { digest, isSecret: isSecret || known?.isSecret, keepExisting }, facts);
  }
  return { sysctls, files };
}

function fileReportOf(path: string, { digest, isSecret, keepExisting }: Expected, facts: HostFacts): FileReport {
  const entry = facts.entry(path);
  const common = { mode: entry?.mode, ...(isSecret && { isSecret }) };
  if (!entry) return { state: 'missing', ...common };
  if (digest === undefined) return { state: 'unknown', ...common };
  if (digestOfEntry(entry) !== digest) return { state: keepExisting ? 'kept' : 'changed', ...common };
  return { state: 'written', digest: isSecret ? undefined : publicDigest(path, entry), ...common };
}

/** Only of a file that every user may read and that names no secret, since a digest helps to guess its content. */
export function publicDigest(path: string, entry: Entry): string | undefined {
  if (entry.kind !== 'file' || (entry.mode & WORLD_READABLE) === 0) return undefined;
  if (isSecretFileName(path) || namesSecret(entry.content)) return undefined;
  return digestOfEntry(entry)?.slice(0, DIGEST_LENGTH);
}
