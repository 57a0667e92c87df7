import { check } from '../../src/index.ts';
import { profile } from './documents.ts';

/** What `check` says of a spec, each as "severity code". */
export function verdictsOn(spec: object): string[] {
  return check(JSON.stringify(profile(spec))).diagnostics.map(({ severity, code }) => `${severity} ${code}`);
}

/** The messages and fixes, as one text. */
export function wordingOn(spec: object): string {
  return check(JSON.stringify(profile(spec)))
    .diagnostics.map(({ message, fix }) => `${message} ${fix}`)
    .join('\n');
}

export function withFile(path: string, content: string) {
  return { files: [{ path, content }] };
}
