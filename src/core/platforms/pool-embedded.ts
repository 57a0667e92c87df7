// Reads YAML, JSON or TOML that lies inside a text value, with positions in the outer file.
import { fromBase64 } from '../formats/base64.ts';
import { TEXT_START, type Located, type TextPlace } from '../formats/located.ts';
import type { Source } from '../formats/source.ts';
import { readToml } from '../formats/toml.ts';
import { readYaml } from '../formats/yaml-read.ts';
import type { Diagnostic, Position } from '../values/diagnostic.ts';
import { getAt, type Json, type JsonObject, type Path } from '../values/json.ts';

/** Text, and where each place in it lies in the user's file. */
export interface EmbeddedText {
  text: string;
  at(place: TextPlace): Position;
}

export function wholeFile({ file, text }: Source): EmbeddedText {
  return { text, at: ({ line, column }) => ({ file, line, column, path: '' }) };
}

/** `undefined` if the value is not text. */
export function textAt(document: Located<unknown>, path: Path): EmbeddedText | undefined {
  const text = getAt(document.value as Json, path);
  if (typeof text !== 'string') return undefined;
  const inAnyStyle = (place: TextPlace): TextPlace & { inAnyStyle: true } => ({ ...place, inAnyStyle: true });
  return { text: text.replace(/\r\n/g, '\n'), at: (place) => document.at(path, inAnyStyle(place)) };
}

/** What `outer` decodes to. It has no lines in the file, so all its faults stand at its start. */
export function decodedFrom(outer: EmbeddedText, text: string): EmbeddedText {
  return { text: text.replace(/\r\n/g, '\n'), at: () => outer.at(TEXT_START) };
}

/** `undefined` unless it is base64 of UTF-8 text. */
export function fromBase64Text(outer: EmbeddedText): EmbeddedText | undefined {
  const text = fromBase64(outer.text.replace(/\s/g, ''));
  return text === undefined ? undefined : decodedFrom(outer, text);
}

/** The documents that could be read, without the empty ones. JSON is read as YAML. */
export function embeddedYaml(embedded: EmbeddedText, diagnostics: Diagnostic[]): Located[] {
  return readYaml(sourceOf(embedded)).flatMap(({ content, diagnostics: found }) => {
    for (const diagnostic of found) diagnostics.push(moveOut(embedded, diagnostic));
    return content && content.value !== null ? [locateOutside(embedded, content)] : [];
  });
}

export function embeddedToml(embedded: EmbeddedText, diagnostics: Diagnostic[]): Located<JsonObject> | undefined {
  const found: Diagnostic[] = [];
  const content = readToml(sourceOf(embedded), found);
  for (const diagnostic of found) diagnostics.push(moveOut(embedded, diagnostic));
  return content && locateOutside(embedded, content);
}

/** The text as a value for `assemble`, such as a file's `content`. */
export function locatedText(embedded: EmbeddedText): Located<string> {
  return {
    value: embedded.text,
    at: (_path, part) => embedded.at(typeof part === 'object' ? part : TEXT_START),
    spelling: () => undefined,
  };
}

export function sourceOf(embedded: EmbeddedText): Source {
  return { file: embedded.at(TEXT_START).file, text: embedded.text };
}

/** Turns a position in `sourceOf(embedded)` into one in the user's file. */
export function moveOut<T extends Position>(embedded: EmbeddedText, inner: T): T {
  const { file, line, column, path } = embedded.at(inner);
  return { ...inner, file, line, column, path: inner.path || path };
}

function locateOutside<T>(embedded: EmbeddedText, inner: Located<T>): Located<T> {
  return { ...inner, at: (path, part) => moveOut(embedded, inner.at(path, part)) };
}
