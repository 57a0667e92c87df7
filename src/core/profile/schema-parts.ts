// The small schemas that the profile's schema is built from.
import * as z from 'zod';
import { TAINT_EFFECTS } from '../k8s/taint.ts';
import { CPU_LIST_FIX, parseCpuSet } from '../values/cpu-set.ts';
import { DURATION_FIX, DURATION_PATTERNS, parseDuration } from '../values/duration.ts';
import {
  hasControlCharacter,
  isDnsSubdomain,
  isLabelValue,
  isQualifiedName,
  LABEL_KEY_FIX,
  LABEL_VALUE_FIX,
} from '../values/names.ts';

/** Text with a rule. `what` completes "is not ...". */
export function checkedText(rule: RegExp | ((text: string) => boolean), what: string, fix: string): z.ZodString {
  const isValid = typeof rule === 'function' ? rule : (text: string): boolean => rule.test(text);
  return z.string().refine(isValid, { error: what, params: { fix } });
}

export const oneLine = checkedText(
  (text) => !hasControlCharacter(text) && !/\p{Cs}/u.test(text),
  'one line of text',
  'Remove line breaks and other control characters.',
);
export const anyText = checkedText(
  (text) => !/\p{Cs}/u.test(text),
  'valid Unicode',
  'Remove the unpaired \\uD800 escape.',
);
export const labelKey = checkedText(isQualifiedName, 'a valid key', LABEL_KEY_FIX);
export const labelValue = checkedText(isLabelValue, 'a valid value', LABEL_VALUE_FIX);
export const labels = z.record(labelKey, labelValue);
export const cpuList = checkedText((text) => parseCpuSet(text) !== undefined, 'a list of CPUs', CPU_LIST_FIX);
export const duration = checkedText((text) => (parseDuration(text) ?? -1n) >= 0n, 'a duration', DURATION_FIX).meta({
  pattern: DURATION_PATTERNS.notNegative,
});
export const ifExists = z.enum(['Replace', 'Keep']);

export const objectName = checkedText(
  isDnsSubdomain,
  'a valid name',
  'Use lower-case letters, digits, "-" and ".".',
).describe('Its name, in the namespace nodetailor.');

export const keyReference = z.strictObject({
  name: objectName,
  key: checkedText(/^[\w.-]{1,253}$/, 'a valid key', 'Use letters, digits, "-", "_" and ".".').describe(
    'The key that holds the value.',
  ),
});

export const valueSource = z.strictObject({
  secretKeyRef: keyReference.optional().describe('A key of a Secret.'),
  configMapKeyRef: keyReference.optional().describe('A key of a ConfigMap.'),
});

export const nodeSelector = z.strictObject({
  matchLabels: labels.optional().describe('Labels that a node must have.'),
  matchExpressions: z
    .array(
      z.strictObject({
        key: labelKey.describe('The label.'),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How it is compared.'),
        values: z.array(labelValue).optional().describe('Required for In and NotIn.'),
      }),
    )
    .optional()
    .describe('Conditions that must all hold.'),
});

export const podSelector = nodeSelector.extend({
  matchLabels: labels.optional().describe('Labels that a pod must have.'),
});

export const taint = z.strictObject({
  key: labelKey.describe("The taint's key."),
  value: labelValue.optional().describe("The taint's value."),
  effect: z.enum(TAINT_EFFECTS).describe('What happens to pods that do not tolerate it.'),
});
