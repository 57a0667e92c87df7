// Validates a document against a schema, with each fault as a diagnostic.
import type * as z from 'zod';
import type { Located } from '../formats/located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { addAll, formatPath, getAt, isObject, type Json, type JsonObject, type Path } from '../values/json.ts';
import { isSecretPath } from '../values/redact.ts';
import { chooseFrom, closest, listOf, show, showAt } from '../values/wording.ts';

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

/**
 * Checks a document against a schema and reports every fault. The result leaves the faulty parts out,
 * so that the rest can still be checked; it is `undefined` if the document as a whole is unusable.
 */
export function validate<T>(schema: z.ZodType<T>, document: Located, diagnostics: Diagnostic[]): T | undefined {
  const value = withoutNulls(document.value);
  if (!isObject(value)) {
    diagnostics.push(
      diagnose('wrong-type', document.at([]), `Expected a map, not ${show(value)}.`, 'Write key: value pairs.'),
    );
    return undefined;
  }
  const parse = (): z.ZodSafeParseResult<T> => schema.safeParse(value, { jitless: true });

  let result = parse();
  if (result.error && restoreSpellings(result.error.issues, value, document)) result = parse();
  if (result.success) return result.data;

  const context = { schema, value, document };
  addAll(
    diagnostics,
    result.error.issues.flatMap((issue) => describeIssue(issue, context)),
  );
  while (result.error) {
    if (!result.error.issues.every((issue) => removeFault(issue, value))) return undefined;
    result = parse();
  }
  return result.data;
}

/** A copy without empty keys, which the API server also drops. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const copy: JsonObject = {};
  for (const [key, child] of Object.entries(value)) if (child !== null) copy[key] = withoutNulls(child);
  return copy;
}

/** Where text is wanted, an unquoted `1.30` or `0644` means what was typed, not the number that YAML made of it. */
function restoreSpellings(issues: readonly Issue[], value: JsonObject, document: Located): boolean {
  let changed = false;
  for (const issue of issues) {
    const path = issue.path as Path;
    const spelling = document.spelling(path);
    if (issue.code !== 'invalid_type' || issue.expected !== 'string' || spelling === undefined) continue;
    // Ignition and Kubernetes write 0644 as 420, so a mode with no leading zero could be either.
    if (path.at(-1) === 'mode' && !spelling.startsWith('0')) continue;
    (getAt(value, path.slice(0, -1)) as JsonObject)[path.at(-1)!] = spelling;
    changed = true;
  }
  return changed;
}

/** Removes a faulty value. A list goes as a whole, since removing one item would shift the others' positions. */
function removeFault(issue: Issue, value: JsonObject): boolean {
  let path = issue.path as Path;
  if (issue.code === 'unrecognized_keys') {
    const parent = getAt(value, path);
    if (isObject(parent)) for (const key of issue.keys) delete parent[key];
    return true;
  }
  const firstIndex = path.findIndex((step) => typeof step === 'number');
  if (firstIndex >= 0) path = path.slice(0, firstIndex);
  else if (isMissing(issue) && getAt(value, path) === undefined) path = path.slice(0, -1);

  const parent = getAt(value, path.slice(0, -1));
  if (path.length > 0 && isObject(parent)) delete parent[path.at(-1)!];
  return path.length > 0;
}

function isMissing(issue: Issue): boolean {
  return issue.code === 'invalid_type' || issue.code === 'invalid_value';
}

interface Context {
  schema: z.ZodType;
  value: JsonObject;
  document: Located;
}

function describeIssue(issue: Issue, context: Context): Diagnostic[] {
  const path = issue.path as Path;
  if (issue.code === 'unrecognized_keys') return issue.keys.map((key) => unknownKey(path, key, context));

  const { document } = context;
  const at = document.at(path);
  const found = getAt(context.value, path);
  const subject = at.path || 'The document';
  if (found === undefined) return [diagnose('missing-setting', at, `${subject} is required.`, `Add ${path.at(-1)}.`)];

  const shown = describeValue(path, found);
  const invalid = (problem: string, fix: string): Diagnostic[] => [
    diagnose('invalid-value', at, `${subject} is ${shown}, ${problem}.`, fix),
  ];
  switch (issue.code) {
    case 'invalid_type': {
      const wanted = TYPE_NAMES[issue.expected] ?? issue.expected;
      const fix = path.at(-1) === 'mode' ? 'Write it in octal and in quotes, such as "0644".' : `Write ${wanted}.`;
      return [diagnose('wrong-type', at, `${subject} must be ${wanted}, not ${shown}.`, fix)];
    }
    case 'invalid_value':
      return invalid(
        'which is not a known value',
        chooseFrom(typeof found === 'string' ? found : '', issue.values.map(String)),
      );
    case 'too_small':
      if (issue.origin === 'array') return invalid('but may not be empty', 'Add an item, or remove the key.');
      return invalid(`but must be ${issue.minimum} or more`, 'Raise it.');
    case 'too_big':
      return invalid(`but must be ${issue.maximum} or less`, 'Lower it.');
    case 'invalid_key': {
      const [cause] = issue.issues;
      // With a quote or a space missing, a header's value becomes part of its name.
      const isSecret = isSecretPath(path.slice(0, -1));
      const message = `${isSecret ? 'This key' : show(String(path.at(-1)))} is not ${cause?.message}.`;
      const where = { ...document.at(path, 'key'), ...(isSecret && { path: document.at(path.slice(0, -1)).path }) };
      return [diagnose('invalid-value', where, message, fixOf(cause))];
    }
    case 'custom':
      return invalid(`which is not ${issue.message}`, fixOf(issue));
    default:
      return invalid('which is not allowed here', fixOf(undefined));
  }
}

/** A misplaced map or list may hold a secret under any key. */
function describeValue(path: Path, value: Json): string {
  if (Array.isArray(value)) return value.length > 0 ? 'a list' : 'an empty list';
  return isObject(value) ? 'a map' : showAt(path, value);
}

function fixOf(issue: Issue | undefined): string {
  const fix: unknown = issue?.code === 'custom' ? issue.params?.fix : undefined;
  return typeof fix === 'string' ? fix : 'See the profile reference for what this field takes.';
}

function unknownKey(parent: Path, key: string, { schema, document }: Context): Diagnostic {
  const at = document.at([...parent, key], 'key');
  const known = keysAt(schema, parent);
  const meant = closest(key, known);
  let fix = meant === undefined ? `Remove it. The fields here are ${listOf(known)}.` : `Did you mean ${meant}?`;
  let message = `${document.at(parent).path || 'The document'} has no field ${key}.`;

  if (known.includes('matchLabels') && meant === undefined) {
    message = `${formatPath(parent)} is a label selector, not a plain map of labels.`;
    fix = `Write ${parent.at(-1)}: {matchLabels: {${key}: ...}}.`;
  } else if (parent.at(-1) === 'kubelet' && meant === undefined) {
    fix = 'Put KubeletConfiguration fields under kubelet.config, and flags under kubelet.flags.';
  }
  return diagnose('unknown-field', at, message, fix);
}

/** The keys that the schema allows at a path. */
function keysAt(root: z.ZodType, path: Path): string[] {
  const unwrap = (schema: z.ZodType): z.ZodType =>
    schema.type === 'optional' ? ((schema as z.ZodOptional).unwrap() as z.ZodType) : schema;
  let schema = unwrap(root);
  for (const step of path) {
    const child: unknown =
      typeof step === 'number' ? (schema as z.ZodArray).element : (schema as z.ZodObject).shape[step];
    schema = unwrap(child as z.ZodType);
  }
  return Object.keys((schema as z.ZodObject).shape);
}
