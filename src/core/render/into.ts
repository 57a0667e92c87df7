// Merges a render into an object of the user's YAML file, whose comments, layout and other documents stay.
import { editsToPut } from '../formats/edit.ts';
import { within, type Located } from '../formats/located.ts';
import type { Source } from '../formats/source.ts';
import { editYaml } from '../formats/yaml-edit.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { withoutDropped } from '../formats/yaml-remove.ts';
import { diagnose, hasErrors, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, sameJson, textIn, type Json, type JsonObject, type Path } from '../values/json.ts';
import { listOf } from '../values/wording.ts';

/** The one object of a user's file that a target merges into. */
export interface UserObject {
  object: Located<JsonObject>;
  /** Every document of the file, such as a NodePool beside an EC2NodeClass. */
  documents: Located[];
  /** The whole file, with `after` in the object's place. `undefined` after an error. */
  write(after: JsonObject, diagnostics: Diagnostic[]): string | undefined;
}

export interface Wanted {
  /** The kinds that the target can merge into. */
  kinds: readonly string[];
  /** Of several such objects, the one with this name is taken. */
  name: string;
}

interface Candidate {
  document: number;
  path: Path;
  object: Located<JsonObject>;
}

/** `undefined` after an error. */
export function findUserObject(source: Source, wanted: Wanted, diagnostics: Diagnostic[]): UserObject | undefined {
  const read = readYaml(source);
  const faults = read.flatMap((document) => document.diagnostics);
  diagnostics.push(...faults);
  if (hasErrors(faults)) return undefined;

  const documents = read.flatMap(({ content }) => content ?? []);
  const chosen = choose(candidatesIn(documents, wanted.kinds), source, wanted, diagnostics);
  if (!chosen) return undefined;
  const write = (after: JsonObject, found: Diagnostic[]): string | undefined => {
    const values = documents.map(({ value }) => value);
    const whole = replaced(values[chosen.document]!, chosen.path, after);
    const text = rewrite(source.text, values, values.with(chosen.document, whole), chosen.document);
    if (text === undefined) {
      const message = 'This object cannot be edited without changing what the rest of the file means.';
      found.push(diagnose('not-editable', chosen.object.at([]), message, 'Write it in block style, without anchors.'));
    }
    return text;
  };
  return { object: chosen.object, documents, write };
}

/** `kubectl get -o yaml` prints several objects as the items of a List. */
function candidatesIn(documents: readonly Located[], kinds: readonly string[]): Candidate[] {
  return documents.flatMap((content, document) => {
    const items = textIn(content.value, ['kind']).endsWith('List') && getAt(content.value, ['items']);
    const paths: Path[] = Array.isArray(items) ? items.map((_, index) => ['items', index]) : [[]];
    return paths
      .map((path) => ({ document, path, object: within(content, path) as Located<JsonObject> }))
      .filter(({ object }) => kinds.includes(textIn(object.value, ['kind'])));
  });
}

function choose(all: Candidate[], source: Source, wanted: Wanted, diagnostics: Diagnostic[]): Candidate | undefined {
  const nameOf = ({ object }: Candidate): string => textIn(object.value, ['metadata', 'name']);
  const named = all.length === 1 ? all : all.filter((candidate) => nameOf(candidate) === wanted.name);
  if (named.length === 1) return named[0];
  if (all.length === 0) {
    const message = `The file holds no ${wanted.kinds.join(' or ')} to merge into.`;
    const fix = 'Give --into the manifest of that object.';
    diagnostics.push(diagnose('unrecognised-input', startOf(source.file), message, fix));
  } else {
    const objects = all.map((candidate) => `${textIn(candidate.object.value, ['kind'])} ${nameOf(candidate)}`);
    const message = `The file holds more than one object to merge into: ${listOf(objects)}.`;
    const fix = 'Give the profile the name of exactly one of them, or move that one to a file of its own.';
    diagnostics.push(diagnose('choose-pool', all[1]!.object.at([]), message, fix));
  }
  return undefined;
}

function replaced(root: Json, [step, ...rest]: Path, value: Json): Json {
  if (step === undefined) return value;
  const child = replaced(getAt(root, [step]) ?? null, rest, value);
  return isObject(root) ? { ...root, [step]: child } : (root as Json[]).with(Number(step), child);
}

/** Removals come first, since an edit would write the whole list or map around them anew. */
function rewrite(text: string, before: Json[], after: Json[], changed: number): string | undefined {
  if (sameJson(before, after)) return text;
  return edited(withoutDropped(text, changed, before[changed]!, after[changed]!), after) ?? edited(text, after);
}

function edited(text: string, after: readonly Json[]): string | undefined {
  const before = readYaml({ file: '', text }).flatMap(({ content }) => (content ? [content.value] : []));
  if (before.length !== after.length) return undefined;
  const result = editYaml(
    text,
    before.map((value, index) => ({ before: value, edits: editsToPut(value, [], after[index] ?? null) })),
  );
  return result.failed === undefined ? result.text : undefined;
}
