// The `install` command: installs or upgrades nodetailor in a cluster, or prints its manifests.
import type { Command } from 'commander';
import { writeYaml } from '../../core/formats/yaml-write.ts';
import { providerDocument } from '../../core/profile/provider.ts';
import { findInstallation } from '../../cluster/install/install.ts';
import type { InstallSettings } from '../../cluster/install/manifests/installation.ts';
import { hasPodWebhook, hasPolicy, type Admission } from '../../cluster/install/manifests/settings.ts';
import type { PolicyVersion } from '../../cluster/shared/policy-api.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { loadProvider } from '../common/provider-option.ts';
import { makeOutputPrivate } from '../common/standard-output.ts';
import { printJson } from '../common/terminal.ts';
import { chosenImage, DEFAULT_SETTINGS, install, manifestsFor } from './installing.ts';

interface Options extends ClusterFlags, OutputOption {
  dryRun?: boolean;
  tolerate?: string[];
  admission?: Admission;
  policyVersion?: PolicyVersion;
  webhook?: boolean;
  webhookPort?: number;
  provider?: string | false;
}

export async function run(options: Options, command: Command): Promise<ExitCode> {
  const chosen = {
    ...chosenImage(command),
    ...(options.tolerate && { tolerate: options.tolerate }),
    ...(options.webhookPort && { webhookPort: options.webhookPort }),
    ...(options.policyVersion && { policyVersion: options.policyVersion }),
    ...chosenWebhook(options),
    ...chosenAdmission(options),
  };
  if (options.policyVersion && !(options.dryRun && hasPolicy({ ...DEFAULT_SETTINGS, ...chosen }))) {
    throw new Failure('--policy-version is only for --dry-run with --admission policy or both', EXIT.usage);
  }
  if (options.dryRun) {
    const items = manifestsFor({ ...DEFAULT_SETTINGS, ...chosen });
    if (chosen.provider) makeOutputPrivate();
    if (options.output === 'json') printJson({ apiVersion: 'v1', kind: 'List', items });
    else process.stdout.write(items.map(writeYaml).join('---\n'));
    return EXIT.ok;
  }
  return withCluster(options, async ({ client }) => {
    // An upgrade keeps the options that it is not given again.
    const { settings } = await findInstallation(client);
    const [old, wanted] = [settings.provider, chosen.provider].map((provider) => provider?.metadata.name);
    // While the pods were being replaced, the shoots of the one would get the edits of the other.
    if (old && wanted && old !== wanted) {
      throw new Failure(`the provider ${old} is installed. Remove it first, with --no-provider`);
    }
    const manifests = await install(client, { ...DEFAULT_SETTINGS, ...settings, ...chosen });
    const objects = manifests.map(({ kind, metadata: { name, namespace } }) => ({ kind, name, namespace }));
    if (options.output === 'json') printJson({ installed: objects });
    else process.stdout.write('nodetailor is installed, and its controller is running.\n');
    return EXIT.ok;
  });
}

function chosenAdmission({ admission, webhook }: Options): Partial<InstallSettings> {
  if (admission === undefined) return webhook ? { admission: 'webhook' } : {};
  const needsWebhook = hasPodWebhook({ ...DEFAULT_SETTINGS, admission });
  if (webhook !== undefined && webhook !== needsWebhook) {
    const flag = webhook ? '--webhook' : '--no-webhook';
    throw new Failure(`--admission ${admission} and ${flag} contradict each other, so leave one out`, EXIT.usage);
  }
  return { admission, ...(needsWebhook && { webhook: true }) };
}

function chosenWebhook({ webhook, provider }: Options): Partial<InstallSettings> {
  if (provider && webhook === false) {
    throw new Failure('--provider needs the webhook, so leave --no-webhook out', EXIT.usage);
  }
  if (provider) return { webhook: true, provider: providerDocument(loadProvider(provider)) };
  const dropsProvider = provider === false || webhook === false;
  return { ...(webhook !== undefined && { webhook }), ...(dropsProvider && { provider: undefined }) };
}
