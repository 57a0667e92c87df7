// What the targets that run at a machine's first boot share.
import { hostContent } from '../ensure/host-content.ts';
import type { FilesAndUnits } from '../ensure/kubelet-files.ts';
import type { NodeConfig, NodeFile } from '../ensure/node-config.ts';
import { unitWord } from '../formats/unit.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { Machine } from '../values/machine.ts';
import { isPrivate } from './target.ts';
import { KEEP_RULES, OWN_FOLDER } from '../ensure/host-layout.ts';

export { KEEP_RULES };

/** The files and units for a new machine. */
export function firstBootContent(config: NodeConfig, machine: Machine): FilesAndUnits {
  const { files, units } = hostContent(config, releaseOf(machine.kubeletVersion));
  return { files: storeKeptFiles(files), units };
}

/**
 * No target can write a file "only if it is absent" (Ignition fails the boot instead),
 * so such files are stored aside and systemd-tmpfiles copies them into place.
 */
export function storeKeptFiles(files: NodeFile[]): NodeFile[] {
  const kept = files.filter((file) => file.keepExisting);
  if (!kept[0]) return files;
  const stored = kept.map((file, index): NodeFile => ({
    ...file,
    path: `${OWN_FOLDER}/defaults/${index + 1}`,
    keepExisting: false,
  }));
  const rules = kept.map((file, index) => `C ${unitWord(file.path)} - - - - ${stored[index]!.path}\n`).join('');
  const ruleFile = { path: KEEP_RULES, mode: 0o644, content: rules, origin: kept[0].origin };
  return [...files.filter((file) => !file.keepExisting), ...stored, ruleFile];
}

/** A single document is readable by all unless it carries a file that is not, or one from a Secret. */
export function documentMode(files: readonly NodeFile[]): number {
  return files.some((file) => file.isSecret || (isPrivate(file) && !file.isOnlyHardened)) ? 0o600 : 0o644;
}
