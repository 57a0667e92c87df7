// Faults on the way to a cluster. Their messages name the cause and the cure, and never hold a secret.
import { readFileSync } from 'node:fs';
import { reasonOf } from '../../core/values/wording.ts';

/** The kubeconfig, or the environment that goes with it, cannot be used as it is written. */
export class KubeconfigError extends Error {}

/** The kubeconfig is sound, but its source of credentials gave none. */
export class CredentialError extends Error {}

/** Reads a file that a kubeconfig names in `field`. */
export function readNamedFile(field: string, path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new KubeconfigError(`cannot read the ${field} ${path}: ${reasonOf(error)}; correct it in the kubeconfig`);
  }
}
