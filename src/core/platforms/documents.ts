// Gives each YAML document, or each item of a list, to the reader that recognises it.
import { within, type Located } from '../formats/located.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { isObject, type Json, type Path } from '../values/json.ts';
import type { DocumentContext, Input } from './reader.ts';
import { DOCUMENT_READERS } from './readers.ts';

export function recogniseDocument(document: Located, diagnostics: Diagnostic[], context: DocumentContext): Input[] {
  const { value } = document;
  const itemsOf = (list: Json[], path: Path): Input[] =>
    list.flatMap((_, index) => recogniseDocument(within(document, [...path, index]), diagnostics, context));
  if (Array.isArray(value)) return itemsOf(value, []);
  if (!isObject(value)) return [];

  const kind = typeof value.kind === 'string' ? value.kind : '';
  const [group = ''] = typeof value.apiVersion === 'string' ? value.apiVersion.split('/') : [];
  if (kind.endsWith('List') && Array.isArray(value.items)) return itemsOf(value.items, ['items']);
  const candidate = { group, kind, value, ...context };
  const reader = DOCUMENT_READERS.find((each) => each.recognise(candidate));
  return reader?.read(document, diagnostics, context) ?? [];
}
