// Which fields of an object an API server would drop, because its CRD does not have them.
import { formatPath, getAt, isObject, type Json, type Path } from '../values/json.ts';

/** `schema` is the structural schema of the value at `path`. */
export function prunedFields(value: Json, schema: Json, path: Path): string[] {
  if (Array.isArray(value)) {
    const itemSchema = getAt(schema, ['items']);
    if (itemSchema === undefined) return [];
    return value.flatMap((item, index) => prunedFields(item, itemSchema, [...path, index]));
  }
  if (!isObject(value)) return [];
  const keepsUnknown = getAt(schema, ['x-kubernetes-preserve-unknown-fields']) === true;
  return Object.entries(value).flatMap(([name, member]) => {
    const memberSchema = getAt(schema, ['properties', name]) ?? getAt(schema, ['additionalProperties']);
    if (memberSchema !== undefined) return prunedFields(member, memberSchema, [...path, name]);
    return keepsUnknown ? [] : [formatPath([...path, name])];
  });
}
