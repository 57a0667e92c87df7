// Reads Secret and ConfigMap manifests. Any part of such a file may be a value, so no diagnostic quotes one.
import { within, type Located } from '../formats/located.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { NAMESPACE } from '../k8s/kinds.ts';
import type { Code } from '../values/codes.ts';
import { diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, type Json, type Path } from '../values/json.ts';
import { isDnsSubdomain } from '../values/names.ts';
import type { SourceKind } from './references.ts';
import { sourceObjectOf, type SourceFields, type SourceObject, type Sources } from './sources.ts';

type Report = (code: Code, path: Path, message: string, fix: string) => void;

interface SourceManifest {
  kind: SourceKind;
  document: Located;
}

const KINDS: readonly SourceKind[] = ['Secret', 'ConfigMap'];
const DATA_FIELDS = {
  Secret: { encoded: 'data', plain: 'stringData' },
  ConfigMap: { encoded: 'binaryData', plain: 'data' },
} as const;

/** Objects of other kinds are passed over. */
export function readSources(files: readonly InputFile[], diagnostics: Diagnostic[]): Sources {
  const sources = { Secret: new Map<string, SourceObject>(), ConfigMap: new Map<string, SourceObject>() };
  for (const { kind, document } of files.flatMap((file) => manifestsInFile(file, diagnostics))) {
    const report: Report = (code, path, message, fix) => {
      diagnostics.push(diagnose(code, { ...document.at(path), path: '' }, message, fix));
    };
    const name = nameOf({ kind, document }, report);
    if (name === undefined) continue;
    if (sources[kind].has(name)) {
      report('duplicate-entry', ['metadata', 'name'], `The ${kind} ${name} is given twice.`, 'Remove one.');
    }
    sources[kind].set(name, sourceObjectOf(kind, fieldsOf({ kind, document }, report)));
  }
  return sources;
}

function manifestsInFile(file: InputFile, diagnostics: Diagnostic[]): SourceManifest[] {
  const source = readSource(file, diagnostics);
  if (!source) return [];
  const documents = readYaml(source);
  const faults = documents.flatMap((document) => document.diagnostics).map(withoutQuotes);
  const manifests = documents.flatMap(({ content }) => (content ? manifestsIn(content) : []));
  for (const fault of faults) diagnostics.push(fault);
  if (manifests.length === 0 && faults.length === 0) {
    const message = 'The file holds no Secret and no ConfigMap.';
    const fix = 'Give manifests such as kubectl create secret --dry-run=client -o yaml prints.';
    diagnostics.push(diagnose('unrecognised-input', startOf(file.file), message, fix));
  }
  return manifests;
}

function withoutQuotes(fault: Diagnostic): Diagnostic {
  if (fault.code === 'input-limit') return { ...fault, path: '' };
  const message = fault.code === 'duplicate-key' ? 'A key appears twice.' : 'This is not valid YAML or JSON.';
  return { ...fault, path: '', message, fix: 'Correct this line. It is not shown, since it may hold a secret.' };
}

function manifestsIn(document: Located, listed?: string): SourceManifest[] {
  const kind = getAt(document.value, ['kind']) ?? listed;
  const items = getAt(document.value, ['items']);
  if (typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items)) {
    // The API server leaves the kind out of a list's items.
    return items.flatMap((_, index) => manifestsIn(within(document, ['items', index]), kind.slice(0, -'List'.length)));
  }
  const meant = KINDS.find((each) => typeof kind === 'string' && each.toLowerCase() === kind.toLowerCase());
  return meant ? [{ kind: meant, document }] : [];
}

/** `undefined` for an object that cannot be used. */
function nameOf({ kind, document }: SourceManifest, report: Report): string | undefined {
  const name = getAt(document.value, ['metadata', 'name']);
  const namespace = getAt(document.value, ['metadata', 'namespace']) ?? '';
  if ((getAt(document.value, ['kind']) ?? kind) !== kind) {
    report('wrong-kind', ['kind'], 'The kind is in the wrong case.', `Write kind: ${kind}.`);
  } else if (typeof name !== 'string' || !isDnsSubdomain(name)) {
    report('missing-setting', ['metadata', 'name'], `This ${kind} has no valid name.`, 'Write metadata.name.');
  } else if (namespace !== '' && namespace !== NAMESPACE) {
    const message = `The ${kind} ${name} is left out: profiles read only the namespace ${NAMESPACE}.`;
    report('left-out', ['metadata', 'namespace'], message, `Write namespace: ${NAMESPACE}, or no namespace.`);
  } else if (getAt(document.value, ['sops']) !== undefined) {
    report('invalid-value', ['sops'], `The ${kind} ${name} is encrypted with SOPS.`, 'Decrypt it first.');
  } else {
    return name;
  }
  return undefined;
}

function fieldsOf({ kind, document }: SourceManifest, report: Report): SourceFields {
  const { encoded, plain } = DATA_FIELDS[kind];
  const type = getAt(document.value, ['type']);
  const fields = {
    [encoded]: textsIn(getAt(document.value, [encoded]), encoded, report),
    [plain]: textsIn(getAt(document.value, [plain]), plain, report),
  };
  for (const [key, value] of Object.entries(fields[encoded] ?? {})) {
    if (isBase64(value)) continue;
    report('invalid-value', [encoded, key], `This value of ${encoded} is not base64.`, `Move it to ${plain}.`);
  }
  return { ...fields, ...(typeof type === 'string' && type !== '' && { type }) };
}

function textsIn(map: Json | undefined, field: string, report: Report): Record<string, string> {
  if (map === undefined || map === null) return {};
  if (!isObject(map)) {
    report('wrong-type', [field], `${field} must be a map.`, 'Write key: value.');
    return {};
  }
  const texts = Object.entries(map).flatMap(([key, value]): [string, string][] => {
    if (typeof value === 'string' && !/\p{Cs}/u.test(value)) return [[key, value]];
    report('wrong-type', [field, key], `This value of ${field} must be text.`, 'Put it in quotes.');
    return [];
  });
  return Object.fromEntries(texts);
}

function isBase64(text: string): boolean {
  const compact = text.replace(/[\r\n]/g, '');
  return Buffer.from(compact, 'base64').toString('base64') === compact;
}
