// The syntax of a TOML, JSON or YAML file inside a profile.
import { isAlias, visit, type ParsedNode } from 'yaml';
import { scanJson, type JsonFault } from '../../formats/json-syntax.ts';
import type { TextPlace } from '../../formats/located.ts';
import { readToml } from '../../formats/toml.ts';
import { Fault as YamlFault, parseYaml } from '../../formats/yaml-parse.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import type { Embedded, Fault } from './embedded.ts';

/** A program that we do not know may fill in a template, or take a wider syntax. */
type Reader = 'known' | 'unknown';

const PLACEHOLDER = /\{\{|\{%|<%|\$[{(A-Za-z_]|__[A-Z]|@[A-Z_]{1,80}@/;
const TEMPLATE_STATEMENT = /^[ \t]*(\{\{|\{%|<%)/m;

function* report(file: Embedded, reader: Reader, fault: Fault, place: TextPlace): Iterable<Diagnostic> {
  const lines = file.text.trimEnd().split('\n');
  const isTemplate = PLACEHOLDER.test(lines[place.line - 1] ?? '') || TEMPLATE_STATEMENT.test(file.text);
  if (isTemplate && reader === 'unknown') return;
  const fix = isTemplate ? `${fault.fix} Fill in any placeholder first: the file is written as it is.` : fault.fix;
  yield file.report({ ...fault, fix }, place.line > lines.length ? { line: lines.length, column: 1 } : place);
}

export function* byteOrderMark(file: Embedded, warnOnly: boolean): Iterable<Diagnostic> {
  if (!file.hasByteOrderMark) return;
  const message = 'The file starts with a byte-order mark, which most programs cannot read in JSON or TOML.';
  yield file.reportLine({ code: 'invalid-file', message, fix: 'Remove it.', warnOnly }, 1);
}

/** containerd reads only TOML 1.0. Other programs may know 1.1. */
export function* tomlFaults(file: Embedded, reader: Reader | 'containerd'): Iterable<Diagnostic> {
  yield* byteOrderMark(file, true);
  const found: Diagnostic[] = [];
  if (readToml({ file: file.path, text: file.text }, found) && reader !== 'containerd') return;
  for (const { message, fix, line, column } of found.filter(({ code }) => code === 'syntax')) {
    const fault: Fault = { code: 'invalid-file', message, fix };
    yield* report(file, reader === 'unknown' ? reader : 'known', fault, { line, column });
  }
}

export function* yamlFaults(file: Embedded, reader: Reader): Iterable<Diagnostic> {
  try {
    for (const root of parseYaml(file.text)) requireAnchors(root);
  } catch (error) {
    if (!(error instanceof YamlFault)) throw error;
    // A limit is ours, and says nothing about the file.
    const fault: Fault = {
      code: 'invalid-file',
      message: error.message,
      fix: error.fix,
      warnOnly: error.code === 'input-limit',
    };
    yield* report(file, reader, fault, file.placeOf(error.offset));
  }
}

/** Text that starts with `*`, such as a host pattern, is read as an alias. */
function requireAnchors(root: ParsedNode | null): void {
  const anchors = new Set<string>();
  visit(root, {
    Node(_key, node) {
      if (node.anchor) anchors.add(node.anchor);
      if (!isAlias(node) || anchors.has(node.source)) return;
      const fix = 'Define its &anchor above it, or quote the text if the * is part of it.';
      throw new YamlFault('syntax', node.range?.[0] ?? 0, 'This alias has no anchor.', fix);
    },
  });
}

export function* jsonFaults(file: Embedded, reader: Reader): Iterable<Diagnostic> {
  const { fault, comment, trailingComma, secondDocument } = scanJson(file.text);
  const invalid = ({ offset, reason }: JsonFault, fix: string, warnOnly = false): Iterable<Diagnostic> =>
    report(
      file,
      reader,
      { code: 'invalid-file', message: `Not valid JSON: ${reason}.`, fix, warnOnly },
      file.placeOf(offset),
    );
  const isKnown = reader === 'known';
  if (fault) yield* invalid(fault, 'Check the commas, brackets and double quotes here and just above.');
  if (comment !== undefined) {
    const fix = isKnown ? 'Remove it.' : 'Remove it, unless the program that reads this file takes comments.';
    yield* invalid({ offset: comment, reason: 'this is a comment' }, fix, !isKnown);
  }
  // The readers that take comments mostly take these too.
  if (trailingComma !== undefined && (isKnown || comment === undefined)) {
    yield* invalid({ offset: trailingComma, reason: 'no item follows this comma' }, 'Remove the comma.');
  }
  const start = file.text.search(/\S/);
  if (isKnown && !fault && comment === undefined && start >= 0 && file.text[start] !== '{') {
    const message = 'The file must hold a JSON object.';
    yield file.report({ code: 'invalid-file', message, fix: 'Write {"key": value}.' }, file.placeOf(start));
  }
  if (secondDocument !== undefined && isKnown) {
    yield* invalid({ offset: secondDocument, reason: 'a second document starts here' }, 'Merge the two.');
  }
}
