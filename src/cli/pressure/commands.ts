// Declares the `pressure` commands and their options.
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseSize } from '../../core/pressure/load-size.ts';
import { define } from '../common/define.ts';
import {
  durationOption,
  imageOption,
  outputOption,
  parseCount,
  withClusterOptions,
  withKubeconfigOptions,
} from '../common/options.ts';

function checkSize(text: string): string {
  if (!parseSize(text)) {
    throw new InvalidArgumentError('Write a share such as 90%, or an amount such as 6Gi, 1500m or 2000.');
  }
  return text;
}

function withVerdictOptions(command: Command): Command {
  const failOn = new Option('--fail-on <verdict>', 'exit with 1 for a regression, or for anything but "better"');
  return command
    .option('--html <file>', 'also write the comparison as one page')
    .addOption(failOn.choices(['regression', 'inconclusive']));
}

export function addPressureCommands(program: Command): void {
  const pressure = program.command('pressure').description('load nodes, and find out whether a change made them safer');
  const shaping = (option: Option): Option => option.conflicts('sameLoadAs');
  const run = define(
    pressure,
    'run',
    'put a growing load on test nodes, and measure what they do',
    [
      'pressure run -l pool=test --load memory --out before.json',
      'pressure run -l pool=test --same-load-as before.json --out after.json',
      'pressure run -l pool=test --load memory --profile hardened.yaml --out after.json --html report.html',
    ],
    () => import('./run.ts'),
  )
    .requiredOption('-l, --selector <selector>', 'the nodes that may be loaded')
    .addOption(
      shaping(new Option('--load <kind>', 'the resource to exhaust').choices(['memory', 'cpu', 'disk', 'pids'])),
    )
    .addOption(
      shaping(
        new Option(
          '--size <size>',
          "a share of a node's capacity, or an amount (default: 100%; disk 95%; pids 90%)",
        ).argParser(checkSize),
      ),
    )
    .addOption(
      shaping(
        new Option('--pods <count>', 'how many pods share the load on each node').argParser(parseCount).default(4),
      ),
    )
    .addOption(shaping(durationOption('--ramp', 'how long the load grows', '2m')))
    .addOption(shaping(durationOption('--duration', 'how long it is then held', '1m')))
    .option('--same-load-as <file>', 'take the load from an earlier result')
    .option('--repeats <count>', 'how often to run it (default: 3, or as in --same-load-as)', parseCount)
    .option('--nodes <count>', 'how many of the selected nodes to load', parseCount, 1)
    .option('--allow-workloads', 'also load nodes that run other pods, which may be killed')
    .option(
      '--out <file>',
      'write the result to this new file; with --profile, the baseline goes beside it as NAME.before.json',
    )
    .option('--profile <file>', 'run, apply this profile to the test nodes, run again, revert, and compare')
    .addOption(
      durationOption('--expire-after', 'when the nodes drop that profile, should this command be killed', '5m'),
    )
    .addOption(imageOption())
    .option('-y, --yes', 'with --profile and --allow-workloads: do not ask before a drain');
  withClusterOptions(withVerdictOptions(run));

  const compare = define(
    pressure,
    'compare <before-file> <after-file>',
    'say whether the second result is better or worse than the first, and how allocatable resources changed',
    [
      'pressure compare before.json after.json --html report.html',
      'pressure compare before.json after.json --fail-on regression',
    ],
    () => import('./compare.ts'),
  );
  withVerdictOptions(compare).addOption(outputOption());

  const cleanup = define(
    pressure,
    'cleanup',
    'undo what a killed test has left: its pods, its temporary profile and its cordon',
    ['pressure cleanup'],
    () => import('./cleanup.ts'),
  );
  withKubeconfigOptions(cleanup);
}
