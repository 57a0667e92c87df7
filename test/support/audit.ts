import { auditNodes } from '../../src/core/audit/audit.ts';
import { nodesOfFiles } from '../../src/core/audit/from-files.ts';

export type Files = Record<string, string>;

export function nodesOf(files: Files, flags?: string, kubeletVersion?: string) {
  const sources = Object.entries(files).map(([file, content]) => ({ file, content }));
  return nodesOfFiles(sources, { flags, kubeletVersion }).nodes;
}

/** Each control's result under `cis`, by its number. */
export function resultsOf(files: Files, flags?: string, kubeletVersion?: string) {
  const { controls } = auditNodes(nodesOf(files, flags, kubeletVersion), 'cis');
  return Object.fromEntries(controls.map(({ id, result }) => [id, result]));
}
