// A typed view of the effective kubelet settings.
import { parseDuration } from '../values/duration.ts';
import { getAt, isObject, type Json, type JsonObject } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { isGateOn } from './gates.ts';
import type { EffectiveConfig } from './layers.ts';
import type { Release } from './release.ts';

/** The rules ask for the same few hundred names in every file, so each is split once. */
const paths = new Map<string, string[]>();

function pathOf(name: string): string[] {
  let path = paths.get(name);
  if (!path) paths.set(name, (path = name.split('.')));
  return path;
}

/**
 * Typed reading of an effective configuration, by dotted field name or by `--flag`.
 * What is unset reads as Go's zero value, as it does in the kubelet.
 */
export class Settings {
  constructor(
    readonly effective: EffectiveConfig,
    readonly release: Release,
    readonly machine: Machine,
  ) {}

  get(name: string): Json | undefined {
    if (name.startsWith('--')) return this.effective.flags.get(name.slice(2))?.value;
    return getAt(this.effective.config, pathOf(name));
  }

  has(name: string): boolean {
    return this.get(name) !== undefined;
  }

  text(name: string): string {
    const value = this.get(name);
    return typeof value === 'string' ? value : '';
  }

  number(name: string): number {
    const value = this.get(name);
    return typeof value === 'number' ? value : 0;
  }

  isOn(name: string): boolean {
    return this.get(name) === true;
  }

  duration(name: string): bigint {
    return parseDuration(this.text(name)) ?? 0n;
  }

  /** A list's items with their indexes, without those that were already reported as the wrong type. */
  items<T extends Json = string>(name: string): [number, T][] {
    const value = this.get(name);
    return Array.isArray(value) ? ([...value.entries()].filter(([, item]) => item !== null) as [number, T][]) : [];
  }

  map(name: string): Record<string, string> {
    const value = this.get(name);
    return isObject(value) ? (value as JsonObject as Record<string, string>) : {};
  }

  gate(name: string): boolean {
    return isGateOn(name, this.effective.config.featureGates, this.release);
  }
}
