// Options as cri.py spells them. A pipeline passes an unset variable as an empty string, which here means "not given".
import { InvalidArgumentError, Option } from 'commander';
import { DURATION_FIX, parseDuration } from '../../core/values/duration.ts';

function optional<T>(flags: string, description: string, parse: (text: string) => T): Option {
  return new Option(flags, description).argParser<T>((text, earlier) => (text === '' ? earlier : parse(text)));
}

function parseWhole(text: string, least: number): number {
  const isValid = /^\+?\d{1,9}$/.test(text.trim()) && Number(text) >= least;
  if (!isValid) throw new InvalidArgumentError(`Write a whole number from ${least}.`);
  return Number(text);
}

export function requiredCount(flag: string, description: string): Option {
  return new Option(`${flag} <count>`, description).argParser((text) => parseWhole(text, 1)).makeOptionMandatory();
}

export function optionalCount(flag: string, description: string): Option {
  return optional(`${flag} <count>`, description, (text) => parseWhole(text, 0));
}

export function requiredPath(flags: string, description: string): Option {
  return new Option(flags, description).makeOptionMandatory().argParser((text) => {
    if (text === '') throw new InvalidArgumentError('Write a path.');
    return text;
  });
}

export function textOption(flags: string, description: string, standard: string): Option {
  return optional(flags, description, (text) => text).default(standard);
}

export function booleanOption(flag: string, description: string, standard = false): Option {
  return optional(`${flag} <boolean>`, description, (text) => {
    if (/^(true|yes|1)$/i.test(text)) return true;
    if (/^(false|no|0)$/i.test(text)) return false;
    throw new InvalidArgumentError('Write true or false.');
  }).default(standard);
}

/** The first choice is the default. */
export function choiceOption(flag: string, description: string, choices: readonly string[]): Option {
  return optional(`${flag} <${choices.join('|')}>`, description, (text) => {
    if (!choices.includes(text)) throw new InvalidArgumentError(`Write ${choices.join(' or ')}.`);
    return text;
  }).default(choices[0]);
}

/** Its value stays as it was typed. */
export function durationTextOption(flag: string, description: string, standard: string): Option {
  return optional(`${flag} <duration>`, description, (text) => {
    if ((parseDuration(text) ?? -1n) < 0n) throw new InvalidArgumentError(DURATION_FIX);
    return text;
  }).default(standard);
}
