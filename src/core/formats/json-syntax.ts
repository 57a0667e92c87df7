// Finds where a text stops being JSON. JSON.parse names no position for some faults, and its messages quote the text.

export interface JsonFault {
  offset: number;
  reason: string;
}

/** What a strict reader refuses and a lenient one takes, each at its first place. */
export interface JsonSyntax {
  fault?: JsonFault;
  comment?: number;
  trailingComma?: number;
  secondDocument?: number;
}

type Expectation = 'value' | 'key' | 'colon' | 'separator';

const BLANKS = /[ \t\r\n]*/y;
const COMMENT = /(?:\/\/|#).*|\/\*[^]*?\*\//y;
const WORD = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
// oxlint-disable-next-line no-control-regex -- JSON forbids these in text
const TEXT_PART = /[^"\\\x00-\x1f]+|\\["\\/bfnrt]|\\u[\da-fA-F]{4}/y;

const REASONS: Record<Expectation, string> = {
  value: 'a value must stand here',
  key: 'a key in double quotes must stand here',
  colon: 'a colon must follow the key',
  separator: 'a comma or the closing bracket is missing before this',
};

export function scanJson(text: string): JsonSyntax {
  return new Scanner(text).scan();
}

class Scanner {
  private readonly found: JsonSyntax = {};
  private readonly closers: string[] = [];
  private offset = 0;
  private expected: Expectation = 'value';
  /** The offset of the previous token, unless that was a value or a key. */
  private lastMark: number | undefined;

  constructor(private readonly text: string) {}

  scan(): JsonSyntax {
    for (this.skipBlanks(); this.offset < this.text.length; this.skipBlanks()) {
      const reason = this.readToken();
      if (reason !== undefined) return { ...this.found, fault: { offset: this.offset, reason } };
    }
    const closer = this.closers.at(-1);
    if (closer === undefined) return this.found;
    return {
      ...this.found,
      fault: { offset: this.text.trimEnd().length - 1, reason: `a closing ${closer} is missing` },
    };
  }

  private take(pattern: RegExp): boolean {
    pattern.lastIndex = this.offset;
    if (!pattern.test(this.text)) return false;
    this.offset = pattern.lastIndex;
    return true;
  }

  private skipBlanks(): void {
    for (;;) {
      this.take(BLANKS);
      const start = this.offset;
      if (!this.take(COMMENT)) return;
      this.found.comment ??= start;
    }
  }

  /** Returns what is wrong with it, if anything. */
  private readToken(): string | undefined {
    const character = this.text.charAt(this.offset);
    const previous = this.lastMark === undefined ? '' : this.text.charAt(this.lastMark);
    const closer = this.closers.at(-1);
    if (character === closer && (this.expected === 'separator' || (previous !== '' && previous !== ':'))) {
      if (previous === ',') this.found.trailingComma ??= this.lastMark!;
      this.closers.pop();
      this.offset++;
      return this.expect('separator');
    }
    if (this.expected === 'separator' && closer === undefined) {
      if (character !== '{' && character !== '[') return 'this follows the end of the document';
      this.found.secondDocument ??= this.offset;
      return this.expect('value');
    }
    if (this.expected === 'separator') {
      return character === ',' ? this.takeMark(closer === '}' ? 'key' : 'value') : REASONS.separator;
    }
    if (this.expected === 'colon') return character === ':' ? this.takeMark('value') : REASONS.colon;
    if (character === '"') return this.readText();
    if (this.expected === 'key') return REASONS.key;
    if (character !== '{' && character !== '[') return this.take(WORD) ? this.expect('separator') : REASONS.value;
    this.closers.push(character === '{' ? '}' : ']');
    return this.takeMark(character === '{' ? 'key' : 'value');
  }

  private readText(): string | undefined {
    this.offset++;
    while (this.take(TEXT_PART));
    if (this.text[this.offset] === '\\') return 'JSON has no such escape';
    if (this.text[this.offset] !== '"') return 'the closing quote is missing, or the text holds a control character';
    this.offset++;
    return this.expect(this.expected === 'key' ? 'colon' : 'separator');
  }

  private takeMark(next: Expectation): undefined {
    this.expected = next;
    this.lastMark = this.offset++;
  }

  private expect(next: Expectation): undefined {
    this.expected = next;
    this.lastMark = undefined;
  }
}
