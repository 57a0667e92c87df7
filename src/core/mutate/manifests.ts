// What the webhook would make of manifests on disk.
import type { Edit } from '../formats/edit.ts';
import { within, type Located } from '../formats/located.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import { editYaml } from '../formats/yaml-edit.ts';
import { readYaml } from '../formats/yaml-read.ts';
import type { Provider } from '../profile/provider.ts';
import { asWarning, diagnose, hasErrors, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, type Json, type Path } from '../values/json.ts';
import { ensureControlPlane } from './control-plane.ts';
import { ensureTolerations } from './pod-templates.ts';

interface Mutated {
  /** One for each file; none if there is an error. */
  texts: string[];
  diagnostics: Diagnostic[];
}

interface Found {
  object: Located;
  type: string;
  /** Within its document. */
  path: Path;
}

const CANNOT_EDIT = {
  message: 'This document cannot be edited without changing something else in it.',
  fix: 'Where the edit falls, write each entry as "key: value", and each map in a [list] with its own {braces}.',
};
const CLUSTER = 'extensions.gardener.cloud/Cluster';

export function mutateFiles(files: readonly InputFile[], provider: Provider | undefined): Mutated {
  const diagnostics: Diagnostic[] = [];
  const read = files.map((file) => {
    const source = readSource(file, diagnostics);
    const documents = source ? readYaml(source) : [];
    // What only a reader of profiles would mind, such as a repeated key, is kubectl's to judge.
    for (const { content, diagnostics: found } of documents) {
      for (const diagnostic of found) diagnostics.push(content ? asWarning(diagnostic) : diagnostic);
    }
    return { file, text: source?.text ?? '', documents: documents.flatMap(({ content }) => content ?? []) };
  });
  if (hasErrors(diagnostics)) return { texts: [], diagnostics: tidy(diagnostics) };

  const clusters = new Map<Json | undefined, Json>();
  for (const { type, object } of read.flatMap(({ documents }) =>
    documents.flatMap((each) => objectsIn(each, [], '')),
  )) {
    const name = getAt(object.value, ['metadata', 'name']);
    if (type === CLUSTER && !clusters.has(name)) clusters.set(name, object.value);
  }
  const texts = read.map(({ file, text, documents }) => {
    const changes = documents.map((document) => ({
      before: document.value,
      edits: objectsIn(document, [], '').flatMap((found) => editsFor(found, provider, clusters, diagnostics)),
    }));
    const edited = editYaml(text, changes);
    const failed = edited.failed === undefined ? undefined : documents[edited.failed];
    if (failed) diagnostics.push(diagnose('not-editable', failed.at([]), CANNOT_EDIT.message, CANNOT_EDIT.fix));
    return hasCarriageReturns(file) ? edited.text.replaceAll('\n', '\r\n') : edited.text;
  });
  return { texts: hasErrors(diagnostics) ? [] : texts, diagnostics: tidy(diagnostics) };
}

function hasCarriageReturns({ content }: InputFile): boolean {
  const firstBreak = typeof content === 'string' ? content.indexOf('\n') : content.indexOf(0x0a);
  return content[firstBreak - 1] === '\r' || content[firstBreak - 1] === 0x0d;
}

/** Such as `apps/Deployment`, or `/Pod` in the core group. */
export function typeOf(object: Json | undefined): string | undefined {
  const [apiVersion, kind] = [getAt(object, ['apiVersion']), getAt(object, ['kind'])];
  if (typeof apiVersion !== 'string' || typeof kind !== 'string') return undefined;
  return `${apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0))}/${kind}`;
}

/** The items of a PodList, as an API server sends it, have no kind of their own. */
function objectsIn(document: Located, path: Path, impliedType: string): Found[] {
  const value = getAt(document.value, path);
  const type = typeOf(value) ?? impliedType;
  const itemsPath = Array.isArray(value) ? path : [...path, 'items'];
  const items = Array.isArray(value) || type.endsWith('List') ? getAt(document.value, itemsPath) : undefined;
  if (Array.isArray(items)) {
    return items.flatMap((_, index) => objectsIn(document, [...itemsPath, index], type.replace(/List$/, '')));
  }
  return isObject(value) ? [{ object: within(document, path), type, path }] : [];
}

function editsFor(
  found: Found,
  provider: Provider | undefined,
  clusters: ReadonlyMap<Json | undefined, Json>,
  diagnostics: Diagnostic[],
): Edit[] {
  const { object, type } = found;
  let edits: Edit[] = [];
  if (provider) {
    const given = getAt(object.value, ['metadata', 'namespace']);
    const namespace = typeof given === 'string' ? given : undefined;
    const cluster = clusters.get(namespace);
    const mutation = ensureControlPlane({ object, type, namespace, cluster }, provider);
    edits = mutation.edits;
    diagnostics.push(...mutation.diagnostics);
  }
  const tolerations = ensureTolerations(object, type);
  for (const diagnostic of tolerations.diagnostics) diagnostics.push(diagnostic);
  return [...edits, ...tolerations.edits].map((edit) => ({ ...edit, path: [...found.path, ...edit.path] }));
}
