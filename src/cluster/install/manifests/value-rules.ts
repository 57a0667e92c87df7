// The spellings of quantities and durations that the API server itself checks in a profile.
// They are patterns and not CEL rules, which some API servers also run on a write of the status alone.
// The controller could then not report on a profile that was stored before the rule came.
import { scalarOf, type FieldType, type ScalarType } from '../../../core/kubelet/field-type.ts';
import { FACTS, releaseOf } from '../../../core/kubelet/release.ts';
import { DURATION_PATTERNS } from '../../../core/values/duration.ts';
import { clone, getAt, own, setAt, type JsonObject } from '../../../core/values/json.ts';

const AMOUNT = '[0-9]*([.][0-9]*)?([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?';
const PERCENTAGE = '[0-9.]+([eE][+-]?[0-9]+)?%+';
const PAGE_SIZE = '^[0-9]+[kMG]$';
const OPEN = { 'x-kubernetes-preserve-unknown-fields': true };

function text(pattern: string): JsonObject {
  return { type: 'string', pattern };
}

const QUANTITY = { ...text(`^([+]?${AMOUNT}|-0)$`), minLength: 1 };
const THRESHOLD = { ...text(`^([+]?(${AMOUNT}|${PERCENTAGE})|-0)$`), minLength: 1 };

/** A pattern with no type lets a number through. */
const BY_TYPE: Partial<Record<ScalarType, JsonObject>> = {
  duration: text(DURATION_PATTERNS.signed),
  'duration-or-nanoseconds': { ...OPEN, pattern: DURATION_PATTERNS.signed },
  quantity: { ...OPEN, pattern: `^\\s*[+-]?${AMOUNT}\\s*$` },
};

/** The fields that the kubelet declares as text, or as maps of text, and parses later. */
const BY_FIELD: Record<string, JsonObject> = {
  containerLogMaxSize: text(`^[+-]?${AMOUNT}$`),
  evictionHard: THRESHOLD,
  evictionMinimumReclaim: THRESHOLD,
  evictionSoft: THRESHOLD,
  evictionSoftGracePeriod: text(DURATION_PATTERNS.notNegative),
  kubeReserved: QUANTITY,
  systemReserved: QUANTITY,
};

/** By their place in the spec. The profile's own durations have their pattern from its schema. */
const OWN_FIELDS: Record<string, JsonObject> = {
  'machine.memory': QUANTITY,
  'hugepages.[].size': text(PAGE_SIZE),
  'tuning.hugepages.defaultHugepagesSize': text(PAGE_SIZE),
  'tuning.hugepages.pages.[].size': text(PAGE_SIZE),
};

/** `profile` is the structural schema of a NodeProfile. */
export function withValueRules(profile: JsonObject): JsonObject {
  const schema = clone(profile);
  const { properties } = kubeletRules(releaseOf(FACTS.range.newest).fields)!;
  for (const [field, rules] of Object.entries({ ...OWN_FIELDS, 'kubelet.config': { properties: properties! } })) {
    const path = `spec.${field}`.split('.').flatMap((step) => (step === '[]' ? ['items'] : ['properties', step]));
    setAt(schema, path, { ...(getAt(schema, path) as JsonObject), ...rules });
  }
  return schema;
}

/** Only the ways to a quantity or a duration. All else stays open, for the fields of other kubelet versions. */
function kubeletRules(type: FieldType, field = ''): JsonObject | undefined {
  const rules = rulesOf(type, field);
  // The API server would otherwise drop a null, and so change a stored spec.
  return rules && { ...rules, nullable: true };
}

function rulesOf(type: FieldType, field: string): JsonObject | undefined {
  if (typeof type === 'string') return own(BY_FIELD, field) ?? BY_TYPE[scalarOf(type)!];
  if (Array.isArray(type)) {
    const items = kubeletRules(type[0], field);
    return items && { type: 'array', items };
  }
  if (type['*']) {
    const values = kubeletRules(type['*'], field);
    return values && { type: 'object', additionalProperties: values };
  }
  const members = Object.entries(type).flatMap(([name, member]) => {
    const rules = kubeletRules(member, name);
    return rules ? [[name, rules] as const] : [];
  });
  return members.length > 0 ? { type: 'object', ...OPEN, properties: Object.fromEntries(members) } : undefined;
}
