// Whether a unit's files, as they are now, would start the very process that runs.
import { readVariables } from '../../formats/flag-file.ts';
import { splitSetting } from '../../formats/unit-words.ts';
import { listSetting, parseUnit } from '../../formats/unit.ts';
import { cut } from '../../values/go-syntax.ts';

interface Start {
  /** The unit and its drop-ins, in systemd's order. */
  unitFiles: readonly string[];
  /** The unit files and environment files that were written after the start. */
  suspects: readonly string[];
  read(path: string): string | undefined;
  command: readonly string[];
  /** The process's variables, and those that systemd gives to every unit, as `NAME=VALUE`. */
  environment: readonly string[];
  inherited: readonly string[];
}

/** The process shows the first three. Whatever the others say, they keep no service from starting. */
const COMPARABLE_KEY =
  /^(ExecStart|Environment|EnvironmentFile|Description|Documentation|Wants|WantedBy|After|Before|Restart|RestartSec|StartLimit\w+|\w+Accounting)$/;
/** systemd, a shell or our wrapper sets these. */
const SET_BY_OTHERS =
  /^(PATH|LANG|LC_\w+|HOME|LOGNAME|USER|SHELL|SHLVL|_|(OLD)?PWD|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_\w+|NOTIFY_SOCKET|WATCHDOG_\w+|MEMORY_PRESSURE_\w+|\w+_DIRECTORY|KUBELET_CONFIG_DROPIN_DIR_ALPHA)$/;

export function compareStart(start: Start): 'same' | 'differs' | 'unknown' {
  const settingsIn = (path: string): ReturnType<typeof parseUnit> => parseUnit(start.read(path) ?? '');
  const settings = start.unitFiles.flatMap(settingsIn);
  const valuesOf = (key: string): string[] => {
    const values = settings.filter((each) => each.section === 'Service' && each.key === key).map(({ value }) => value);
    return values.slice(values.lastIndexOf('') + 1);
  };
  const [line, ...moreLines] = valuesOf('ExecStart');
  const environmentFiles = listSetting(settings, 'Service', 'EnvironmentFile');
  // Specifiers and wildcards stand for things that only systemd knows.
  const isPlain = ![line, ...valuesOf('Environment')].some((text) =>
    /%[a-zA-Z]/.test(text?.replaceAll('%%', '') ?? ''),
  );
  if (line === undefined || !isPlain || environmentFiles.some((path) => /[%*?[]/.test(path))) return 'unknown';
  if (moreLines.length > 0 || environmentFiles.some((path) => path.startsWith('/') && start.read(path) === undefined)) {
    return 'differs';
  }

  const wanted = new Map([
    ...variablesIn(valuesOf('Environment').flatMap(splitSetting)),
    ...environmentFiles.flatMap((path) => [...readVariables(start.read(path.replace(/^-/, '')) ?? '')]),
  ]);
  const [actual, inherited] = [variablesIn(start.environment), variablesIn(start.inherited)];
  const command = splitSetting(line.replace(/^[-+!]+/, '')).flatMap((word) =>
    expand(word, new Map([...inherited, ...wanted])),
  );
  if (!/kubelet[^/]*$/.test(command[0] ?? '')) return 'unknown';
  if (command.join('\0') !== start.command.join('\0')) return 'differs';

  const isAsWanted = [...wanted].every(([name, value]) => actual.get(name) === value || SET_BY_OTHERS.test(name));
  const isExplained = [...actual.keys()].every(
    (name) => wanted.has(name) || inherited.has(name) || SET_BY_OTHERS.test(name),
  );
  const written = start.suspects.filter((path) => start.unitFiles.includes(path)).flatMap(settingsIn);
  return isAsWanted && isExplained && written.every(({ key }) => COMPARABLE_KEY.test(key)) ? 'same' : 'unknown';
}

function variablesIn(assignments: readonly string[]): Map<string, string> {
  return new Map(assignments.flatMap((text) => [cut(text, '=')].filter((pair) => pair !== undefined)));
}

/** `$NAME` alone becomes any number of words, and `${NAME}` stays inside its word. */
function expand(word: string, variables: ReadonlyMap<string, string>): string[] {
  const name = /^\$(\w+)$/.exec(word)?.[1];
  if (name !== undefined) return splitSetting((variables.get(name) ?? '').replaceAll('%', '%%'));
  return [word.replace(/\$\$|\$\{(\w+)\}/g, (_, inner?: string) => (inner ? (variables.get(inner) ?? '') : '$'))];
}
