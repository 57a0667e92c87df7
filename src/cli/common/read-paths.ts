// Reads the files, folders and standard input that a command line names.
import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { MachineOptions } from '../../core/check/assumptions.ts';
import type { FoundFolder } from '../../core/check/gather.ts';
import { decodeText, LARGEST_FILE, readSource, type InputFile } from '../../core/formats/source.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { EXIT, Failure } from './exit.ts';
import type { MachineFlags } from './options.ts';
import { walkFolder } from './walk-folder.ts';

const STANDARD_INPUT = '<stdin>';
const MANIFEST_NAME = /\.(ya?ml|json)$/i;

/** Reads the paths on a command line, and remembers their text for the lines that diagnostics show. */
export class Reader {
  private readonly files = new Map<string, InputFile>();
  private readonly lines = new Map<string, string[]>();
  /** One byte over the limit is enough to know that a file is too large. */
  private readonly buffer = Buffer.allocUnsafe(LARGEST_FILE + 1);

  /** For a command that acts on its input. It reads ignored files too, since profiles are often generated. */
  readAll(paths: readonly string[]): (InputFile | FoundFolder)[] {
    return paths.map((path) =>
      isFolder(path) ? { ...this.readFolder(path, false), isActedOn: true } : this.readFile(path),
    );
  }

  /** With `asNode`, a folder that follows another path is where a kubelet's drop-ins go. */
  readToCheck(paths: readonly string[], asNode: boolean): (InputFile | FoundFolder)[] {
    return paths.map((path, index) => {
      if (!isFolder(path)) return this.readFile(path);
      const folder = this.readFolder(path, !asNode);
      return asNode && index > 0 ? { ...folder, isForDropIns: true } : folder;
    });
  }

  /** For a command that passes its input on, and so may leave out nothing. */
  readManifests(path: string): InputFile[] {
    if (!isFolder(path)) return [this.readFile(path)];
    const { files } = this.readFolder(path, false, MANIFEST_NAME);
    const lost = files.find(({ unreadable }) => unreadable);
    if (lost) throw new Failure(`cannot read ${lost.file}: ${lost.unreadable}`, EXIT.usage);
    if (files.length === 0) throw new Failure(`${path} has no .yaml, .yml or .json file`, EXIT.usage);
    return files;
  }

  readFile(path: string): InputFile {
    const file = path === '-' ? STANDARD_INPUT : path;
    let input = this.files.get(file);
    if (!input) {
      this.files.set(file, (input = { file, content: opening(file, () => Buffer.from(this.readBytes(path))) }));
    }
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

  private readFolder(folder: string, heedGitIgnore: boolean, names?: RegExp): FoundFolder {
    const read = (path: string): Buffer => this.readBytes(path === '-' ? './-' : path);
    const files = opening(folder, () => walkFolder(folder, { heedGitIgnore, names, read }));
    for (const found of files) if (!found.unreadable) this.files.set(found.file, found);
    return { folder, files, isForDropIns: resolve(folder).endsWith('.d') };
  }

  /** The result is valid until the next call. */
  private readBytes(path: string): Buffer {
    const descriptor = path === '-' ? 0 : openSync(path, 'r');
    try {
      let length = 0;
      for (let count = 1; count > 0 && length < this.buffer.length; length += count) {
        count = readWhenReady(descriptor, this.buffer.subarray(length));
      }
      return this.buffer.subarray(0, length);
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
  return path !== '-' && opening(path, () => statSync(path).isDirectory());
}
