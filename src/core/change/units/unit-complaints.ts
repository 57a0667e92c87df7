// Judges what `systemd-analyze verify` prints. Its exit code is 0 for an unknown key, and 1 for other people's faults.

/** systemd does what the unit says, and only advises against it. */
const ADVICE =
  /deprecated|obsolete|legacy directory|is marked (executable|world-)|is masked|is not safe|unsafe|Proceeding anyway|Please (update|consider)|has been removed|IP firewall/i;
/** These quote a command line or an environment, which may hold a secret. The line's number says enough. */
const QUOTES_A_VALUE = /^(\S+ .*?(?:(?:environment|syntax|quoting|escape)[^:]*(?=: )|specifiers(?= in ))).*/i;
/** systemd says this of every unit with the mode that CIS asks for. */
const PRIVATE_MODE = /is marked world-inaccessible\. This has no effect/;
const CYCLE = /ordering cycle|Found dependency on|order is cyclic/i;
const DID_NOT_RUN = /^Failed to (initialize|start up|start) manager|^Failed to setup working directory/m;

export interface Complaints {
  faults: string[];
  advice: string[];
}

export function hasVerified(output: string): boolean {
  return !DID_NOT_RUN.test(output);
}

/** The lines of `after` that are about `subjects` (unit names and paths), and that the node did not have before. */
export function newComplaints(before: string, after: string, subjects: readonly string[]): Complaints {
  const [old, now] = [linesOf(before), linesOf(after)];
  const known = new Set(old.map(withoutLineNumber));
  const fresh = now
    .filter((line) => !CYCLE.test(line) && !known.has(withoutLineNumber(line)))
    .filter((line) => subjects.some((subject) => mentions(line, subject)))
    .map((line) => line.replace(QUOTES_A_VALUE, '$1'));
  return {
    faults: [...newCycle(old, now, subjects), ...fresh.filter((line) => !isAdvice(line))],
    advice: fresh.filter((line) => isAdvice(line) && !PRIVATE_MODE.test(line)),
  };
}

/** Only systemd's own words count, and not those in a path, a unit's name or a rejected value. */
function isAdvice(line: string): boolean {
  const words = line.replace(/ignoring: .*/, '').split(' ');
  return ADVICE.test(words.filter((word) => !/\/|\.\w/.test(word)).join(' '));
}

/** systemd enters and breaks a cycle at another unit each time, so its lines cannot be compared. */
function newCycle(old: readonly string[], now: readonly string[], subjects: readonly string[]): string[] {
  const [before, after] = [unitsInCycles(old), unitsInCycles(now)];
  const isNew = before.length === 0 || after.some((unit) => subjects.includes(unit) && !before.includes(unit));
  if (after.length === 0 || !isNew) return [];
  return [`${after.join(', ')} form an ordering cycle, so a boot would leave one of them out`];
}

function unitsInCycles(lines: readonly string[]): string[] {
  const jobs = lines
    .filter((line) => CYCLE.test(line))
    .flatMap((line) => [...line.matchAll(/([^\s/]+)\/(?:start|verify-active)\b/g)]);
  return [...new Set(jobs.map(([, unit = '']) => unit))].sort();
}

function linesOf(output: string): string[] {
  return [...new Set(output.split('\n').map((line) => line.trim()))].filter((line) => line !== '');
}

function withoutLineNumber(line: string): string {
  return line.replace(/^(\S+?):\d+:/, '$1:');
}

/** A template is verified as an instance. */
function mentions(line: string, subject: string): boolean {
  const words = line.split(/[\s'"]+/).map((word) => word.replace(/(:\d*)*[.,]?$|\/start:?$/, ''));
  return words.some((word) => word === subject || word.replace(/@[^/]*\./, '@.') === subject);
}
