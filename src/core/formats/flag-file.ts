// Reads kubelet flags from a file or a string, with their positions.
import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { firstLineOf, positionFinder, type PositionFinder, type Source } from './source.ts';
import { isContinued } from './unit.ts';

/** One word of a command line. */
export interface Argument {
  text: string;
  at: Position;
}

/** Text with the offset that each of its characters had before quotes were removed. */
interface Traced {
  text: string;
  offsets: number[];
}

/** Whose rules of quoting apply. */
type Reader = 'systemd' | 'shell';

const LARGEST_FLAG_FILE = 256 * 1024;
const ASSIGNMENT = /^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*/;
const GENERAL_NAME = /^((DAEMON|EXTRA|KUBE)_)*(ARGS|FLAGS|OPTS|OPTIONS)$/;
/** Programs that take some of the kubelet's flags, or pass them on in their own way. */
const OTHER_PROGRAM = /^NODE_OPTIONS$|DOCKER|CRIO|CONTAINERD|K3S|RKE2|MINIKUBE|PROXY|BOOTSTRAP|EKSCTL/i;
/** Flags that show whose a variable is, whatever its name. */
const OWN_FLAG =
  /(^|\s)--(max-pods|node-labels|register-(node|with-taints)|eviction-(hard|soft|max|min)|(kube|system)-reserved|reserved-(cpus|memory)|cgroup-driver|cgroups-per-qos|pod-(manifest-path|infra|max-pids)|image-gc-|fail-swap-on|(cpu|memory|topology)-manager-|bootstrap-kubeconfig|container-(runtime-endpoint|log-max)|cluster-dns|rotate-(server-)?certificates|serialize-image-pulls)/;

/** Whether the first line that is not a comment is a flag or sets a variable. */
export function looksLikeFlagFile(firstLine: string): boolean {
  return /^\s*["']?(--[a-z]|-v[= \d])/i.test(firstLine) || ASSIGNMENT.test(firstLine);
}

export function fitsFlagLimit({ file, text }: Source, diagnostics: Diagnostic[]): boolean {
  if (text.length <= LARGEST_FLAG_FILE) return true;
  const message = 'The file is larger than the limit of 256 KiB for flags and units.';
  diagnostics.push(diagnose('input-limit', startOf(file), message, 'Check that this is the right file.'));
  return false;
}

/**
 * Reads the kubelet flags in a file: either variables, as in /etc/default/kubelet and kubeadm-flags.env,
 * or the flags themselves, on one line or many.
 */
export function readFlagFile(source: Source, diagnostics: Diagnostic[]): Argument[] {
  return [...flagsByVariable(source, diagnostics).values()].flat();
}

/** The same flags under the names of their variables. Bare flags have the empty name. */
export function flagsByVariable(source: Source, diagnostics: Diagnostic[]): Map<string, Argument[]> {
  const find = positionFinder(source);
  if (!ASSIGNMENT.test(firstLineOf(source) ?? '')) {
    return new Map([['', splitWords(whole(source.text), 'shell', find, diagnostics)]]);
  }

  const exported = source.text.search(/export(?<=^[ \t]*export)[ \t]/m);
  if (exported >= 0) {
    const message = 'systemd ignores a line that starts with "export" in an EnvironmentFile.';
    diagnostics.push(
      diagnose('needs-attention', find(exported, ''), message, 'Remove the word, unless a shell reads this file.'),
    );
  }
  const reader = exported >= 0 ? 'shell' : 'systemd';
  const variables = [...flagVariables(source, reader, find, diagnostics)];
  return new Map(variables.map(([name, value]) => [name, splitWords(value, reader, find, diagnostics)]));
}

/** Splits flags that were given as one string. `label` stands in for a file name. */
export function readFlagText(label: string, text: string, diagnostics: Diagnostic[]): Argument[] {
  return splitWords(whole(text), 'shell', positionFinder({ file: label, text }), diagnostics);
}

function whole(text: string): Traced {
  return { text, offsets: Array.from({ length: text.length }, (_, index) => index) };
}

function append(target: Traced, character: string, offset: number): void {
  target.text += character;
  target.offsets.push(offset);
}

/** The variables of a systemd EnvironmentFile. */
export function readVariables(text: string): Map<string, string> {
  const variables = variablesIn(text, 'systemd', positionFinder({ file: '', text }), []);
  return new Map([...variables].map(([name, value]) => [name, value.text]));
}

/** As in systemd, the last assignment of a name counts. */
function variablesIn(
  text: string,
  reader: Reader,
  find: PositionFinder,
  diagnostics: Diagnostic[],
): Map<string, Traced> {
  const variables = new Map<string, Traced>();
  let offset = 0;
  while (offset < text.length) {
    const lineEnd = endOfLine(text, offset);
    const line = text.slice(offset, lineEnd);
    const assignment = ASSIGNMENT.exec(line);
    if (!assignment) {
      if (/^\s*--/.test(line)) diagnostics.push(strayLine(find(offset + line.indexOf('-'), '')));
      if (/^\s*[#;]/.test(line) && isContinued(line) && ASSIGNMENT.test(text.slice(lineEnd + 1))) {
        diagnostics.push(continuedComment(find(lineEnd - 1, '')));
      }
      offset = lineEnd + 1;
      continue;
    }
    const [head, name = ''] = assignment;
    const start = offset + head.length;
    const { value, end, comment } = readValue(text, start, reader);
    if (comment !== undefined && name.startsWith('KUBELET_')) diagnostics.push(trailingComment(find(comment, name)));
    if (end === undefined) diagnostics.push(unclosedQuote(find(start, name)));
    if (variables.get(name)?.text.trimStart().startsWith('-')) {
      const message = `${name} is set twice; the flags of the earlier line are ignored.`;
      diagnostics.push(diagnose('duplicate-key', find(offset, name), message, 'Put all the flags in one assignment.'));
    }
    variables.set(name, value);
    offset = (end ?? text.length) + 1;
  }
  return variables;
}

/** Whether a variable holds flags for the kubelet, and not those of another program, as NODE_OPTIONS does. */
export function isKubeletVariable(name: string, value: string, isKubeletsFile: boolean): boolean {
  if (/^KUBELET_\w*(ARGS|FLAGS|OPTS)$/.test(name)) return true;
  if (!/^\s*-(-[a-z]|v)/i.test(value)) return false;
  if (/^KUBELET/i.test(name)) return true;
  if (OTHER_PROGRAM.test(name)) return false;
  return /KUBELET/i.test(name) || (isKubeletsFile && GENERAL_NAME.test(name)) || OWN_FLAG.test(value);
}

/** The variables that hold the kubelet's flags. */
function flagVariables(
  source: Source,
  reader: Reader,
  find: PositionFinder,
  diagnostics: Diagnostic[],
): Map<string, Traced> {
  const found: Diagnostic[] = [];
  const variables = [...variablesIn(source.text, reader, find, found)];
  const isKubeletsFile = /kubelet[^\\/]*$|^<stdin>$/i.test(source.file) || /^KUBELET_/m.test(source.text);
  const own = new Map(variables.filter(([name, { text }]) => isKubeletVariable(name, text, isKubeletsFile)));
  const isRelevant = ({ code, path }: Diagnostic): boolean =>
    code !== 'duplicate-key' || own.has(path) || path.startsWith('KUBELET_');
  for (const diagnostic of found.filter(isRelevant)) diagnostics.push(diagnostic);
  return own;
}

function endOfLine(text: string, offset: number): number {
  const end = text.indexOf('\n', offset);
  return end < 0 ? text.length : end;
}

interface VariableValue {
  value: Traced;
  /** `undefined` if a quote is never closed. */
  end: number | undefined;
  /** Where something that looks like a comment begins, which systemd keeps in the value. */
  comment: number | undefined;
}

/** A variable's value by systemd's rules: quotes count only before unquoted text, and `\` continues a line. */
function readValue(text: string, start: number, reader: Reader): VariableValue {
  const value: Traced = { text: '', offsets: [] };
  let quote: string | undefined;
  let seenUnquoted = false;
  let comment: number | undefined;
  let index = start;
  for (; index < text.length && (quote !== undefined || text[index] !== '\n'); index++) {
    const character = text.charAt(index);
    const next = text[index + 1] ?? '';
    const isEscape = character === '\\' && (quote === undefined || (quote === '"' && /["\\`$\n]/.test(next)));
    if (isEscape) {
      index++;
      seenUnquoted ||= quote === undefined && reader === 'systemd';
      if (next !== '\n') append(value, next, index);
    } else if (character === quote) {
      quote = undefined;
    } else if (quote === undefined && !seenUnquoted && /["']/.test(character)) {
      quote = character;
    } else {
      const startsComment = character === '#' && quote === undefined && /[ \t]/.test(text.charAt(index - 1));
      if (startsComment && reader === 'systemd') comment ??= index;
      seenUnquoted ||= quote === undefined && !/[ \t]/.test(character);
      // systemd drops the blanks after a closing quote, so what follows joins the last word.
      if (quote !== undefined || seenUnquoted || reader === 'shell') append(value, character, index);
    }
  }
  return { value, end: quote === undefined ? index : undefined, comment };
}

/**
 * Splits at blanks outside quotes. Nothing is expanded or run. Only a shell knows comments and continued lines here:
 * systemd passes both on to the kubelet, and takes a backslash for an escape even in single quotes.
 */
function splitWords(
  { text, offsets }: Traced,
  reader: Reader,
  find: PositionFinder,
  diagnostics: Diagnostic[],
): Argument[] {
  const isShell = reader === 'shell';
  const words: Argument[] = [];
  let word: Argument | undefined;
  let quote: string | undefined;
  for (let index = 0; index < text.length; index++) {
    const character = text.charAt(index);
    const isEscape = character === '\\' && !(isShell && quote === "'");
    if (isShell && isEscape && text[index + 1] === '\n') {
      index++;
    } else if (quote === undefined && /[ \t\n\r]/.test(character)) {
      word = undefined;
    } else if (isShell && word === undefined && character === '#') {
      index = endOfLine(text, index);
    } else {
      if (!word) words.push((word = { text: '', at: find(offsets[index]!, '') }));
      const joinsFlags = quote === undefined && character === '\u00a0' && text.startsWith('--', index + 1);
      if (joinsFlags) diagnostics.push(noBreakSpace(find(offsets[index]!, '')));
      if (character === quote) quote = undefined;
      else if (quote === undefined && /["']/.test(character)) quote = character;
      else if (isEscape) word.text += text[++index] ?? '';
      else word.text += character;
    }
  }
  if (quote !== undefined && word) diagnostics.push(unclosedQuote(word.at));
  return words;
}

function unclosedQuote(at: Position): Diagnostic {
  return diagnose('syntax', at, 'A quote opens here and is never closed.', 'Close the quote.');
}

function strayLine(at: Position): Diagnostic {
  const message = 'This line is not part of any variable, so its flags never reach the kubelet.';
  return diagnose(
    'ignored-value',
    at,
    message,
    'Move them into the variable above, or end that line with a backslash.',
  );
}

function continuedComment(at: Position): Diagnostic {
  const message = 'Before systemd 254, this backslash makes the next line part of the comment.';
  return diagnose('needs-attention', at, message, 'Remove the backslash.');
}

function trailingComment(at: Position): Diagnostic {
  const message = 'systemd knows no comments after a value, so this one is passed to the kubelet.';
  return diagnose('needs-attention', at, message, 'Move the comment to a line of its own.');
}

function noBreakSpace(at: Position): Diagnostic {
  const message = 'A no-break space stands before this flag, so the kubelet does not see it as a flag.';
  return diagnose('ignored-value', at, message, 'Type the space again.');
}
