// The files that carry every owner's settings together, and how to read the settings back from them.
import { CONFIG_FILE, FLAGS_FILE, MODULES_FILE, OWN_FOLDER, SYSCTL_FILE } from '../../ensure/host-layout.ts';
import { readYaml } from '../../formats/yaml-read.ts';
import { withoutHeader } from '../../kubelet/decode.ts';
import { joinRemovals } from '../../kubelet/removals.ts';
import type { Entry } from '../facts.ts';
import type { Owner } from '../host-state.ts';

/** The text at a path; empty if there is no file. */
export type Reader = (path: string) => string;

export function textOf(entry: Entry | undefined): string {
  return entry?.kind === 'file' ? entry.content : '';
}

export function kubeletSettingsIn(read: Reader): Owner['kubelet'] {
  const config = withoutHeader(readYaml({ file: OWN_FOLDER, text: read(CONFIG_FILE) })[0]?.content?.value);
  const added = [...read(FLAGS_FILE).matchAll(/^add --([^=\n]+)=(.*)$/gm)];
  const flags: Record<string, string> = Object.fromEntries(added.map(([, name = '', text = '']) => [name, text]));
  // The one field that is written as a flag.
  const { 'resolv-conf': resolvConf, ...others } = flags;
  const namesIn = (rule: RegExp): string[] => [...read(FLAGS_FILE).matchAll(rule)].map(([, name = '']) => name);
  const removals = joinRemovals({
    removeFlags: namesIn(/^remove --(.+)$/gm),
    removeFeatureGates: namesIn(/^remove-gate --feature-gates=(.+)$/gm),
  });
  return { config: resolvConf === undefined ? config : { ...config, resolvConf }, flags: others, ...removals };
}

export function sysctlsIn(read: Reader): { name: string; value: string; mayFail: boolean }[] {
  const lines = [...read(SYSCTL_FILE).matchAll(/^(-?)([^#;\s=][^\s=]*) *= *(.*)$/gm)];
  return lines.map(([, dash, name = '', value = '']) => ({ name, value, mayFail: dash === '-' }));
}

export function modulesIn(read: Reader): string[] {
  return read(MODULES_FILE).match(/^[\w-]+$/gm) ?? [];
}

/** As the kernel prints it. */
export function sysctlText(value: string): string {
  return value.trim().replace(/\s+/g, ' ');
}
