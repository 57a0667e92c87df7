// Taints and tolerations.
import { isLabelValue, isQualifiedName } from '../values/names.ts';

/** The kubelet's flag for the taints that its node registers with. */
export const TAINTS_FLAG = 'register-with-taints';

export const TAINT_EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'] as const;

// A type, not an interface, so that a taint counts as JSON.
export type Taint = { key: string; value?: string; effect: string };

export function isTaintEffect(text: string): boolean {
  return TAINT_EFFECTS.some((effect) => effect === text);
}

/** Reads `key=value:Effect` or `key:Effect`. */
export function parseTaint(text: string): Taint | undefined {
  const match = /^([^=:]*)(?:=([^=:]*))?:([^:]*)$/.exec(text);
  if (!match) return undefined;
  const [, key = '', value = '', effect = ''] = match;
  if (!isQualifiedName(key) || !isLabelValue(value) || !isTaintEffect(effect)) return undefined;
  return value === '' ? { key, effect } : { key, value, effect };
}

export function formatTaint({ key, value, effect }: Taint): string {
  return value ? `${key}=${value}:${effect}` : `${key}:${effect}`;
}

/** A node holds one taint for each key and effect. */
export function taintIdentity({ key, effect }: Taint): string {
  return `${key}:${effect}`;
}

/** One taint for each key and effect; of several, the last. */
export function uniqueTaints(taints: readonly Taint[]): Taint[] {
  return [...new Map(taints.map((taint) => [taintIdentity(taint), taint])).values()];
}
