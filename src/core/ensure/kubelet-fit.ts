// Fits what we derive to what the image sets, so that none of that is lost. fit.sh does the same on the node.
import { fieldOfFlag } from '../kubelet/flag-fields.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import { isSwitchedOff, reservedMemory, sum, thresholdAmount } from '../kubelet/reservations.ts';
import { cut } from '../values/go-syntax.ts';
import { getAt, isObject, mergeByKey, setAt, type Json, type JsonObject } from '../values/json.ts';
import { divideUp, formatBytes, ONE, parseQuantity, type Nanos } from '../values/quantity.ts';
import { parseTaint, taintIdentity, type Taint } from '../k8s/taint.ts';

const MEMORY_MAPS = ['kubeReserved', 'systemReserved', 'evictionHard'];
const DEFAULT_THRESHOLDS = { 'memory.available': '100Mi' };

/** The values that take the place of `ours`, for those of `fields` that the image has a say in. */
export function fitFields(
  fields: readonly string[],
  ours: JsonObject,
  base: KubeletSetup,
  memory: Nanos | undefined,
): JsonObject {
  const fitted: JsonObject = {};
  for (const name of fields) {
    const path = cut(name, '.');
    const raised = path && higher(getAt(ours, path), getAt(imageMap(base, path[0]), [path[1]]), memory);
    if (path && raised !== undefined) setAt(fitted, path, raised);
  }
  if (fields.includes('reservedMemory')) {
    const image = Object.fromEntries(MEMORY_MAPS.map((field) => [field, imageMap(base, field)]));
    const terms = reservedMemory(mergeByKey(mergeByKey(image, ours), fitted), memory);
    if (terms && sum(terms) > 0n) fitted.reservedMemory = spread(wholeBytes(sum(terms)), imageReservations(base));
  }
  if (fields.includes('registerWithTaints')) {
    const theirs = imageTaints(base);
    const taken = new Set(theirs.map(taintIdentity));
    const added = ((ours.registerWithTaints ?? []) as Taint[]).filter((taint) => !taken.has(taintIdentity(taint)));
    if (theirs.length > 0) fitted.registerWithTaints = [...theirs, ...added];
  }
  return fitted;
}

/** The image's value, unless ours is known to be at least as high. */
function higher(ours: Json | undefined, theirs: Json | undefined, memory: Nanos | undefined): string | undefined {
  if (typeof ours !== 'string' || typeof theirs !== 'string' || isSwitchedOff(theirs)) return undefined;
  if (ours.endsWith('%') && theirs.endsWith('%')) return parseFloat(theirs) > parseFloat(ours) ? theirs : undefined;
  const [ourAmount, theirAmount] = [parseQuantity(ours), thresholdAmount(theirs, memory)];
  if (theirAmount === undefined) return theirs;
  if (ourAmount !== undefined && theirAmount <= ourAmount) return undefined;
  // The memory manager cannot add up a fraction of a byte, such as 1.1Gi has.
  return theirAmount % ONE === 0n ? theirs : String(wholeBytes(theirAmount) / ONE);
}

function wholeBytes(size: Nanos): Nanos {
  return divideUp(size, ONE) * ONE;
}

/** The image keeps its spread over NUMA nodes, and node 0 takes what is missing. */
function spread(total: Nanos, theirs: readonly [node: number, size: Nanos][]): Json {
  const missing = theirs.reduce((rest, [, size]) => rest - size, total);
  const sizes = new Map([[0, missing < 0n ? total : missing]]);
  for (const [node, size] of missing < 0n ? [] : theirs) sizes.set(node, (sizes.get(node) ?? 0n) + size);
  return [...sizes]
    .filter(([, size]) => size > 0n)
    .sort(([a], [b]) => a - b)
    .map(([numaNode, size]) => ({ numaNode, limits: { memory: formatBytes(size) } }));
}

function inFiles({ file, dropIns = [] }: KubeletSetup, field: string): (Json | undefined)[] {
  return [file, ...dropIns].map((layer) => getAt(layer?.value, [field]));
}

function inFlags({ flags }: KubeletSetup, field: string): string[] {
  return flags.filter(({ name }) => fieldOfFlag(name)?.[0] === field).map(({ text = '' }) => text.replace(/\s/g, ''));
}

/** A null is passed over: only some kubelets take it to delete, and keeping a value is the safe side. */
function imageMap(base: KubeletSetup, field: string): JsonObject {
  const flags = inFlags(base, field);
  if (flags.length > 0) {
    const pairs = flags.flatMap((text) => text.split(',')).map((pair) => pair.split(/[<=]/));
    return Object.fromEntries(
      pairs.map(([key = '', value = '']) => [key, value]).filter(([key]) => key !== ''),
    ) as JsonObject;
  }
  const maps = inFiles(base, field);
  const mergesDefaults = getAt(base.file?.value, ['mergeDefaultEvictionSettings']) === true;
  if (field === 'evictionHard' && base.file && (mergesDefaults || !isObject(maps[0]))) maps.unshift(DEFAULT_THRESHOLDS);
  const entries = maps.filter(isObject).flatMap((map) => Object.entries(map));
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

function imageList(base: KubeletSetup, field: string): Json[] {
  return inFiles(base, field).findLast((value) => Array.isArray(value)) ?? [];
}

function imageTaints(base: KubeletSetup): Taint[] {
  const flag = inFlags(base, 'registerWithTaints').at(-1);
  if (flag === undefined) return imageList(base, 'registerWithTaints').filter(isObject) as Taint[];
  return flag.split(',').flatMap((text) => parseTaint(text) ?? []);
}

function imageReservations(base: KubeletSetup): [node: number, size: Nanos][] {
  const sizeOf = (text: Json | undefined): Nanos =>
    wholeBytes(parseQuantity(typeof text === 'string' ? text : JSON.stringify(text ?? 0)) ?? 0n);
  const flags = inFlags(base, 'reservedMemory').join(';');
  const given = [...flags.matchAll(/(\d+):memory=([^,;]+)/g)];
  if (given.length > 0) return given.map(([, node, size]) => [Number(node), sizeOf(size)]);
  return imageList(base, 'reservedMemory').map((entry) => [
    Number(getAt(entry, ['numaNode']) ?? 0),
    sizeOf(getAt(entry, ['limits', 'memory'])),
  ]);
}
