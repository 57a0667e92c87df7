// The files, units and registries of an OperatingSystemConfig, while they are being edited. Entries keep all that we do not set.
import type { NodeFile, NodeUnit } from '../ensure/node-config.ts';
import { fromBase64, toBase64 } from '../formats/base64.ts';
import { editsToPut, type Edit } from '../formats/edit.ts';
import type { Located } from '../formats/located.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { getAt, isObject, mergeByKey, sameJson, type Json, type JsonObject } from '../values/json.ts';
import { show } from '../values/wording.ts';

const PUBLIC_MODE = 0o644;
export const CONTAINERD = ['spec', 'criConfig', 'containerd'];
const REGISTRIES = [...CONTAINERD, 'registries'];

function listIn(value: Json | undefined): Json[] {
  return Array.isArray(value) ? [...value] : [];
}

function indexIn(list: readonly Json[], field: string, name: string): number {
  return list.findIndex((entry) => getAt(entry, [field]) === name);
}

/** Merges `fields` into the entry with that name, or appends it. */
function amend(list: Json[], field: string, name: string, fields: JsonObject): void {
  const index = indexIn(list, field, name);
  if (index < 0) list.push({ [field]: name, ...fields });
  else list[index] = mergeByKey(list[index] as JsonObject, fields);
}

export class SystemContent {
  /** Each is an edit that could not be made. */
  readonly errors: Diagnostic[] = [];
  private readonly files: Json[];
  private readonly units: Json[];
  private registries: Json[];

  constructor(private readonly object: Located) {
    this.files = listIn(getAt(object.value, ['spec', 'files']));
    this.units = listIn(getAt(object.value, ['spec', 'units']));
    this.registries = listIn(getAt(object.value, REGISTRIES));
  }

  get edits(): Edit[] {
    const lists = Object.entries({ files: this.files, units: this.units }).filter(([, list]) => list.length > 0);
    const edits = lists.flatMap(([name, list]) => editsToPut(this.object.value, ['spec', name], list));
    if (sameJson(this.registries, listIn(getAt(this.object.value, REGISTRIES)))) return edits;
    return [...edits, ...editsToPut(this.object.value, REGISTRIES, this.registries)];
  }

  hasFile(path: string): boolean {
    return indexIn(this.files, 'path', path) >= 0;
  }

  positionOf(path: string): Position {
    return this.object.at(['spec', 'files', indexIn(this.files, 'path', path)]);
  }

  /** A listed file's text, or `undefined` with an error that ends in `consequence`. */
  readFile(path: string, consequence: string): string | undefined {
    const content = getAt(this.files, [indexIn(this.files, 'path', path), 'content']);
    const [encoding, data] = [getAt(content, ['inline', 'encoding']) ?? '', getAt(content, ['inline', 'data'])];
    let problem = `has the unknown encoding ${show(encoding)}`;
    if (typeof data !== 'string') {
      problem = getAt(content, ['imageRef']) ? 'comes from an image' : 'has no inline content';
      if (getAt(content, ['secretRef'])) problem = 'is held in a Secret';
    } else if (encoding === '') {
      return data;
    } else if (encoding === 'b64') {
      const text = fromBase64(data);
      if (text !== undefined) return text;
      problem = 'is not base64 of text';
    }
    this.refuse(
      this.positionOf(path),
      `${path} ${problem}, so ${consequence}.`,
      'Put that file inline, or take the change out of the provider and make it where the file comes from.',
    );
    return undefined;
  }

  /** For a file that `readFile` could read. It keeps its encoding. */
  rewriteFile(path: string, text: string): void {
    const inline = getAt(this.files, [indexIn(this.files, 'path', path), 'content', 'inline']) as JsonObject;
    const isEncoded = inline.encoding === 'b64';
    if (isEncoded && fromBase64(inline.data as string) === text) return;
    amend(this.files, 'path', path, { content: { inline: { data: isEncoded ? toBase64(text) : text } } });
  }

  /** A listed file keeps its permissions, unless the profile gives some or its content is private. */
  ensureFile({ path, mode, content, keepExisting }: NodeFile, isModeGiven = false): void {
    if (!this.hasFile(path)) {
      this.files.push({ path, permissions: mode, content: { inline: { encoding: '', data: content } } });
    } else if (!keepExisting && this.readFile(path, 'it cannot be replaced') !== undefined) {
      this.rewriteFile(path, content);
      if (isModeGiven || mode !== PUBLIC_MODE) this.setMode(path, mode);
    }
  }

  setMode(path: string, mode: number): void {
    amend(this.files, 'path', path, { permissions: mode });
  }

  /** The listed files that have their text inline, of those whose path is wanted. */
  inlineFiles(isWanted: (path: string) => boolean): { path: string; text: string }[] {
    return this.files.flatMap((file) => {
      const [path, inline] = [getAt(file, ['path']), getAt(file, ['content', 'inline'])];
      if (typeof path !== 'string' || !isWanted(path) || !isObject(inline) || typeof inline.data !== 'string') {
        return [];
      }
      return [{ path, text: inline.encoding === 'b64' ? (fromBase64(inline.data) ?? '') : inline.data }];
    });
  }

  hasRegistry(upstream: string): boolean {
    return indexIn(this.registries, 'upstream', upstream) >= 0;
  }

  ensureRegistry(upstream: string, server: string | undefined, hosts: JsonObject[]): void {
    amend(this.registries, 'upstream', upstream, { ...(server !== undefined && { server }), hosts });
    if (server !== undefined) return;
    const index = indexIn(this.registries, 'upstream', upstream);
    const { server: _theirs, ...entry } = this.registries[index] as JsonObject;
    this.registries[index] = entry;
  }

  /** Unless it has an entry of its own for that registry. */
  copyRegistry(upstream: string, from: SystemContent): void {
    const entry = from.registries[indexIn(from.registries, 'upstream', upstream)];
    if (entry !== undefined && !this.hasRegistry(upstream)) this.registries.push(entry);
  }

  removeRegistry(upstream: string): void {
    this.registries = this.registries.filter((entry) => getAt(entry, ['upstream']) !== upstream);
  }

  unit(name: string): JsonObject | undefined {
    const unit = this.units[indexIn(this.units, 'name', name)];
    return isObject(unit) ? unit : undefined;
  }

  amendUnit(name: string, fields: JsonObject): void {
    amend(this.units, 'name', name, fields);
  }

  ensureUnit({ name, enabled, content, dropIns }: Omit<NodeUnit, 'origin'>): void {
    const old = this.unit(name);
    const all = listIn(old?.dropIns);
    for (const dropIn of dropIns) amend(all, 'name', dropIn.name, { content: dropIn.content });
    // A template cannot run.
    const starts = enabled && !name.includes('@.') && (old?.command ?? 'stop') === 'stop';
    this.amendUnit(name, {
      ...(enabled !== undefined && { enable: enabled }),
      ...(starts && { command: 'start' }),
      ...(enabled === false && { command: 'stop' }),
      ...(content !== undefined && { content }),
      ...(dropIns.length > 0 && { dropIns: all }),
    });
  }

  /** Gardener's node agent restarts a unit when one of its `filePaths` changes. */
  restartOnChange(name: string, path: string): void {
    const old = this.unit(name);
    const paths = listIn(old?.filePaths);
    if (!paths.includes(path)) {
      this.amendUnit(name, { ...(!old && { command: 'restart', enable: true }), filePaths: [...paths, path] });
    }
  }

  refuse(at: Position, message: string, fix: string): void {
    this.errors.push(diagnose('not-editable', at, message, fix));
  }
}
