// Where an API server keeps MutatingAdmissionPolicies, if it has them.
import type { Client } from '../../kube/client.ts';

export const ADMISSION_GROUP = 'admissionregistration.k8s.io';
/** The best first. Their fields are the same. */
export const POLICY_VERSIONS = ['v1', 'v1beta1'] as const;
export type PolicyVersion = (typeof POLICY_VERSIONS)[number];
/** Of the policy that adds tolerations, and of its binding. */
export const POLICY_NAME = 'nodetailor-tolerations';
export const POLICY_REQUIREMENTS =
  'Kubernetes has them from 1.36. On 1.34 and 1.35, the API server needs ' +
  `--feature-gates=MutatingAdmissionPolicy=true and --runtime-config=${ADMISSION_GROUP}/v1beta1=true`;

export async function servedPolicyVersion(client: Client): Promise<PolicyVersion | undefined> {
  for (const version of POLICY_VERSIONS) {
    const served = await client.find<{ resources?: { name: string }[] }>(`/apis/${ADMISSION_GROUP}/${version}`);
    if (served?.resources?.some(({ name }) => name === 'mutatingadmissionpolicies')) return version;
  }
  return undefined;
}

/** A policy does nothing without its binding. */
export async function hasTolerationPolicy(client: Client): Promise<boolean> {
  const version = await servedPolicyVersion(client);
  if (!version) return false;
  const parts = ['mutatingadmissionpolicies', 'mutatingadmissionpolicybindings'].map((resource) =>
    client.find(`/apis/${ADMISSION_GROUP}/${version}/${resource}/${POLICY_NAME}`),
  );
  return (await Promise.all(parts)).every((part) => part !== undefined);
}
