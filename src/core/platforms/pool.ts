// One group of nodes as a platform's document describes it: what every platform's reader returns.
import type { Argument } from '../formats/flag-file.ts';
import { locatedAt, type Located } from '../formats/located.ts';
import { setBy } from '../kubelet/preset.ts';
import type { Diagnostic, Position } from '../values/diagnostic.ts';
import { getAt, type Json, type JsonObject, type Path } from '../values/json.ts';
import { parseVersion, type Minor } from '../values/version.ts';
import type { EmbeddedText } from './pool-embedded.ts';

export interface Pool {
  /** As the summary shows it, such as `Karpenter EC2NodeClass`. */
  format: string;
  /** The group's own name, if it has one. */
  name?: string | undefined;
  /** Where the group starts. */
  at: Position;
  version?: PoolVersion | undefined;
  /** The platform's settings and the user's, the winning one last. */
  layers: KubeletLayer[];
  /**
   * The rest, as fields of a profile's spec: `sysctls`, `kernelModules`, `registries`, `containerd`, `files`, `units`,
   * `machine`. `assemble` builds it.
   */
  spec?: Located<JsonObject> | undefined;
  /** TOML that is merged into the platform's own configuration of containerd. */
  containerd?: EmbeddedText[];
  /** The user's name for a kubelet's field or `--flag`. One that the user has set is found by its position. */
  names?: Readonly<Record<string, string>>;
  /** Maps of labels that the platform puts on its Nodes, the winning one last. Only `init --from` reads them. */
  labels?: { maps: Located[]; platformKeys?: readonly string[] };
  /** The MachineConfigPool that it is for, as a profile's `openshift`. Only `init --from` reads it. */
  openshift?: JsonObject | undefined;
  /** Taints that its nodes also register with, and that something else lifts. They are not converted. */
  startupTaints?: Json[];
  /** What a profile has no place for. Only `init --from` reports it. */
  unconverted?: Unconverted[];
  /** What could not be judged. */
  skipped?: Skipped[];
  /** Set if the platform's own tooling fills placeholders. A value that holds one is then skipped. */
  fillsPlaceholders?: boolean;
  /** Set if its files and units are all rendered ones, in which `${NAME}` belongs to the shell or to systemd. */
  hasLiteralFiles?: boolean | undefined;
  /** Set if it is only some flags of a kubelet, which join the other inputs with `--as-node` and in `init --from`. */
  isPartial?: true;
  /** Set if it holds a whole machine's files. In a folder, only `check` then reads it. */
  isOnlyUsedByName?: true;
  /** Set if its reader has judged the document's own form, so that it counts as checked even without settings. */
  isJudged?: boolean;
  /** The platform's faults that depend on the version, which `isAssumed` if neither a document nor a flag gave it. */
  faultsFor?(version: Minor, isAssumed: boolean): Diagnostic[];
  /** The platform's last word on a diagnostic of the shared rules. `undefined` drops it. */
  adjust?(diagnostic: Diagnostic): Diagnostic | undefined;
  /** Called once every file has been read. The pools that it returns take this one's place. */
  relate?(find: FindRelated, diagnostics: Diagnostic[]): Pool[];
}

/** The `related` inputs with this key that lie nearest: in the same file, or else under the closest shared folder. */
export type FindRelated = (key: string, scope?: 'all') => Located[];

export interface PoolVersion {
  minor: Minor;
  at: Position;
}

interface LayerScope {
  /** The first and last kubelet version for which the layer holds. */
  since?: Minor;
  until?: Minor;
}

export interface ConfigLayer extends LayerScope {
  /** Fields of a KubeletConfiguration. `apiVersion` and `kind` may be absent. */
  config: Located;
  /**
   * `merge`, the default, merges maps by key into the main file, where null deletes. `fields` replaces each top-level
   * field of the main file whole, and `file` the whole file. `drop-in` is a file in `--config-dir`.
   */
  as?: 'merge' | 'fields' | 'file' | 'drop-in';
}

/** Flags beat every file, wherever their layer stands. */
export interface FlagLayer extends LayerScope {
  args: Argument[];
}

export type KubeletLayer = ConfigLayer | FlagLayer;

export interface Unconverted {
  /** What `--allow-missing` takes, such as `commands`. */
  name: string;
  at: Position;
  /** A whole sentence. */
  message: string;
}

export interface Skipped {
  at: Position;
  /** A phrase in lower case that names the part, such as `preKubeadmCommands is a script`. */
  reason: string;
  /** Set if it is kubelet configuration that beats the pool's files. */
  overridesKubelet?: boolean;
  /** Set if it runs on the node, and so may change what the platform has set. */
  isScript?: boolean;
}

export { isPlatforms } from '../kubelet/preset.ts';

/** What a platform sets itself is never reported or converted. */
export function platformConfig(
  platform: string,
  config: JsonObject,
  options: Omit<ConfigLayer, 'config'> = {},
): ConfigLayer {
  return { config: locatedAt(config, setBy(platform)), ...options };
}

/** Reads `1.30`, `v1.32.2+k3s1` or an image's tag. A placeholder or `latest` gives no version. */
export function versionAt(document: Located<unknown>, path: Path): PoolVersion | undefined {
  const written = document.spelling(path) ?? getAt(document.value as Json, path);
  if (typeof written !== 'string') return undefined;
  const number = /(?:^|[:/]|stable-|latest-)v?(1\.\d+)(?:$|[.+@-])/.exec(written.trim())?.[1];
  const minor = number === undefined ? undefined : parseVersion(number);
  return minor === undefined ? undefined : { minor, at: document.at(path) };
}
