// Finds tokens and keys in free text, by the name before them or by their shape.
import type { Mask } from './redact.ts';

const CREDENTIAL_NAME =
  /(token|passw(or)?d|(?<!by)pass(phrase)?|secret|credentials?|(access|api|certificate|private|secret|encryption|auth|preshared|license)key(id)?|keydata|userdata|customdata|dockerconfig(json)?|datastoreendpoint|vpnauth)(base64|b64)?s?$/;

/** `name=value`, `name: value` or `--name value`. In a sentence, only the forms with no blank are a value. */
const NAME = /(?<![\w-])([\w-]+)(\\?["']?[ \t]*[:=][ \t]*|[ \t]+)/g;
const VALUE = /\\?"(?:[^"\n]|(?<=\\)")*"?|'[^'\n]*'?|[^\s"]+/y;

const SHAPES = [
  // kubeadm's and Talos's bootstrap tokens, k3s's and RKE2's, AWS's key IDs, JWTs, and GitHub's and GitLab's tokens.
  /(?<![\w./-])(?=[a-z.]{0,22}\d)[a-z0-9]{6}\.[a-z0-9]{16}(?![\w./-])/g,
  /\bK10[\da-f]+::[^\s"']+/g,
  /\bA[KS]IA[A-Z\d]{16}\b/g,
  /(?<![\w.-])eyJ[\w-]{8,}\.[\w.-]{8,}/g,
  /\b(gh[pousr]_|github_pat_|glpat-)[\w-]{16,}/g,
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^"]*/g,
];
const LONG_RUN = /(?<!sha256:)(?<![A-Za-z\d+/])[A-Za-z\d+/]{32,}=*/g;

/** Whether a key, flag or variable of this name holds a credential, in any of the usual spellings. */
export function isCredentialName(name: string): boolean {
  const letters = name.toLowerCase().replace(/[-_.]/g, '');
  return CREDENTIAL_NAME.test(letters);
}

/** For one of our own sentences, which may quote a word of the user's. */
export function withoutTokens(text: string, mask: Mask = () => 'redacted'): string {
  return maskShapes(maskNamed(text, mask, false), mask);
}

/** For a user's value or remark, in which a long run of hex digits is more often a commit or an image than a key. */
export function withoutNamedSecrets(text: string, mask: Mask = () => 'redacted'): string {
  return maskShapes(maskNamed(text, mask, true), mask);
}

/** For text that is all the user's, such as a script or a line of a file. */
export function withoutSecrets(text: string, mask: Mask = () => 'redacted'): string {
  return withoutKeyMaterial(maskNamed(text, mask, true), mask);
}

/** Hides what looks like a token, or like a key in base64 or hex, whatever stands before it. */
export function withoutKeyMaterial(text: string, mask: Mask): string {
  return maskShapes(text, mask).replace(LONG_RUN, (run) => (looksRandom(run) ? mask(run) : run));
}

function maskShapes(text: string, mask: Mask): string {
  return SHAPES.reduce((rest, shape) => rest.replace(shape, (secret) => mask(secret)), text);
}

/** Paths and names in camel case have few capitals and digits. */
function looksRandom(run: string): boolean {
  return /^[\da-f]+$/i.test(run) || run.replace(/[^A-Z\d]/g, '').length > run.length / 3;
}

function maskNamed(text: string, mask: Mask, takesBlanks: boolean): string {
  let [result, done] = ['', 0];
  for (const { 0: whole, 1: name = '', 2: joint = '', index } of text.matchAll(NAME)) {
    const isPair = /[:=]/.test(joint) || name.startsWith('--');
    if (index < done || !isPair || (!takesBlanks && /\s/.test(joint)) || !isCredentialName(name)) continue;
    const start = index + whole.length;
    VALUE.lastIndex = start;
    const value = takesBlanks || text[start] !== '"' ? VALUE.exec(text)?.[0] : undefined;
    if (value === undefined) continue;
    result += text.slice(done, start) + mask(value);
    done = start + value.length;
  }
  return result + text.slice(done);
}
