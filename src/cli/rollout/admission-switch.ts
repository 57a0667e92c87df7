// The steps of an installation that keep pods getting tolerations while the webhook and the policy trade places.
import { findAdmissionFault } from '../../cluster/install/admission-probe.ts';
import { pathOf } from '../../cluster/install/manifests/common.ts';
import { hasPolicy, type InstallSettings } from '../../cluster/install/manifests/settings.ts';
import { tolerationPolicy } from '../../cluster/install/manifests/toleration-policy.ts';
import { hasTolerationPolicy, POLICY_REQUIREMENTS, servedPolicyVersion } from '../../cluster/shared/policy-api.ts';
import type { Client } from '../../kube/client.ts';
import { Failure } from '../common/exit.ts';
import { printable } from '../common/terminal.ts';

/** The version is asked for each time, since it changes with the cluster's. */
export async function withPolicyVersion(client: Client, settings: InstallSettings): Promise<InstallSettings> {
  if (!hasPolicy(settings)) return settings;
  const policyVersion = await servedPolicyVersion(client);
  if (policyVersion) return { ...settings, policyVersion };
  const advice = `${POLICY_REQUIREMENTS}. To use the webhook instead: nodetailor install --admission webhook`;
  throw new Failure(`nothing was changed: this cluster serves no MutatingAdmissionPolicies. ${advice}`);
}

/** Returns once the policy adds tolerations. A new one that does not is removed again. */
export async function startPolicy(client: Client, { policyVersion, image }: InstallSettings): Promise<void> {
  const parts = tolerationPolicy(policyVersion);
  const isNew = !(await hasTolerationPolicy(client));
  for (const part of parts) await client.apply(pathOf(part), part);
  const fault = await findAdmissionFault(client, 'policy', image);
  if (fault === undefined) return;
  if (isNew) for (const part of parts.toReversed()) await client.delete(pathOf(part));
  const outcome = isNew ? 'It was removed again, and no webhook was.' : 'No webhook was removed.';
  const advice = 'Before Kubernetes 1.36, check that every API server has the feature gate MutatingAdmissionPolicy.';
  throw new Failure(printable(`the admission policy does not work: ${fault}. ${outcome} ${advice}`));
}

/** Fails if a policy is installed and the webhook cannot take over from it. */
export async function awaitWebhookTakeover(client: Client, { image }: InstallSettings): Promise<void> {
  if (!(await hasTolerationPolicy(client))) return;
  const fault = await findAdmissionFault(client, 'webhook', image);
  if (fault === undefined) return;
  const advice =
    "Check that the API server can reach the controller's pods on --webhook-port, and run this again. " +
    'To go back: nodetailor install --admission policy';
  throw new Failure(printable(`the webhook does not work: ${fault}. The admission policy stays. ${advice}`));
}
