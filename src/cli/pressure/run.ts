// `pressure run`: chooses the nodes and the load, runs the test, and writes its result.
import type { Command } from 'commander';
import { amountOf, DEFAULT_SIZES } from '../../core/pressure/load-size.ts';
import { RESULT_HEADER, type Load, type LoadKind, type PressureResult } from '../../core/pressure/result.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { runLoad, wasCutShort } from '../../pressure/run.ts';
import { chooseNodes, describeNode, type TestNode } from '../../pressure/test-nodes.ts';
import type { ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printJson, say } from '../common/terminal.ts';
import { chosenImage } from '../rollout/installing.ts';
import { giveVerdict, type VerdictOptions } from './compare.ts';
import { readExperiment, runExperiment } from './experiment.ts';
import { withRunContext } from './run-context.ts';
import { checkOutputs, checkWritable, kubeconfigInputs } from './output-files.ts';
import { describeLoad, formatResult } from './print.ts';
import { readResult, writeResult } from './result-files.ts';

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
  yes?: boolean;
}

const DEFAULT_REPEATS = 3;

export async function run(options: Options, command: Command): Promise<ExitCode> {
  checkUsage(options);
  checkFiles(options);
  const { selector, out, allowWorkloads = false } = options;
  const earlier = options.sameLoadAs === undefined ? undefined : readResult(options.sameLoadAs).load;
  const profile = options.profile === undefined ? undefined : readExperiment(options.profile);

  const [first, second] = await withRunContext<[PressureResult, PressureResult?]>(
    options,
    async (runContext, cluster) => {
      const { client, context } = cluster;
      const chosen = await chooseNodes(client, selector, options.nodes, allowWorkloads);
      const describe = (): Promise<TestNode[]> => mapConcurrently(chosen, ({ name }) => describeNode(client, name));
      const load = earlier
        ? { ...earlier, repeats: options.repeats ?? earlier.repeats }
        : loadOf(options, await describe());

      const measure = async (path: string | undefined): Promise<PressureResult> => {
        await runContext.cordon.take(chosen);
        const [startedAt, nodes] = [new Date().toISOString(), await describe()];
        say(`Loading ${describeLoad({ load, nodes })}.`);
        // Applying a profile takes pods, and so does removing it.
        const measured = await runLoad(runContext, nodes, load, profile ? 'pods' : 'nothing');
        const result = { ...RESULT_HEADER, startedAt, context, load, nodes: measured };
        if (path !== undefined) say(`Wrote ${writeResult(path, result)}.`);
        return result;
      };
      if (!profile) return [await measure(out)];
      const terms = {
        profile,
        nodes: chosen,
        expireAfterMs: options.expireAfter,
        install: chosenImage(command),
        signal: runContext.signal,
        cordon: runContext.cordon,
        reportLeftover: runContext.reportLeftover,
        allowWorkloads,
        yes: options.yes,
      };
      return runExperiment(cluster, terms, (side) => measure(side === 'before' ? baselinePath(out) : out));
    },
  );
  if (second) return giveVerdict(first, second, options);
  if (options.output === 'json') printJson(first);
  else process.stdout.write(formatResult(first));
  if (wasCutShort(first)) throw new Failure('the run ended before its last repeat');
  return EXIT.ok;
}

function baselinePath(out: string | undefined): string | undefined {
  return out?.replace(/(\.json)?$/, '.before.json');
}

function checkUsage({ selector, load, sameLoadAs, profile, html, failOn, ramp, duration, expireAfter }: Options): void {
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
}

function checkFiles(options: Options): void {
  const { out, html, profile, sameLoadAs } = options;
  const baseline = profile === undefined ? undefined : baselinePath(out);
  const outputs = { '--out': out, 'the baseline of --out': baseline, '--html': html };
  for (const path of Object.values(outputs)) checkWritable(path);
  checkOutputs(outputs, [['--same-load-as', sameLoadAs], ['--profile', profile], ...kubeconfigInputs(options)], {
    prints: true,
  });
}

function loadOf(options: Options, nodes: readonly TestNode[]): Load {
  const { pods, ramp, duration, repeats = DEFAULT_REPEATS } = options;
  const kind = options.load!;
  const size = options.size ?? DEFAULT_SIZES[kind];
  const amount = amountOf(size, kind, nodes);
  if (typeof amount === 'string') throw new Failure(amount, EXIT.usage);
  return { kind, size, amount, pods, rampSeconds: ramp / 1000, durationSeconds: duration / 1000, repeats };
}
