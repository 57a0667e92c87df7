// The commands that look at a cluster's nodes and change none.
import type { Command } from 'commander';
import { define } from '../common/define.ts';
import {
  imageOption,
  kubeletVersionOption,
  outputOption,
  withClusterOptions,
  withKubeconfigOptions,
} from '../common/options.ts';

const PROBE_IMAGE = 'the Node.js image that --probe runs';

export function addSurveyCommands(program: Command): void {
  const inspect = define(
    program,
    'inspect [node...]',
    'show what nodes are running with, who set it, how they differ, and what an upgrade would break',
    ['inspect', 'inspect node1 node2', 'inspect -l pool=gpu --probe', 'inspect --probe --kubelet-version 1.35'],
    () => import('./inspect.ts'),
  )
    .option('-l, --selector <selector>', 'the nodes with these labels, as for kubectl, beside any that are named')
    .option('--probe', 'also read flags, files, sysctls, cgroup version and topology, through temporary pods')
    .addOption(kubeletVersionOption('list what an upgrade to this version would break'))
    .addOption(imageOption(PROBE_IMAGE));
  withClusterOptions(inspect);

  const plan = define(
    program,
    'plan <file...>',
    'show what profiles would change on which nodes, and what that costs',
    [
      'plan workers.yaml',
      'plan workers.yaml --probe',
      'plan workers.yaml --probe --kubelet-version 1.35',
      'plan profiles/ --detailed-exitcode -o json',
      'plan profiles/ -o markdown > comment.md',
    ],
    () => import('../plan/plan.ts'),
  )
    .option('--probe', 'read nodes that have no agent through temporary pods, and not from /configz')
    .option('--detailed-exitcode', 'exit with 3 if changes are pending')
    .addOption(
      kubeletVersionOption('also list what an upgrade to this version would break once the profiles are applied'),
    )
    .addOption(imageOption(PROBE_IMAGE));
  withKubeconfigOptions(plan).addOption(outputOption('markdown'));
}
