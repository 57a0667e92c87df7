// The text of a file or unit inside a profile, and how a fault in it is reported.
import type { Located, TextPlace } from '../../formats/located.ts';
import { positionFinder } from '../../formats/source.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import type { Code } from '../../values/codes.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import type { Path } from '../../values/json.ts';

export type Spec = Located<ProfileSpec>;

/** The text may be secret, so a message quotes only what it shares with a table of ours. */
export interface Fault {
  code: Code;
  message: string;
  fix: string;
  warnOnly?: boolean;
}

export function reportAt(at: Position, { code, message, fix, warnOnly }: Fault): Diagnostic {
  const diagnostic = diagnose(code, at, message, fix);
  return warnOnly ? asWarning(diagnostic) : diagnostic;
}

export class Embedded {
  /** With `\n` line ends and no byte-order mark. */
  readonly text: string;
  readonly hasByteOrderMark: boolean;

  constructor(
    private readonly spec: Spec,
    /** The field that names it, beside its `content`. */
    private readonly nameField: Path,
    /** On the node. */
    readonly path: string,
    content: string,
  ) {
    this.hasByteOrderMark = content.startsWith('\uFEFF');
    // systemd and YAML also end a line at a lone CR, which TOML forbids.
    this.text = content.replace(/^\uFEFF/, '').replace(path.endsWith('.toml') ? /\r\n/g : /\r\n?/g, '\n');
  }

  placeOf(offset: number): TextPlace {
    return positionFinder({ file: this.path, text: this.text })(offset, '');
  }

  /** With no place, the fault is one of the file as a whole. */
  report(fault: Fault, place?: TextPlace): Diagnostic {
    if (!place) return reportAt(this.spec.at(this.nameField), fault);
    const field = [...this.nameField.slice(0, -1), 'content'];
    const at = this.spec.at(field, { line: place.line, column: place.column });
    // Quoted text, and a profile in a cluster, have no line of their own for each line of the file.
    const isExact = at.line !== this.spec.at(field).line;
    const where = isExact ? this.path : `${this.path}, line ${place.line}`;
    return reportAt(at, { ...fault, message: `${where}: ${fault.message}` });
  }

  reportLine(fault: Fault, line: number): Diagnostic {
    return this.report(fault, { line, column: 1 });
  }

  /** The lines that are neither blank nor a comment, trimmed. */
  *settings(): Iterable<{ text: string; line: number }> {
    for (const [index, line] of this.text.split('\n').entries()) {
      const text = line.trim();
      if (text !== '' && !/^[#;]/.test(text)) yield { text, line: index + 1 };
    }
  }
}

export function filesOf(spec: Spec): Embedded[] {
  const files = spec.value.files ?? [];
  return files.flatMap(({ path, content }, index) =>
    content === undefined ? [] : [new Embedded(spec, ['files', index, 'path'], path, content)],
  );
}
