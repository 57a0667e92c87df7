// The kubelet's systemd unit and its drop-ins, read as the command line that they give it.
import { fitsFlagLimit, isKubeletVariable, type Argument } from '../../formats/flag-file.ts';
import { locatedAt, type Located } from '../../formats/located.ts';
import { encodingWarning, type Source } from '../../formats/source.ts';
import {
  assignedName,
  expand,
  namesIn,
  readSettings,
  serviceOf,
  type Service,
  type Setting,
} from '../../formats/unit-command.ts';
import { malformedLines } from '../../formats/unit.ts';
import { asWarning, diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { compareText } from '../../values/json.ts';
import { closest, fewOf } from '../../values/wording.ts';
import type { Pool, Skipped, Unconverted } from '../pool.ts';
import { unrecognised, type FileReader, type Input } from '../reader.ts';

const KUBELET_UNIT = /(^|[\\/])kubelet\.service(\.\w+|\.d[\\/][^\\/]+)?$/;
const ANY_UNIT = /\.(service|socket|timer|mount|slice|target|path)(\.d[\\/][^\\/]+)?$/;
const DROP_IN = /\.d[\\/][^\\/]+$/;
const TEMPLATE = /\{\{|\{%|<%|%\{/;
/** Faults that a file which is not in sight may put right. */
const MAY_BE_SET_ELSEWHERE = ['missing-setting', 'gate-required', 'reserved-memory-mismatch'];
const READ_KEYS = ['ExecStart', 'Environment', 'EnvironmentFile'];
const SIMILAR_KEYS = ['ExecStartPre', 'ExecStartPost', 'ExecStop', 'PassEnvironment', 'UnsetEnvironment'];
/** Every image's own unit has these, so a profile loses nothing without them. */
const STOCK_KEYS = [
  'Description',
  'Documentation',
  'Wants',
  'After',
  'WantedBy',
  'Restart',
  'RestartSec',
  'StartLimitInterval',
];

export const systemdUnitReader: FileReader = {
  recognise: (firstLine) => /^\s*\[(Unit|Service|Install)\]/.test(firstLine),
  read: readKubeletUnit,
};

function readKubeletUnit(source: Source, diagnostics: Diagnostic[]): Input[] {
  const { file, text } = source;
  if (!fitsFlagLimit(source, diagnostics)) return [];
  const [settings, at] = [readSettings(source), startOf(file)];
  if (!isKubelets(file, serviceOf(settings))) {
    return unrecognised(source, "The file is a systemd unit, but not the kubelet's.", diagnostics);
  }
  if (TEMPLATE.test(text.replace(/^[ \t]*[#;].*/gm, ''))) {
    return [{ kind: 'skipped', at, reason: 'the unit is a template' }];
  }
  if (DROP_IN.test(file) && ANY_UNIT.test(file) && !file.endsWith('.conf')) {
    return [{ kind: 'skipped', at, reason: 'systemd reads only drop-ins whose names end in .conf' }];
  }
  // systemd skips a byte-order mark in a unit.
  if (source.savedAs === 'UTF-16') diagnostics.push(...encodingWarning(source, 'systemd'));
  diagnostics.push(...ignoredLines(source, settings));

  const key = `systemd unit ${file.replace(/(?<=\.service)\.d[\\/][^\\/]+$/, '')}`;
  const own: Pool = {
    format: isDropIn(file) ? 'kubelet unit drop-in' : 'kubelet unit',
    at,
    isPartial: true,
    layers: [],
    unconverted: unconverted(file, settings),
  };
  const relate: Pool['relate'] = (find, found) => {
    const files = inSystemdOrder(find(key, 'all'));
    if (files.at(-1)?.file !== file) return [own];
    return [{ ...own, ...commandLine(files.flatMap(readSettings), found) }];
  };
  return [
    { kind: 'related', key, document: locatedAt(text, at) },
    { kind: 'pool', pool: { ...own, relate } },
  ];
}

function isDropIn(file: string): boolean {
  return file.endsWith('.conf');
}

function inSystemdOrder(documents: readonly Located[]): Source[] {
  const texts = new Map(documents.map((each) => [each.at([]).file, each.value as string]));
  // The unit's name is the start of its drop-ins' names, so it sorts first.
  return [...texts].map(([file, text]) => ({ file, text })).sort((a, b) => compareText(a.file, b.file));
}

function isKubelets(file: string, { commands, variables }: Service): boolean {
  if (KUBELET_UNIT.test(file)) return true;
  if (commands.length > 0) return commands.some(({ words }) => kubeletArguments(words)?.every(isNoQuery));
  return !ANY_UNIT.test(file) && [...variables.keys()].some((name) => name.startsWith('KUBELET_'));
}

function isNoQuery({ text }: Argument): boolean {
  return text !== '--version' && text !== '--help';
}

/** The words after the kubelet, which may itself be an argument of a program such as nsenter. */
function kubeletArguments(words: readonly Argument[]): Argument[] | undefined {
  const isLauncher = /(^|\/)(env|nsenter|kubensenter|taskset|nice|ionice|chrt|numactl|hyperkube)$/.test(
    words[0]?.text ?? '',
  );
  const index = words.findIndex(({ text }) => /^[-@:+!]*([^-=][^=]*\/|\/)?kubelet(-v?[\d.]+)?$/.test(text));
  if (index < 0 || (index > 0 && !isLauncher)) return undefined;
  // After `@`, the next word is the name that the process gets.
  return words.slice(index + (/^[-:+!]*@/.test(words[index]?.text ?? '') ? 2 : 1));
}

/** `settings` are those of the unit and its drop-ins, in systemd's order. */
export function commandLine(settings: readonly Setting[], diagnostics: Diagnostic[]): Partial<Pool> {
  const { commands, variables } = serviceOf(settings);
  diagnostics.push(...missingResets(settings));
  const command = commands.at(-1);
  const words = command && kubeletArguments(command.words);
  const flagVariables = [...variables].filter(([name, { text }]) => isKubeletVariable(name, text, true));
  const skipped: Skipped[] = [];
  let args = flagVariables.flatMap(([, variable]) => variable.words);
  if (command && words) {
    const used = new Set(words.flatMap(namesIn));
    const unseen = [...used].filter((name) => !variables.has(name)).map((name) => `$${name}`);
    if (unseen.length > 0) skipped.push({ at: command.at, reason: `the unit does not itself set ${fewOf(unseen)}` });
    for (const [name, { at, words: flags }] of flagVariables) {
      if (used.has(name) || flags.length === 0) continue;
      const message = `ExecStart does not use $${name}, so its flags do not reach the kubelet.`;
      diagnostics.push(diagnose('needs-attention', at, message, `Add $${name} to ExecStart.`));
    }
    args = expandAll(words, variables, diagnostics);
  } else if (command) {
    skipped.push({ at: command.at, reason: 'ExecStart starts the kubelet through another program' });
  }

  const isWhole =
    words !== undefined && skipped.length === 0 && !args.some(({ text }) => /^--config(-dir)?\b/.test(text));
  const adjust = (found: Diagnostic): Diagnostic =>
    !isWhole && MAY_BE_SET_ELSEWHERE.includes(found.code) ? asWarning(found) : found;
  return { layers: [{ args }], skipped, adjust, fillsPlaceholders: true };
}

function expandAll(words: readonly Argument[], variables: Service['variables'], diagnostics: Diagnostic[]): Argument[] {
  const args: Argument[] = [];
  for (const word of words) {
    const names = namesIn(word);
    const [name = ''] = names;
    const isAlone = word.text === `$${name}` || word.text === `\${${name}}`;
    const variable = variables.get(name);
    if (isAlone && !variable) {
      // It may be more flags, or the value of the flag before it.
      const last = args.at(-1);
      if (last && /^--[^=]+$/.test(last.text)) args.splice(-1, 1, { ...last, text: `${last.text}=\${${name}}` });
    } else if (isAlone && word.text.endsWith('}') && variable && /^\s*-\S+\s+-/.test(variable.text)) {
      const message = `With braces, systemd passes all the flags of ${name} as one word.`;
      diagnostics.push(diagnose('invalid-flag', word.at, message, `Write $${name}, without braces.`));
    } else {
      const bare = /(?<=[^$])\$([A-Za-z_]\w*)/.exec(word.text)?.[1];
      if (bare !== undefined && variables.has(bare)) {
        const message = `systemd does not replace $${bare} inside a word.`;
        diagnostics.push(diagnose('invalid-flag', word.at, message, `Put ${bare} in braces.`));
      }
      for (const each of expand(word, variables)) if (each.text !== '') args.push(each);
    }
  }
  return args;
}

/** A drop-in's unit has a command, even where that unit is not in sight. */
function missingResets(settings: readonly Setting[]): Diagnostic[] {
  const starts = settings.filter(({ section, key }) => section === 'Service' && key === 'ExecStart');
  const sinceReset = starts.slice(starts.findLastIndex(({ words }) => words.length === 0) + 1);
  const addsToUnseen = sinceReset.length === starts.length && isDropIn(starts[0]?.at.file ?? '');
  const message = 'The kubelet would have more than one ExecStart, so systemd refuses to start it.';
  return sinceReset
    .slice(addsToUnseen ? 0 : 1)
    .map(({ at }) => diagnose('invalid-unit', at, message, 'Put an empty "ExecStart=" on the line above.'));
}

function ignoredLines(source: Source, settings: readonly Setting[]): Diagnostic[] {
  const lines = source.text.split('\n');
  const lost = new Set([
    ...malformedLines(source.text),
    ...settings.filter(({ key }) => key.startsWith('-')).map(({ at }) => at.line),
  ]);
  const found = [...lost].map((line) => {
    const text = lines[line - 1] ?? '';
    const at = { ...startOf(source.file), line, column: text.search(/\S/) + 1 };
    if (!/^\s*[-$]/.test(text)) {
      return diagnose('ignored-unit-setting', at, 'systemd ignores this line.', 'Write Key=value, or remove it.');
    }
    const message = 'This line is not part of any setting, so its flags never reach the kubelet.';
    return diagnose('ignored-value', at, message, 'End the line above with a backslash, and no space after it.');
  });

  for (const { section, key, at, words, openQuote } of settings) {
    if (openQuote && (key === 'Environment' || key === 'ExecStart')) {
      const [code, outcome] =
        key === 'ExecStart'
          ? (['invalid-unit', 'refuses the unit'] as const)
          : (['ignored-value', 'ignores this variable'] as const);
      const fix = 'Close it, or end the line with a backslash if the value goes on.';
      found.push(diagnose(code, openQuote, `A quote is never closed, so systemd ${outcome}.`, fix));
    }
    const meant = SIMILAR_KEYS.includes(key) ? undefined : closest(key, READ_KEYS);
    if (meant !== undefined && (meant !== key || section !== 'Service')) {
      const message = `systemd ignores ${key} in [${section}].`;
      found.push(diagnose('ignored-value', at, message, `Write ${meant}= under [Service].`));
    }
    const stray = key === 'Environment' ? words.find((word) => assignedName(word) === undefined) : undefined;
    if (stray) {
      const message = 'systemd splits Environment= at spaces, and ignores this word because it is not NAME=value.';
      found.push(diagnose('ignored-value', stray.at, message, 'Put the whole assignment in double quotes.'));
    }
  }
  return found;
}

function unconverted(file: string, settings: readonly Setting[]): Unconverted[] {
  const known = isDropIn(file) ? READ_KEYS : [...READ_KEYS, ...STOCK_KEYS];
  const { variables, commands } = serviceOf(settings);
  const used = new Set(commands.flatMap(({ words }) => words.flatMap(namesIn)));
  const others = [...variables].filter(([name, { text }]) => !used.has(name) && !isKubeletVariable(name, text, true));
  return [
    ...settings.filter(({ key }) => !known.includes(key)).map(({ key, at }) => ({ at, what: `${key}=` })),
    ...others.map(([name, { at }]) => ({ at, what: `The variable ${name}` })),
  ].map(({ at, what }) => ({
    name: 'unit-settings',
    at,
    message: `${what} is not a kubelet flag. In a profile it belongs in a drop-in under spec.units.`,
  }));
}
