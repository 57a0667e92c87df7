// What a target is given and what it returns.
import type { Gap, NodeConfig } from '../ensure/node-config.ts';
import type { Profile } from '../profile/profile.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';

/** A file or a symbolic link of the output. Its path is relative. */
export type OutputFile = { path: string; mode: number; content: string } | { path: string; linkTo: string };

/** Whether some users may not read it. */
export function isPrivate(file: { mode: number } | { linkTo: string }): boolean {
  return 'mode' in file && (file.mode & 0o044) !== 0o044;
}

interface TargetOutput {
  files: OutputFile[];
  /** What this target has no way to say. */
  gaps: Gap[];
  notes: string[];
  diagnostics?: Diagnostic[];
}

export type Target = (config: NodeConfig, machine: Machine, profile: Profile) => TargetOutput;
