// A machine's files and programs, as seen from a pod that has its root mounted.
import { spawn, spawnSync, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync, lstatSync, openSync, readdirSync, readFileSync, readlinkSync, readSync, type Stats } from 'node:fs';
import { digestOf } from '../core/change/digest.ts';
import type { Account, Entry } from '../core/change/facts.ts';

const PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin';
/** Or systemctl would do nothing. The second is the newer name, and the first is deprecated. */
const NOT_A_CHROOT = { SYSTEMD_IGNORE_CHROOT: '1', SYSTEMD_IN_CHROOT: '0' };
const MOST_LINKS = 40;
/** A larger file is known only by its digest. */
const LARGEST_READ = 8 * 1024 * 1024;
const COMMAND_TIMEOUT_MS = 6 * 60_000;

export interface Ran {
  ok: boolean;
  /** False if it was killed or never started, so that its output is not all that it had to say. */
  hasExited: boolean;
  stdout: string;
  stderr: string;
}

/** A reason why this node cannot be changed, in words for its owner. */
export class Refusal extends Error {}

export class Host {
  /**
   * `enter` goes in front of each command, to run it on the host. The host's env has to find the program: given a bare
   * name, BusyBox's chroot runs its own sh or modprobe.
   */
  constructor(
    private readonly root: string,
    private readonly enter: readonly string[] = ['chroot', root, '/usr/bin/env'],
    private readonly env: NodeJS.ProcessEnv = { PATH, TZ: 'UTC', LC_ALL: 'C', ...NOT_A_CHROOT },
  ) {}

  /** Where a host's path is for this process. Left to the kernel, an absolute link would resolve in the container. */
  locate(path: string, followLast = true): string {
    const [resolved, rest] = [[] as string[], path.split('/')];
    let links = 0;
    for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
      if (name === '..') resolved.pop();
      if (name === '' || name === '.' || name === '..') continue;
      const here = [this.root, ...resolved, name].join('/');
      const follows = (followLast || rest.length > 0) && statOf(here)?.isSymbolicLink();
      if (!follows) {
        resolved.push(name);
        continue;
      }
      if (++links > MOST_LINKS) throw new Refusal(`${path} is a loop of links.`);
      const target = readlinkSync(here);
      if (target.startsWith('/')) resolved.length = 0;
      rest.unshift(...target.split('/'));
    }
    return [this.root, ...resolved].join('/');
  }

  /** The path with the links among its folders resolved. */
  canonical(path: string): string {
    return this.locate(path, false).slice(this.root.length) || '/';
  }

  /** The path with every link resolved. */
  resolve(path: string): string {
    return this.locate(path).slice(this.root.length) || '/';
  }

  stat(path: string): Stats | undefined {
    return statOf(this.locate(path));
  }

  readBytes(path: string): Buffer | undefined {
    try {
      return readFileSync(this.locate(path));
    } catch (error) {
      // The kernel's files fail to read by design: a process has ended, or a sysctl is unset or can only be written.
      if (meansAbsent(error) || /^\/(proc|sys)\//.test(path)) return undefined;
      throw error;
    }
  }

  read(path: string): string | undefined {
    return this.readBytes(path)?.toString();
  }

  /** Sorted by bytes, as the kubelet reads a folder. */
  list(folder: string): string[] {
    return this.stat(folder)?.isDirectory() ? readdirSync(this.locate(folder)).sort() : [];
  }

  entry(path: string): Entry | undefined {
    try {
      return this.readEntry(path);
    } catch (error) {
      // A probe is root without the right to read other users' files. It needs none of them.
      if ((error as NodeJS.ErrnoException).code === 'EACCES') return { kind: 'special' };
      throw error;
    }
  }

  private readEntry(path: string): Entry | undefined {
    const place = this.locate(path, false);
    const stats = statOf(place);
    if (!stats) return undefined;
    const target = this.stat(path);
    if (target?.isDirectory()) return { kind: 'folder' };
    if (stats.isSymbolicLink()) {
      const digest = digestOf(`link to ${readlinkSync(place)}\n`);
      return { kind: 'link', digest, ...(target?.isFile() && attributesOf(target)) };
    }
    if (!stats.isFile()) return { kind: 'special' };
    return { kind: 'file', ...contentAt(place, stats.size), ...attributesOf(stats) };
  }

  run(...command: string[]): Ran {
    const [program = '', ...args] = [...this.enter, ...command];
    const options = { env: this.env, encoding: 'utf8', timeout: COMMAND_TIMEOUT_MS } as const;
    const { status, stdout, stderr, error } = spawnSync(program, args, options);
    return {
      ok: status === 0,
      hasExited: status !== null,
      stdout: stdout ?? '',
      stderr: error?.message ?? stderr.trim(),
    };
  }

  start(...command: string[]): ChildProcessWithoutNullStreams {
    const [program = '', ...args] = [...this.enter, ...command];
    return spawn(program, args, { env: this.env });
  }

  /** Properties of a unit. One that systemd prints several times has a line for each. */
  show(unit: string, ...names: string[]): Record<string, string> {
    const { ok, stdout, stderr } = this.run('systemctl', 'show', `--property=${names.join(',')}`, '--', unit);
    if (!ok) throw new Error(`systemctl show ${unit} failed: ${stderr}`);
    const properties: Record<string, string> = {};
    for (const [, name = '', value = ''] of stdout.matchAll(/^(\w+)=(.*)$/gm)) {
      properties[name] = name in properties ? `${properties[name]}\n${value}` : value;
    }
    return properties;
  }
}

function attributesOf({ mode, uid, gid }: Stats): { mode: number; account: Account } {
  return { mode: mode & 0o7777, account: { uid, gid } };
}

/** The digest is of the bytes, which need not be text. */
function contentAt(place: string, size: number): { content: string; digest: string } {
  if (size > LARGEST_READ) return { content: '', digest: digestAt(place) };
  const bytes = readFileSync(place);
  return { content: bytes.toString(), digest: createHash('sha256').update(bytes).digest('hex') };
}

/** For a file of any size. `place` is a path of this process. */
export function digestAt(place: string): string {
  const hash = createHash('sha256');
  const [file, chunk] = [openSync(place, 'r'), Buffer.alloc(1024 * 1024)];
  try {
    for (let length = readSync(file, chunk); length > 0; length = readSync(file, chunk)) {
      hash.update(chunk.subarray(0, length));
    }
  } finally {
    closeSync(file);
  }
  return hash.digest('hex');
}

function statOf(place: string): Stats | undefined {
  try {
    return lstatSync(place);
  } catch (error) {
    if (meansAbsent(error)) return undefined;
    throw error;
  }
}

/** After any other error the file may well be there. Taken for absent, it would get no backup, and an undo would delete it. */
function meansAbsent(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'].includes((error as NodeJS.ErrnoException).code ?? '');
}
