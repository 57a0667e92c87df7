// Decodes a KubeletConfiguration, and reports unknown fields and wrong types.
import type { Located } from '../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { DURATION_FIX, parseDuration } from '../values/duration.ts';
import { describeInteger, fitsInteger, parseGoInteger, type IntegerType } from '../values/go-syntax.ts';
import { formatPath, getAt, isObject, own, type Json, type JsonObject, type Path } from '../values/json.ts';
import { parseQuantity } from '../values/quantity.ts';
import { isSecretKey } from '../values/redact.ts';
import { show } from '../values/wording.ts';
import { describeType, keepsZero, scalarOf, type FieldType, type ScalarType, type StructType } from './field-type.ts';
import { fieldOfFlag } from './flag-fields.ts';
import type { Release } from './release.ts';
import { unknownName } from './unknown-names.ts';

export const CONFIG_HEADER = { apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration' } as const;
export const QUANTITY_FIX =
  'Write a number with an optional suffix such as m, k, M, G, Ki, Mi or Gi: 500Mi, not 500MB.';

const ZEROES: Partial<Record<ScalarType, Json>> = { string: '', bool: false, quantity: '0', int32: 0 };
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/**
 * The part of a configuration file that the kubelet takes in: known fields with values of the right type.
 * A drop-in keeps its nulls, which delete.
 */
export function decodeConfig(
  document: Located,
  role: 'file' | 'drop-in',
  release: Release,
  diagnostics: Diagnostic[],
): JsonObject {
  diagnostics.push(...checkHeader(document, role, release));
  const decoded = new Decoder(document, role, release, diagnostics).decode(document.value, release.fields, []);
  return withoutHeader(decoded);
}

/** A configuration's settings alone. What is not a map has none. */
export function withoutHeader(config: Json | undefined): JsonObject {
  if (!isObject(config)) return {};
  const { apiVersion: _apiVersion, kind: _kind, ...settings } = config;
  return settings;
}

function checkHeader(document: Located, role: 'file' | 'drop-in', release: Release): Diagnostic[] {
  const isLenient = role === 'drop-in' && !release.behaviours.dropInsPatchFileForm;
  return Object.entries(CONFIG_HEADER).flatMap(([key, wanted]) => {
    const found = getAt(document.value, [key]);
    if (found === wanted) return [];
    const message =
      found === undefined ? `${key} is missing.` : `${key} is ${show(found)}, which the kubelet does not read.`;
    const diagnostic = diagnose('wrong-kind', document.at([key]), message, `Write ${key}: ${wanted}.`);
    const stillLoads = isLenient && (key === 'apiVersion' || found !== undefined);
    return [stillLoads ? asWarning(diagnostic) : diagnostic];
  });
}

class Decoder {
  constructor(
    private readonly document: Located,
    private readonly role: 'file' | 'drop-in',
    private readonly release: Release,
    private readonly diagnostics: Diagnostic[],
  ) {}

  decode(value: Json, type: FieldType, path: Path): Json | undefined {
    if (value === null) return this.decodeNull(type, path);
    if (typeof type === 'string') return this.decodeScalar(value, scalarOf(type)!, path);
    if (Array.isArray(type)) {
      if (!Array.isArray(value)) return this.wrongType(value, type, path);
      // A faulty item becomes null, so that the others keep their indexes.
      return value.map((item, index) => this.decodeItem(item, type[0], [...path, index]) ?? null);
    }
    return isObject(value) ? this.decodeMembers(value, type, path) : this.wrongType(value, type, path);
  }

  private decodeMembers(value: JsonObject, type: StructType, path: Path): JsonObject {
    const decoded: JsonObject = {};
    const mapValues = type['*'];
    for (const [key, child] of Object.entries(value)) {
      const childPath = [...path, key];
      const name = mapValues || own(type, key) ? key : this.unknownField(type, childPath);
      if (name === undefined) continue;
      const isItem = mapValues !== undefined && !this.isPatch(path);
      const result = isItem
        ? this.decodeItem(child, mapValues, childPath)
        : this.decode(child, mapValues ?? type[name]!, childPath);
      if (result !== undefined) decoded[name] = result;
    }
    return decoded;
  }

  /** In a list or a map, Go reads null as the zero value. */
  private decodeItem(value: Json, type: FieldType, path: Path): Json | undefined {
    if (value !== null) return this.decode(value, type, path);
    if (typeof type === 'string') return ZEROES[scalarOf(type)!];
    return Array.isArray(type) ? [] : {};
  }

  /** Whether null deletes here, which it does in a drop-in outside any list. */
  private isPatch(path: Path): boolean {
    return this.role === 'drop-in' && path.every((step) => typeof step === 'string');
  }

  private decodeNull(type: FieldType, path: Path): Json | undefined {
    if (this.isPatch(path)) return null;
    if (type === 'duration') this.invalid(path, `${formatPath(path)} is empty.`, DURATION_FIX);
    return undefined;
  }

  private decodeScalar(value: Json, type: ScalarType, path: Path): Json | undefined {
    switch (type) {
      case 'bool':
        return typeof value === 'boolean' ? value : this.wrongType(value, type, path);
      case 'float64':
        return typeof value === 'number' ? value : this.wrongType(value, type, path);
      case 'string':
        return typeof value === 'string' ? value : this.wrongType(value, type, path);
      case 'int32':
      case 'uint32':
      case 'int64':
        return this.decodeInteger(value, type, path);
      case 'duration-or-nanoseconds':
        if (typeof value === 'number') {
          return Number.isSafeInteger(value) ? `${value}ns` : this.wrongType(value, type, path);
        }
        return this.decodeScalar(value, 'duration', path);
      case 'duration':
        return this.decodeText(value, type, path, (text) => parseDuration(text) !== undefined, DURATION_FIX);
      case 'quantity': {
        const text = typeof value === 'number' ? String(value) : value;
        const trimmed = typeof text === 'string' ? text.trim() : text;
        return this.decodeText(trimmed, type, path, (size) => parseQuantity(size) !== undefined, QUANTITY_FIX);
      }
      case 'time':
        return this.decodeText(value, type, path, (text) => RFC_3339.test(text), 'Remove it.');
    }
  }

  private decodeText(
    value: Json,
    type: ScalarType,
    path: Path,
    isValid: (text: string) => boolean,
    fix: string,
  ): Json | undefined {
    if (typeof value !== 'string') return this.wrongType(value, type, path);
    if (isValid(value)) return value;
    return this.invalid(path, `${formatPath(path)} is ${show(value)}, which is not ${describeType(type)}.`, fix);
  }

  private decodeInteger(value: Json, type: IntegerType, path: Path): Json | undefined {
    if (typeof value !== 'number' || !Number.isInteger(value)) return this.wrongType(value, type, path);
    const spelling = this.document.spelling(path) ?? '';
    if (this.document.isJson && this.role === 'file' && /[.eE]/.test(spelling)) {
      return this.wrongType(value, type, path);
    }
    // Above 2^53 only the spelling is exact.
    const spelt = Number.isSafeInteger(value) ? undefined : parseGoInteger(spelling);
    const exact = spelt ?? BigInt(value);
    if (fitsInteger(exact, type)) return value;
    return this.invalid(
      path,
      `${formatPath(path)} is ${exact}, which is out of range.`,
      `Write ${describeInteger(type)}.`,
    );
  }

  private invalid(path: Path, message: string, fix: string): undefined {
    this.diagnostics.push(diagnose('invalid-value', this.document.at(path), message, fix));
    return undefined;
  }

  private wrongType(value: Json, type: FieldType, path: Path): undefined {
    if (isSecretKey(String(path[0]))) {
      const problem = `${formatPath(path)} must be ${describeType(type)}.`;
      this.diagnostics.push(
        diagnose(
          'wrong-type',
          this.document.at(path),
          problem,
          `Write ${describeType(type)}, with any text in quotes.`,
        ),
      );
      return undefined;
    }
    const spelling = this.document.spelling(path);
    const found = spelling === undefined ? show(value) : `the ${typeof value} ${spelling}`;
    const message = `${formatPath(path) || 'The configuration'} must be ${describeType(type)}, not ${found}.`;
    this.diagnostics.push(diagnose('wrong-type', this.document.at(path), message, typeFix(value, type, spelling)));
    return undefined;
  }

  /** Reports a key that the struct lacks. Returns the member that the kubelet takes it for, if any. */
  private unknownField(type: StructType, path: Path): string | undefined {
    const { release } = this;
    const name = String(path.at(-1));
    const at = this.document.at(path, 'key');
    const parent = path.slice(0, -1);

    const ignoresCase = this.role === 'drop-in' && !release.behaviours.dropInsPatchFileForm;
    const member = Object.keys(type).find((candidate) => candidate.toLowerCase() === name.toLowerCase());
    if (ignoresCase && member !== undefined) {
      const message = `${name} is spelt ${member}. Only drop-ins of older kubelets forgive that.`;
      this.diagnostics.push(asWarning(diagnose('unknown-field', at, message, `Did you mean ${member}?`)));
      return member;
    }

    const consequence = (meant: string | undefined): string => {
      const kept = meant === undefined ? undefined : getAt(release.defaults, [...parent, meant]);
      const isShown = kept !== undefined && typeof kept !== 'object';
      return `The kubelet would start and ignore it${isShown ? `, keeping the default ${show(kept)}` : ''}.`;
    };
    const scope = parent.length > 0 ? { candidates: Object.keys(type) } : { fallbackFix: flagAdvice(name, release) };
    this.diagnostics.push(unknownName({ table: 'fields', name, at, consequence, ...scope }, release));
    return undefined;
  }
}

/** People often write a flag's name as a field. */
function flagAdvice(name: string, release: Release): string | undefined {
  const flag = name
    .replace(/^-+/, '')
    .replace(/([a-z])([A-Z])/g, '$1-$2')
    .toLowerCase();
  if (own(release.flags, flag) === undefined) return undefined;
  const field = fieldOfFlag(flag);
  return field ? `Did you mean ${formatPath(field)}?` : `It exists only as the flag --${flag}.`;
}

function typeFix(value: Json, type: FieldType, spelling: string | undefined): string {
  const scalar = scalarOf(type);
  if (Array.isArray(type) && typeof value !== 'object') return `Write a list: [${String(value)}].`;
  if (scalar === 'string' && spelling !== undefined) return `Quote it: "${spelling}".`;
  if (scalar?.startsWith('duration')) return DURATION_FIX;
  const isQuoted = typeof value === 'string' && /^(-?[\d.]+|true|false)$/.test(value);
  if (scalar !== undefined && isQuoted) return `Remove the quotes: ${value}.`;
  return `Write ${describeType(type)}.`;
}

/** Whether the kubelet takes this value, in a file, for "not set". */
export function isUnsetZero(value: Json | undefined, type: FieldType | undefined): boolean {
  if (keepsZero(type)) return false;
  const isDuration = scalarOf(type)!.startsWith('duration') && typeof value === 'string';
  return isDuration ? parseDuration(value) === 0n : value === 0 || value === '' || value === false;
}
