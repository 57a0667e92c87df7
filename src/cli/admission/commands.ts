// Declares the admission commands and their options.
import { InvalidArgumentError, type Command } from 'commander';
import { WEBHOOK_PORT } from '../../webhook/names.ts';
import { define } from '../common/define.ts';
import { durationOption, withKubeconfigOptions } from '../common/options.ts';

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('Write a port from 0 to 65535.');
  return Number(text);
}

export function addAdmissionCommands(program: Command): void {
  define(
    program,
    'mutate <file...>',
    'print manifests as the admission webhook would change them',
    ['mutate deployment.yaml', 'mutate control-plane.yaml --provider examples/gardener-local.yaml'],
    () => import('./mutate.ts'),
  ).option('--provider <file>', 'also apply the edits of this GardenerProvider');

  const webhook = define(
    program,
    'webhook',
    'run the admission webhook alone, from certificate files',
    [
      'webhook --cert tls.crt --key tls.key',
      'webhook --cert tls.crt --key tls.key --provider local.yaml --read-clusters',
    ],
    () => import('./webhook.ts'),
  )
    .requiredOption('--cert <file>', 'the serving certificate; it is read again when it or its key changes')
    .requiredOption('--key <file>', 'its private key')
    .option('--port <port>', 'the port; 0 takes a free one', parsePort, WEBHOOK_PORT)
    .option('--host <address>', 'the address to listen on (default: all)')
    .option('--provider <file>', 'also serve /controlplane, for this GardenerProvider')
    .option('--token-file <file>', "give the provider's profile only to callers with a token from this file")
    .option(
      '--read-clusters',
      "take each shoot's version from its Cluster object; --kubeconfig and --context imply this",
    )
    .addOption(durationOption('--shutdown-delay', 'how long to go on serving after SIGTERM', '0s'));
  withKubeconfigOptions(webhook);
}
