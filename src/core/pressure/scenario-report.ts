// The report files that ClusterLoader2 would write for Telescope's test.
import { percentile } from './figures.ts';
import type { Histogram } from './result.ts';

export const TEST_NAME = 'resource-consumer';

/** In milliseconds. */
interface PodTimes {
  createdAt: number;
  /** By the node's clock, in whole seconds. */
  startedAt: number;
  seenRunningAt: number;
}

interface TestCase {
  name: string;
  seconds: number;
  failure?: string | undefined;
}

export interface ScenarioRecord {
  pods: PodTimes[];
  /** Cores and bytes over time, by `node/part` or `pod/container`. */
  usage: ReadonlyMap<string, { cpu: number[]; memory: number[] }>;
  /** Each node's, for each repeat; empty unless kubelets were to be scraped. */
  histograms: { node: string; histogram: Histogram }[];
  cases: TestCase[];
}

const OPERATIONS = 'kubelet_runtime_operations_duration_seconds';
const QUERIES: Readonly<Record<string, (histogram: Histogram) => boolean>> = {
  KubeletPodStartupSLIDuration: ({ name }) => name === 'kubelet_pod_start_sli_duration_seconds',
  KubeletPodStartupDuration: ({ name }) => name === 'kubelet_pod_start_duration_seconds',
  KubeletPodStartupTotalDuration: ({ name }) => name === 'kubelet_pod_start_total_duration_seconds',
  KubeletRuntimeOperationDurationWithoutPullImage: ({ name, operation }) =>
    name === OPERATIONS && operation !== 'pull_image',
  KubeletRuntimeOperationDurationWithPullImage: ({ name, operation }) =>
    name === OPERATIONS && operation === 'pull_image',
  KubeletRunSandboxDuration: ({ name }) => name === 'kubelet_run_podsandbox_duration_seconds',
};

/** The pods are pinned, so the phases that need a scheduler are left out, and not reported as zero. */
const PHASES: Readonly<Record<string, (pod: PodTimes) => number>> = {
  run_to_watch: ({ startedAt, seenRunningAt }) => Math.max(0, seenRunningAt - startedAt),
  pod_startup: ({ createdAt, seenRunningAt }) => seenRunningAt - createdAt,
};

/** By file name. `time` is such as `2025-05-03T17:16:07Z`. */
export function scenarioFiles(
  { pods, usage, histograms, cases }: ScenarioRecord,
  time: string,
): Record<string, string> {
  const reports: Record<string, object> = {};
  const latency = Object.entries(pods.length > 0 ? PHASES : {}).map(([Metric, of]) => {
    const [Perc50, Perc90, Perc99] = [0.5, 0.9, 0.99].map((share) => percentile(pods.map(of), share));
    return { data: { Perc50, Perc90, Perc99 }, unit: 'ms', labels: { Metric } };
  });
  for (const kind of ['', 'Stateless']) {
    reports[`${kind}PodStartupLatency_PodStartupLatency`] = { version: '1.0', dataItems: latency };
  }

  const usageAt = (share: number): object[] =>
    [...usage].map(([Name, { cpu, memory }]) => ({
      Name,
      CPU: percentile(cpu, share),
      Mem: percentile(memory, share),
    }));
  reports.ResourceUsageSummary = Object.fromEntries([50, 90, 99, 100].map((rank) => [rank, usageAt(rank / 100)]));

  for (const [query, isFor] of Object.entries(histograms.length > 0 ? QUERIES : {})) {
    const dataItems = histograms
      .filter(({ histogram }) => isFor(histogram))
      .map(({ node, histogram: { operation, sum, p50, p90, p99 } }) => ({
        data: { Perc50: p50, Perc90: p90, Perc99: p99, ...(operation && { Sum: sum }) },
        unit: 's',
        labels: { node, ...(operation && { operation_type: operation }) },
      }));
    reports[`GenericPrometheusQuery ${query}`] = { version: 'v1', dataItems };
  }
  const files = Object.entries(reports).map(
    ([name, report]) => [`${name}_${TEST_NAME}_${time}.json`, JSON.stringify(report, null, 2)] as const,
  );
  return { ...Object.fromEntries(files), 'junit.xml': junitOf(cases) };
}

function escapeXml(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ').replace(/[<>&"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

function junitOf(cases: readonly TestCase[]): string {
  const lines = cases.map(({ name, seconds, failure }) => {
    const body = failure === undefined ? '' : `<failure type="Failure">${escapeXml(failure)}</failure>`;
    return `  <testcase name="${escapeXml(`${TEST_NAME}: ${name}`)}" classname="nodetailor" time="${seconds.toFixed(3)}">${body}</testcase>\n`;
  });
  const failures = cases.filter(({ failure }) => failure !== undefined).length;
  const seconds = cases.reduce((total, each) => total + each.seconds, 0).toFixed(3);
  const suite = `<testsuite name="nodetailor" tests="${cases.length}" failures="${failures}" errors="0" time="${seconds}">`;
  return `<?xml version="1.0" encoding="UTF-8"?>\n${suite}\n${lines.join('')}</testsuite>\n`;
}
