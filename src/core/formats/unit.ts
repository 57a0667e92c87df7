// Reads and writes systemd unit files.

export interface Directive {
  section: string;
  key: string;
  value: string;
}

interface UnitLines {
  directives: (Directive & { line: number })[];
  headers: { section: string; line: number }[];
}

export type Section = readonly [name: string, lines: readonly string[]];

const SECTION_HEADER = /^\[([^\]]+)\]$/;

/** Whether the line ends in a backslash that is not itself escaped. */
export function isContinued(line: string): boolean {
  const trailingBackslashes = line.length - line.replace(/(?<!\\)\\+$/, '').length;
  return trailingBackslashes % 2 === 1;
}

/** The lines as systemd sees them: comments and blank lines gone, continued lines joined. */
function logicalLines(text: string): { text: string; line: number }[] {
  const lines: { text: string; line: number }[] = [];
  let pending = '';
  let start = 0;
  for (const [index, line] of [...text.split(/\r?\n/), ''].entries()) {
    if (/^\s*[#;]/.test(line)) continue;
    if (pending === '') start = index + 1;
    if (isContinued(line)) {
      pending += `${line.slice(0, -1)} `;
      continue;
    }
    lines.push({ text: (pending + line).trim(), line: start });
    pending = '';
  }
  return lines.filter((line) => line.text !== '');
}

/** Reads a systemd unit or drop-in. */
export function parseUnit(text: string): Directive[] {
  return parseUnitLines(text).directives.map(({ section, key, value }) => ({ section, key, value }));
}

/** As `parseUnit`, with the line on which each setting and each section starts. */
export function parseUnitLines(unit: string): UnitLines {
  const lines: UnitLines = { directives: [], headers: [] };
  let section = '';
  for (const { text, line } of logicalLines(unit)) {
    const header = SECTION_HEADER.exec(text);
    const equals = text.indexOf('=');
    if (header) {
      section = header[1]!;
      lines.headers.push({ section, line });
    } else if (equals > 0) {
      lines.directives.push({ section, key: text.slice(0, equals).trim(), value: text.slice(equals + 1).trim(), line });
    }
  }
  return lines;
}

/** The numbers of the lines that are neither a section header nor a setting inside a section. */
export function malformedLines(unit: string): number[] {
  return logicalLines(unit)
    .filter(({ text }, index) => !SECTION_HEADER.test(text) && (index === 0 || !/^[\w-]+\s*=/.test(text)))
    .map(({ line }) => line);
}

/** The words of a list setting such as `WantedBy`, which an empty assignment resets. */
export function listSetting(directives: readonly Directive[], section: string, key: string): string[] {
  let values: string[] = [];
  for (const directive of directives) {
    if (directive.section !== section || directive.key !== key) continue;
    if (directive.value === '') values = [];
    else values.push(directive.value);
  }
  return values.flatMap((value) => value.split(/\s+/));
}

export function writeUnit(sections: readonly Section[]): string {
  return sections.map(([name, lines]) => [`[${name}]`, ...lines, ''].join('\n')).join('\n');
}

/** One word of a setting, which systemd neither splits nor searches for `%` specifiers. */
export function unitWord(text: string): string {
  const escaped = text
    .replaceAll('%', '%%')
    .replace(/[\\"]/g, '\\$&')
    // oxlint-disable-next-line no-control-regex -- these are the characters to escape
    .replace(/[\x00-\x1f\x7f]/g, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
  return /^[\w%$@+=:,./<-]+$/.test(escaped) ? escaped : `"${escaped}"`;
}

/** One argument of `ExecStart`, where systemd would also expand `$`. */
export function commandWord(text: string): string {
  return unitWord(text).replaceAll('$', '$$$$');
}
