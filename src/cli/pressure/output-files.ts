// Refuses, before a command starts its work, an output that would replace an input, another output or a result.
import { accessSync, closeSync, constants, fstatSync, openSync, readSync, statSync, type BigIntStats } from 'node:fs';
import { dirname } from 'node:path';
import { RESULT_HEADER } from '../../core/pressure/result.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { loadKubeconfig } from '../../kube/config/kubeconfig-files.ts';
import type { ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { destinationOf } from '../common/replace-file.ts';
import { printable } from '../common/terminal.ts';

/** A file, and what a message calls it. The path is `undefined` for an option that was not given. */
export type NamedPath = [name: string, path: string | undefined];

const START_BYTES = 4096;
const [STDIN, STDOUT] = [0, 1];

export function checkWritable(path: string | undefined): void {
  if (path === undefined) return;
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (path === '' || path.endsWith('/') || existing?.isDirectory()) throw new Error('it is not a file name');
    accessSync(existing && !existing.isFile() ? path : dirname(destinationOf(path)), constants.W_OK);
  } catch (error) {
    throw new Failure(`cannot write ${path}: ${reasonOf(error)}`, EXIT.usage);
  }
}

/** With `prints`, standard output is one of the outputs too, since it may be redirected to a file. */
export function checkOutputs(
  outputs: Readonly<Record<string, string | undefined>>,
  inputs: readonly NamedPath[],
  { prints = false } = {},
): void {
  const taken = new Map<string | undefined, string>();
  if (prints) taken.set(identityOf(STDOUT), 'standard output');
  for (const [name, path] of inputs) {
    if (path !== undefined) taken.set(identityOf(path === '-' ? STDIN : path), name);
  }
  for (const [name, path] of Object.entries(outputs)) {
    const identity = path === undefined ? undefined : identityOf(path);
    if (path === undefined || identity === undefined) continue;
    const other = taken.get(identity);
    if (other !== undefined) {
      const message = `${name} names ${path}, the same file as ${other}, and would replace it; give another name`;
      throw new Failure(printable(message), EXIT.usage);
    }
    refuseResult(name, path);
    taken.set(identity, name);
  }
}

export function refuseResult(name: string, path: string): void {
  if (!holdsResult(path)) return;
  const message = `${name} names ${path}, which holds the result of an earlier run; move or delete it, or give another name`;
  throw new Failure(printable(message), EXIT.usage);
}

/** Also one that is damaged, reformatted, in UTF-16 or of a later version. */
export function holdsResult(path: string): boolean {
  const start = startOf(path).replaceAll('\0', '');
  return new RegExp(`^\\W*\\{[^]*"kind"\\s*:\\s*"${RESULT_HEADER.kind}"`).test(start);
}

/** Empty for anything but a file that can be read. */
export function startOf(path: string): string {
  let descriptor: number | undefined;
  try {
    const destination = destinationOf(path);
    if (!statSync(destination).isFile()) return '';
    descriptor = openSync(destination, 'r');
    const start = Buffer.alloc(START_BYTES);
    return start.toString('latin1', 0, readSync(descriptor, start));
  } catch {
    return '';
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** The kubeconfig files, and the certificates, keys and tokens that they point to. */
export function kubeconfigInputs({ kubeconfig }: ClusterFlags): NamedPath[] {
  try {
    const { found, clusters, users } = loadKubeconfig(kubeconfig, process.env);
    const credentials = [
      ...[...clusters.values()].map((cluster) => cluster['certificate-authority']),
      ...[...users.values()].flatMap((user) => [user['client-certificate'], user['client-key'], user.tokenFile]),
    ];
    return [
      ...found.map((path): NamedPath => ['the kubeconfig', path]),
      ...credentials.filter(Boolean).map((path): NamedPath => ['a credential of the kubeconfig', path]),
    ];
  } catch {
    // A command that needs the cluster reports this when it connects.
    return [['the kubeconfig', kubeconfig || undefined]];
  }
}

/** The same for every name of one file, existing or not. `undefined` for a pipe or a device, which keeps nothing. */
function identityOf(file: string | number): string | undefined {
  let stats: BigIntStats;
  try {
    stats = typeof file === 'number' ? fstatSync(file, { bigint: true }) : statSync(file, { bigint: true });
  } catch {
    if (typeof file === 'number') return undefined;
    // A path through a missing folder and ".." can still end at a file that exists.
    const destination = destinationOf(file);
    return destination === file ? destination : identityOf(destination);
  }
  return stats.isFile() ? `${stats.dev}:${stats.ino}` : undefined;
}
