// `cri execute` with no ClusterLoader2.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { RESULT_HEADER } from '../../core/pressure/result.ts';
import { scenarioFiles, TEST_NAME } from '../../core/pressure/scenario-report.ts';
import { readScenario, type Scenario } from '../../core/pressure/scenario.ts';
import { TEST_NODE_SELECTOR } from '../../core/pressure/telescope/node-share.ts';
import { plural, reasonOf } from '../../core/values/wording.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { ScenarioRun } from '../../pressure/scenario.ts';
import { chooseNodes, describeNode } from '../../pressure/test-nodes.ts';
import type { ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { readText } from '../common/read-paths.ts';
import { replaceFile } from '../common/replace-file.ts';
import { say } from '../common/terminal.ts';
import { onBench } from '../pressure/on-bench.ts';
import { formatResult } from '../pressure/print.ts';
import { writeResult } from '../pressure/result-files.ts';

interface ScenarioOptions extends ClusterFlags {
  overrideFile: string;
  reportDir: string;
  image: string;
  stepMs: number;
  scrapeKubelets: boolean;
  allowWorkloads: boolean;
}

const RESULT_FILE = 'nodetailor-result.json';

export function runScenario(options: ScenarioOptions): Promise<ExitCode> {
  const { reportDir, stepMs } = options;
  const scenario = loadScenario(options.overrideFile);
  clearReports(reportDir);
  return onBench(options, options.image, async (bench, cluster) => {
    const { kind, amount, podsPerNode: pods, steps, nodesPerStep, repeats } = scenario;
    const chosen = await chooseNodes(bench.client, TEST_NODE_SELECTOR, steps * nodesPerStep, options.allowWorkloads);
    const nodes = await mapConcurrently(chosen, ({ name }) => describeNode(bench.client, name));
    const startedAt = new Date().toISOString();
    const run = new ScenarioRun(bench, scenario, nodes, options);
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
    const result = { ...RESULT_HEADER, startedAt, context: cluster.context, load, nodes: run.results };
    writeResult(join(reportDir, RESULT_FILE), result);
    process.stdout.write(formatResult(result));

    const failures = run.record.cases.filter(({ failure }) => failure !== undefined).length;
    if (failures > 0) throw new Failure(`${plural(failures, 'step')} failed. The reports are in ${reportDir}.`);
    say(`Every step passed. The reports are in ${reportDir}.`);
    return EXIT.ok;
  });
}

function loadScenario(path: string): Scenario {
  if (!existsSync(path)) {
    throw new Failure(`cannot read ${path}: there is no such file. "cri override" writes it`, EXIT.usage);
  }
  const scenario = readScenario(readText(path));
  if (Array.isArray(scenario)) throw new Failure(`${path} cannot be run: ${scenario.join('; ')}`);
  return scenario;
}

/** `collect` would take an earlier run's reports for this one's, so they move into a folder of their own. */
function clearReports(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    const isReport = (name: string): boolean =>
      name === 'junit.xml' || name === RESULT_FILE || (name.includes(`_${TEST_NAME}_`) && name.endsWith('.json'));
    const earlier = readdirSync(folder).filter(isReport);
    if (earlier.length === 0) return;
    const aside = mkdtempSync(join(folder, 'earlier-'));
    for (const name of earlier) renameSync(join(folder, name), join(aside, name));
    say(`Moved the reports of an earlier run to ${aside}.`);
  } catch (error) {
    throw new Failure(`cannot write into ${folder}: ${reasonOf(error)}`, EXIT.usage);
  }
}
