// Turns ClusterLoader2's report files into Telescope's JSON Lines.
import { isObject, parseJson, type Json, type JsonObject } from '../../values/json.ts';
import type { RunStatus } from './junit-status.ts';

/** What a report's file name says. */
interface ReportName {
  measurement: string;
  group: string;
}

/** What every record of a run repeats. A flag that was not given is null. */
export interface RunFacts {
  timestamp: string;
  node_count: number | null;
  max_pods: number | null;
  churn_rate: number | null;
  load_type: string;
  status: RunStatus;
  cloud_info: string | null;
  run_id: string | null;
  run_url: string | null;
}

const USAGE_SUMMARY = 'ResourceUsageSummary';
const REPORT_NAMES = [
  /^((?:Stateful|Stateless)?PodStartupLatency_PodStartupLatency)_([^_]+)_.*\.json$/,
  /^(ResourceUsageSummary)_([^_]+)_.*\.json$/,
  // The name of a query may itself hold underscores.
  /^GenericPrometheusQuery[ _](.*[^_])_+([^_]+)_\d[\d-]+T.*\.json$/,
];

/** `undefined` for a file that gives no records. */
export function parseReportName(file: string): ReportName | undefined {
  for (const pattern of REPORT_NAMES) {
    const [, measurement, group] = pattern.exec(file) ?? [];
    if (measurement && group) return { measurement, group };
  }
  return undefined;
}

export function recordsOf(text: string, name: ReportName, facts: RunFacts): { lines: string[] } | { fault: string } {
  const report = parseJson(text);
  if (report === undefined) return { fault: 'is cut short or is not JSON' };
  if (!isObject(report)) return { fault: 'is not a JSON object' };

  const { cloud_info, run_id, run_url, ...leading } = facts;
  const { group, measurement } = name;
  const lines: string[] = [];
  for (const [percentile, items] of listsOf(report, measurement)) {
    // Go writes an empty list as null.
    if (items === null) continue;
    if (!Array.isArray(items)) return { fault: `has no list under ${JSON.stringify(percentile)}` };
    for (const data of items) {
      const record = { ...leading, group, measurement, percentile, data, cloud_info, run_id, run_url };
      lines.push(`${JSON.stringify(record)}\n`);
    }
  }
  return { lines };
}

function listsOf(report: JsonObject, measurement: string): [string, Json | undefined][] {
  return measurement === USAGE_SUMMARY ? Object.entries(report) : [['dataItems', report.dataItems]];
}

/** The lines of a kubelet's metrics that Telescope logs. */
export function startupMetricLines(metrics: string): string[] {
  return metrics.split('\n').filter((line) => /^kubelet_(pod_start|runtime_operations|run_podsandbox)/.test(line));
}
