// Puts the drop-ins that were named one by one into the order in which the kubelet reads them.
import type { Part } from '../check/gather.ts';
import type { Located } from '../formats/located.ts';
import { compareText } from '../values/json.ts';

export function fileNameOf(path: string): string {
  return path.replace(/^.*[\\/]/, '');
}

export function folderOf(path: string): string {
  return path.slice(0, path.length - fileNameOf(path).length);
}

export function isNumberedDropIn(path: string): boolean {
  return /^\d+-.*\.conf$/.test(fileNameOf(path));
}

const pathOf = (document: Located): string => document.at([]).file;

/** A numbered `.conf` is a drop-in even where it is named first, and those of one folder go by their names. */
export function withDropInsInOrder(parts: readonly Part[]): Part[] {
  const marked = parts.map((part): Part => {
    const isDropIn = part.kind === 'kubelet-config' && !part.isConfigz && isNumberedDropIn(pathOf(part.document));
    return isDropIn ? { kind: 'drop-ins', documents: [part.document] } : part;
  });
  const alone = (part: Part): Located[] =>
    part.kind === 'drop-ins' && part.documents.length === 1 ? part.documents : [];
  const waiting = marked.flatMap(alone).sort((a, b) => compareText(pathOf(a), pathOf(b)));
  return marked.map((part) => {
    const [named] = alone(part);
    if (!named) return part;
    const next = waiting.findIndex((document) => folderOf(pathOf(document)) === folderOf(pathOf(named)));
    return { kind: 'drop-ins', documents: waiting.splice(next, 1) };
  });
}
