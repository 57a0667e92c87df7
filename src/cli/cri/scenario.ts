// `cri execute` with no ClusterLoader2.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { RESULT_HEADER } from '../../core/pressure/result.ts';
import { scenarioFiles } from '../../core/pressure/scenario-report.ts';
import { readScenario, type Scenario } from '../../core/pressure/scenario.ts';
import { TEST_NODE_SELECTOR } from '../../core/pressure/telescope/node-share.ts';
import { plural } from '../../core/values/wording.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { ScenarioRun } from '../../pressure/scenario.ts';
import { chooseNodes, describeNode } from '../../pressure/test-nodes.ts';
import type { ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { readText } from '../common/read-paths.ts';
import { replaceFile } from '../common/replace-file.ts';
import { say } from '../common/terminal.ts';
import { withRunContext } from '../pressure/run-context.ts';
import { formatResult } from '../pressure/print.ts';
import { writeResult } from '../pressure/result-files.ts';
import { clearReports, RESULT_FILE } from './report-folder.ts';

interface ScenarioOptions extends ClusterFlags {
  overrideFile: string;
  reportDir: string;
  image: string;
  stepMs: number;
  scrapeKubelets: boolean;
  allowWorkloads: boolean;
}

export async function runScenario(options: ScenarioOptions): Promise<ExitCode> {
  const { reportDir, stepMs } = options;
  const scenario = loadScenario(options.overrideFile);
  clearReports(reportDir);
  const { result, failures } = await withRunContext(options, async (runContext, cluster) => {
    const { kind, amount, podsPerNode: pods, steps, nodesPerStep, repeats } = scenario;
    const chosen = await chooseNodes(
      runContext.client,
      TEST_NODE_SELECTOR,
      steps * nodesPerStep,
      options.allowWorkloads,
    );
    await runContext.cordon.take(chosen);
    const nodes = await mapConcurrently(chosen, ({ name }) => describeNode(runContext.client, name));
    const startedAt = new Date().toISOString();
    const run = new ScenarioRun(runContext, scenario, nodes, options);
    await run.run();

    const time = new Date().toISOString().replace(/\.\d+/, '');
    for (const [name, text] of Object.entries(scenarioFiles(run.record, time))) {
      replaceFile(join(reportDir, name), text);
    }
    const halfStep = stepMs / 2000;
    const load = {
      kind,
      size: `${pods} x ${scenario.request}`,
      amount: amount * pods,
      pods,
      rampSeconds: halfStep,
      durationSeconds: halfStep,
      repeats,
    };
    const measured = { ...RESULT_HEADER, startedAt, context: cluster.context, load, nodes: run.results };
    writeResult(join(reportDir, RESULT_FILE), measured);
    return { result: measured, failures: run.record.cases.filter(({ failure }) => failure !== undefined).length };
  });
  process.stdout.write(formatResult(result));
  if (failures > 0) throw new Failure(`${plural(failures, 'step')} failed. The reports are in ${reportDir}.`);
  say(`Every step passed. The reports are in ${reportDir}.`);
  return EXIT.ok;
}

function loadScenario(path: string): Scenario {
  if (!existsSync(path)) {
    throw new Failure(`cannot read ${path}: there is no such file. "cri override" writes it`, EXIT.usage);
  }
  const scenario = readScenario(readText(path));
  if (Array.isArray(scenario)) throw new Failure(`${path} cannot be run: ${scenario.join('; ')}`);
  return scenario;
}
