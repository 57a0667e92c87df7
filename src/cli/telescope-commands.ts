import type { Command } from 'commander';
import { ROLLOUT_DEFAULTS } from '../core/profile/rollout-defaults.ts';
import { define } from './define.ts';
import { durationOption, imageOption, kubeletVersionOption, parseCount, parseLabels } from './options.ts';

export function addTelescopeCommands(program: Command): void {
  define(
    program.command('cri').description("commands that take the place of Telescope's cri.py"),
    'modify-kubelet',
    'print manifests that change the kubelets of running nodes, one at a time, and undo a failure',
    [
      'cri modify-kubelet --custom_kubelet_config "--max-pods=60" | kubectl apply -f -',
      'cri modify-kubelet --revert | kubectl apply -f -',
    ],
    () => import('./modify-kubelet.ts'),
  )
    .option('--custom_kubelet_config <flags>', "the kubelet's flags, in one string; required unless --revert")
    .option('--revert', 'put the nodes back as they were found')
    .option('--node-selector <k=v,...>', 'the nodes to change (default: cri-resource-consume=true)', parseLabels)
    .addOption(imageOption())
    .option('--max-unavailable <count>', 'how many nodes change at once', parseCount, 1)
    .addOption(durationOption('--stable-for', 'how long a kubelet must stay healthy', ROLLOUT_DEFAULTS.stableFor))
    .addOption(
      durationOption('--verify-timeout', 'when a node undoes an unconfirmed change', ROLLOUT_DEFAULTS.verifyTimeout),
    )
    .addOption(
      kubeletVersionOption('the version to check the flags for; each node checks for its own (default: 1.34)'),
    );
}
