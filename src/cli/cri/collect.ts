// `cri collect`: turns a folder of test reports into Telescope's result records.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { NodeObject } from '../../core/rollout/objects.ts';
import { decodeText } from '../../core/formats/source.ts';
import { junitStatus } from '../../core/pressure/telescope/junit-status.ts';
import { TEST_NODE_SELECTOR } from '../../core/pressure/telescope/node-share.ts';
import {
  parseReportName,
  recordsOf,
  startupMetricLines,
  type RunFacts,
} from '../../core/pressure/telescope/records.ts';
import { compareText, isObject, parseJson } from '../../core/values/json.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { ApiError } from '../../kube/client.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { replaceFile } from '../common/replace-file.ts';
import { printable, say } from '../common/terminal.ts';
import { checkOutputs, kubeconfigInputs, startOf, type NamedPath } from '../pressure/output-files.ts';
import { isReport, refuseReport } from './report-folder.ts';

interface Options extends ClusterFlags {
  node_count?: number | '';
  max_pods?: number | '';
  repeats?: number | '';
  load_type: string;
  cl2_report_dir: string;
  cloud_info?: string;
  run_id?: string;
  run_url?: string;
  result_file: string;
  registry_info?: string;
  scrape_kubelets: boolean;
}

export async function run(options: Options): Promise<ExitCode> {
  const { cl2_report_dir: folder, result_file: resultFile } = options;
  const cloudInfo = cloudInfoOf(options);
  const files = reading(folder, () => readdirSync(folder)).sort(compareText);
  checkResultFile(options, files);
  // In the order of a record's keys.
  const facts: RunFacts = {
    timestamp: new Date().toISOString().replace(/\.\d+Z$/, 'Z'),
    node_count: numberOrNull(options.node_count),
    max_pods: numberOrNull(options.max_pods),
    churn_rate: numberOrNull(options.repeats),
    load_type: options.load_type,
    status: readReport(join(folder, 'junit.xml'), junitStatus).status,
    cloud_info: cloudInfo,
    run_id: options.run_id ?? null,
    run_url: options.run_url ?? null,
  };
  const lines = files.flatMap((file) => {
    const name = parseReportName(file);
    return name ? readReport(join(folder, file), (text) => recordsOf(text, name, facts)).lines : [];
  });

  replaceFile(resultFile, lines.join(''));
  if (lines.length === 0) say(printable(`warning: ${folder} holds no measurements`));
  say(printable(`Wrote ${resultFile}: ${lines.length} records with the status ${facts.status}.`));
  if (options.scrape_kubelets) await withCluster(options, logKubeletMetrics).catch(warnOfMissingMetrics);
  return EXIT.ok;
}

/** In the report folder, only the records of an earlier `collect` may be replaced: they can be made again. */
function checkResultFile(options: Options, files: readonly string[]): void {
  const { cl2_report_dir: folder, result_file: resultFile } = options;
  const mayBeReplaced = /^(\{\s*"timestamp"|$)/.test(startOf(resultFile));
  const reports = files
    .filter((file) => isReport(file) || !mayBeReplaced)
    .map((file): NamedPath => [`the report ${file}`, join(folder, file)]);
  checkOutputs({ '--result_file': resultFile }, [...reports, ...kubeconfigInputs(options)]);
  refuseReport('--result_file', resultFile);
}

function numberOrNull(value: number | '' | undefined): number | null {
  return typeof value === 'number' ? value : null;
}

function cloudInfoOf({ cloud_info: cloudText, registry_info: registryText }: Options): string | null {
  if (!registryText) return cloudText ?? null;
  const [cloud, registry] = [parseJson(cloudText || '{}'), parseJson(registryText)];
  if (registry === undefined) throw new Failure('--registry_info is not JSON', EXIT.usage);
  if (!isObject(cloud)) throw new Failure('with --registry_info, --cloud_info must be a JSON object', EXIT.usage);
  return JSON.stringify({ ...cloud, registry });
}

function reading<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new Failure(printable(`cannot read ${path}: ${reasonOf(error)}; nothing was written`));
  }
}

function readReport<T extends object>(path: string, parse: (text: string) => T | { fault: string }): T {
  const text = decodeText(reading(path, () => readFileSync(path)));
  const parsed = text === undefined ? { fault: 'is cut short or is not UTF-8 or UTF-16 text' } : parse(text);
  if ('fault' in parsed) throw new Failure(printable(`${path} ${parsed.fault}; nothing was written`));
  return parsed;
}

async function logKubeletMetrics({ client }: Cluster): Promise<void> {
  const nodes = await client.list<NodeObject>('/api/v1/nodes', { labelSelector: TEST_NODE_SELECTOR });
  if (nodes.length === 0) throw new Failure(`no node has the label ${TEST_NODE_SELECTOR}`);
  for (const { metadata } of nodes) {
    try {
      const metrics = await client.text('GET', `/api/v1/nodes/${metadata.name}/proxy/metrics`);
      // Azure Pipelines shows this prefix as a heading.
      say([`##[section]Kubelet metrics of ${metadata.name}`, ...startupMetricLines(metrics)].map(printable).join('\n'));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      say(printable(`warning: no kubelet metrics from ${metadata.name}: ${error.message}`));
    }
  }
}

function warnOfMissingMetrics(error: unknown): void {
  say(printable(`warning: no kubelet metrics: ${reasonOf(error)}`));
}
