// Whether the value of a unit's setting has the form that its key takes.
import { isCalendarEvent } from '../../formats/unit-calendar.ts';
import { listOf } from '../../values/wording.ts';
import type { Fault } from './embedded.ts';
import { commandsOf, wordsOf, type Command } from './unit-words.ts';

/** A test, and what completes "KEY takes ...". */
type Form = [holds: (value: string) => boolean, wanted: string];

const NUMBER = String.raw`\+?(?:\d+(?:\.\d+)?|\.\d+)`;
const TIME_UNIT = '[uµμ]s|[um]sec|ms|seconds?|sec|s|minutes?|min|months?|[mM]|hours?|hr|h|days?|d|weeks?|w|years?|y';
const TIME = `infinity|(?:${NUMBER} ?(?:${TIME_UNIT}) ?|${NUMBER} )*(?:${NUMBER})?`;
const SIZE = `infinity|(?:${NUMBER} ?[KMGTPE] ?)*(?:${NUMBER} ?B?)?`;
const COUNT = String.raw`\+?\d+|0x[\da-fA-F]+`;
const SHARE = `${NUMBER}[%‰‱]`;
const UNIT_NAME = /^[\w:.\\@%-]+\.(service|socket|target|device|mount|automount|swap|timer|path|slice|scope)$|%[nN]/;
/** The letters and digits that no release has given a meaning after `%`. */
const UNKNOWN_SPECIFIER = /%[\dFKOQXZekxz]/;
/** A format of `date` or a share of LVM's, whose letters are also specifiers. */
const MEANT_FOR_PROGRAM = /\bdate (?:-\w{1,20} ){0,3}["']?\+["']?%[A-Za-z]|\d%(?:VG|PVS)\b/;
const PERCENT_FIX = 'Write %% for a percent sign.';
/** No longer value has one of these forms, and it bounds the time that a pattern takes. */
const LONGEST_VALUE = 200;

export const SERVICE_TYPES = ['simple', 'exec', 'forking', 'oneshot', 'dbus', 'notify', 'notify-reload', 'idle'];
export const RESTART_RULES = ['no', 'always', 'on-success', 'on-failure', 'on-abnormal', 'on-abort', 'on-watchdog'];

export function parseBoolean(value: string): boolean | undefined {
  if (/^(1|y|yes|t|true|on)$/i.test(value)) return true;
  return /^(0|n|no|f|false|off)$/i.test(value) ? false : undefined;
}

function matching(source: string, wanted: string): Form {
  return [
    (value) => value.length <= LONGEST_VALUE && new RegExp(`^(?:${source})$`).test(value.replace(/\s+/g, ' ')),
    wanted,
  ];
}

function oneOf(names: readonly string[]): Form {
  return [(value) => names.includes(value), listOf(names, 'or')];
}

function between(low: number, high: number): Form {
  return [
    (value) => /^[+-]?\d+$/.test(value) && Number(value) >= low && Number(value) <= high,
    `a number from ${low} to ${high}`,
  ];
}

function eachWord(pattern: RegExp, wanted: string): Form {
  return [(value) => wordsOf(value)?.every(({ text }) => pattern.test(text)) === true, wanted];
}

const FORMS = {
  boolean: [(value) => parseBoolean(value) !== undefined, 'yes or no'],
  time: matching(TIME, 'a time such as 30s or 5min'),
  calendar: [isCalendarEvent, 'a calendar event such as daily or Mon *-*-* 02:00'],
  count: matching(COUNT, 'a whole number'),
  countLimit: matching(
    `(?:${COUNT}|infinity)(?::(?:${COUNT}|infinity))?`,
    'a whole number or infinity, or two as soft:hard',
  ),
  sizeLimit: matching(`(?:${SIZE})(?::(?:${SIZE}))?`, 'a size such as 64M, or infinity'),
  memory: matching(`${SIZE}|${SHARE}`, 'a size such as 512M or 2G, a percentage, or infinity'),
  tasks: matching(`${COUNT}|infinity|${SHARE}`, 'a whole number, a percentage, or infinity'),
  percentage: matching(SHARE, 'a percentage such as 50%'),
  nice: between(-20, 19),
  oomScore: between(-1000, 1000),
  serviceType: oneOf(SERVICE_TYPES),
  restart: oneOf(RESTART_RULES),
  killMode: oneOf(['control-group', 'mixed', 'process', 'none']),
  output: [
    (value) =>
      /^(inherit|null|tty|socket|fd|(journal|kmsg|syslog)(\+console)?)$|^fd:|^(file|append|truncate):[/%]/.test(value),
    'a target such as journal, null or append:/path',
  ],
  units: eachWord(UNIT_NAME, 'unit names with their types, such as containerd.service, and blanks between them'),
  environment: eachWord(/^[A-Za-z_%][\w%]*=/, 'NAME=value words, with quotes around one that holds a blank'),
  file: [(value) => /^-?[/%]/.test(value), 'an absolute path'],
  folder: [(value) => /^-?([/%]|~$)/.test(value), 'an absolute path'],
} satisfies Record<string, Form>;

export type ValueForm = keyof typeof FORMS | 'command' | 'other';

/** An empty value resets most keys, and does no harm to the others. */
export function valueFault(key: string, form: ValueForm, value: string): Fault | undefined {
  if (form === 'other' || value === '') return undefined;
  if (form === 'command') return commandFault(key, value);
  if (form === 'environment' && hasUnknownSpecifier(value)) {
    const message = `${key} has a % that starts no known specifier, so systemd ignores that variable.`;
    return { code: 'ignored-unit-setting', message, fix: PERCENT_FIX };
  }
  const [holds, wanted] = FORMS[form];
  if (holds(value)) return undefined;
  const fix = /\s[#;]/.test(value) ? 'Move the comment to a line of its own.' : 'Correct the value.';
  const isFatal = key === 'DynamicUser' || (form === 'folder' && !value.startsWith('-'));
  if (isFatal) return { code: 'invalid-unit', message: `${key} takes ${wanted}, so systemd refuses the unit.`, fix };
  return { code: 'ignored-unit-setting', message: `${key} takes ${wanted}, so systemd ignores this value.`, fix };
}

function hasUnknownSpecifier(text: string): boolean {
  return UNKNOWN_SPECIFIER.test(text.replaceAll('%%', ''));
}

function commandFault(key: string, value: string): Fault | undefined {
  const commands = commandsOf(value);
  const [problem, fix] = commands
    ? (commands.map(unusable).find(Boolean) ?? [])
    : ['leaves a quote open', 'Close it, or put a backslash before it.'];
  if (problem !== undefined && fix !== undefined) {
    // After a "-" systemd drops only the command.
    if (/^[@:+!|]*-/.test(value)) {
      return { code: 'ignored-unit-setting', message: `${key} ${problem}, so systemd ignores it.`, fix };
    }
    return { code: 'invalid-unit', message: `${key} ${problem}, so systemd refuses the unit.`, fix };
  }
  if (MEANT_FOR_PROGRAM.test(value)) {
    const message = `systemd replaces each % and its letter in ${key} before the program sees them.`;
    return { code: 'needs-attention', message, fix: PERCENT_FIX };
  }
  if (!commands?.some(needsShell)) return undefined;
  const message = `systemd runs no shell, so ${key} passes its |, && or > to the program as an argument.`;
  return { code: 'needs-attention', message, fix: "Write /bin/sh -c '...'." };
}

function unusable({ prefix, program, words }: Command): [problem: string, fix: string] | undefined {
  const texts = [program, ...words.map(({ text }) => text)];
  if (texts.some(hasUnknownSpecifier)) {
    return ['has a % that starts no known specifier', PERCENT_FIX];
  }
  // From systemd 258, "|" runs the rest in a shell.
  if (prefix.includes('|')) return undefined;
  if (prefix.includes('@') && words.length === 0) return ['has "@" but no name for the process', 'Remove the "@".'];
  const isProgram = /^[/%]/.test(program) ? !program.endsWith('/') : !/^\.{0,2}$|\//.test(program);
  return isProgram ? undefined : ['does not start with a program', "Write the program's absolute path."];
}

function needsShell({ prefix, words }: Command): boolean {
  return (
    !prefix.includes('|') && words.some(({ text, isBare }) => isBare && /^(\|\|?|&&?|2?>>?(&1|\/.*)?)$/.test(text))
  );
}
