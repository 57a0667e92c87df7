// Writes a cloud-config as text, as readably as its size allows.
import type { NodeFile } from '../../ensure/node-config.ts';
import { toBase64 } from '../../formats/base64.ts';
import { gzipBase64 } from '../../formats/gzip.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { KEEP_EARLIER_PARTS } from '../../platforms/user-data/cloud-config-own.ts';
import { formatMode } from '../../values/file-mode.ts';
import type { JsonObject } from '../../values/json.ts';
import type { CloudConfig } from './cloud-config.ts';

export interface Packing {
  /** Large files are `gz+b64`. */
  compressesFiles?: true;
  /** Our own scripts lose their comments and indents. A profile's files always stay as they are. */
  shortensScripts?: true;
  /** Nothing is left for Terraform, Helm or envsubst to take for a placeholder. */
  hidesPlaceholders?: true;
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
const NOT_ASCII_OR_PLACEHOLDER = /\P{ASCII}|\$|%(?=\{)|\{(?=[{%])/gu;

/** All that follows the header. It is ASCII, since cloud-init garbles any other character in a MIME part. */
export function cloudConfigYaml({ files, commands }: CloudConfig, packing: Packing): string {
  const yaml = writeYaml({
    merge_how: KEEP_EARLIER_PARTS,
    ...(files.length > 0 && { write_files: files.map((file) => fileEntry(file, packing)) }),
    ...commands,
  });
  // Outside of a file's content, such characters stand only in double quotes.
  return yaml.replace(
    unsafeIn(packing),
    (character) => `\\U${character.codePointAt(0)!.toString(16).padStart(8, '0')}`,
  );
}

export function isAscii(text: string): boolean {
  return text.search(NOT_ASCII) < 0;
}

function unsafeIn({ hidesPlaceholders }: Packing): RegExp {
  return hidesPlaceholders ? NOT_ASCII_OR_PLACEHOLDER : NOT_ASCII;
}

function fileEntry(file: NodeFile, packing: Packing): JsonObject {
  const { compressesFiles, shortensScripts } = packing;
  const entry = { path: file.path, permissions: formatMode(file.mode) };
  const content = shortensScripts ? shortened(file) : file.content;
  const isPlain = content.search(unsafeIn(packing)) < 0;
  const written = isPlain ? content : toBase64(content);
  const packed = compressesFiles && (!isPlain || content.length >= SHORTEST_COMPRESSED) ? gzipBase64(content) : written;
  if (packed.length < written.length) return { ...entry, encoding: 'gz+b64', content: packed };
  return { ...entry, ...(!isPlain && { encoding: 'b64' }), content: written };
}

function shortened({ content, origin }: NodeFile): string {
  const [head, kept] = OWN_SCRIPT.exec(content) ?? [];
  if (head === undefined || /^spec\.(files|units)/.test(origin.path)) return content;
  const code = content.slice(head.length).replace(/^[ \t]*(#.*)?\n/gm, '');
  return `${kept}\n${code.replace(/(?<!\S\\\n)^[ \t]+/gm, '')}`;
}
