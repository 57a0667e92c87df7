// Tells which lines of a file may hold a secret. The format is not known, so it errs on the side of hiding.
import { withoutCredentials } from './redact.ts';
import { withoutSecrets } from './secret-text.ts';

const SECRET_WORD =
  /(?<!by)pass(?!through|ive)|pwd|psk|token|secret|cred|auth(?!or(?!ization))|bearer|(?<!syn)cookie|login(?!d|\.defs)|header|webhook|keys?(id|data)?(?![a-z])/i;
/** Options that usually take a login, as in `mysql -pWORD`, `docker login -p WORD` and `curl -u USER:WORD`. */
const LOGIN_OPTION = /\b(mysql\w*|mariadb|ipmitool|redis-cli)\s|\s(-u|--user)[\s=]*["']?[^\s:]+:/;
const PASSWORD_HASH = /\$(\d\w?|y|apr1|argon2\w*)\$|\{S?SHA\}/;
const LONG_WORD = /[A-Za-z\d+]{20,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;
/** The secret's name is followed by its value, so the line is not a heading for the lines below. */
const NAMED_VALUE = new RegExp(`(${SECRET_WORD.source})\\w{0,40}["']?\\s*[:=]\\s*["']?[\\w/$]`, 'i');
const GOES_ON = /[\\[{(]\s*$|<</;
const SECRET_FILE = /shadow|netrc|kubeconfig|\/\.(ssh|docker|aws|kube)\/|^\/root\//;

/** Whether the file's name or form says that any part of it may be a secret. */
export function isSecretFile(path: string, content: string): boolean {
  // A file of one word is how tokens are kept.
  const isOneWord = /^[^\s=]+=*$/.test(content.trim()) && /[a-z]/i.test(content);
  return isSecretFileName(path) || isOneWord || content.includes('PRIVATE KEY');
}

export function isSecretFileName(path: string): boolean {
  return SECRET_WORD.test(path) || SECRET_FILE.test(path);
}

/** Whether the text names a secret or has a login. Such a value may be short enough to guess from a digest. */
export function namesSecret(text: string): boolean {
  return SECRET_WORD.test(text) || LOGIN_OPTION.test(text) || withoutCredentials(text) !== text;
}

/** One answer for each line. A value that may go on below its name hides all up to the next blank line. */
export function secretLines(lines: readonly string[]): boolean[] {
  let isInSecret = false;
  return lines.map((line) => {
    if (line.trim() === '') isInSecret = false;
    else if (SECRET_WORD.test(line) && !endsItsValue(line)) isInSecret = true;
    return isInSecret || namesSecret(line) || hasKeyMaterial(line);
  });
}

function endsItsValue(line: string): boolean {
  const hasOpenQuote = ['"', "'"].some((quote) => line.split(quote).length % 2 === 0);
  return NAMED_VALUE.test(line) && !GOES_ON.test(line) && !hasOpenQuote;
}

function hasKeyMaterial(line: string): boolean {
  const hasRandomWord = line.match(LONG_WORD)?.some((word) => /\d/.test(word)) ?? false;
  return hasRandomWord || PASSWORD_HASH.test(line) || withoutSecrets(line) !== line;
}
