// The source line under a diagnostic, without any secret. It goes by the text alone, since the file may not parse.
import type { Diagnostic } from '../../core/values/diagnostic.ts';
import { isSecretKey, withoutCredentials } from '../../core/values/redact.ts';
import { isCredentialName, withoutKeyMaterial } from '../../core/values/secret-text.ts';
import { closest } from '../../core/values/wording.ts';

/** A word, and what makes it a key or a flag in YAML, JSON, TOML or a command line. */
const WORD = /([\w-]+)(\\?["']?[ \t]*[:=.\]]|[ \t]|$)?/g;
/** Too short to be a secret. */
const PLAIN_VALUE = /^(\d{1,4}|true|false)$/;
const LOGIN_TABLE = /\.\s*["']?(auths?|headers?)["']?\s*[.\]]/i;
const HIDDEN = ' (hidden)';
/** A file that does not parse has no unknown keys to report, so a mistyped one has to be known by its likeness. */
const SECRET_NAMES = [
  'content',
  'header',
  'headers',
  'staticPodURL',
  'staticPodURLHeader',
  'manifest-url',
  'manifest-url-header',
  'password',
  'token',
  'certificateKey',
  'bootstrap-token',
  'agent-token',
];
/** Keys that hold a login, or variables and arguments that may. */
const LOGIN_KEY = /^(auths?|env)$/i;
/** User data is shown where it is a block of readable lines, each of which is judged by itself. */
const READABLE_BLOCK = /^[\s-]*(userData|user-data|user_data):\s*[|>][-+\d]*\s*$/;
const PEM_EDGE = /-----(BEGIN|END) [A-Z ]*PRIVATE KEY/g;
const stars = (secret: string): string => '*'.repeat(secret.length);

interface Line {
  text: string;
  /** Where the first key of a secret ends. */
  secret: { end: number } | undefined;
  isInSecret: boolean;
  followsSecret: boolean;
}

export class SourceLines {
  private readonly files = new Map<string, Line[]>();
  /** The column of the first unknown key, by file and line. Nothing says that its value is not a secret. */
  private readonly unknownKeys = new Map<string, number>();

  constructor(
    private readonly lineOf: (file: string, line: number) => string | undefined,
    diagnostics: readonly Diagnostic[],
  ) {
    for (const { code, file, line, column } of diagnostics) {
      if (code !== 'unknown-field') continue;
      const place = `${file}:${line}`;
      this.unknownKeys.set(place, Math.min(column, this.unknownKeys.get(place) ?? column));
    }
  }

  /** Columns stay as they are. `undefined` if the place that the diagnostic points at may be secret. */
  under({ file, line: number, column, code, path }: Diagnostic): string | undefined {
    const line = this.linesOf(file)[number - 1];
    if (!line || line.isInSecret || code === 'unrecognised-input') return undefined;
    // Text that nothing could place may have slipped out of a secret above it.
    if (line.followsSecret && (path === '' || code === 'unknown-field')) return undefined;
    // A lone word may be all that a token's file holds.
    if (code === 'syntax' && !/[:=]/.test(line.text)) return undefined;
    if (line.secret ? column > line.secret.end : path.split(/[.[]/).some(isSecretKey)) return undefined;
    const rest = line.secret ? line.text.slice(line.secret.end) : '';
    const shown = rest.trim() === '' ? line.text : line.text.slice(0, -rest.length) + HIDDEN;
    return withoutKeyMaterial(withoutCredentials(shown, stars), stars);
  }

  private linesOf(file: string): Line[] {
    const known = this.files.get(file);
    if (known) return known;
    const lines: Line[] = [];
    let followsSecret = false;
    let secretIndent: number | undefined;
    let isInHeaderTable = false;
    let tableIndent = 0;
    let isInPem = false;
    for (let text = this.lineOf(file, 1); text !== undefined; text = this.lineOf(file, lines.length + 1)) {
      const indent = text.search(/[^\s-]/);
      if (indent >= 0 && secretIndent !== undefined && indent <= secretIndent) secretIndent = undefined;
      // A value may follow its name on the next line: in a list of arguments, or after a backslash.
      const previous = lines.at(-1);
      const isValueOfPrevious =
        previous?.secret !== undefined && /^["',\s\\]*$/.test(previous.text.slice(previous.secret.end));
      const pemEdge = [...text.matchAll(PEM_EDGE)].at(-1)?.[1];
      // kubeadm's ConfigMap has the kubelet's configuration under `data`.
      const holdsConfig =
        text.trim() === 'data:' &&
        this.lineOf(file, lines.length + 2)
          ?.trim()
          .startsWith('kubelet:');
      const secretKey = holdsConfig || READABLE_BLOCK.test(text) ? undefined : firstSecretKey(text);
      const secret = earlier(secretKey, keyAt(text, this.unknownKeys.get(`${file}:${lines.length + 1}`)));
      const isTable = /^\s*\[\s*(host|header|plugins)\b/.test(text);
      if (isTable) isInHeaderTable = false;
      // The TOML may be inside a profile, where the table ends with its block.
      if (indent >= 0 && indent < tableIndent && /^[\s-]*[\w.]+:(\s|$)/.test(text)) isInHeaderTable = false;
      const isInSecret = secretIndent !== undefined || isInHeaderTable || isInPem;
      lines.push({
        text,
        secret,
        isInSecret: isInSecret || (isValueOfPrevious && !/^\s*[\w-]+: /.test(text)),
        followsSecret,
      });
      if (pemEdge) isInPem = pemEdge === 'BEGIN';
      if (isTable) tableIndent = indent;
      if (isTable && LOGIN_TABLE.test(text)) isInHeaderTable = true;
      if (!secret) continue;
      followsSecret ||= secretKey !== undefined;
      if (isTable) isInHeaderTable = true;
      else secretIndent ??= indent;
    }
    this.files.set(file, lines);
    return lines;
  }
}

function earlier(a: Line['secret'], b: Line['secret']): Line['secret'] {
  return a && b && b.end < a.end ? b : (a ?? b);
}

/** A key with no `:` or `=` after it is a stray word, and is hidden itself. */
function keyAt(text: string, column: number | undefined): Line['secret'] {
  if (column === undefined) return undefined;
  const key = /^[^:=,}]*[:=]/.exec(text.slice(column - 1))?.[0] ?? '';
  const end = column - 1 + key.length;
  return key !== '' && PLAIN_VALUE.test(text.slice(end).trim()) ? undefined : { end };
}

function isLikeSecretKey(word: string): boolean {
  return isSecretKey(word.replaceAll('_', '-')) || isCredentialName(word) || closest(word, SECRET_NAMES) !== undefined;
}

function firstSecretKey(text: string): Line['secret'] {
  for (const { 0: whole, 1: word = '', 2: ending = '', index } of text.matchAll(WORD)) {
    // A dot or a bracket makes a key only of TOML's `header`: `ca.crt` is a file's name.
    const isKey =
      word.startsWith('--') ||
      /[:=]$/.test(ending) ||
      (/[.\]]$/.test(ending) && closest(word, ['header']) !== undefined);
    const isLogin = LOGIN_KEY.test(word) && /[:=]$/.test(ending);
    // The word may have lost its colon, or stand in a comment.
    const isBareName = /^[ \t"']/.test(ending || text.charAt(index + whole.length)) && isCredentialName(word);
    if (isLogin || isBareName || (isKey && isLikeSecretKey(word))) return { end: index + whole.length };
  }
  return undefined;
}
