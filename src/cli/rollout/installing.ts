// What `install` and `apply` share.
import type { Command } from 'commander';
import { DEFAULT_IMAGE } from '../../core/k8s/kinds.ts';
import type { Client } from '../../kube/client.ts';
import { until } from '../../kube/retry.ts';
import {
  applyManifests,
  isControllerUp,
  isRegistration,
  register,
  removeUnused,
  unwantedParts,
} from '../../cluster/install/install.ts';
import { pathOf, type Manifest } from '../../cluster/install/manifests/common.ts';
import { installation, type InstallSettings } from '../../cluster/install/manifests/installation.ts';
import { hasPodWebhook, hasPolicy } from '../../cluster/install/manifests/settings.ts';
import { isPolicyPart } from '../../cluster/install/manifests/toleration-policy.ts';
import { ACCOUNT_PATH } from '../../cluster/shared/removal-access.ts';
import { isMigrated } from '../../cluster/shared/migration.ts';
import { findPodTrouble } from '../../cluster/client/pod-trouble.ts';
import { storedProvider } from '../../cluster/shared/stored-provider.ts';
import { INSTALLED_PORT } from '../../webhook/names.ts';
import { builtProgram } from '../common/built.ts';
import { Failure } from '../common/exit.ts';
import { withProgress, type Progress } from '../common/progress-bar.ts';
import { printable, say } from '../common/terminal.ts';
import { awaitWebhookTakeover, startPolicy, withPolicyVersion } from './admission-switch.ts';
import { refuseHelmInstallation } from './helm-guard.ts';

export const START_WAIT_MS = 180_000;
const TROUBLE_WAIT_MS = 45_000;

export const DEFAULT_SETTINGS: InstallSettings = {
  image: DEFAULT_IMAGE,
  tolerate: [],
  webhook: true,
  webhookPort: INSTALLED_PORT,
};

/** The image only if the user named one, so that the default does not replace an installed mirror. */
export function chosenImage(command: Command): { image?: string } {
  return command.getOptionValueSource('image') === 'default'
    ? {}
    : { image: command.getOptionValue('image') as string };
}

export function manifestsFor(settings: InstallSettings): Manifest[] {
  return installation(settings, { controller: builtProgram('controller'), agent: builtProgram('agent') });
}

/** Returns once a controller runs. */
export function install(client: Client, settings: InstallSettings): Promise<Manifest[]> {
  return withProgress('Installing', (progress) => installWith(progress, client, settings));
}

async function installWith(progress: Progress, client: Client, wanted: InstallSettings): Promise<Manifest[]> {
  await refuseHelmInstallation(client, 'install');
  // It fails for whoever cannot read the provider, and so would remove it unknowingly.
  await storedProvider(client);
  const settings = await withPolicyVersion(client, wanted);
  const manifests = manifestsFor(settings);
  say(`Installing nodetailor in the namespace nodetailor, with the image ${printable(settings.image)}.`);
  // The policy has to work before the webhook goes. Trying it takes our account, which a first installation lacks.
  const isFirst = (await client.find(ACCOUNT_PATH)) === undefined;
  if (hasPolicy(settings) && !isFirst) await startPolicy(client, settings);
  // A registration exists only while something serves it.
  const registrations = manifests.filter(isRegistration);
  for (const part of unwantedParts(manifests).filter(isRegistration)) await client.delete(pathOf(part));
  const others = manifests.filter((each) => !isRegistration(each) && !isPolicyPart(each));
  if ((await applyManifests(client, others)).length > 0) {
    say("Warning: before Kubernetes 1.30 nothing keeps an agent from writing another node's status.");
  }
  if (hasPolicy(settings) && isFirst) await startPolicy(client, settings);
  progress.label = 'Installing: waiting for the controller to start';
  await awaitController(client);
  progress.label = 'Installing: finishing';
  await register(client, registrations);
  if (hasPodWebhook(settings)) await awaitWebhookTakeover(client, settings);
  if (!(await until(() => isMigrated(client), START_WAIT_MS))) {
    throw new Failure(
      'the controller has not moved the stored revisions yet. See: kubectl logs -n nodetailor deploy/controller',
    );
  }
  await removeUnused(client, manifests);
  return manifests;
}

async function awaitController(client: Client): Promise<void> {
  let troubledSince: number | undefined;
  const isUp = async (): Promise<boolean> => {
    if (await isControllerUp(client)) return true;
    const trouble = (await findPodTrouble(client)).find(({ isAgent }) => !isAgent);
    troubledSince = trouble && (troubledSince ?? Date.now());
    if (trouble && Date.now() - troubledSince! > TROUBLE_WAIT_MS) throw new Failure(printable(trouble.message));
    return false;
  };
  if (await until(isUp, START_WAIT_MS)) return;
  throw new Failure('the controller has not started. See: kubectl get pods,events -n nodetailor');
}
