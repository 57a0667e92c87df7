import type { Command } from 'commander';
import { amountOf, DEFAULT_SIZES } from '../../core/pressure/load-size.ts';
import { RESULT_HEADER, type Load, type LoadKind, type PressureResult } from '../../core/pressure/result.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { runLoad } from '../../pressure/run.ts';
import { chooseNodes, describeNode, type TestNode } from '../../pressure/test-nodes.ts';
import type { ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printJson, say } from '../common/terminal.ts';
import { chosenImage } from '../fleet/installing.ts';
import { giveVerdict, type VerdictOptions } from './compare.ts';
import { readExperiment, runExperiment } from './experiment.ts';
import { onBench } from './on-bench.ts';
import { describeLoad, formatResult } from './print.ts';
import { checkWritable, readResult, writeResult } from './result-files.ts';

interface Options extends ClusterFlags, VerdictOptions {
  selector: string;
  load?: LoadKind;
  size?: string;
  pods: number;
  ramp: number;
  duration: number;
  sameLoadAs?: string;
  repeats?: number;
  nodes: number;
  allowWorkloads?: boolean;
  out?: string;
  profile?: string;
  expireAfter: number;
  image: string;
}

const DEFAULT_REPEATS = 3;

export function run(options: Options, command: Command): Promise<ExitCode> {
  checkUsage(options);
  const { selector, out, allowWorkloads = false } = options;
  const earlier = options.sameLoadAs === undefined ? undefined : readResult(options.sameLoadAs).load;
  const profile = options.profile === undefined ? undefined : readExperiment(options.profile);

  return onBench(options, options.image, async (bench, cluster) => {
    const { client, context } = cluster;
    const chosen = await chooseNodes(client, selector, options.nodes, allowWorkloads);
    const describe = (): Promise<TestNode[]> => mapConcurrently(chosen, ({ name }) => describeNode(client, name));
    const load = earlier
      ? { ...earlier, repeats: options.repeats ?? earlier.repeats }
      : loadOf(options, await describe());

    const measure = async (path: string | undefined): Promise<PressureResult> => {
      const [startedAt, nodes] = [new Date().toISOString(), await describe()];
      say(`Loading ${describeLoad({ load, nodes })}.`);
      const result = { ...RESULT_HEADER, startedAt, context, load, nodes: await runLoad(bench, nodes, load) };
      if (path !== undefined) {
        writeResult(path, result);
        say(`Wrote ${path}.`);
      }
      return result;
    };
    if (!profile) {
      const result = await measure(out);
      if (options.output === 'json') printJson(result);
      else process.stdout.write(formatResult(result));
      return EXIT.ok;
    }
    const terms = {
      profile,
      nodes: chosen,
      expireAfterMs: options.expireAfter,
      install: chosenImage(command),
      signal: bench.signal,
    };
    const [before, after] = await runExperiment(cluster, terms, (side) =>
      measure(side === 'before' ? baselinePath(out) : out),
    );
    return giveVerdict(before, after, options);
  });
}

function baselinePath(out: string | undefined): string | undefined {
  return out?.replace(/(\.json)?$/, '.before.json');
}

function checkUsage({
  selector,
  load,
  sameLoadAs,
  profile,
  html,
  failOn,
  out,
  ramp,
  duration,
  expireAfter,
}: Options): void {
  const refuse = (message: string): never => {
    throw new Failure(message, EXIT.usage);
  };
  if (selector.trim() === '') refuse('--selector must not be empty: name the nodes that may be loaded');
  if (!load && sameLoadAs === undefined) refuse('give --load memory, cpu, disk or pids, or --same-load-as FILE');
  if (profile === undefined && (html !== undefined || failOn)) {
    refuse('--html and --fail-on need two runs: add --profile, or use pressure compare');
  }
  if (ramp + duration < 1000) refuse('--ramp and --duration leave no time for a load');
  if (expireAfter < 10_000) refuse('--expire-after must be at least 10s');
  for (const path of [out, html]) checkWritable(path);
}

function loadOf(options: Options, nodes: readonly TestNode[]): Load {
  const { pods, ramp, duration, repeats = DEFAULT_REPEATS } = options;
  const kind = options.load!;
  const size = options.size ?? DEFAULT_SIZES[kind];
  const amount = amountOf(size, kind, nodes);
  if (typeof amount === 'string') throw new Failure(amount, EXIT.usage);
  return { kind, size, amount, pods, rampSeconds: ramp / 1000, durationSeconds: duration / 1000, repeats };
}
