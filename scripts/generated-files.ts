import { readFileSync } from 'node:fs';
import * as z from 'zod';
import descriptions from '../src/core/kubelet/data/descriptions.json' with { type: 'json' };
import { scalarOf, type FieldType, type ScalarType } from '../src/core/kubelet/field-type.ts';
import { FACTS, releaseOf } from '../src/core/kubelet/release.ts';
import { CHOICES } from '../src/core/kubelet/rules/ranges.ts';
import { providerSchema } from '../src/core/profile/provider.ts';
import { profileSchema } from '../src/core/profile/schema.ts';
import { CODES } from '../src/core/values/codes.ts';
import { own } from '../src/core/values/json.ts';
import { targetTables } from './generated-targets.ts';

interface Schema {
  type?: string | string[];
  description?: string;
  const?: string;
  enum?: readonly (string | number)[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  additionalProperties?: Schema | boolean;
}

const MARKER = '<!-- Generated from here on by `npm run generate`. -->';

const JSON_TYPES: Record<ScalarType, string | string[]> = {
  bool: 'boolean',
  int32: 'integer',
  uint32: 'integer',
  int64: 'integer',
  float64: 'number',
  string: 'string',
  duration: 'string',
  time: 'string',
  'duration-or-nanoseconds': ['string', 'integer'],
  quantity: ['string', 'number'],
};

export function generatedFiles(): Record<string, string> {
  const schema = z.toJSONSchema(profileSchema, { io: 'input', target: 'draft-7' }) as Schema;
  return {
    'schema/nodeprofile.json': `${JSON.stringify(forEditors(schema), null, 2)}\n`,
    'docs/profile.md': withGenerated('docs/profile.md', `${reference(schema)}\n${providerReference()}`),
    'docs/diagnostics.md': withGenerated('docs/diagnostics.md', codeTable()),
    'docs/targets.md': withGenerated('docs/targets.md', targetTables()),
  };
}

/** A page's own introduction, followed by the generated text. */
function withGenerated(path: string, text: string): string {
  return `${readFileSync(path, 'utf8').split(MARKER)[0]}${MARKER}\n\n${text}`;
}

/** Adds the kubelet's fields, so that an editor can complete them. */
function forEditors(schema: Schema): Schema {
  const copy = structuredClone(schema);
  const kubelet = copy.properties!.spec!.properties!.kubelet!.properties!;
  kubelet.config = {
    ...kubeletSchema(releaseOf(FACTS.range.newest).fields, ''),
    description: kubelet.config!.description!,
  };
  return copy;
}

function kubeletSchema(type: FieldType, name: string): Schema {
  const description = own<string>(descriptions.fields, name);
  const described = description === undefined ? {} : { description };
  const choices = own(CHOICES, name);
  if (typeof type === 'string') {
    return { type: JSON_TYPES[scalarOf(type)!], ...described, ...(choices && { enum: choices }) };
  }
  if (Array.isArray(type)) return { type: 'array', ...described, items: kubeletSchema(type[0], `${name}[]`) };
  if (type['*']) return { type: 'object', ...described, additionalProperties: kubeletSchema(type['*'], `${name}[]`) };
  const members = Object.entries(type).map(
    ([key, member]) => [key, kubeletSchema(member, name ? `${name}.${key}` : key)] as const,
  );
  return { type: 'object', ...described, properties: Object.fromEntries(members), additionalProperties: false };
}

function reference(schema: Schema): string {
  const parts = Object.entries(schema.properties!.spec!.properties!);
  const hasFields = ([, part]: [string, Schema]): boolean => (part.items ?? part).properties !== undefined;
  const sections = parts
    .filter(hasFields)
    .map(([name, part]) => `## spec.${name}\n\n${table(rowsOf(part.items ?? part, ''))}`);
  return [`## spec\n\n${table(parts.map(([name, part]) => row(name, part, false)))}`, ...sections].join('\n');
}

function providerReference(): string {
  const { properties } = (z.toJSONSchema(providerSchema, { io: 'input' }) as Schema).properties!.spec!;
  // The profile's own fields are listed above.
  const { properties: _fields, ...profile } = properties!.profile!;
  const rows = rowsOf({ properties: { ...properties, profile } }, 'spec.');
  return `## GardenerProvider\n\nIts name is the provider's. See [Gardener](gardener.md).\n\n${table(rows)}`;
}

function rowsOf(schema: Schema, prefix: string): string[] {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => [
    row(prefix + name, field, schema.required?.includes(name) ?? false),
    ...rowsOf(field.items ?? field, `${prefix}${name}${field.items ? '[]' : ''}.`),
  ]);
}

function row(name: string, field: Schema, isRequired: boolean): string {
  return `| \`${name}\` | ${typeName(field)}${isRequired ? ', required' : ''} | ${field.description ?? ''} |`;
}

function typeName(field: Schema): string {
  if (field.enum) return field.enum.map((value) => `\`${value}\``).join(', ');
  if (field.anyOf) return field.anyOf.map(typeName).join(' or ');
  if (field.items) return field.items.properties ? 'list' : `list of ${typeName(field.items)}`;
  return { string: 'text', object: 'map' }[String(field.type)] ?? String(field.type);
}

function table(rows: string[]): string {
  return ['| Field | Type | Meaning |', '|---|---|---|', ...rows, ''].join('\n');
}

function codeTable(): string {
  const rows = Object.entries(CODES).map(([code, { outcome, meaning }]) => {
    return `| \`${code}\` | ${outcome === 'warning' ? 'warning' : `error, ${outcome}`} | ${meaning} |`;
  });
  return ['| Code | Kind | Meaning |', '|---|---|---|', ...rows, ''].join('\n');
}
