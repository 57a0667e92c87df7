// Edits a KubeadmConfigSpec, and keeps the record of which of its entries a render added.
import type { Dialect } from '../../platforms/kubeadm/kubeadm-node.ts';
import { getAt, isObject, listAt, setAt, textIn, type Json, type JsonObject, type Path } from '../../values/json.ts';

/** Lists what renders have added, one entry a line, so that a later render can take it out again. */
export const RECORD_ANNOTATION = 'nodetailor.dev/rendered';

export type Flag = { name: string; value: string };

export class BodyEditor {
  /** What is ours after this render. */
  readonly added = new Set<string>();

  constructor(
    readonly body: JsonObject,
    private readonly shape: Dialect['shape'],
    private readonly addedEarlier: ReadonlySet<string>,
  ) {}

  wasAdded(scope: string, id: string): boolean {
    return this.addedEarlier.has(`${scope} ${id}`);
  }

  record(scope: string, id: string): void {
    this.added.add(`${scope} ${id}`);
  }

  /** Each of `ours` takes the place of the item with its id, or is appended. What only an earlier render wanted goes. */
  merge<T>(scope: string, items: readonly T[], ours: readonly T[], idOf: (item: T) => string): T[] {
    const wanted = new Map(ours.map((item) => [idOf(item), item]));
    const present = new Set(items.map(idOf));
    for (const id of wanted.keys()) {
      if (!present.has(id) || this.wasAdded(scope, id)) this.record(scope, id);
    }
    const kept = items.filter((item) => wanted.has(idOf(item)) || !this.wasAdded(scope, idOf(item)));
    return [...kept.map((item) => wanted.get(idOf(item)) ?? item), ...ours.filter((item) => !present.has(idOf(item)))];
  }

  flags(phase: string): Flag[] {
    const written = getAt(this.body, flagsPath(phase));
    if (isObject(written)) return Object.keys(written).map((name) => ({ name, value: textIn(written, [name]) }));
    return listAt(written, []).map((item) => ({ name: textIn(item, ['name']), value: textIn(item, ['value']) }));
  }

  setFlags(phase: string, flags: readonly Flag[]): void {
    if (JSON.stringify(flags) === JSON.stringify(this.flags(phase))) return;
    const asMap = Object.fromEntries(flags.map(({ name, value }) => [name, value]));
    this.put(flagsPath(phase), this.shape === 'list' ? [...flags] : asMap);
  }

  /** v1beta2 refuses empty lists and maps, so one that this empties is removed. */
  put(path: Path, value: Json[] | JsonObject | string): void {
    if (Object.keys(value).length > 0) return setAt(this.body, path, value);
    if (Object.keys(getAt(this.body, path) ?? {}).length === 0) return;
    setAt(this.body, path, undefined);
    for (let parent = path.slice(0, -1); parent.length > 0; parent = parent.slice(0, -1)) {
      if (Object.keys(getAt(this.body, parent) ?? {}).length === 0) setAt(this.body, parent, undefined);
    }
  }
}

export function flagsPath(phase: string): Path {
  return [phase, 'nodeRegistration', 'kubeletExtraArgs'];
}
