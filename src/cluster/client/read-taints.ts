// What a plan reads from the API server to tell whom a taint locks out.
import type { DaemonSet } from '../../core/k8s/tolerations.ts';
import { unless, type Client } from '../../kube/client.ts';
import { REGISTRATIONS, REGISTRATIONS_PATH } from '../../webhook/names.ts';
import { hasTolerationPolicy } from '../shared/policy-api.ts';

/** `undefined` for whoever may not list them. */
export function listDaemonSets(client: Client): Promise<DaemonSet[] | undefined> {
  return unless(403, client.list<DaemonSet>('/apis/apps/v1/daemonsets'));
}

/** Whether neither the webhook nor the policy is there. False, too, for whoever may not look. */
export async function isAdmissionMissing(client: Client): Promise<boolean> {
  const finding = client
    .find(`${REGISTRATIONS_PATH}/${REGISTRATIONS.pods}`)
    .then(async (found) => found === undefined && !(await hasTolerationPolicy(client)));
  return (await unless(403, finding)) ?? false;
}
