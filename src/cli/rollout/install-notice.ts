// Whether `apply` has to install, and what that would put in the cluster, in words.
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import type { ProfileSpec } from '../../core/profile/schema.ts';
import { plural } from '../../core/values/wording.ts';
import type { Presence } from '../../cluster/install/install.ts';
import {
  hasPodWebhook,
  hasPolicy,
  servesWebhook,
  type InstallSettings,
} from '../../cluster/install/manifests/settings.ts';
import { withPlacementFor } from '../../cluster/install/placement.ts';
import type { Manifest } from '../../cluster/install/manifests/common.ts';
import { AGENT_NAME, CONTROLLER_NAME, STANDBY_NAME } from '../../cluster/shared/names.ts';
import { POLICY_NAME } from '../../cluster/shared/policy-api.ts';
import { REGISTRATIONS } from '../../webhook/names.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { formatTable } from '../common/table.ts';
import { printable } from '../common/terminal.ts';
import { DEFAULT_SETTINGS } from './installing.ts';

/** The parts that run, or that act on other people's objects. */
const PURPOSES: Readonly<Record<string, string>> = {
  [`Deployment ${CONTROLLER_NAME}`]: 'two unprivileged pods that run the rollouts',
  [`DaemonSet ${AGENT_NAME}`]: 'a privileged pod, root on the host, on each node that a profile selects',
  [`DaemonSet ${STANDBY_NAME}`]: 'no pods, except while the only node for the controller reboots',
  [`MutatingWebhookConfiguration ${REGISTRATIONS.pods}`]:
    'the pod webhook: adds tolerations to pods that ask for a device, and fails open',
  [`MutatingAdmissionPolicy ${POLICY_NAME}`]: 'adds tolerations to pods that ask for a device, and fails open',
  [`MutatingWebhookConfiguration ${REGISTRATIONS.gardener}`]: "the webhook for Gardener's control planes",
};

/** `apply` never upgrades by itself. It installs what is missing, or again for an option that differs. */
export function installationFor(
  presence: Presence,
  chosen: Partial<Pick<InstallSettings, 'image' | 'webhook'>>,
  specs: readonly ProfileSpec[],
): { settings: InstallSettings; isNeeded: boolean } {
  const installed = { ...DEFAULT_SETTINGS, ...presence.settings };
  if (installed.provider && chosen.webhook === false) {
    const advice = 'To remove both: nodetailor install --no-webhook';
    throw new Failure(`nothing was changed: the installed Gardener provider needs the webhook. ${advice}`, EXIT.usage);
  }
  const settings = withPlacementFor({ ...installed, ...chosen }, specs);
  const isAsChosen = settings.image === installed.image && servesWebhook(settings) === servesWebhook(installed);
  return { settings, isNeeded: !presence.isComplete || !isAsChosen };
}

export function describeInstallation(
  manifests: readonly Manifest[],
  settings: InstallSettings,
  specs: readonly ProfileSpec[],
): string {
  const rows: string[][] = [];
  const counts = new Map<string, number>();
  for (const { kind, metadata } of manifests) {
    const part = `${kind} ${metadata.name}`;
    const purpose = PURPOSES[part];
    if (purpose) rows.push([part, purpose]);
    else if (kind === 'CustomResourceDefinition') rows.push([kind, metadata.name]);
    else if (kind !== 'Namespace') counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  const others = [...counts].map(([kind, count]) => `${kind} (${count})`).join(', ');
  return [
    `This installs ${plural(manifests.length, 'object')}, in the namespace ${NAMESPACE} and cluster-wide, with the image ${printable(settings.image)}:`,
    formatTable(rows, '  ').trimEnd(),
    `  and ${others}`,
    hasPodWebhook(settings) ? 'To leave the pod webhook out, add --no-webhook.' : withoutWebhook(settings, specs),
    'To read the manifests: nodetailor install --dry-run',
  ].join('\n');
}

function withoutWebhook(settings: InstallSettings, specs: readonly ProfileSpec[]): string {
  const needsOwn = !hasPolicy(settings) && specs.some(({ dedicatedTo = [] }) => dedicatedTo.length > 0);
  return `There will be no pod webhook${needsOwn ? ', so pods need tolerations of their own for dedicatedTo' : ''}.`;
}
