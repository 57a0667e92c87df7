// Puts a pool's layers together as one kubelet's files and flags.
import { locatedAt, overlay, redirect, withValue, type Located } from '../formats/located.ts';
import { splitFlags } from '../kubelet/command-line.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import type { Release } from '../kubelet/release.ts';
import type { ConfigLayer, KubeletLayer, Pool } from '../platforms/pool.ts';
import type { Position } from '../values/diagnostic.ts';
import { asObject, getAt, isObject, mergeByKey, type JsonObject } from '../values/json.ts';
import type { Part } from './gather.ts';

export function isPlatformLayer(layer: KubeletLayer): boolean {
  return 'config' in layer ? isPlatforms(layer.config.at([])) : layer.args.some(({ at }) => isPlatforms(at));
}

export function hasUsersSettings(layer: KubeletLayer): boolean {
  return !isPlatformLayer(layer) && Object.keys('args' in layer ? layer.args : (layer.config.value ?? {})).length > 0;
}

export function layersFor({ layers }: Pool, { version }: Release): KubeletLayer[] {
  return layers.filter(({ since = version, until = version }) => since <= version && version <= until);
}

export function userConfigs(layers: readonly KubeletLayer[]): Located<JsonObject>[] {
  return configLayers(layers).flatMap((layer) => (isPlatformLayer(layer) ? [] : [settingsOf(layer)]));
}

export function configLayers(layers: readonly KubeletLayer[]): ConfigLayer[] {
  return layers.filter((layer) => 'config' in layer);
}

/** What other inputs put over a pool. The first configuration is the main file, unless the pool has the user's own. */
export function layersOver(pool: Pool, parts: readonly Part[]): KubeletLayer[] {
  const hasMainFile = configLayers(pool.layers).some(hasUsersSettings);
  const main = hasMainFile ? undefined : parts.find(({ kind }) => kind === 'kubelet-config');
  return parts.flatMap((part): KubeletLayer[] => {
    if (part.kind === 'flags') return [{ args: part.args }];
    if (part.kind === 'drop-ins') return part.documents.map((config) => ({ config, as: 'drop-in' }));
    return part.kind === 'kubelet-config' ? [{ config: part.document, as: part === main ? 'file' : 'drop-in' }] : [];
  });
}

export function flagPartsOf({ layers }: Pool): Part[] {
  return layers.flatMap((layer): Part[] => ('args' in layer ? [{ kind: 'flags', args: layer.args }] : []));
}

export function poolSetup(layers: readonly KubeletLayer[], release: Release, at: Position): KubeletSetup {
  const configs = configLayers(layers);
  const dropIns = configs.filter(({ as }) => as === 'drop-in').map((layer) => withHeader(settingsOf(layer)));
  const main = configs.filter(({ as }) => as !== 'drop-in');
  return {
    file: withHeader(mainFile(main, at)),
    dropIns: dropIns.length > 0 ? dropIns : undefined,
    flags: layers.flatMap((layer) => ('args' in layer ? splitFlags(layer.args, release) : [])),
  };
}

export function withHeader(config: Located<JsonObject>): Located<JsonObject> {
  return overlay(locatedAt<JsonObject>({ ...CONFIG_HEADER }, config.at([])), config);
}

function settingsOf({ config }: ConfigLayer): Located<JsonObject> {
  return withValue(config, asObject(config.value));
}

function mainFile(layers: readonly ConfigLayer[], at: Position): Located<JsonObject> {
  let parts: Located<JsonObject>[] = [];
  for (const layer of layers) {
    const settings = settingsOf(layer);
    if (layer.as === 'file') parts = [];
    if (layer.as === 'fields') parts = parts.map((part) => withoutFieldsOf(part, settings.value));
    parts.push(settings);
  }
  const merged = withoutNulls(parts.map(({ value }) => value).reduce((base, over) => mergeByKey(base, over), {}));
  return redirect(merged, (path) => {
    for (let length = path.length; length >= 0; length--) {
      const known = path.slice(0, length);
      const holders = parts.filter(({ value }) => getAt(value, known) !== undefined);
      // A map that the user and the platform both write to is the user's to answer for.
      const isShared = isObject(getAt(merged, known));
      const owner = (isShared ? holders.findLast((part) => !isPlatforms(part.at([]))) : undefined) ?? holders.at(-1);
      if (owner) return [owner, path];
    }
    return [locatedAt({}, at), path];
  });
}

function withoutFieldsOf(part: Located<JsonObject>, later: JsonObject): Located<JsonObject> {
  return withValue(part, Object.fromEntries(Object.entries(part.value).filter(([key]) => !Object.hasOwn(later, key))));
}

function withoutNulls(map: JsonObject): JsonObject {
  const entries = Object.entries(map).filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key, isObject(value) ? withoutNulls(value) : value]));
}
