// The `ignition` target.
import { unitFiles } from '../../ensure/host-content.ts';
import type { FilesAndUnits } from '../../ensure/kubelet-files.ts';
import type { Gap, NodeFile, NodeUnit } from '../../ensure/node-config.ts';
import { toBase64 } from '../../formats/base64.ts';
import type { JsonObject } from '../../values/json.ts';
import { PLAIN_LINUX } from '../../values/target-traits.ts';
import { WHOLE_MACHINE } from '../claims.ts';
import { documentMode, firstBootContent } from '../first-boot.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

/** Ignition's own unit parser refuses a longer line. */
const LONGEST_UNIT_LINE = 2047;

export const IGNITION: RenderTarget = {
  platform: 'Ignition',
  traits: PLAIN_LINUX,
  output: 'document',
  claims: WHOLE_MACHINE,
  about: {
    writes: 'An Ignition 3.3 config',
    handOver: 'aws ec2 run-instances --user-data file://workers.ign ...',
    judge: 'ignition-validate',
  },
  write,
};

function write({ config, machine, profile: { name } }: TargetRequest): TargetOutput {
  const content = withHardenedUnitsAsFiles(firstBootContent(config, machine));
  const document = {
    ignition: { version: '3.3.0' },
    ...(config.kernelArguments && { kernelArguments: { shouldExist: argumentEntries(config.kernelArguments.words) } }),
    ...ignitionSections(content, { overwrite: true }),
  };
  return {
    files: [
      { path: `${name}.ign`, mode: documentMode(content.files), content: `${JSON.stringify(document, null, 2)}\n` },
    ],
    gaps: content.units.flatMap(longLines),
    notes: [],
  };
}

/** Ignition gives every unit the mode 644. It enables a unit that is among the files all the same. */
function withHardenedUnitsAsFiles({ files, units }: FilesAndUnits): FilesAndUnits {
  const remainders = units.map((unit) => ({
    ...unit,
    content: unit.isHardened ? undefined : unit.content,
    dropIns: unit.dropIns.filter((dropIn) => !dropIn.isHardened),
  }));
  return {
    files: [...files, ...units.flatMap(unitFiles).filter((file) => file.isOnlyHardened)],
    units: remainders.filter((unit) => unit.enabled !== undefined || unitFiles(unit).length > 0),
  };
}

/**
 * Ignition adds an entry only if the command line lacks it, and refuses a repeated one. So a huge page count shares
 * an entry with its size, and a repeated word joins the entries before it until the whole is new.
 */
function argumentEntries(words: readonly string[]): string[] {
  const entries: string[] = [];
  for (const word of words) {
    let entry = word.startsWith('hugepages=') && entries.length > 0 ? `${entries.pop()} ${word}` : word;
    while (` ${entries.join(' ')} `.includes(` ${entry} `)) entry = `${entries.pop()} ${entry}`;
    entries.push(entry);
  }
  return entries;
}

export function ignitionSections({ files, units }: FilesAndUnits, fileOptions: JsonObject): JsonObject {
  return {
    ...(files.length > 0 && { storage: { files: files.map((file) => ({ ...fileEntry(file), ...fileOptions })) } }),
    ...(units.length > 0 && { systemd: { units: units.map(unitEntry) } }),
  };
}

function fileEntry({ path, mode, content }: NodeFile): JsonObject {
  return {
    path,
    mode,
    contents: { source: `data:text/plain;charset=utf-8;base64,${toBase64(content)}` },
  };
}

function unitEntry({ name, enabled, content, dropIns }: NodeUnit): JsonObject {
  return {
    name,
    ...(enabled !== undefined && { enabled }),
    ...(content !== undefined && { contents: content }),
    ...(dropIns.length > 0 && { dropins: dropIns.map((dropIn) => ({ name: dropIn.name, contents: dropIn.content })) }),
  };
}

export function longLines({ name, content, dropIns, origin }: NodeUnit): Gap[] {
  const lines = [content ?? '', ...dropIns.map((dropIn) => dropIn.content)].flatMap((text) => text.split('\n'));
  if (lines.every((line) => new TextEncoder().encode(line).length <= LONGEST_UNIT_LINE)) return [];
  return [
    {
      name: 'long-unit-line',
      message: `Ignition refuses ${name}: a line is longer than ${LONGEST_UNIT_LINE} bytes.`,
      origin,
    },
  ];
}
