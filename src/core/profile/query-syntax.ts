// Finds the slips in a query that no dialect of PromQL allows. Whatever else is wrong is for the server to say.

/** A string in any of the three quotes, or a comment. */
const STRING_OR_COMMENT = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*/g;
const CLOSERS: Readonly<Record<string, string>> = { '(': ')', '[': ']', '{': '}' };
/** What stands for a string once its text is out of the way. */
const STRING = '\0';
const UNQUOTED_MATCHER = /\{[^{}]*?(?:=~|!~|=)\s*[^\s\0~]/;

/** Completes "The query ...". */
export function slipIn(query: string): string | undefined {
  const code = query.replace(STRING_OR_COMMENT, (found) => (found.startsWith('#') ? '' : STRING)).trim();
  if (code === '') return 'is empty';
  if (/["'`]/.test(code)) return 'has a quote that is never closed';
  const unpaired = unpairedBracket(code);
  if (unpaired) return unpaired;
  if (UNQUOTED_MATCHER.test(code)) return 'compares a label with a value that is not in quotes';
  if (/([-+*/%^<>=,]|\s(and|or|unless))$/.test(code)) return 'ends in an operator';
  return undefined;
}

function unpairedBracket(code: string): string | undefined {
  const open: string[] = [];
  for (const bracket of code.match(/[()[\]{}]/g) ?? []) {
    if (bracket in CLOSERS) {
      open.push(bracket);
      continue;
    }
    const opener = open.pop();
    if (opener === undefined) return `has a ${bracket} that closes nothing`;
    if (CLOSERS[opener] !== bracket) return `has a ${opener} that is never closed`;
  }
  return open.length > 0 ? `has a ${open.at(-1)} that is never closed` : undefined;
}
