// Reads the files, folders and standard input that a command line names.
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { MachineOptions } from '../../core/check/assumptions.ts';
import { decodeText, LARGEST_FILE, readSource, type InputFile } from '../../core/formats/source.ts';
import type { InputFolder } from '../../core/platforms/inputs.ts';
import { compareText } from '../../core/values/json.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { EXIT, Failure } from './exit.ts';
import type { MachineFlags } from './options.ts';

const STANDARD_INPUT = '<stdin>';
/** Version control and package folders are never configuration. */
const SKIPPED_FOLDERS = ['.git', 'node_modules'];

/** Reads the paths on a command line, and remembers their text for the lines that diagnostics show. */
export class Reader {
  private readonly files = new Map<string, InputFile>();
  private readonly lines = new Map<string, string[]>();
  /** One byte over the limit is enough to know that a file is too large. */
  private readonly buffer = Buffer.allocUnsafe(LARGEST_FILE + 1);

  get fileCount(): number {
    return this.files.size;
  }

  readAll(paths: readonly string[]): (InputFile | InputFolder)[] {
    return paths.map((path) => (path !== '-' && isFolder(path) ? this.readFolder(path) : this.readFile(path)));
  }

  readFile(path: string): InputFile {
    const file = path === '-' ? STANDARD_INPUT : path;
    let input = this.files.get(file);
    if (!input) this.files.set(file, (input = { file, content: opening(file, () => this.readBytes(path)) }));
    return input;
  }

  machineOptions({ kubeletVersion, machine }: MachineFlags): MachineOptions {
    return { kubeletVersion, machine: machine === undefined ? undefined : this.readFile(machine) };
  }

  /** Text that came from an option and not from a file. */
  remember(label: string, text: string | undefined): void {
    if (text !== undefined) this.lines.set(label, text.split('\n'));
  }

  lineOf(file: string, line: number): string | undefined {
    const input = this.files.get(file);
    if (input && !this.lines.has(file)) this.lines.set(file, readSource(input, [])?.text.split('\n') ?? []);
    return this.lines.get(file)?.[line - 1];
  }

  private readFolder(folder: string): InputFolder {
    return { folder, files: filesUnder(folder).map((path) => this.readFile(path)) };
  }

  private readBytes(path: string): Uint8Array {
    const descriptor = path === '-' ? 0 : openSync(path, 'r');
    try {
      let length = 0;
      for (let count = 1; count > 0 && length < this.buffer.length; length += count) {
        count = readWhenReady(descriptor, this.buffer.subarray(length));
      }
      return Buffer.from(this.buffer.subarray(0, length));
    } finally {
      if (descriptor !== 0) closeSync(descriptor);
    }
  }
}

/** A whole file of any size, for a reader that shows no lines. */
export function readText(path: string): string {
  const text = decodeText(opening(path, () => readFileSync(path === '-' ? 0 : path)));
  if (text === undefined) throw new Failure(`${path} is not UTF-8 or UTF-16 text`, EXIT.usage);
  return text;
}

/** A pipe that another program has made non-blocking answers EAGAIN until it has data. */
function readWhenReady(descriptor: number, target: Buffer): number {
  for (;;) {
    try {
      return readSync(descriptor, target);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

function opening<T>(path: string, open: () => T): T {
  try {
    return open();
  } catch (error) {
    throw new Failure(`cannot read ${path}: ${reasonOf(error)}`, EXIT.usage);
  }
}

function isFolder(path: string): boolean {
  return opening(path, () => statSync(path).isDirectory());
}

/** In the kubelet's order: by name, each subfolder in its place, links to folders not followed. */
function filesUnder(folder: string): string[] {
  const entries = opening(folder, () => readdirSync(folder, { withFileTypes: true }));
  return entries
    .sort((a, b) => compareText(a.name, b.name))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return SKIPPED_FOLDERS.includes(entry.name) ? [] : filesUnder(path);
      // A dangling .conf link stops the kubelet, so it is worth the error that reading it gives.
      const isFile = existsSync(path) ? statSync(path).isFile() : path.endsWith('.conf');
      return isFile ? [path] : [];
    });
}
