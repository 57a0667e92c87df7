// Checks the arguments of the library's functions, which a JavaScript caller may give in any form.
import { z } from 'zod';
import type { InputFile } from './core/formats/source.ts';
import { writeYaml } from './core/formats/yaml-write.ts';
import { TARGET_NAMES } from './core/render/target-names.ts';
import { diagnose, startOf, type Diagnostic } from './core/values/diagnostic.ts';
import { formatPath, type Json } from './core/values/json.ts';
import { listOf } from './core/values/wording.ts';

/** `null` also means that an option is not given. */
function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return schema.nullish().transform((value) => value ?? undefined);
}

const AN_OBJECT = 'an object';
const CONTAINERD_VERSION = optional(z.string('a string, such as "2.1"'));
const TEXT_OR_FILE = optional(
  z.custom<unknown>(
    (input) => typeof input === 'string' || (isData(input) && 'content' in input),
    'text, or {file, content}',
  ),
);
const MACHINE_OPTIONS = {
  kubeletVersion: optional(z.string('a string, such as "1.34"')),
  machine: optional(z.custom<object>(isData, 'an object, such as {cpus: 8}')),
  nodeLabels: optional(z.record(z.string(), z.string('a string'), 'an object of labels')),
};

export const CHECK_OPTIONS = z.object(
  {
    ...MACHINE_OPTIONS,
    flags: optional(z.string('one string')),
    asNode: optional(z.boolean('true or false')),
    containerdVersion: CONTAINERD_VERSION,
  },
  AN_OBJECT,
);

export const RENDER_OPTIONS = z.object(
  {
    ...MACHINE_OPTIONS,
    to: z.enum(TARGET_NAMES, listOf(TARGET_NAMES, 'or')),
    allowMissing: optional(z.array(z.string('a string'), 'a list of names')),
    into: TEXT_OR_FILE,
    containerdConfig: TEXT_OR_FILE,
    containerdVersion: CONTAINERD_VERSION,
    secrets: optional(z.array(z.unknown(), 'a list of manifests')),
  },
  AN_OBJECT,
);

export const MUTATE_OPTIONS = z.object({ provider: z.unknown().optional() }, AN_OBJECT);

/** Each method returns `undefined` for a wrong argument, and adds to `diagnostics`. */
export class Arguments {
  readonly diagnostics: Diagnostic[] = [];

  options<T>(schema: z.ZodType<T>, options: unknown): T | undefined {
    const { data, error } = schema.safeParse(options);
    for (const { path, message: expected } of error?.issues ?? []) {
      const name = formatPath(['options', ...path.map(String)]);
      const at = { ...startOf('options'), path: name };
      this.diagnostics.push(diagnose('invalid-value', at, `${name} must be ${expected}.`, 'Correct the argument.'));
    }
    return data;
  }

  /** One input or a list of them. The wrong ones are left out. */
  files(inputs: unknown): InputFile[] {
    return [inputs].flat().flatMap((input, index) => this.file(input, `input-${index + 1}`) ?? []);
  }

  /** `name` is for an input that brings none. */
  file(input: unknown, name: string): InputFile | undefined {
    if (!isData(input) || !('content' in input)) return this.document(input, name);
    const { content } = input;
    const file = ('file' in input ? input.file : undefined) ?? name;
    const isBytes = ArrayBuffer.isView(content) && tagOf(content) === 'Uint8Array';
    if (typeof file === 'string' && (typeof content === 'string' || isBytes)) {
      return { file, content: content as string | Uint8Array };
    }
    return this.refuse(name, 'In {file, content}, file must be a string, and content a string or a Uint8Array.');
  }

  /** Text as it is, or an object written as text. */
  document(input: unknown, file: string, write: (value: Json) => string = writeYaml): InputFile | undefined {
    if (typeof input === 'string') return { file, content: input };
    if (!isData(input)) {
      return this.refuse(file, `The input must be text or an object, but its type is ${tagOf(input)}.`);
    }
    try {
      // The trip through JSON drops members that are `undefined`.
      return { file, content: write(JSON.parse(JSON.stringify(input)) as Json) };
    } catch {
      return this.refuse(
        file,
        'The object cannot be written as JSON. It may contain itself or a BigInt, or be nested too deeply.',
      );
    }
  }

  private refuse(file: string, message: string): undefined {
    this.diagnostics.push(
      diagnose('unrecognised-input', startOf(file), message, 'Pass a string, or an object of plain data.'),
    );
    return undefined;
  }
}

/** JSON would make an empty object of a Promise or a Map. */
function isData(value: unknown): value is object {
  return Array.isArray(value) || tagOf(value) === 'Object';
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}
