// Which programs the API server lists as the writers of an object's fields.
import { getAt, type Json, type Path } from '../values/json.ts';

export interface ManagedFieldsEntry {
  manager?: string;
  subresource?: string;
  fieldsV1?: Json;
}

/** The managers of any of these fields, or `undefined` if the object lists none at all. A list counts as one field. */
export function managersOf(metadata: object, paths: readonly Path[]): string[] | undefined {
  const { managedFields } = metadata as { managedFields?: ManagedFieldsEntry[] };
  if (!managedFields) return undefined;
  const fields = paths.map((path) => path.map((key) => `f:${key}`));
  const owners = managedFields.filter(({ fieldsV1 }) => fields.some((field) => getAt(fieldsV1, field) !== undefined));
  return [...new Set(owners.flatMap(({ manager }) => manager ?? []))].sort();
}
