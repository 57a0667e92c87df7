// What a reader of one format is, and what it may find.
import type { Argument } from '../formats/flag-file.ts';
import type { Located } from '../formats/located.ts';
import type { Source } from '../formats/source.ts';
import type { MachineSpec } from '../profile/schema.ts';
import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';
import type { JsonObject } from '../values/json.ts';
import type { Minor } from '../values/version.ts';
import { closest } from '../values/wording.ts';
import type { Pool, Skipped } from './pool.ts';

export type Input =
  | {
      kind: 'profile' | 'kubermatic-machine' | 'performance-profile' | 'openshift-object';
      document: Located;
    }
  | { kind: 'lscpu'; document: Located<MachineSpec> }
  | { kind: 'kubelet-config'; document: Located; isWholeFile?: true; isConfigz?: true }
  | { kind: 'hosts'; document: Located<JsonObject> }
  | { kind: 'containerd'; document: Located<JsonObject>; text: string }
  | { kind: 'flags'; args: Argument[] }
  | { kind: 'pool'; pool: Pool }
  /** Not checked itself: a pool of any file finds it by its key. */
  | { kind: 'related'; key: string; document: Located }
  /** Its reader has judged it whole. */
  | { kind: 'checked'; format: string; at: Position; judge?(version: Minor): Diagnostic[] }
  | ({ kind: 'skipped' } & Skipped);

/** Reads a format that is not YAML or JSON. */
export interface FileReader {
  /** `firstLine` is the first that is neither blank nor a comment. */
  recognise(firstLine: string, source: Source): boolean;
  read(source: Source, diagnostics: Diagnostic[]): Input[];
}

/** A YAML or JSON object. `group` and `kind` are empty if it names none. */
export interface Candidate extends DocumentContext {
  group: string;
  kind: string;
  value: JsonObject;
}

export interface DocumentContext {
  file: string;
  /** The whole file. */
  text: string;
  /** Every document of the file in order, this one too. */
  siblings: readonly Located[];
}

/** Reads one kind of YAML or JSON document. */
export interface DocumentReader {
  recognise(candidate: Candidate): boolean;
  read(document: Located, diagnostics: Diagnostic[], context: DocumentContext): Input[];
}

const SUPPORTED =
  "a NodeProfile, a KubeletConfiguration, a file of kubelet flags, a file of containerd or a platform's node configuration";

/** A misspelt kind still goes to its reader, which reports the spelling. */
export function isKindLike(kind: string, wanted: string): boolean {
  return kind === wanted || closest(kind, [wanted]) !== undefined;
}

export function unrecognised(source: Source, message: string, diagnostics: Diagnostic[]): Input[] {
  diagnostics.push(diagnose('unrecognised-input', startOf(source.file), message, `Give ${SUPPORTED}.`));
  return [];
}
