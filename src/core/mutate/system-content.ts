// The files and units of an OperatingSystemConfig, while they are being edited. Entries keep all that we do not set.
import type { NodeFile, NodeUnit } from '../ensure/node-config.ts';
import { fromBase64, toBase64 } from '../formats/base64.ts';
import { editsToPut, type Edit } from '../formats/edit.ts';
import type { Located } from '../formats/located.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { getAt, isObject, mergeByKey, type Json, type JsonObject } from '../values/json.ts';
import { show } from '../values/wording.ts';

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
  readonly warnings: Diagnostic[] = [];
  private readonly files: Json[];
  private readonly units: Json[];

  constructor(private readonly object: Located) {
    this.files = listIn(getAt(object.value, ['spec', 'files']));
    this.units = listIn(getAt(object.value, ['spec', 'units']));
  }

  get edits(): Edit[] {
    const lists = Object.entries({ files: this.files, units: this.units }).filter(([, list]) => list.length > 0);
    return lists.flatMap(([name, list]) => editsToPut(this.object.value, ['spec', name], list));
  }

  hasFile(path: string): boolean {
    return indexIn(this.files, 'path', path) >= 0;
  }

  positionOf(path: string): Position {
    return this.object.at(['spec', 'files', indexIn(this.files, 'path', path)]);
  }

  /** A listed file's text, or `undefined` with a warning that ends in `consequence`. */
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
    this.warn(
      this.positionOf(path),
      `${path} ${problem}, so ${consequence}.`,
      'Make the change where that file comes from.',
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

  ensureFile({ path, mode, content, keepExisting }: NodeFile): void {
    if (!this.hasFile(path)) {
      this.files.push({ path, permissions: mode, content: { inline: { encoding: '', data: content } } });
    } else if (!keepExisting && this.readFile(path, 'it was not replaced') !== undefined) {
      this.rewriteFile(path, content);
      amend(this.files, 'path', path, { permissions: mode });
    }
  }

  unit(name: string): JsonObject | undefined {
    const unit = this.units[indexIn(this.units, 'name', name)];
    return isObject(unit) ? unit : undefined;
  }

  amendUnit(name: string, fields: JsonObject): void {
    amend(this.units, 'name', name, fields);
  }

  ensureUnit({ name, enabled, content, dropIns }: NodeUnit): void {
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

  warn(at: Position, message: string, fix: string): void {
    this.warnings.push(diagnose('not-editable', at, message, fix));
  }
}
