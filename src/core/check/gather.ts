// Sorts the user's files and folders into what each holds.
import type { Located } from '../formats/located.ts';
import type { InputFile } from '../formats/source.ts';
import { readInputs, type InputFolder, type ReadFile } from '../platforms/inputs.ts';
import type { Input } from '../platforms/reader.ts';
import { asWarning, diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { configDirFinder, holdsConfig, isDropInName, readDropIns } from './gather-drop-ins.ts';
import { withK3sTrees } from './gather-k3s.ts';
import { withRenderedTrees } from './gather-tree.ts';
import { examine, type Finding, type FoundFile } from './repo-files.ts';

export type Part = Input | { kind: 'drop-ins'; documents: Located[] };

/** The parts of one file or one drop-in folder. */
export interface Group {
  name: string;
  parts: Part[];
  diagnostics: Diagnostic[];
}

export interface FoundFolder extends InputFolder {
  files: FoundFile[];
  /** The command acts on what it reads, so a skipped file is a diagnostic: an error if it may hold a profile. */
  isActedOn?: boolean;
  /** The command line says that kubelet configuration in it is meant as drop-ins. */
  isForDropIns?: boolean;
}

type Skip = Extract<Finding, { verdict: 'skipped' }>;

export function gather(source: InputFile | FoundFolder): Group[] {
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

function asDropIns(name: string, files: readonly ReadFile[]): Group {
  const { documents, diagnostics } = readDropIns(files);
  return { name, parts: [{ kind: 'drop-ins', documents }], diagnostics };
}

/** Each file stands alone, except that those of one `--config-dir` belong together. */
function gatherFolder({ folder, files, isActedOn, isForDropIns = false }: FoundFolder): Group[] {
  const { parts, others } = withK3sTrees(files.map(examine));
  const { trees, others: findings } = withRenderedTrees(isActedOn ? others.map(withoutFirstBoot) : others);
  const reads = findings.flatMap((finding) => (finding.verdict === 'read' ? [finding.read] : []));
  const configDirOf = configDirFinder(folder, reads, isForDropIns);
  const groups: Group[] = [];
  const configDirs = new Map<string, ReadFile[]>();
  const skips: Skip[] = [];
  for (const finding of findings) {
    const configDir = configDirOf(finding.source.file);
    const dropIn = configDir === undefined ? undefined : asDropIn(finding);
    if (configDir !== undefined && dropIn) {
      if (!configDirs.has(configDir)) configDirs.set(configDir, []);
      configDirs.get(configDir)?.push(dropIn);
    } else if (finding.verdict === 'read') groups.push(asGroup(finding.read));
    else if (finding.verdict === 'skipped') skips.push(finding);
  }
  groups.push(...[...parts, ...trees].map(asGroup));
  for (const [name, dropIns] of configDirs) groups.push(asDropIns(name.slice(0, -1) || folder, dropIns));

  if (groups.length === 0 && isForDropIns) groups.push(asDropIns(folder, []));
  if (!isActedOn) {
    groups.push(...skips.map(({ source, reason }) => asSkipped(source.file, reason)));
    return groups.length > 0 ? groups : [asSkipped(folder, 'it holds no node configuration')];
  }
  const [first = holdsNothing(folder), ...rest] = groups;
  return [{ ...first, diagnostics: [...skips.map(leftOut), ...first.diagnostics] }, ...rest];
}

/** An earlier render may lie among the profiles, and must neither stop a command nor join a conversion. */
function withoutFirstBoot(finding: Finding): Finding {
  const inputs = finding.verdict === 'read' ? finding.read.inputs : [];
  const isFirstBoot = (input: Input): boolean => input.kind === 'pool' && input.pool.isOnlyUsedByName === true;
  return inputs.length > 0 && inputs.every(isFirstBoot) ? { verdict: 'unrelated', source: finding.source } : finding;
}

/** The kubelet reads every .conf file of its folder, however little it looks like configuration. */
function asDropIn(finding: Finding): ReadFile | undefined {
  const { file, unreadable } = finding.source;
  if (finding.verdict === 'read') return isDropInName(file) || holdsConfig(finding.read) ? finding.read : undefined;
  if (!isDropInName(file) || (finding.verdict === 'skipped' && finding.isTemplate)) return undefined;
  if (unreadable === undefined) return readInputs(finding.source);
  const message = `The kubelet stops at a drop-in that cannot be read: ${unreadable}.`;
  const diagnostic = diagnose('unrecognised-input', startOf(file), message, 'Repair the file or link, or remove it.');
  return { file, inputs: [], diagnostics: [diagnostic] };
}

function asSkipped(file: string, reason: string): Group {
  return { name: file, parts: [{ kind: 'skipped', at: startOf(file), reason }], diagnostics: [] };
}

function leftOut({ source: { file }, reason, mayHoldProfile }: Skip): Diagnostic {
  const fix = 'Name the files that you mean, or pipe in the output of helm template or kustomize build.';
  const diagnostic = diagnose('unrecognised-input', startOf(file), `This file is not used, because ${reason}.`, fix);
  return mayHoldProfile ? diagnostic : asWarning(diagnostic);
}

function holdsNothing(folder: string): Group {
  const message = 'The folder holds nothing that nodetailor reads.';
  return {
    name: folder,
    parts: [],
    diagnostics: [diagnose('unrecognised-input', startOf(folder), message, 'Check the path.')],
  };
}
