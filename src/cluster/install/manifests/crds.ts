// The CustomResourceDefinitions, from the same schemas as the types.
import type {
  CustomResourceColumnDefinition as Column,
  CustomResourceDefinitionVersion,
} from 'kubernetes-types/apiextensions/v1.js';
import * as z from 'zod';
import { nodeStateSchema } from '../../../core/rollout/node-state.ts';
import { REVISION_TYPE } from '../../../core/rollout/revisions/revisions.ts';
import { STATE_LABEL } from '../../../core/rollout/marks/state-label.ts';
import { profileStatusSchema } from '../../../core/rollout/status/status-schema.ts';
import { API_GROUP, API_VERSION } from '../../../core/k8s/kinds.ts';
import { profileSchema } from '../../../core/profile/schema.ts';
import { getAt, isObject, setAt, type Json, type JsonObject } from '../../../core/values/json.ts';
import { clusterObject, type Manifest } from './common.ts';
import { withValueRules } from './value-rules.ts';

export function definitions(): Manifest[] {
  const condition = (type: string, field: string): string => `.status.conditions[?(@.type=="${type}")].${field}`;
  // `data` is kept as it is, so that no later schema prunes what a node was given.
  const revision = z.object({ revision: z.int(), data: z.record(z.string(), z.unknown()) });
  return [
    // First to come and last to go: profiles without this kind are taken for an installation of 0.1.0.
    definition(
      REVISION_TYPE.kind,
      schemaOf(revision),
      [column('Profile', '.data.metadata.name'), column('Revision', '.revision', 'integer')],
      'Namespaced',
    ),
    definition('NodeProfile', profileDefinitionSchema(), [
      column('Ready', condition('Ready', 'status')),
      column('Reason', condition('Ready', 'reason')),
      column('Revision', '.status.revision', 'integer'),
      column('Nodes', '.status.nodes', 'integer'),
      column('Updated', '.status.updated', 'integer'),
      column('Failed', '.status.failed', 'integer'),
      column('Overridden', condition('Overridden', 'status')),
      { ...column('Message', condition('Ready', 'message')), priority: 1 },
    ]),
    definition('NodeState', schemaOf(nodeStateSchema), [
      column('State', `.metadata.labels.${STATE_LABEL.replaceAll('.', '\\.')}`),
      column('Desired', '.spec.desired.hash'),
      column('Applied', '.status.applied.hash'),
      column('Cost', '.status.plan.cost'),
      column('Result', '.status.result.outcome'),
      column('Reported', '.status.reportedAt', 'date'),
    ]),
  ];
}

function profileDefinitionSchema(): JsonObject {
  const schema = schemaOf(z.object({ spec: profileSchema.shape.spec, status: profileStatusSchema.optional() }));
  // Flux takes an object with no status for healthy, and a new profile has none until the controller has seen it.
  setAt(schema, ['properties', 'status', 'default'], { observedGeneration: -1 });
  return withValueRules(schema);
}

function schemaOf(schema: z.ZodObject): JsonObject {
  return structural(z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }) as JsonObject);
}

function column(name: string, jsonPath: string, type = 'string'): Column {
  return { name, type, jsonPath };
}

function definition(kind: string, schema: JsonObject, columns: Column[], scope = 'Cluster'): Manifest {
  const plural = `${kind.toLowerCase()}s`;
  const version: CustomResourceDefinitionVersion = {
    name: API_VERSION.slice(`${API_GROUP}/`.length),
    served: true,
    storage: true,
    ...(getAt(schema, ['properties', 'status']) !== undefined && { subresources: { status: {} } }),
    additionalPrinterColumns: [...columns, column('Age', '.metadata.creationTimestamp', 'date')],
    schema: { openAPIV3Schema: schema },
  };
  return clusterObject('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${API_GROUP}`, {
    spec: {
      group: API_GROUP,
      scope,
      names: { kind, plural, singular: kind.toLowerCase() },
      versions: [version],
    },
  });
}

/** The subset of JSON Schema that an API server takes. Finer rules are the controller's, which explains them. */
function structural(schema: JsonObject): JsonObject {
  const {
    type,
    description,
    required,
    enum: choices,
    pattern,
    properties,
    items,
    additionalProperties,
    anyOf,
  } = schema;
  const given = Object.entries({ description, type, required, enum: choices, pattern });
  const kept = Object.fromEntries(given.filter(([, value]) => value !== undefined)) as JsonObject;
  if (anyOf) return { ...kept, 'x-kubernetes-int-or-string': true };
  if (isObject(items)) return { ...kept, items: structural(items) };
  if (isObject(properties)) {
    const members = Object.entries(properties).map(([name, member]): [string, Json] => [
      name,
      structural(member as JsonObject),
    ]);
    return { ...kept, properties: Object.fromEntries(members) };
  }
  if (isObject(additionalProperties) && additionalProperties.type) {
    return { ...kept, additionalProperties: structural(additionalProperties) };
  }
  return type === 'object' || type === undefined ? { ...kept, 'x-kubernetes-preserve-unknown-fields': true } : kept;
}
