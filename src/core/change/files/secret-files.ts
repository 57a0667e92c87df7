// Keeps the content of files from Secrets out of what a node says. A program may quote any part of a file that it rejects.
import { sortedEntries } from '../../values/json.ts';
import type { HostFacts } from '../facts.ts';
import type { WantedFile } from './file-edits.ts';
import { textOf } from './shared-files.ts';

export type Scrub = (text: string) => string;

const SHORTEST_SECRET = 4;
/** A shorter one counts only as a word of its own. */
const DISTINCT_FROM = 8;
const WORD = /[\p{L}\p{N}]/u;

/** For the wanted content, and for what it replaces. No program quotes a hosts.toml, whose addresses a fault has to name. */
export function scrubberOf(
  wanted: readonly Pick<WantedFile, 'path' | 'content' | 'isSecret'>[],
  host: Pick<HostFacts, 'state' | 'entry'>,
): Scrub {
  const present = sortedEntries(host.state.files)
    .filter(([, { isSecret }]) => isSecret)
    .map(([path]) => ({ path, content: textOf(host.entry(path)) }));
  const files = [...wanted.filter(({ isSecret }) => isSecret), ...present].filter(
    ({ path }) => !path.endsWith('/hosts.toml'),
  );
  const paths = files.map(({ path }) => path).join('\n');
  const pieces = [...new Set(files.flatMap(({ content }) => piecesOf(content)))]
    .filter((piece) => piece.length >= SHORTEST_SECRET && !paths.includes(piece))
    .sort((a, b) => b.length - a.length);
  return (text) => pieces.reduce(without, text);
}

function piecesOf(content: string): string[] {
  const lines = content.split('\n').map((line) => line.trim());
  const settings = lines.filter((line) => !/^[#;]/.test(line));
  const words = [/\s+/, /[\s"'=,;[\]{}]+/, /[\s"'=,;[\]{}:/@\\]+/].flatMap((gap) =>
    settings.flatMap((line) => line.split(gap)),
  );
  return [...lines, ...words];
}

function without(text: string, piece: string): string {
  if (!text.includes(piece)) return text;
  return text.replaceAll(piece, (_, at: number) => {
    const isInWord = WORD.test(text.charAt(at - 1)) || WORD.test(text.charAt(at + piece.length));
    return isInWord && piece.length < DISTINCT_FROM ? piece : 'redacted';
  });
}
