// The types of the KubeletConfiguration's fields.
import type { IntegerType } from '../values/go-syntax.ts';
import { own, type Path } from '../values/json.ts';

export type ScalarType =
  IntegerType | 'bool' | 'float64' | 'string' | 'duration' | 'duration-or-nanoseconds' | 'quantity' | 'time';

/**
 * The type of a configuration field: a scalar, `[item]` for a list, `{"*": value}` for a map, or named members.
 * A scalar ending in `?` tells unset from zero; in the others, zero means "use the default".
 */
export type FieldType = ScalarType | `${ScalarType}?` | [FieldType] | StructType;

export interface StructType {
  readonly [member: string]: FieldType;
}

export function scalarOf(type: FieldType | undefined): ScalarType | undefined {
  return typeof type === 'string' ? (type.replace('?', '') as ScalarType) : undefined;
}

export function keepsZero(type: FieldType | undefined): boolean {
  return typeof type !== 'string' || type.endsWith('?');
}

export function isMapType(type: FieldType | undefined): boolean {
  return typeof type === 'object' && '*' in type;
}

export function typeAt(root: FieldType, path: Path): FieldType | undefined {
  let type: FieldType | undefined = root;
  for (const step of path) {
    if (typeof type !== 'object') return undefined;
    type = Array.isArray(type) ? type[0] : (type['*'] ?? own(type, String(step)));
  }
  return type;
}

const SCALAR_NAMES: Record<ScalarType, string> = {
  bool: 'true or false',
  int32: 'a whole number',
  int64: 'a whole number',
  uint32: 'a whole number',
  float64: 'a number',
  string: 'text',
  duration: 'a duration',
  'duration-or-nanoseconds': 'a duration',
  quantity: 'a quantity',
  time: 'a time',
};

export function describeType(type: FieldType): string {
  if (typeof type === 'string') return SCALAR_NAMES[scalarOf(type)!];
  if (Array.isArray(type)) return `a list, each item ${describeType(type[0])}`;
  const values = type['*'];
  return values ? `a map, each value ${describeType(values)}` : `a map of ${Object.keys(type).join(', ')}`;
}
