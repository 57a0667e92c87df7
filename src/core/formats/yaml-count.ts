// Counts the values of a YAML or JSON text without building them, since each takes about a kilobyte to parse.
import { CST } from 'yaml';
import { lexemesOf, NEXT_OBJECT } from './yaml-lexemes.ts';

const BLOCK_ENTRIES = ['seq-item-ind', 'map-value-ind', 'explicit-key-ind', 'doc-start', 'doc-end'];
const OPENERS = ['flow-map-start', 'flow-seq-start'];
const CLOSERS = ['flow-map-end', 'flow-seq-end'];
const BLANKS = ['space', 'newline', 'comment'];

/** Every value but a document's root needs one of these signs, and so does what a broken file has in their place. */
const SIGNS = /[-:?,[\]{}"'&!*%|>]|^\.\.\./gm;

function hasManySigns(text: string, most: number): boolean {
  let signs = 0;
  SIGNS.lastIndex = 0;
  while (signs <= most && SIGNS.test(text)) signs++;
  return signs > most;
}

/** Whether there are more than `most` list items, map entries and documents. */
export function hasTooManyValues(text: string, most: number): boolean {
  if (!hasManySigns(text, most)) return false;
  let [values, depth, wordsInValue] = [0, 0, 0];
  let [isText, awaitsItem] = [false, false];
  for (const lexeme of lexemesOf(text, Infinity, [])) {
    const type: string = isText || lexeme === NEXT_OBJECT ? 'space' : (CST.tokenType(lexeme) ?? '');
    isText = type === 'scalar';
    if (BLANKS.includes(type)) continue;

    const closes = CLOSERS.includes(type) && depth > 0;
    const startsValue = depth > 0 ? awaitsItem && !closes : BLOCK_ENTRIES.includes(type);
    // A key and a value, each with its tag and anchor, and the signs between. More is a broken file, and as costly.
    if (startsValue || (!closes && ++wordsInValue > 9)) [values, wordsInValue] = [values + 1, 0];
    if (values > most) return true;

    awaitsItem = type === 'comma' || OPENERS.includes(type);
    if (OPENERS.includes(type)) depth++;
    if (closes) depth--;
    if (type === 'flow-error-end') depth = 0;
  }
  return false;
}
