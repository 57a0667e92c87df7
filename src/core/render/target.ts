// What a target is, what it is given and what it returns.
import type { Gap, NodeConfig } from '../ensure/node-config.ts';
import type { Source } from '../formats/source.ts';
import type { KubeletLayer, Pool } from '../platforms/pool.ts';
import type { Profile } from '../profile/profile.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';
import type { TargetTraits } from '../values/target-traits.ts';
import type { ContainerdImage } from './containerd.ts';

/** A file or a symbolic link of the output. Its path is relative. */
export type OutputFile = { path: string; mode: number; content: string } | { path: string; linkTo: string };

/** Whether some users may not read it. */
export function isPrivate(file: { mode: number } | { linkTo: string }): boolean {
  return 'mode' in file && (file.mode & 0o044) !== 0o044;
}

export interface TargetRequest {
  /** Merged, with its flags folded into fields, and without the parts that the target does not claim. */
  profile: Profile;
  /** What that profile comes to. */
  config: NodeConfig;
  machine: Machine;
  /** The user's own document, from `--into`. */
  into: Source | undefined;
  image: ContainerdImage;
}

export interface TargetOutput {
  files: OutputFile[];
  /** What this target has no way to say, within the parts that it claims. */
  gaps: Gap[];
  notes: string[];
  diagnostics?: Diagnostic[];
  /** What the platform's reader makes of the document, with the profile's positions. Each is judged as `check` would. */
  pools?: Pool[];
  /** The names of those gaps of the NodeConfig that this output closes. */
  closes?: string[];
}

export interface RenderTarget {
  /** The subject of a gap's message, such as `GKE`. */
  platform: string;
  traits: TargetTraits;
  /** A `document` is one file, which can be printed. A `tree` needs `--out`. */
  output: 'document' | 'tree';
  /** What `--into` takes, such as `an EC2NodeClass`, if the target can merge into the user's own document. */
  into?: string;
  /**
   * The parts of a profile that `write` answers for, as field names with dots and no indexes. A claim covers all below
   * it. Every other part is taken out of the profile, and is a gap.
   */
  claims: readonly string[];
  /** How else to arrange an unclaimed part, as a sentence without its full stop. */
  fixFor?(part: string, profile: Profile): string | undefined;
  /** The platform's own settings, over which the profile's kubelet is judged. `name` is the profile's. */
  kubeletBase?(machine: Machine, into: Source | undefined, name: string): KubeletLayer[];
  /** For the table of targets: what the output is, a command that hands it over, and the real program that accepts it. */
  about: { writes: string; handOver: string; judge?: string };
  /** The target to use instead, where the user's document decides the operating system. */
  variantFor?(into: Source, name: string): RenderTarget;
  /** Faults of profiles that are rendered side by side, each into an output of its own. */
  clashes?(profiles: readonly Profile[]): Diagnostic[];
  write(request: TargetRequest): TargetOutput;
}
