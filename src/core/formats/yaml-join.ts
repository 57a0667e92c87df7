// Several YAML or JSON files as one stream that kubectl reads whole.
import { parseJson } from '../values/json.ts';
import { startsAsJson, withPlainSeparators } from './yaml-lexemes.ts';
import { parseYaml, type Layout } from './yaml-parse.ts';

/** Each text has to be readable. */
export function joinYaml(texts: readonly string[]): string {
  if (texts.length <= 1) return texts.join('');
  const parts = texts.flatMap(asYaml);
  const joined = parts.map((text, index) => {
    const ended = text.endsWith('\n') || index === parts.length - 1 ? text : `${text}\n`;
    // kubectl takes a stream that starts with "{" for JSON.
    return index > 0 || startsAsJson(text) ? separatorBefore(text) + ended : ended;
  });
  return joined.join('');
}

/** In a YAML stream, kubectl would drop all but the first of JSON objects in a row. */
function asYaml(text: string): string[] {
  if (!startsAsJson(text)) return [text];
  const layout: Layout = { comments: [], rowStarts: [] };
  Array.from(parseYaml(text, layout));
  const plain = withPlainSeparators(text);
  const objects = [0, ...layout.rowStarts].map((start, index) => plain.slice(start, layout.rowStarts[index]));
  return objects.map((object) => (parseJson(object) === undefined ? object : withYamlEscapes(object)));
}

/** kubectl's YAML parser knows neither `\/` nor a character that is written as two escapes. */
function withYamlEscapes(json: string): string {
  return json.replace(/\\ud[89ab]..\\ud[c-f]..|\\./gi, (escape) =>
    escape === '\\/' || escape.length > 2 ? (JSON.parse(`"${escape}"`) as string) : escape,
  );
}

/** A directive such as %YAML has to follow the end of a document, not the start of one. */
function separatorBefore(text: string): string {
  if (/^[^#\s]/m.exec(text)?.[0] === '%') return '...\n';
  return /^---\s/.test(text) ? '' : '---\n';
}
