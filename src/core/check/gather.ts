// Sorts the user's files and folders into what each holds.
import type { Located } from '../formats/located.ts';
import type { InputFile } from '../formats/source.ts';
import { readInputs, type InputFolder, type ReadFile } from '../platforms/inputs.ts';
import type { Input } from '../platforms/reader.ts';
import { asWarning, diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';

export type Part = Input | { kind: 'drop-ins'; documents: Located[] };

/** The parts of one file or one drop-in folder. */
export interface Group {
  name: string;
  parts: Part[];
  diagnostics: Diagnostic[];
}

export function gather(source: InputFile | InputFolder): Group[] {
  if ('folder' in source) return gatherFolder(source);
  const read = readInputs(source);
  const liesInDropInFolder = /\.d[\\/][^\\/]+\.conf$/.test(source.file);
  return [liesInDropInFolder && holdsConfig(read) ? asDropIns(source.file, [read]) : asGroup(read)];
}

export function inputsOf(parts: readonly Part[]): Input[] {
  return parts.flatMap((part): Input[] =>
    part.kind === 'drop-ins' ? part.documents.map((document) => ({ kind: 'kubelet-config', document })) : [part],
  );
}

function asGroup({ file, inputs, diagnostics }: ReadFile): Group {
  return { name: file, parts: inputs, diagnostics };
}

function holdsConfig({ inputs }: ReadFile): boolean {
  return inputs.some(({ kind }) => kind === 'kubelet-config');
}

function isDropInName(file: string): boolean {
  return file.endsWith('.conf');
}

/** A folder of nothing but kubelet configuration is a `--config-dir`. In any other, each file or `.d` folder stands alone. */
function gatherFolder({ folder, files }: InputFolder): Group[] {
  const all = files.map(readInputs);
  const holdsOthers = all.some((read) => read.inputs.length > 0 && !holdsConfig(read) && !isDropInName(read.file));
  const nestedFolderOf = ({ file }: ReadFile): string | undefined => {
    const end = file.slice(folder.length).search(/(?<=\.d)[\\/]/);
    return end < 0 ? undefined : file.slice(0, folder.length + end);
  };
  const nested = new Set(all.filter(holdsConfig).flatMap((read) => nestedFolderOf(read) ?? []));
  const looksLikeDropIns = all.some((read) => holdsConfig(read) || isDropInName(read.file));
  if (looksLikeDropIns && !holdsOthers && (nested.size === 0 || /\.d[\\/]?$/.test(folder))) {
    return [asDropIns(folder, all)];
  }

  // Files that are plainly something else, such as a README, are passed over.
  const isOurs = ({ file, inputs, diagnostics }: ReadFile): boolean =>
    inputs.length > 0 ||
    (/\.(ya?ml|json|toml)$/.test(file) && diagnostics.some(({ code }) => code !== 'unrecognised-input'));
  const alone = all.filter((read) => isOurs(read) && !nested.has(nestedFolderOf(read) ?? ''));
  const dropIns = [...nested].map((name) =>
    asDropIns(
      name,
      all.filter((read) => nestedFolderOf(read) === name),
    ),
  );
  const groups = [...alone.map(asGroup), ...dropIns];
  if (groups.length > 0) return groups;
  if (files.length === 0) return [asDropIns(folder, [])];
  const message = 'The folder holds nothing that nodetailor reads.';
  return [
    {
      name: folder,
      parts: [],
      diagnostics: [diagnose('unrecognised-input', startOf(folder), message, 'Check the path.')],
    },
  ];
}

function asDropIns(name: string, files: readonly ReadFile[]): Group {
  const documents: Located[] = [];
  const diagnostics: Diagnostic[] = [];
  for (const read of files) {
    const config = read.inputs.find((input) => input.kind === 'kubelet-config');
    if (!isDropInName(read.file)) {
      if (config) diagnostics.push(ignoredDropIn(read.file));
      continue;
    }
    diagnostics.push(...read.diagnostics);
    if (config?.isWholeFile) documents.push(config.document);
    else if (read.inputs.length > 0) {
      const message = 'The kubelet reads every .conf file here as a KubeletConfiguration, which this one is not.';
      diagnostics.push(diagnose('wrong-kind', startOf(read.file), message, 'Move it out of the folder.'));
    }
  }
  return { name, parts: [{ kind: 'drop-ins', documents }], diagnostics };
}

function ignoredDropIn(file: string): Diagnostic {
  const name = file.replace(/^.*[\\/]/, '');
  const message = `The kubelet ignores ${name}, because a drop-in's name must end in .conf. None of its values apply.`;
  const fix = `Rename it to ${name.replace(/(\.conf)?(\.[^.]*)?$/i, '')}.conf. If it is a main file, check it by its own path.`;
  const diagnostic = diagnose('ignored-drop-in', startOf(file), message, fix);
  const isSetAside = /\.(bak|orig|old|disabled|dpkg-\w+|rpm\w+)$|~$/.test(name);
  return isSetAside ? asWarning(diagnostic) : diagnostic;
}
