// The comment by which a MIME part is known as ours. It is in the body, since Karpenter drops a part's headers.
import { crc32 } from 'node:zlib';

export interface Stamp {
  /** The profile's name; for a merge, the names joined by `+`. */
  name: string;
  /** Whether the text below the stamp is still what was rendered. */
  isIntact: boolean;
}

const STAMP = /^\s*(?:#cloud-config\n)?# Rendered by nodetailor from (\S+) \(([\da-f]{8})\)\..*\n/;

export function stamped(name: string, text: string): string {
  return `# Rendered by nodetailor from ${name} (${checksum(text)}). Do not edit this part.\n${text}`;
}

export function stampOf(body: string): Stamp | undefined {
  const [line, name, sum] = STAMP.exec(body) ?? [];
  if (line === undefined || name === undefined) return undefined;
  return { name, isIntact: checksum(body.slice(line.length)) === sum };
}

function checksum(text: string): string {
  return crc32(text.trimEnd()).toString(16).padStart(8, '0');
}
