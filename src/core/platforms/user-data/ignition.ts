// The files, units and kernel arguments of an Ignition 3 config, alone or in OpenShift's MachineConfig.
import { fromBase64 } from '../../formats/base64.ts';
import { itemsAt, within, withValue, type Located } from '../../formats/located.ts';
import { formatMode } from '../../values/file-mode.ts';
import { getAt, isObject, leaves, formatPath, textIn, type Json, type Path } from '../../values/json.ts';
import { splitArguments } from '../../values/kernel-arguments.ts';
import { carryFiles, type LeftOut, type NodeFile } from '../carried-files.ts';
import { poolOfRendered } from '../openshift/openshift-labels.ts';
import { decodedFrom, textAt, type EmbeddedText } from '../pool-embedded.ts';
import { assemble, type Placed } from '../pool-fields.ts';
import type { Input } from '../reader.ts';

const READ = ['ignition.version', 'storage.files', 'systemd.units', 'kernelArguments.shouldExist'];
const READ_IN_MACHINE_CONFIG = ['config', 'kernelArguments'];
const READ_IN_FILE = ['path', 'mode', 'overwrite', 'contents.source'];
const READ_IN_UNIT = ['name', 'enabled', 'contents', 'dropins'];

export function readIgnition(document: Located): Input[] {
  const leftOut: LeftOut = { skipped: [], unconverted: [] };
  const parts = [...configParts(document, leftOut), ...argumentsAt(document, ['kernelArguments', 'shouldExist'])];
  return [poolOf('Ignition config', document, parts, leftOut)];
}

export function readMachineConfig(document: Located): Input[] {
  const leftOut: LeftOut = { skipped: [], unconverted: [] };
  const spec = within(document, ['spec']);
  const hasDefaultKernel = textIn(spec.value, ['kernelType']) === 'default';
  noteOthers(spec, [...READ_IN_MACHINE_CONFIG, ...(hasDefaultKernel ? ['kernelType'] : [])], leftOut);
  const parts = [...configParts(within(spec, ['config']), leftOut), ...argumentsAt(spec, ['kernelArguments'])];
  return [poolOf('OpenShift MachineConfig', document, parts, leftOut)];
}

function poolOf(format: string, document: Located, parts: Placed[], leftOut: LeftOut): Input {
  // Without its place in the order, a MachineConfig has the name of the KubeletConfig that belongs with it.
  const name = textIn(document.value, ['metadata', 'name']).replace(/^\d+-/, '') || undefined;
  const spec = assemble(document, parts);
  const openshift = poolOfRendered(document.value, 'machineConfigLabel');
  return {
    kind: 'pool',
    pool: { format, name, at: document.at([]), layers: [], spec, ...leftOut, openshift, isOnlyUsedByName: true },
  };
}

function configParts(config: Located, leftOut: LeftOut): Placed[] {
  noteOthers(config, READ, leftOut);
  const files = itemsAt(config, ['storage', 'files']).map((entry) => fileOf(entry, leftOut));
  const units = itemsAt(config, ['systemd', 'units']).flatMap((unit, index) => unitParts(unit, index, leftOut));
  return [...carryFiles(files, leftOut), ...units];
}

function noteOthers(map: Located, read: readonly string[], { unconverted }: LeftOut): void {
  const isRead = (name: string): boolean => read.some((known) => name === known || name.startsWith(`${known}.`));
  const isEmpty = (value: Json): boolean => !value || (typeof value === 'object' && Object.keys(value).length === 0);
  for (const [path, value] of isObject(map.value) ? leaves(map.value) : []) {
    if (isRead(formatPath(path)) || isEmpty(value)) continue;
    const at = map.at(path, 'key');
    unconverted.push({ name: 'ignition', at, message: `A profile has no place for ${at.path}.` });
  }
}

function fileOf(entry: Located, leftOut: LeftOut): NodeFile {
  noteOthers(entry, READ_IN_FILE, leftOut);
  const mode = within(entry, ['mode']);
  const octal = typeof mode.value === 'number' ? formatMode(mode.value) : undefined;
  if (octal === undefined && (getAt(entry.value, ['mode']) ?? null) !== null) {
    const message = 'This mode is not a number, so the file would get the default one.';
    leftOut.unconverted.push({ name: 'ignition', at: mode.at([]), message });
  }
  return {
    path: withValue(within(entry, ['path']), textIn(entry.value, ['path'])),
    mode: octal === undefined ? undefined : { ...withValue(mode, octal), spelling: () => undefined },
    content: contentOf(entry),
  };
}

function contentOf(entry: Located): EmbeddedText | string {
  const source = textAt(entry, ['contents', 'source']);
  const [, type, data] = /^data:([^,]*),(.*)$/s.exec(source?.text ?? '') ?? [];
  if (!source || type === undefined || data === undefined) return 'has no text in the config';
  if (getAt(entry.value, ['contents', 'compression'])) return 'is compressed';
  const text = type.endsWith(';base64') ? fromBase64(data) : fromPercents(data);
  return text === undefined ? 'could not be read as text' : decodedFrom(source, text);
}

function fromPercents(data: string): string | undefined {
  try {
    return decodeURIComponent(data);
  } catch {
    return undefined;
  }
}

function unitParts(unit: Located, index: number, leftOut: LeftOut): Placed[] {
  noteOthers(unit, READ_IN_UNIT, leftOut);
  const field = (from: Located, name: string, to: Path): Placed[] =>
    (getAt(from.value, [name]) ?? null) === null ? [] : [[['units', index, ...to], within(from, [name])]];
  return [
    [['units', index, 'name'], within(unit, ['name'])],
    ...field(unit, 'enabled', ['enabled']),
    ...field(unit, 'contents', ['content']),
    ...itemsAt(unit, ['dropins']).flatMap((dropIn, place): Placed[] => [
      [['units', index, 'dropIns', place, 'name'], within(dropIn, ['name'])],
      ...field(dropIn, 'contents', ['dropIns', place, 'content']),
    ]),
  ];
}

function argumentsAt(parent: Located, path: Path): Placed[] {
  return itemsAt(parent, path)
    .flatMap((entry) => splitArguments(textIn(entry.value, [])).map((word) => withValue(entry, word)))
    .map((word, index) => [['kernelArguments', index], word]);
}
