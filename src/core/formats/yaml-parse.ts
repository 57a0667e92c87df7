// From YAML or JSON text to syntax trees, or to the cause of a syntax error.
import { Composer, CST, Parser, visit, type Document, type ParsedNode, type YAMLError } from 'yaml';
import type { Code } from '../values/codes.ts';
import { MOST_VALUES } from './source.ts';
import { hasTooManyValues } from './yaml-count.ts';
import { lexemesOf, NEXT_OBJECT, withPlainSeparators, type Span } from './yaml-lexemes.ts';

export const DEEPEST_NESTING = 64;

/** Ends the reading of a file. */
export class Fault extends Error {
  constructor(
    readonly code: Code,
    readonly offset: number,
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

export function tooDeep(offset: number): Fault {
  const message = `The document nests deeper than the limit of ${DEEPEST_NESTING} levels.`;
  return new Fault('input-limit', offset, message, 'Flatten it, or check for an unclosed bracket.');
}

/** What an editor has to know of the text, beyond the trees. */
export interface Layout {
  comments: Span[];
  /** Where a JSON object follows another with no `---` between. */
  rowStarts: number[];
}

/** Each document's root. It throws a `Fault` on reaching one that cannot be read. With `layout`, nodes keep their tokens. */
export function* parseYaml(original: string, layout?: Layout): Generator<ParsedNode | null> {
  const text = withPlainSeparators(original);
  if (hasTooManyValues(text, MOST_VALUES)) {
    const message = 'The file holds more than the limit of 250,000 values.';
    throw new Fault('input-limit', 0, message, 'Split it, or check that this is the right file.');
  }
  const spans: Span[] = [];
  for (const document of compose(text, Infinity, spans, layout)) {
    const error = firstError(text, document);
    if (error) throw syntaxFault(text, nearerError(text, error, spans) ?? error);
    if (document.errors.some(({ code }) => code === 'BAD_DQ_ESCAPE')) unescapeApostrophes(text, document);
    yield document.contents;
  }
}

function compose(text: string, looseUntil: number, spans: Span[], layout?: Layout): Generator<Document.Parsed> {
  const options = { schema: 'failsafe', uniqueKeys: false, resolveKnownTags: false, keepSourceTokens: Boolean(layout) };
  return new Composer(options).compose(tokensOf(lexemesOf(text, looseUntil, spans), layout));
}

/** Parses step by step, so that runaway nesting stops at the limit and not at the end of the file. */
function* tokensOf(lexemes: ReturnType<typeof lexemesOf>, layout: Layout | undefined): Generator<CST.Token> {
  const parser = new Parser();
  let isText = false;
  for (const lexeme of lexemes) {
    const { offset } = parser;
    if (lexeme === NEXT_OBJECT) {
      layout?.rowStarts.push(offset);
      yield* parser.end();
      yield* parser.next(CST.DOCUMENT);
      continue;
    }
    if (layout && !isText && lexeme.startsWith('#')) {
      layout.comments.push({ start: offset, end: offset + lexeme.length });
    }
    isText = lexeme === CST.SCALAR;
    for (const token of parser.next(lexeme)) {
      yield token;
      // Only the first fault is reported, and each further one would cost an Error object.
      if (token.type === 'error') return yield* parser.end();
    }
    // The stack also holds the document and the scalar being read.
    if (parser.stack.length > DEEPEST_NESTING + 2) throw tooDeep(parser.offset);
  }
  yield* parser.end();
}

/** Kubernetes needs no space before a comment that follows a quote or a bracket, and it takes `\'`. */
function firstError(text: string, { errors }: Document.Parsed): YAMLError | undefined {
  return errors.find(({ code, message, pos: [offset] }) => {
    if (code === 'BAD_DQ_ESCAPE') return !text.startsWith("\\'", offset);
    return !message.startsWith('Comments must be separated');
  });
}

function unescapeApostrophes(text: string, document: Document.Parsed): void {
  visit(document, {
    Scalar(_key, node) {
      if (node.type !== 'QUOTE_DOUBLE' || !node.range) return;
      const quoted = text.slice(node.range[0], node.range[1]);
      const source = quoted.replace(/\\./g, (escape) => (escape === "\\'" ? "'" : escape));
      node.source = CST.resolveAsScalar({ type: 'double-quoted-scalar', offset: 0, indent: 0, source }).value;
    },
  });
}

/** A quote or bracket that was left open fails far from its cause. Indentation shows where it should have closed. */
function nearerError(text: string, { pos: [offset] }: YAMLError, spans: readonly Span[]): YAMLError | undefined {
  const lineStart = text.lastIndexOf('\n', offset - 1) + 1;
  const open = spans.find(({ start, end }) => start <= offset && end >= lineStart);
  if (!open) return undefined;
  for (const document of compose(text, open.start, [])) {
    const error = firstError(text, document);
    if (error) return error;
  }
  return undefined;
}

type Cause = [pattern: RegExp, message: string, fix: string];

/** What pasting leaves behind. The parser's own message for these points away from the cause. */
const PASTED: Cause[] = [
  [/^```/m, 'The file still has a Markdown code fence.', 'Remove the lines that start with ```.'],
  [/\u00a0(?<=(?:^ *|:).)/m, 'A no-break space stands where YAML needs a plain one.', 'Type the space again.'],
];

/** Likewise, for the line that fails. kubectl takes these. */
const ON_THE_LINE: Cause[] = [
  [/(?:^|[ {,])\*[\w-]+:(?: |$)/, 'An alias is used as a key here.', 'Put a space before its colon.'],
  [/[\u0085\u2028\u2029]/, 'A Unicode line separator stands here.', 'Replace it with a plain line break.'],
  [
    /^ *[|>][-+\d]* *$/,
    'This block of text starts level with its key.',
    'Move the | or > to the end of the line above.',
  ],
];

function syntaxFault(text: string, { code, message, pos }: YAMLError): Fault {
  for (const [pattern, cause, fix] of PASTED) {
    const found = text.search(pattern);
    if (found >= 0) return new Fault('syntax', found, cause, fix);
  }
  const offset = Math.min(pos[0], text.trimEnd().length);
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1);
  for (const [pattern, cause, fix] of ON_THE_LINE) {
    if (pattern.test(line)) return new Fault('syntax', offset, cause, fix);
  }
  if (message.startsWith('Unexpected flow-map-start')) {
    const fix = 'Put a line with --- between them, or have nothing but JSON objects in the file.';
    return new Fault('syntax', offset, 'This object follows another value in one YAML document.', fix);
  }
  const fix =
    code === 'TAB_AS_INDENT'
      ? 'Indent with spaces.'
      : 'Check the indentation, brackets and quotes here and just above. Quote text that holds ": " or " #".';
  // The rest of the parser's message quotes the file, which may hold a secret.
  const cause = message.replace(/(?<=\w): .*|(?<=escape sequence) .*/s, '');
  return new Fault('syntax', offset, `Not valid YAML or JSON: ${cause}.`, fix);
}
