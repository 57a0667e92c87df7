import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseReportName } from '../src/core/pressure/telescope/records.ts';
import { CLI, cpuTimes, type Figure } from './measure.ts';

const SAMPLE = join(process.env.NODETAILOR_CONFORMANCE ?? '../shared/conformance', 'pressure/collect/report');

/** File contents by name. */
type Report = [name: string, text: string][];

export function benchCollect(): Figure[] {
  const report = existsSync(SAMPLE) ? readSample() : generateSample();
  const folder = mkdtempSync(join(tmpdir(), 'nt-'));
  try {
    const commands = [1, 10, 100].map((factor) => prepare(report, factor, join(folder, String(factor))));
    const [one, ten, hundred] = cpuTimes(commands, 5) as [number, number, number];
    return [
      { name: 'collect, 10 times the sample report / the sample', value: ten / one, unit: 'x', atMost: 10 },
      // Start-up is most of the sample's time, and could hide a worse growth.
      { name: 'collect, 100 times the sample report / 10 times', value: hundred / ten, unit: 'x', atMost: 10 },
      { name: 'collect, CPU for the sample report', value: one, unit: ' ms' },
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function readSample(): Report {
  return readdirSync(SAMPLE).map((name) => [name, readFileSync(join(SAMPLE, name), 'utf8')]);
}

function generateSample(): Report {
  console.error(`Generated a report of the sample's size: ${SAMPLE} is absent.`);
  const items = Array.from({ length: 262 }, (_, index) => ({
    Name: `node-${index}/kubelet`,
    CPU: index / 997,
    Mem: index * 1_048_573,
  }));
  return [
    ['junit.xml', '<testsuite failures="0" errors="0"></testsuite>'],
    ['ResourceUsageSummary_load_2026-01-01T00:00:00Z.json', JSON.stringify({ 50: items, 90: items, 99: items })],
  ];
}

/** Writes the report with every list `factor` times as long, and returns the command that collects it. */
function prepare(report: Report, factor: number, folder: string): string[] {
  const lengthen = (_key: string, value: unknown): unknown =>
    Array.isArray(value) ? Array.from({ length: factor }, () => value as unknown[]).flat() : value;
  mkdirSync(folder);
  for (const [name, text] of report) {
    const content = parseReportName(name) ? JSON.stringify(JSON.parse(text), lengthen, 2) : text;
    writeFileSync(join(folder, name), content);
  }
  return [process.execPath, CLI, 'cri', 'collect', '--cl2_report_dir', folder, '--result_file', `${folder}.jsonl`];
}
