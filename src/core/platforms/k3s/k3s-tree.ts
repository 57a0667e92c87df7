// A folder that is laid out as the root of a k3s or RKE2 node: how its config.yaml finds the files that belong with it.
import type { Located } from '../../formats/located.ts';
import { withSlashes } from '../../values/names.ts';
import { K3S, RKE2, type Distribution } from './k3s-tables.ts';
import type { FindRelated } from '../pool.ts';

export type Role = 'kubelet drop-in' | 'containerd drop-in' | 'certificate';

export interface Tree {
  /** What stands before the node's own paths. */
  root: string;
  distribution: Distribution;
}

const OWN_FILE = /^(|.*\/)etc\/rancher\/(k3s|rke2)\/(config\.yaml(\.d\/[^/]+\.ya?ml)?|registries\.yaml)$/;

/** `undefined` unless `file` is a config.yaml, one of its drop-ins or a registries.yaml, at its place in a tree. */
export function treeOf(file: string): Tree | undefined {
  const [, root, name] = OWN_FILE.exec(withSlashes(file)) ?? [];
  return root === undefined ? undefined : { root, distribution: name === RKE2.name ? RKE2 : K3S };
}

export function keyOf({ root, distribution }: Tree, role: Role): string {
  return `${distribution.name} ${role} ${root}`;
}

/** The files of one role in the tree of which `file` is a part. */
export function filesBeside(file: string, role: Role, find: FindRelated): Located[] {
  const tree = treeOf(file);
  return tree ? find(keyOf(tree, role), 'all') : [];
}
