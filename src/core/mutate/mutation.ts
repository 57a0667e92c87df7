// What a control-plane edit is given and what it returns.
import { editsToPut, type Edit } from '../formats/edit.ts';
import type { Located } from '../formats/located.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { getAt, listAt, type Json, type JsonObject, type Path } from '../values/json.ts';

export interface Subject {
  object: Located;
  /** Its API group and kind, such as `apps/Deployment`. */
  type: string;
  namespace: string | undefined;
  /** The Cluster object that is named like the namespace, if there is one. */
  cluster: Json | undefined;
  /** What the API server holds now, or `null` if the object is being created. A manifest does not tell. */
  stored?: JsonObject | null;
}

export interface Mutation {
  edits: Edit[];
  /** With an error among them, the object has to be refused. */
  diagnostics: Diagnostic[];
}

/** What the shoot runs with; nothing if the object is new. To be safe, a manifest is taken to be in use as it stands. */
export function inUse({ object, stored }: Subject): Json | undefined {
  return stored === null ? undefined : (stored ?? object.value);
}

/** The first entry of that name is replaced whole, where it stands. Otherwise the entry goes last. */
export function putByName(root: Json, path: Path, field: string, entry: JsonObject): Edit[] {
  const list = listAt(root, path);
  const index = list.findIndex((each) => getAt(each, [field]) === entry[field]);
  return editsToPut(root, path, index < 0 ? [...list, entry] : list.with(index, entry));
}
