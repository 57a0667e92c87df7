// Writes a cloud-config as text, as readably as its size allows.
import type { NodeFile } from '../ensure/node-config.ts';
import { toBase64 } from '../formats/base64.ts';
import { gzipBase64 } from '../formats/gzip.ts';
import { writeYaml } from '../formats/yaml-write.ts';
import { KEEP_EARLIER_PARTS } from '../platforms/cloud-config-own.ts';
import type { JsonObject } from '../values/json.ts';
import type { CloudConfig } from './cloud-config.ts';

export interface Packing {
  /** Large files are `gz+b64`. */
  compressesFiles?: true;
  /** Our own scripts lose their comments and indents. A profile's files always stay as they are. */
  shortensScripts?: true;
}

/** The most readable first. */
export const PACKINGS: readonly Packing[] = [
  {},
  { compressesFiles: true },
  { compressesFiles: true, shortensScripts: true },
];

export const CLOUD_CONFIG_HEADER = '#cloud-config\n';

/** A shorter file gains little, and is likely to be one that people want to read. */
const SHORTEST_COMPRESSED = 1024;
const OWN_SCRIPT = /^(#!.*\n# Written by nodetailor\.).*\n/;
const NOT_ASCII = /\P{ASCII}/gu;

/** All that follows the header. It is ASCII, since cloud-init garbles any other character in a MIME part. */
export function cloudConfigYaml({ files, commands }: CloudConfig, packing: Packing): string {
  const yaml = writeYaml({
    merge_how: KEEP_EARLIER_PARTS,
    ...(files.length > 0 && { write_files: files.map((file) => fileEntry(file, packing)) }),
    ...commands,
  });
  // Outside of a file's content, such characters stand only in double quotes.
  return yaml.replace(NOT_ASCII, (character) => `\\U${character.codePointAt(0)!.toString(16).padStart(8, '0')}`);
}

export function isAscii(text: string): boolean {
  return text.search(NOT_ASCII) < 0;
}

function fileEntry(file: NodeFile, { compressesFiles, shortensScripts }: Packing): JsonObject {
  const entry = { path: file.path, permissions: file.mode.toString(8).padStart(4, '0') };
  const content = shortensScripts ? shortened(file) : file.content;
  const packed = compressesFiles && content.length >= SHORTEST_COMPRESSED ? gzipBase64(content) : content;
  if (packed.length < content.length) return { ...entry, encoding: 'gz+b64', content: packed };
  return isAscii(content) ? { ...entry, content } : { ...entry, encoding: 'b64', content: toBase64(content) };
}

function shortened({ content, origin }: NodeFile): string {
  const [head, kept] = OWN_SCRIPT.exec(content) ?? [];
  if (head === undefined || /^spec\.(files|units)/.test(origin.path)) return content;
  const code = content.slice(head.length).replace(/^[ \t]*(#.*)?\n/gm, '');
  return `${kept}\n${code.replace(/(?<!\S\\\n)^[ \t]+/gm, '')}`;
}
