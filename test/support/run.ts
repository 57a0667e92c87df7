import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export const CLI = resolve('dist/nodetailor.cjs');

export interface Ran {
  status: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string | Uint8Array;
  cwd?: string;
  env?: Record<string, string>;
}

export function run(command: string, args: string[], { input, cwd, env }: RunOptions = {}): Promise<Ran> {
  return new Promise((done, fail) => {
    const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
    const ran = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text) => (ran.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (ran.stderr += text));
    child.on('error', fail).on('close', (status) => done({ status, ...ran }));
    child.stdin.on('error', () => {}).end(input);
  });
}

/** The standard output of a command that has to succeed. */
export async function output(command: string, args: string[], options?: RunOptions): Promise<string> {
  const { status, stdout, stderr } = await run(command, args, options);
  if (status !== 0) {
    throw new Error(`${[command, ...args].join(' ').slice(0, 500)} exited with ${status}:\n${stdout}${stderr}`);
  }
  return stdout;
}

export function nodetailor(args: string[], options?: RunOptions): Promise<Ran> {
  return run(process.execPath, [CLI, ...args], options);
}

/** A new folder with these files. The global set-up removes it at the end of the run. */
export function scratch(files: Record<string, string | Uint8Array> = {}): string {
  const folder = mkdtempSync(join(process.env.NODETAILOR_SCRATCH ?? tmpdir(), 'case-'));
  writeFiles(folder, files);
  return folder;
}

/** Files that start with `#!` are made executable. */
export function writeFiles(folder: string, files: Record<string, string | Uint8Array>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    rmSync(join(folder, path), { force: true });
    writeFileSync(join(folder, path), content, {
      mode: typeof content === 'string' && content.startsWith('#!') ? 0o755 : 0o644,
    });
  }
}

/** Runs `work` on every item, a few at a time, and keeps the order. */
export async function inParallel<T, R>(items: T[], work: (item: T) => Promise<R>, width = 3): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const worker = async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
  return results;
}
