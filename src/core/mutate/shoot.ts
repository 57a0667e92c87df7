// What a Cluster object says about its Shoot.
import { POOL_LABEL } from '../profile/provider.ts';
import { getAt, isObject, listAt, textIn, type Json } from '../values/json.ts';
import { parseVersion } from '../values/version.ts';

const SHOOT = ['spec', 'shoot', 'spec'];
const WORKERS = [...SHOOT, 'provider', 'workers'];

/** Of an OperatingSystemConfig. Empty if it names none. */
export function poolNameOf(object: Json): string {
  return textIn(object, ['metadata', 'labels', POOL_LABEL]);
}

/** A self-hosted shoot runs its control plane on one of its own pools. */
export function isSelfHosted(cluster: Json): boolean {
  return listAt(cluster, WORKERS).some((worker) => isObject(getAt(worker, ['controlPlane'])));
}

/** The pool's value, then the shoot's. */
function kubernetesSettings(object: Json, cluster: Json | undefined, field: string): (Json | undefined)[] {
  const name = poolNameOf(object);
  const pool = listAt(cluster, WORKERS).find((each) => getAt(each, ['name']) === name);
  return [pool, getAt(cluster, SHOOT)].map((each) => getAt(each, ['kubernetes', field]));
}

/** A worker pool may lag behind its shoot. */
export function kubeletVersionOf(object: Json, cluster: Json | undefined): string | undefined {
  const versions = kubernetesSettings(object, cluster, 'version');
  return versions.find((text): text is string => typeof text === 'string' && parseVersion(text) !== undefined);
}

/** The kubelet fields that the Shoot sets for this pool. A pool's block replaces the shoot's whole. */
export function kubeletFieldsOf(object: Json, cluster: Json | undefined): string[] {
  return Object.keys(kubernetesSettings(object, cluster, 'kubelet').find(isObject) ?? {});
}
