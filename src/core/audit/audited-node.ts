// What an audit knows of one node, from files or from a cluster.
import type { Labels, LabelSelector } from '../k8s/selector.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import type { Minor } from '../values/version.ts';

/** Why something could not be seen: a phrase in lower case, such as `the node is not ready`. */
export interface Unseen {
  unseen: string;
}

/** Something that was looked for, and that the node does not have. The phrase says so. */
export interface Absent {
  absent: string;
}

export interface AuditedNode {
  name: string;
  kubelet: SeenKubelet | Unseen;
  /** The nodes that it stands for, where the audited profiles say so. */
  selector?: LabelSelector | undefined;
  /** Absent for files. */
  labels?: Labels | undefined;
  /** A role that is left out was not seen. */
  files?: Partial<Record<FileRole, FileFacts[] | Absent | Unseen>> | undefined;
  kubeProxy?: SeenKubeProxy | Absent | Unseen | undefined;
}

export interface SeenKubelet {
  version: Minor;
  /** What it runs with, profiles included. */
  setup: KubeletSetup;
  /** Set if a value from these layers may not be the one in effect, because another layer was not seen. */
  doubts?: Partial<Record<'default' | 'platform' | 'file' | 'drop-in', string>> | undefined;
  /** The flags of `setup` that may not reach the kubelet, each with the reason. */
  doubtedFlags?: ReadonlyMap<string, string> | undefined;
  /** Set if `setup.flags` may not be the whole command line, with the reason. */
  flagsUnseen?: string | undefined;
  /** Set if `setup.file` holds the final values, as `/configz` does. No layer is then named. */
  isFlattened?: boolean | undefined;
  /** The name to show for a file of `setup`. */
  nameOfFile?: ((file: string) => string | undefined) | undefined;
  /** The files that are profiles, where a platform's file has fields of the same names. */
  profileFiles?: readonly string[] | undefined;
  /** Set if no profile can change this kubelet, with the reason. */
  unchangeable?: string | undefined;
  /** The highest priority among the profiles that it has, which a fixing profile must beat. */
  highestPriority?: number | undefined;
}

/** `kubelet-config` and `kubelet-unit` include their drop-ins. */
export type FileRole = 'kubelet-unit' | 'kubelet-config' | 'kubelet-kubeconfig' | 'client-ca' | 'proxy-kubeconfig';

export interface FileFacts {
  path: string;
  /** The permission bits, such as 0o644. */
  mode: number;
  uid: number;
  gid: number;
}

export interface SeenKubeProxy {
  /** Absent if it is not set, which means 127.0.0.1:10249. */
  metricsBindAddress?: string | undefined;
  /** Where the value is written, such as a file's path. */
  source?: string | undefined;
}
