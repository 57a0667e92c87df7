// Joins a kubelet's unit, its drop-ins and its files of flags into the command line that systemd would make of them.
import { flagsByVariable, readVariables, type Argument } from '../formats/flag-file.ts';
import { readSource, type InputFile, type Source } from '../formats/source.ts';
import { namesIn, readSettings, serviceOf, type Setting } from '../formats/unit-command.ts';
import type { Skipped } from '../platforms/pool.ts';
import { commandLine } from '../platforms/node-files/systemd-unit.ts';
import { startOf, type Diagnostic } from '../values/diagnostic.ts';
import { compareText } from '../values/json.ts';
import { fileNameOf } from './drop-in-order.ts';
import type { Group } from './gather.ts';
import { poolsIn } from './pool-relations.ts';

export interface GivenFlags {
  args: Argument[];
  /** Whether they are the whole command line. */
  isWhole: boolean;
  /** Set if a unit starts the kubelet with just these flags, so that a file which they do not name is not read. */
  isStartedByUnit: boolean;
  /** Those of `args` that stand in a variable which the unit does not pass on. */
  unused: Argument[];
  /** The unit and its drop-ins, in systemd's order. */
  unitFiles: string[];
  /** What the unit leaves unknown, even with the flag files. */
  skipped: Skipped[];
  /** The faults of the unit's command line, once the flag files have filled it. */
  diagnostics: Diagnostic[];
}

interface FlagVariable {
  /** Empty for a file of bare flags. */
  name: string;
  args: Argument[];
}

const USERS_VARIABLE = 'KUBELET_EXTRA_ARGS';
/** Variables that packages add to a command line which is written elsewhere. */
const ADDED_VARIABLES = ['KUBELET_KUBEADM_ARGS', USERS_VARIABLE];

/** Where systemd looks for units, the weakest first. */
const UNIT_FOLDERS = [
  /(^|[\\/])lib[\\/]systemd[\\/]/,
  /(^|[\\/])run[\\/]systemd[\\/]/,
  /(^|[\\/])etc[\\/]systemd[\\/]/,
];

const argsOf = (variables: readonly FlagVariable[]): Argument[] => variables.flatMap(({ args }) => args);

export function givenFlags(groups: readonly Group[], files: readonly InputFile[]): GivenFlags {
  const read = (name: string): Source[] => {
    const file = files.find((each) => each.file === name);
    return [(file && readSource(file, [])) ?? []].flat();
  };
  const flagFiles = groups.flatMap(({ name, parts }) => (parts.some(({ kind }) => kind === 'flags') ? read(name) : []));
  const variables = flagFiles
    .flatMap((source) => [...flagsByVariable(source, [])].map(([name, args]) => ({ name, args })))
    // Every package's unit has this one last, in whatever order the files are named.
    .sort((a, b) => Number(a.name === USERS_VARIABLE) - Number(b.name === USERS_VARIABLE));

  const units = groups.flatMap(({ parts }) => poolsIn(parts)).filter(({ isPartial }) => isPartial);
  const unitFiles = inSystemdOrder(units.map(({ at }) => at.file));
  const settings = unitFiles.flatMap(read).flatMap(readSettings);
  const command = serviceOf(settings).commands.at(-1);
  if (!command) {
    const args = [...commandOf(settings).args, ...argsOf(variables)];
    const hasOwnLine = variables.some((each) => each.args.length > 0 && !ADDED_VARIABLES.includes(each.name));
    const isWhole = hasOwnLine && units.length === 0;
    return { args, isWhole, isStartedByUnit: false, unused: [], unitFiles, skipped: [], diagnostics: [] };
  }

  const environmentFiles = settings.filter(({ key }) => key === 'EnvironmentFile');
  const readsFiles = environmentFiles.length > 0;
  const placeOf = ({ file }: Source): number =>
    environmentFiles.findLastIndex(({ words }) => fileNameOf(words[0]?.text ?? '') === fileNameOf(file));
  // A file under another name than the unit's may be any of them.
  if (flagFiles.every((source) => placeOf(source) >= 0)) flagFiles.sort((a, b) => placeOf(a) - placeOf(b));
  const { args, skipped, diagnostics } = commandOf([
    ...settings,
    ...(readsFiles ? flagFiles.flatMap(environmentOf) : []),
  ]);
  const isRead = skipped.length === 0;
  const used = new Set(readsFiles ? command.words.flatMap(namesIn) : []);
  const others = variables.filter(({ name }) => !used.has(name));
  // A script in ExecStart may pass on any variable.
  const isOpaque = !isRead && args.length === 0;
  const unused = isOpaque ? [] : argsOf(others.filter(({ name }) => name !== ''));
  // A package's unit is a bare `ExecStart=kubelet`, which a drop-in completes.
  const isWhole = isRead && args.length > 0 && unused.length === 0;
  return {
    args: [...args, ...argsOf(others)],
    isWhole,
    isStartedByUnit: isWhole,
    unused,
    unitFiles,
    skipped,
    diagnostics,
  };
}

/** A file under /etc replaces its namesake under /lib. */
function inSystemdOrder(files: readonly string[]): string[] {
  const rankOf = (file: string): number => UNIT_FOLDERS.findIndex((folder) => folder.test(file));
  const isReplaced = (file: string): boolean =>
    rankOf(file) >= 0 && files.some((other) => fileNameOf(other) === fileNameOf(file) && rankOf(other) > rankOf(file));
  const isDropIn = (file: string): number => Number(file.endsWith('.conf'));
  return files
    .filter((file) => !isReplaced(file))
    .sort((a, b) => isDropIn(a) - isDropIn(b) || compareText(fileNameOf(a), fileNameOf(b)));
}

function commandOf(settings: readonly Setting[]): Pick<GivenFlags, 'args' | 'skipped' | 'diagnostics'> {
  const diagnostics: Diagnostic[] = [];
  const { layers = [], skipped = [] } = commandLine(settings, diagnostics);
  return { args: layers.flatMap((layer) => ('args' in layer ? layer.args : [])), skipped, diagnostics };
}

/** An EnvironmentFile as the `Environment=` lines that would do the same if they came last. */
function environmentOf(source: Source): Setting[] {
  const [flags, at] = [flagsByVariable(source, []), startOf(source.file)];
  return [...readVariables(source.text)].map(([name, text]) => ({
    section: 'Service',
    key: 'Environment',
    at,
    words: [{ text: `${name}=${text}`, at }],
    valueWords: [flags.get(name) ?? text.match(/\S+/g)?.map((word) => ({ text: word, at })) ?? []],
  }));
}
