// Finds the files that a kustomization uses as patches.
import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import type { FoundFile } from '../../core/check/repo-files.ts';
import { decodeText } from '../../core/formats/source.ts';
import { readYaml } from '../../core/formats/yaml-read.ts';
import { getAt } from '../../core/values/json.ts';

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const PATCH_LISTS = ['patches', 'patchesStrategicMerge', 'patchesJson6902'];

export function markPatches(files: readonly FoundFile[], kustomizations: readonly string[]): void {
  const byPath = new Map(files.map((found) => [resolve(found.file), found]));
  const names = new Set(files.map(({ file }) => basename(file)));
  for (const kustomization of kustomizations) {
    const text = textOf(kustomization);
    // A repository may have thousands, so only those that name one of our files are parsed.
    if (!text.includes('patches') || !text.split(/[\s/"',[\]{}]+/).some((word) => names.has(word))) continue;
    for (const patch of patchesIn(kustomization, text)) {
      const found = byPath.get(resolve(dirname(kustomization), patch));
      if (found) found.patchOf ??= kustomization;
    }
  }
}

function textOf(path: string): string {
  try {
    return decodeText(readFileSync(path))?.replace(/\r\n?/g, '\n') ?? '';
  } catch {
    return '';
  }
}

function patchesIn(file: string, text: string): string[] {
  const value = readYaml({ file, text })[0]?.content?.value ?? {};
  const entries = PATCH_LISTS.flatMap((key) => getAt(value, [key]) ?? []);
  return entries.map((entry) => getAt(entry, ['path']) ?? entry).filter((path) => typeof path === 'string');
}
