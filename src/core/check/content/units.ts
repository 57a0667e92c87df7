// The faults that systemd finds in the lines of a unit and its drop-ins.
import { malformedLines, parseUnitLines } from '../../formats/unit.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { closest, listOf } from '../../values/wording.ts';
import type { Embedded, Fault } from './embedded.ts';
import type { NodeServices } from './node-services.ts';
import type { Setting, Unit } from './unit-files.ts';
import { keysOf, sectionsOf } from './unit-keys.ts';
import { unmetNeeds } from './unit-needs.ts';
import { valueFault } from './unit-values.ts';

/** systemd leaves the sections and keys that start with this to other programs. */
const EXTENSION = 'X-';

export function* checkUnit(unit: Unit, services: NodeServices): Iterable<Diagnostic> {
  const sections = sectionsOf(unit.type);
  if (sections.length === 0) return;
  const unreadable = new Map(unit.texts.map((file) => [file, new Set(malformedLines(file.text))]));
  for (const [file, lines] of unreadable) {
    if (unit.plainFiles.has(file)) yield* unreadableLines(file, lines);
    yield* unknownSections(file, sections);
  }
  for (const setting of unit.settings) {
    const { file, line, section } = setting;
    const fault = sections.includes(section) && !unreadable.get(file)?.has(line) && settingFault(setting, sections);
    if (fault) yield file.reportLine(fault, line);
  }
  // What is missing may be on a line that cannot be read. An empty file masks its unit, and so needs nothing.
  const isReadable = [...unreadable.values()].every((lines) => lines.size === 0);
  const isMasked = unit.main !== undefined && unit.main.text.trim() === '';
  if (isReadable && !isMasked) yield* unmetNeeds(unit, services);
}

function* unreadableLines(file: Embedded, lines: ReadonlySet<number>): Iterable<Diagnostic> {
  const fix = 'Start with a [Section] line, then write Key=value lines.';
  for (const line of lines) {
    yield file.reportLine({ code: 'invalid-unit', message: 'systemd cannot read this line.', fix }, line);
  }
}

function* unknownSections(file: Embedded, sections: readonly string[]): Iterable<Diagnostic> {
  for (const { section, line } of parseUnitLines(file.text).headers) {
    if (sections.includes(section) || section.startsWith(EXTENSION)) continue;
    const meant = closest(section, sections);
    const fix =
      meant === undefined
        ? `Use ${listOf(
            sections.map((name) => `[${name}]`),
            'or',
          )}.`
        : `Did you mean [${meant}]?`;
    const message = 'This kind of unit has no such section, so systemd ignores all of it.';
    yield file.reportLine({ code: 'ignored-unit-setting', message, fix }, line);
  }
}

function settingFault({ section, key, value }: Setting, sections: readonly string[]): Fault | undefined {
  const form = keysOf(section).get(key);
  if (form !== undefined) return valueFault(key, form, value);
  if (key.startsWith(EXTENSION)) return undefined;
  const ignored = (message: string, fix: string): Fault => ({ code: 'ignored-unit-setting', message, fix });
  const home = sections.find((other) => keysOf(other).has(key));
  if (home !== undefined) return ignored(`systemd ignores ${key} in [${section}].`, `Move it to [${home}].`);

  for (const other of [section, ...sections.filter((each) => each !== section)]) {
    const meant = closest(key, keysOf(other).keys());
    if (meant === undefined) continue;
    const fix = `Did you mean ${meant}${other === section ? '' : `, in [${other}]`}?`;
    return ignored(`systemd has no key ${key}, and ignores it.`, fix);
  }
  // A line that has slipped out of a long value looks like a key, so only a name in systemd's own style is quoted.
  const name = /^([A-Z][a-z]{2,12}){1,5}$/.test(key) ? `the key ${key}` : 'this key';
  return ignored(
    `systemd does not know ${name} in [${section}], and ignores it.`,
    'Remove it, unless a systemd after 258 has it.',
  );
}
