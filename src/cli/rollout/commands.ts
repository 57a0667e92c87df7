// The commands that change a cluster, and `status`.
import { InvalidArgumentError, Option, type Command } from 'commander';
import { isQualifiedName } from '../../core/values/names.ts';
import { INSTALLED_PORT } from '../../webhook/names.ts';
import { ADMISSIONS } from '../../cluster/install/manifests/settings.ts';
import { POLICY_VERSIONS } from '../../cluster/shared/policy-api.ts';
import { PROBE_PORT } from '../../cluster/shared/names.ts';
import { define, type Loader } from '../common/define.ts';
import { collect, durationOption, imageOption, parseCount, withClusterOptions } from '../common/options.ts';

function timeoutOption(): Option {
  return durationOption('--timeout', 'stop waiting after this long; 0s means no time limit', '0s');
}

function waiting(command: Command): Command {
  return command.option('--no-wait', 'return once the rollout has been requested').addOption(timeoutOption());
}

function yesOption(): Option {
  return new Option('-y, --yes', 'do not ask for confirmation; required where there is no terminal');
}

function forceOption(): Option {
  return new Option('--force', 'go ahead although Flux, Argo CD or Helm manages the profile');
}

function parseTaintKeys(text: string, earlier: string[] | undefined): string[] {
  const keys = collect(text, earlier);
  if (!keys.every(isQualifiedName)) {
    throw new InvalidArgumentError("Write a taint's key, such as example.com/starting.");
  }
  return keys;
}

/** The controller does not run as root. */
function parseWebhookPort(text: string): number {
  const port = /^\d{4,5}$/.test(text) ? Number(text) : 0;
  if (port < 1024 || port > 65535 || port === PROBE_PORT) {
    throw new InvalidArgumentError(`Write a port from 1024 to 65535, other than ${PROBE_PORT}, which serves metrics.`);
  }
  return port;
}

export function addRolloutCommands(program: Command): void {
  const add = (usage: string, description: string, examples: string[], load: Loader): Command =>
    withClusterOptions(define(program, usage, description, examples, load));

  waiting(
    add(
      'apply <file...>',
      'plan, confirm, install if necessary, and roll profiles out to running nodes',
      ['apply workers.yaml', 'apply workers.yaml --yes --image registry.example.com/node:22-slim'],
      () => import('./apply.ts'),
    ),
  )
    .addOption(yesOption())
    .option('--probe', 'plan with facts from temporary read-only pods, where no agent runs yet')
    .option('--no-webhook', 'install without the admission webhook; later commands remember this')
    .addOption(forceOption())
    .addOption(imageOption());

  add(
    'status [name]',
    "show a rollout's progress, each failure's cause, and drift",
    ['status', 'status workers --wait', 'status --node worker-7', 'status workers --history'],
    () => import('./status.ts'),
  )
    .option('--node <name>', 'show one node in full, with the command that restores it by hand')
    .option('--history', 'list the revisions, with who applied each and why')
    .option('--wait', 'follow the rollout until it ends')
    .addOption(timeoutOption());

  add(
    'pause <name>',
    'let no further node of a profile start to change',
    ['pause workers', "pause workers --reason 'incident 4711'"],
    () => import('./pause.ts'),
  )
    .option('--reason <text>', 'why, for status to show')
    .addOption(forceOption());

  add('resume <name>', 'let a paused profile go on', ['resume workers'], () => import('./pause.ts')).addOption(
    forceOption(),
  );

  add(
    'diff <name>',
    'show what changed between two revisions of a profile, with secrets left out',
    ['diff workers', 'diff workers 3', 'diff workers 3 5 -o json'],
    () => import('./diff.ts'),
  )
    .argument('[from]', 'the revision to start from (default: the last but one)', parseCount)
    .argument('[to]', 'the revision to compare it with (default: the last)', parseCount);

  waiting(
    add(
      'rollback <name>',
      'go back to the last revision that reached every node',
      ['rollback workers', 'rollback workers --to 3 --dry-run'],
      () => import('./rollback.ts'),
    ),
  )
    .option('--to <revision>', 'go back to this revision instead', parseCount)
    .option('--dry-run', 'show the plan, and change nothing')
    .option('-y, --yes', 'do not ask for confirmation; rollback asks only before a drain')
    .addOption(forceOption());

  waiting(
    add(
      'delete <name>',
      "restore the nodes' original configuration, and remove the profile",
      ['delete workers'],
      () => import('./delete.ts'),
    ),
  )
    .addOption(yesOption())
    .addOption(forceOption());

  add(
    'install',
    'install or upgrade the controller, the agents and the webhook; this changes no node',
    ['install', 'install --admission policy', 'install --dry-run > nodetailor.yaml'],
    () => import('./install.ts'),
  )
    .option('--dry-run', 'print the manifests, and leave the cluster alone')
    .addOption(imageOption())
    .option('--tolerate <key,...>', 'further taints that the controller may run under', parseTaintKeys)
    .addOption(
      new Option('--admission <kind>', 'what adds tolerations to pods; later commands remember this').choices(
        ADMISSIONS,
      ),
    )
    .addOption(
      new Option('--policy-version <version>', "with --dry-run, the policy's API version; v1 unless given").choices(
        POLICY_VERSIONS,
      ),
    )
    .option('--webhook', 'serve the admission webhook, which is the default for a first install')
    .option('--no-webhook', 'leave the admission webhook out')
    .option('--webhook-port <port>', `the webhook's port in its pods (default: ${INSTALLED_PORT})`, parseWebhookPort)
    .option('--provider <file>', "also serve Gardener's control-plane ensurer, for this GardenerProvider")
    .option('--no-provider', 'remove the provider of an earlier install');

  define(
    program,
    'chart',
    'write a Helm chart that installs what install does',
    ['chart --out charts/nodetailor'],
    () => import('./chart.ts'),
  ).requiredOption('--out <folder>', 'the folder to write into; an earlier chart there is replaced');

  add(
    'uninstall',
    'remove everything that install made',
    ['uninstall --restore', 'uninstall', 'uninstall --keep-changes'],
    () => import('./uninstall.ts'),
  )
    .addOption(
      new Option('--restore', 'first delete every profile, and put every node back').conflicts([
        'keepChanges',
        'keepTaints',
      ]),
    )
    .option('--keep-changes', 'uninstall even if nodes are still modified, and leave their changes in place')
    .option('--keep-taints', 'also leave the taints of dedicatedTo, although nothing adds their tolerations any more')
    .option('-y, --yes', 'do not ask for confirmation; --restore asks only before a drain')
    .option('--force', 'with --restore, go ahead although Flux, Argo CD or Helm manages a profile')
    .addOption(timeoutOption());
}
