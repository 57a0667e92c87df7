// Finds the files of a node's folder that look like the kubelet's, and that it does not read.
import type { InputFile } from '../formats/source.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import type { Skipped } from '../platforms/pool.ts';
import { startOf } from '../values/diagnostic.ts';
import { fileNameOf, folderOf } from './drop-in-order.ts';
import { gather } from './gather.ts';
import { isKubeletPart } from './setup.ts';

type Source = InputFile | InputFolder;

const BACKUP_SUFFIX = /([._-](bak|backup|orig|old|save|disabled|dpkg-\w+|rpm\w+|\d{4}-?\d\d-?\d\d)[\d._-]*|~)$/;

/** Layered with the others, such a file would hide their faults. One that the user names is always read. */
export function withoutUnreadFiles(given: readonly Source[]): { sources: Source[]; skipped: Skipped[] } {
  const skipped: Skipped[] = [];
  const sources = given.map((source) => {
    if (!('folder' in source)) return source;
    const unread = unreadIn(source);
    skipped.push(...unread);
    return { ...source, files: source.files.filter(({ file }) => !unread.some(({ at }) => at.file === file)) };
  });
  return { sources, skipped };
}

function unreadIn(folder: InputFolder): Skipped[] {
  const paths = new Set(folder.files.map(({ file }) => file));
  const reasons = new Map<string, string>();
  for (const path of paths) {
    const original = path.replace(BACKUP_SUFFIX, '');
    if (original !== path && paths.has(original)) reasons.set(path, `it is a backup of ${fileNameOf(original)}`);
    if (fileNameOf(path) === 'instance-config.yaml' && paths.has(`${folderOf(path)}config.yaml`)) {
      reasons.set(path, 'only kubeadm reads it, to write config.yaml');
    }
  }
  if (reasons.size === 0) return [];
  return gather(folder).flatMap(({ name, parts }) => {
    const reason = reasons.get(name);
    const isKubelets = parts.some((part) => isKubeletPart(part) || (part.kind === 'pool' && part.pool.isPartial));
    return reason !== undefined && isKubelets ? [{ at: startOf(name), reason }] : [];
  });
}
