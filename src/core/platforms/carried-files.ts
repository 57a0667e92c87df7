// Makes a profile's `files` of those that a platform's document writes to its nodes.
import { withValue, type Located } from '../formats/located.ts';
import { locatedText, type EmbeddedText } from './pool-embedded.ts';
import type { Placed } from './pool-fields.ts';
import type { Skipped, Unconverted } from './pool.ts';

export interface NodeFile {
  path: Located<string>;
  mode: Located<string> | undefined;
  /** The text, or why it cannot be had: a phrase that follows the path. */
  content: EmbeddedText | string;
}

export interface LeftOut {
  skipped: Skipped[];
  unconverted: Unconverted[];
}

export function carryFiles(files: readonly NodeFile[], { skipped, unconverted }: LeftOut): Placed[] {
  const carried = files.flatMap(({ path, mode, content }) => {
    if (typeof content !== 'string') return [{ path, mode, content }];
    const at = path.at([]);
    skipped.push({ at, reason: `${path.value} ${content}` });
    unconverted.push({ name: 'files', at, message: `${path.value} ${content}.` });
    return [];
  });
  return carried.flatMap(({ path, mode, content }, index): Placed[] => [
    [['files', index, 'path'], path],
    [['files', index, 'mode'], mode ?? withValue(path, undefined)],
    [['files', index, 'content'], locatedText(content)],
  ]);
}
