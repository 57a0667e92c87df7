// Keeps our own commands from changing an installation that Helm would change back, or would lose track of.
import { findInstallation } from '../../cluster/install/install.ts';
import type { Client } from '../../kube/client.ts';
import { Failure } from '../common/exit.ts';
import { printable } from '../common/terminal.ts';

const ADVICE = {
  install: 'To upgrade it or change its image, write the chart with "nodetailor chart" and upgrade the release.',
  uninstall: 'Delete the profiles if their nodes should be restored, uninstall the release, and then run this again.',
};

export async function refuseHelmInstallation(client: Client, wish: keyof typeof ADVICE): Promise<void> {
  const { helmRelease } = await findInstallation(client);
  if (!helmRelease) return;
  const { name, namespace } = helmRelease;
  const source = name ? `the Helm release ${namespace}/${name}` : 'its Helm chart';
  throw new Failure(printable(`nothing was changed: nodetailor is installed by ${source}. ${ADVICE[wish]}`));
}
