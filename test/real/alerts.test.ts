// Debian's promtool tests the alert rules, on series that the controller's own metrics code exports for fake fleets.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Registry } from 'prom-client';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Metrics } from '../../src/cluster/controller/metrics.ts';
import { SITUATIONS, type Situation } from '../support/rollout-situations.ts';
import { run, scratch } from '../support/run.ts';
import { describeInFull } from './support/judges.ts';
import { debianProgram } from './support/programs.ts';

const RULES = resolve('gitops/alerts.yaml');
const ALERTS: any[] = parse(readFileSync(RULES, 'utf8')).groups[0].rules;
const STEP_MINUTES = 5;
const DAY = 24 * 60;

interface Stage {
  minutes: number;
  /** Absent while the replica does not lead. */
  situation?: Situation;
  /** What happens before each scrape. */
  each?: (metrics: Metrics) => void;
}

/** What Prometheus would store of one replica. */
async function scrape(pod: string, stages: Stage[]) {
  const registry = new Registry();
  const metrics = new Metrics(registry);
  const samples = new Map<string, string[]>();
  let step = 0;
  for (const { minutes, situation, each } of stages) {
    metrics.leader.set(situation ? 1 : 0);
    metrics.show(situation ? SITUATIONS[situation]().decide().budgets : []);
    for (const end = step + minutes / STEP_MINUTES; step < end; step++) {
      each?.(metrics);
      for (const [, name, labels, value] of (await registry.metrics()).matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)) {
        const series = `${name}{pod="${pod}",${labels ?? ''}}`;
        if (!samples.has(series)) samples.set(series, []);
        samples.get(series)![step] = value!;
      }
    }
  }
  return [...samples].map(([series, values]) => ({
    series,
    values: Array.from({ length: step }, (_, index) => values[index] ?? 'stale').join(' '),
  }));
}

const lasting = (situation: Situation, minutes: number, each?: Stage['each']): Stage => ({ situation, minutes, each });
const drift = (metrics: Metrics) => metrics.driftDetected.inc({ profile: 'p' });
const error = (metrics: Metrics) => metrics.errors.inc();

/** The stages of each replica, and all the alerts that fire at their end. */
const CASES: [string, Stage[][], string[]][] = [
  ['a fleet at rest', [[lasting('complete', 120)], [{ minutes: 120 }]], []],
  ['a long rollout', [[lasting('complete', 10), lasting('rolling out', DAY)]], []],
  ['a wait for a weekly window', [[lasting('complete', 2 * DAY), lasting('outside its window', 7 * DAY)]], []],
  ['a forgotten pause', [[lasting('paused', 8 * DAY + 30)]], ['RolloutUnfinished']],
  ['a halt', [[lasting('complete', 10), lasting('halted', 60)]], ['RolloutStalled']],
  ['a halt that was mended', [[lasting('halted', 60), lasting('complete', 5)]], []],
  [
    'a halt across a change of leader',
    [
      [lasting('halted', 30), { minutes: 5 }],
      [{ minutes: 30 }, lasting('halted', 5)],
    ],
    ['RolloutStalled'],
  ],
  ['a node that refuses', [[lasting('refused by one node, while the others go on', 40)]], ['ProfileDegraded']],
  ['replicas that do not lead', [[lasting('complete', 10), { minutes: 20 }], [{ minutes: 30 }]], ['HasNoLeader']],
  ['a controller that is not scraped', [], ['HasNoLeader']],
  ['drift that is not repaired', [[lasting('drifted outside its window', 70)]], ['NodesDrifted']],
  ['one drift', [[lasting('complete', 60), lasting('complete', 5, drift), lasting('complete', 10)]], []],
  ['repeated drift', [[lasting('complete', 60), lasting('complete', 30, drift)]], ['FrequentDrift']],
  ['one failed request', [[lasting('complete', 30), lasting('complete', 5, error), lasting('complete', 15)]], []],
  ['failing requests', [[lasting('complete', 40, error)]], ['RequestsFailing']],
];

describeInFull('the alert rules', 'tools', () => {
  let promtool = '';
  beforeAll(async () => {
    promtool = await debianProgram('prometheus', 'promtool');
  }, 600_000);

  it('are valid, and each fires in some case', async () => {
    expect(await run(promtool, ['check', 'rules', '--lint-fatal', RULES])).toMatchObject({ status: 0 });
    const fired = new Set(CASES.flatMap(([, , alerts]) => alerts).map((name) => `Nodetailor${name}`));
    expect(fired).toEqual(new Set(ALERTS.map(({ alert }) => alert)));
  });

  it.each(CASES)('are right about %s', async (_, replicas, firing) => {
    const series = await Promise.all(replicas.map((stages, index) => scrape(`controller-${index}`, stages)));
    const minutes = replicas[0]?.reduce((sum, stage) => sum + stage.minutes, 0) ?? 30;
    const expectations = ALERTS.map(({ alert, labels, annotations }) => {
      const text = JSON.stringify(annotations);
      const expected = {
        exp_labels: { ...labels, ...(text.includes('$labels.profile') && { profile: 'p' }) },
        exp_annotations: JSON.parse(text.replaceAll('{{ $labels.profile }}', 'p')),
      };
      const fires = firing.includes(alert.replace('Nodetailor', ''));
      return { eval_time: `${minutes - STEP_MINUTES}m`, alertname: alert, exp_alerts: fires ? [expected] : [] };
    });
    const interval = `${STEP_MINUTES}m`;
    const tests = [{ interval, input_series: series.flat(), alert_rule_test: expectations }];
    const cwd = scratch({ 'test.json': JSON.stringify({ rule_files: [RULES], evaluation_interval: interval, tests }) });
    const { status, stdout, stderr } = await run(promtool, ['test', 'rules', 'test.json'], { cwd });
    expect(status, stdout + stderr).toBe(0);
  });
});
