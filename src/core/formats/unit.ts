// Reads and writes systemd unit files.

interface Directive {
  section: string;
  key: string;
  value: string;
}

export type Section = readonly [name: string, lines: readonly string[]];

const SECTION_HEADER = /^\[([^\]]+)\]$/;

/** Whether the line ends in a backslash that is not itself escaped. */
export function isContinued(line: string): boolean {
  const trailingBackslashes = line.length - line.replace(/(?<!\\)\\+$/, '').length;
  return trailingBackslashes % 2 === 1;
}

/** The lines as systemd sees them: comments and blank lines gone, continued lines joined. */
function logicalLines(text: string): string[] {
  const lines: string[] = [];
  let pending = '';
  for (const line of [...text.split(/\r?\n/), '']) {
    if (/^\s*[#;]/.test(line)) continue;
    if (isContinued(line)) {
      pending += `${line.slice(0, -1)} `;
      continue;
    }
    lines.push((pending + line).trim());
    pending = '';
  }
  return lines.filter((line) => line !== '');
}

/** Reads a systemd unit or drop-in. */
export function parseUnit(text: string): Directive[] {
  const directives: Directive[] = [];
  let section = '';
  for (const line of logicalLines(text)) {
    const header = SECTION_HEADER.exec(line);
    const equals = line.indexOf('=');
    if (header) section = header[1]!;
    else if (equals > 0) {
      directives.push({ section, key: line.slice(0, equals).trim(), value: line.slice(equals + 1).trim() });
    }
  }
  return directives;
}

/** The first line that is neither a section header nor a setting inside a section. */
export function malformedLine(text: string): string | undefined {
  return logicalLines(text).find(
    (line, index) => !SECTION_HEADER.test(line) && (index === 0 || !/^[\w-]+\s*=/.test(line)),
  );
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
