// What a control-plane edit is given and what it returns.
import type { Edit } from '../formats/edit.ts';
import type { Located } from '../formats/located.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import type { Json } from '../values/json.ts';

export interface Subject {
  object: Located;
  /** Its API group and kind, such as `apps/Deployment`. */
  type: string;
  namespace: string | undefined;
  /** The Cluster object that is named like the namespace, if there is one. */
  cluster: Json | undefined;
}

export interface Mutation {
  edits: Edit[];
  /** With an error among them, the object has to be refused. */
  diagnostics: Diagnostic[];
}
