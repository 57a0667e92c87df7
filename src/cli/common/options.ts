// Options that several commands share, and the parsers of their values.
import { InvalidArgumentError, Option, type Command } from 'commander';
import { DEFAULT_IMAGE } from '../../core/k8s/kinds.ts';
import { DURATION_FIX, parseMilliseconds } from '../../core/values/duration.ts';
import { cut } from '../../core/values/go-syntax.ts';
import { isLabelValue, isQualifiedName } from '../../core/values/names.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { parseVersion } from '../../core/values/version.ts';

export interface OutputOption {
  output: 'text' | 'json';
}

export interface MachineFlags {
  kubeletVersion?: string;
  machine?: string;
}

export function outputOption(...more: string[]): Option {
  return new Option('-o, --output <format>', 'how to print the result')
    .choices(['text', 'json', ...more])
    .default('text');
}

export function withKubeconfigOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, else ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context (default: its current one)");
}

export function withClusterOptions(command: Command): Command {
  return withKubeconfigOptions(command).addOption(outputOption());
}

export function imageOption(description = 'the Node.js image that the pods run'): Option {
  return new Option('--image <image>', description).default(DEFAULT_IMAGE).argParser((text) => {
    if (!/^\S+$/.test(text)) throw new InvalidArgumentError('Write the name of an image.');
    return text;
  });
}

export function kubeletVersionOption(
  description = "the kubelet's version (default: the document's, else 1.34)",
): Option {
  return new Option('--kubelet-version <version>', description).argParser((text) => {
    if (parseVersion(text) === undefined) throw new InvalidArgumentError('Write a version such as 1.34.');
    return text;
  });
}

export function machineOption(): Option {
  return new Option('--machine <file>', 'a file with a machine block: CPUs, memory, topology');
}

export function nodeLabelsOption(): Option {
  return new Option('--node-labels <k=v,...>', 'merge the profiles that select a node with these labels').argParser(
    parseLabels,
  );
}

export function parseLabels(text: string, earlier: Labels | undefined): Labels {
  const pairs = text
    .split(',')
    .filter((item) => item !== '')
    .map((item) => {
      const pair = cut(item.trim(), '=');
      if (!pair || !isQualifiedName(pair[0]) || !isLabelValue(pair[1])) {
        throw new InvalidArgumentError('Write labels such as pool=gpu,zone=a.');
      }
      return pair;
    });
  return { ...earlier, ...Object.fromEntries(pairs) };
}

/** For an option that takes a list, with commas or by being repeated. */
export function collect(text: string, earlier: string[] | undefined): string[] {
  return [...(earlier ?? []), ...text.split(',')];
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('Write a whole number from 1.');
  return Number(text);
}

/** Its value is in milliseconds. */
export function durationOption(flag: string, description: string, standard: string): Option {
  const parse = (text: string): number => {
    const duration = parseMilliseconds(text);
    if (duration === undefined || duration < 0) throw new InvalidArgumentError(DURATION_FIX);
    return duration;
  };
  return new Option(`${flag} <duration>`, description).argParser(parse).default(parse(standard), standard);
}
