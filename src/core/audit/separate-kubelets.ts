// Tells apart the kubelets among a list of paths. Layered as one, the last would hide the others' failures.
import { fileNameOf, folderOf } from '../check/drop-in-order.ts';
import { gather, type Group } from '../check/gather.ts';
import { filesIn } from '../check/node-layers.ts';
import { poolsIn } from '../check/pool-relations.ts';
import { isProfilePart } from '../check/profiles.ts';
import { flagsByVariable } from '../formats/flag-file.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import type { InputFolder } from '../platforms/inputs.ts';

export type Source = InputFile | InputFolder;

/** The sources of one kubelet, or of a set of pools. */
export interface Separated {
  name: string;
  sources: Source[];
  /** Set if it is not clear which of these files belong together. */
  tangled?: string[];
}

/** Pools whose main file may be a file of its own. */
const WITH_MAIN_FILE = ['kubeadm configuration', 'rendered tree'];

export function isNumberedDropIn(path: string): boolean {
  return /^\d+-.*\.conf$/.test(fileNameOf(path));
}

export function separateKubelets(sources: readonly Source[]): Separated[] {
  const name = sources.map((source) => ('folder' in source ? source.folder : source.file))[0] ?? '--flags';
  const lists = sources.reduce<Separated[]>(
    (found, source) => {
      const choices = 'folder' in source ? kubeletsInFolder(source) : [{ name, sources: [source] }];
      return found.flatMap((before) =>
        choices.map((choice) => ({
          name: choices.length > 1 ? choice.name : before.name,
          sources: [...before.sources, ...choice.sources],
          ...((before.tangled ?? choice.tangled) && { tangled: before.tangled ?? choice.tangled }),
        })),
      );
    },
    [{ name, sources: [] }],
  );
  return lists.flatMap(withNamesakesApart);
}

const holdsPools = ({ parts }: Group): boolean => poolsIn(parts).some(({ isPartial }) => !isPartial);
const holdsUnit = ({ parts }: Group): boolean => poolsIn(parts).some(({ isPartial }) => isPartial);

function isMainFile(group: Group): boolean {
  const hasConfig = group.parts.some(({ kind }) => kind === 'kubelet-config');
  return hasConfig && !holdsPools(group) && !isNumberedDropIn(group.name);
}

/** Whether it makes sense only over some main file. */
function isAddition(group: Group): boolean {
  const adds = group.parts.some(({ kind }) => ['drop-ins', 'flags', 'kubelet-config'].includes(kind));
  return (adds || holdsUnit(group)) && !isMainFile(group) && !holdsPools(group);
}

/** A folder gives its files no order, so one main file in it never lies over another, or over a pool. */
function kubeletsInFolder(folder: InputFolder): Separated[] {
  const groups = gather(folder);
  const [mains, pools, additions] = [groups.filter(isMainFile), groups.filter(holdsPools), groups.filter(isAddition)];
  const whole = { name: folder.folder, sources: [folder] };
  const sharesMainFile = pools.every(({ parts }) =>
    poolsIn(parts).every(({ format }) => WITH_MAIN_FILE.includes(format)),
  );
  const isOne = sharesMainFile ? mains.length <= 1 : mains.length + pools.length <= 1;
  const rivals = isOne ? rivalCommandLines(additions, folder.files) : [...mains, ...pools].map(({ name }) => name);
  if (rivals.length === 0) return [whole];
  if (additions.length > 0) return [{ ...whole, tangled: rivals }];
  if (mains.length === 0) return [whole];

  const filesOf = (wanted: readonly Group[]): InputFile[] => {
    const names = new Set(wanted.map(({ name }) => name));
    return folder.files.filter(({ file }) => names.has(file));
  };
  const shared = filesOf(groups.filter((group) => !isMainFile(group) && group.parts.some(isProfilePart)));
  const mainFiles = new Set(filesOf(mains));
  const skipped = filesOf(groups.filter(({ parts }) => parts.every(({ kind }) => kind === 'skipped')));
  const apart = [...mainFiles].map((main): Separated => {
    // A template beside a main file may be its drop-in or its flags.
    const beside = skipped.filter(({ file }) => file.startsWith(folderOf(main.file)));
    return { name: main.file, sources: [{ ...folder, files: [...new Set([main, ...shared, ...beside])] }] };
  });
  const rest = { ...folder, files: folder.files.filter((file) => !mainFiles.has(file)) };
  return pools.length === 0 ? apart : [...apart, { name: folder.folder, sources: [rest] }];
}

/** Such as the `config.yaml` of each pool, which a shell's pattern has named. */
function withNamesakesApart(list: Separated): Separated[] {
  const files = list.sources.filter((source) => 'file' in source);
  const names = files.map(({ file }) => fileNameOf(file));
  const repeated = new Set(names.filter((name, index) => names.indexOf(name) !== index));
  const mains = new Set(files.filter((each) => repeated.has(fileNameOf(each.file)) && gather(each).some(isMainFile)));
  if (list.tangled || mains.size <= 1) return [list];

  const others = list.sources.filter((source) => 'folder' in source || !mains.has(source));
  const additions = others.flatMap(gather).filter(isAddition);
  const additionNames = additions.map(({ name }) => fileNameOf(name));
  const hasOwnAdditions =
    new Set(additionNames).size < additionNames.length || rivalCommandLines(additions, filesIn(others)).length > 0;
  if (hasOwnAdditions) return [{ ...list, tangled: [...mains].map(({ file }) => file) }];
  return [...mains].map((main) => ({
    name: main.file,
    sources: list.sources.filter((each) => each === main || others.includes(each)),
  }));
}

/** The files that no one node has together: two units, two lists of flags, or two that set the same variable. */
function rivalCommandLines(additions: readonly Group[], files: readonly InputFile[]): string[] {
  const holders = new Map<string, string>();
  for (const { name, parts } of additions) {
    const file = parts.some(({ kind }) => kind === 'flags') ? files.find((each) => each.file === name) : undefined;
    const source = file && readSource(file, []);
    const roles = source ? [...flagsByVariable(source, []).keys()].map((variable) => `$${variable}`) : [];
    if (poolsIn(parts).some(({ format }) => format === 'kubelet unit')) roles.push('unit');
    for (const role of roles) {
      const other = holders.get(role);
      if (other !== undefined) return [other, name];
      holders.set(role, name);
    }
  }
  return [];
}
