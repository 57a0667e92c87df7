// Puts the drop-ins that were named one by one into the order in which the kubelet reads them.
import type { Located } from '../formats/located.ts';
import { compareText } from '../values/json.ts';
import { isDropInName } from './gather-drop-ins.ts';
import type { Part } from './gather.ts';

export function fileNameOf(path: string): string {
  return path.replace(/^.*[\\/]/, '');
}

export function folderOf(path: string): string {
  return path.slice(0, path.length - fileNameOf(path).length);
}

const pathOf = (document: Located): string => document.at([]).file.replace(/^(\.[\\/])+/, '');

/** The `.conf` files of one folder go by their names. The first configuration is the main file, and stays. */
export function withDropInsInOrder(parts: readonly Part[]): Part[] {
  const main = parts.find(({ kind }) => kind === 'kubelet-config');
  const dropInOf = (part: Part): Located | undefined => {
    if (part.kind === 'drop-ins') return part.documents.length === 1 ? part.documents[0] : undefined;
    if (part.kind !== 'kubelet-config' || part === main || part.isConfigz) return undefined;
    return isDropInName(pathOf(part.document)) ? part.document : undefined;
  };
  const waiting = parts
    .flatMap((part) => {
      const dropIn = dropInOf(part);
      return dropIn ? [{ part, path: pathOf(dropIn) }] : [];
    })
    .sort((a, b) => compareText(a.path, b.path));
  return parts.map((part) => {
    const named = dropInOf(part);
    if (!named) return part;
    const next = waiting.findIndex(({ path }) => folderOf(path) === folderOf(pathOf(named)));
    return waiting.splice(next, 1)[0]!.part;
  });
}
