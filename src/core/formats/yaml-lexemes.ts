// Splits YAML into words as Kubernetes does. Its parser is older than YAML 1.2, and takes forms that ours would not.
import { CST, Lexer } from 'yaml';

/** Stands between JSON objects in a row, as `jq` prints them. */
export const NEXT_OBJECT = Symbol('next object');

type Step = Generator<string, unknown>;

/** The lexer has no option for indentation, so this much of its inside is used. The tests of each form hold it. */
interface LexerInside {
  pos: number;
  indentNext: number;
  lex(text: string): Generator<string, void>;
  parseFlowCollection(): Step;
  parseQuotedScalar(): Step;
}

/** Each replacement is as long as what it replaces, so positions hold. */
export function withPlainSeparators(text: string): string {
  const blank = (found: string): string => found.replace(/./g, ' ');
  const separated = text
    .replace(/^---(#.*)/gm, (_, comment: string) => `---${blank(comment)}`)
    // Files that were joined each bring their byte-order mark.
    .replace(/^(---(?:[ \t].*)?)\n\uFEFF/gm, '$1 \n');
  return startsAsJson(text) ? separated.replace(/(?<=\}\n)(?:null(?:\n|$))+/g, blank) : separated;
}

export function startsAsJson(text: string): boolean {
  return /^\s*\{/.test(text);
}

/** Inside brackets and quotes that open before `looseUntil`, indentation means nothing. */
class LooseLexer extends (Lexer as unknown as new () => LexerInside) {
  constructor(private readonly looseUntil: number) {
    super();
  }

  override parseFlowCollection(): Step {
    return this.loosely(super.parseFlowCollection());
  }

  override parseQuotedScalar(): Step {
    return this.loosely(super.parseQuotedScalar());
  }

  private *loosely(step: Step): Step {
    if (this.pos >= this.looseUntil) return yield* step;
    const { indentNext } = this;
    this.indentNext = 0;
    const next = yield* step;
    this.indentNext = indentNext;
    return next;
  }
}

/** From an opening bracket or quote to its end. */
export interface Span {
  start: number;
  end: number;
}

/** The outermost brackets and quotes are added to `spans` as they are met. */
export function* lexemesOf(text: string, looseUntil: number, spans: Span[]): Generator<string | typeof NEXT_OBJECT> {
  let [offset, depth] = [0, 0];
  let span: Span = { start: 0, end: 0 };
  let [isText, skipsColon, isInRow, followsObject] = [false, false, startsAsJson(text), false];
  for (const lexeme of new LooseLexer(looseUntil).lex(text)) {
    if (isText) {
      // Within brackets, a colon with no space after it is part of the text.
      skipsColon = depth > 0 && /^:[,\]}]/.test(text.slice(offset + lexeme.length, offset + lexeme.length + 2));
      // The lexer makes up an empty text after a dash or colon that it took for a sign.
      if (lexeme !== '' || depth === 0) {
        yield CST.SCALAR;
        yield skipsColon ? `${lexeme}:` : lexeme;
      }
      offset += lexeme.length;
      isText = false;
      continue;
    }
    const type = CST.tokenType(lexeme);
    const opens = type === 'flow-map-start' || type === 'flow-seq-start';
    const isQuoted = type === 'single-quoted-scalar' || type === 'double-quoted-scalar';
    if (depth === 0 && (opens || isQuoted)) {
      spans.push((span = { start: offset, end: opens ? text.length : offset + lexeme.length }));
      if (isInRow && followsObject && type === 'flow-map-start') yield NEXT_OBJECT;
    }

    if (skipsColon) {
      skipsColon = false;
    } else if (type === 'seq-item-ind' && depth > 0) {
      yield* [CST.SCALAR, lexeme];
    } else if (type !== 'scalar') {
      yield lexeme;
    }

    if (type !== 'scalar' && type !== 'doc-mode' && type !== 'flow-error-end') offset += lexeme.length;
    isText = type === 'scalar';
    if (opens) depth++;
    if (type === 'flow-error-end') depth = 0;
    if (type === 'doc-start' || (type === 'map-value-ind' && depth === 0)) isInRow = false;
    if ((type === 'flow-map-end' || type === 'flow-seq-end') && depth > 0 && --depth === 0) {
      span.end = offset;
      followsObject = true;
    }
  }
}
