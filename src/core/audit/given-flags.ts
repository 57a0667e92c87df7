// Joins a kubelet's unit, its drop-ins and its files of flags into the command line that systemd would make of them.
import type { Group } from '../check/gather.ts';
import { poolsIn } from '../check/pool-relations.ts';
import { flagsByVariable, readVariables, type Argument } from '../formats/flag-file.ts';
import { readSource, type InputFile, type Source } from '../formats/source.ts';
import { namesIn, readSettings, serviceOf, type Setting } from '../formats/unit-command.ts';
import { commandLine } from '../platforms/systemd-unit.ts';
import { startOf } from '../values/diagnostic.ts';
import { compareText } from '../values/json.ts';
import { fileNameOf } from './drop-in-order.ts';

export interface GivenFlags {
  args: Argument[];
  /** Whether they are the whole command line. */
  isWhole: boolean;
  /** Set if a unit starts the kubelet with just these flags, so that a file which they do not name is not read. */
  isStartedByUnit: boolean;
  /** Those of `args` that stand in a variable which the unit does not pass on. */
  unused: Argument[];
  /** The files of the unit, if it has nothing left that was not read. */
  completed: string[];
}

interface FlagVariable {
  /** Empty for a file of bare flags. */
  name: string;
  args: Argument[];
}

const USERS_VARIABLE = 'KUBELET_EXTRA_ARGS';
/** Variables that packages add to a command line which is written elsewhere. */
const ADDED_VARIABLES = ['KUBELET_KUBEADM_ARGS', USERS_VARIABLE];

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
  const isMainUnit = (file: string): boolean => !file.endsWith('.conf');
  const unitFiles = units
    .map(({ at }) => at.file)
    .sort((a, b) => Number(isMainUnit(b)) - Number(isMainUnit(a)) || compareText(fileNameOf(a), fileNameOf(b)));
  const settings = unitFiles.flatMap(read).flatMap(readSettings);
  const command = serviceOf(settings).commands.at(-1);
  if (!command) {
    const args = [...commandOf(settings).args, ...argsOf(variables)];
    const hasOwnLine = variables.some((each) => each.args.length > 0 && !ADDED_VARIABLES.includes(each.name));
    return { args, isWhole: hasOwnLine && units.length === 0, isStartedByUnit: false, unused: [], completed: [] };
  }

  const readsFiles = settings.some(({ key }) => key === 'EnvironmentFile');
  const { args, isRead } = commandOf([...settings, ...(readsFiles ? flagFiles.flatMap(environmentOf) : [])]);
  const used = new Set(readsFiles ? command.words.flatMap(namesIn) : []);
  const others = variables.filter(({ name }) => !used.has(name));
  // A script in ExecStart may pass on any variable.
  const isOpaque = !isRead && args.length === 0;
  const unused = isOpaque ? [] : argsOf(others.filter(({ name }) => name !== ''));
  // A package's unit is a bare `ExecStart=kubelet`, which a drop-in completes.
  const isWhole = isRead && args.length > 0 && unused.length === 0;
  const completed = isRead ? unitFiles : [];
  return { args: [...args, ...argsOf(others)], isWhole, isStartedByUnit: isWhole, unused, completed };
}

function commandOf(settings: readonly Setting[]): { args: Argument[]; isRead: boolean } {
  const { layers = [], skipped = [] } = commandLine(settings, []);
  return { args: layers.flatMap((layer) => ('args' in layer ? layer.args : [])), isRead: skipped.length === 0 };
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
