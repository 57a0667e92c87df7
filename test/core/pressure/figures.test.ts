// How recordings become figures. test/real/pressure.test.ts has real loads.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { evictionSignals, histogramsBetween, readCounters } from '../../../src/core/pressure/kubelet-metrics.ts';
import { amountOf } from '../../../src/core/pressure/load-size.ts';
import { failedToRun, PodLedger } from '../../../src/core/pressure/pod-ledger.ts';
import { parseResult } from '../../../src/core/pressure/result.ts';
import { scenarioFiles } from '../../../src/core/pressure/scenario-report.ts';
import { readScenario } from '../../../src/core/pressure/scenario.ts';
import { tally } from '../../../src/core/pressure/tally.ts';
import { nodetailor, scratch } from '../../support/run.ts';

const GIBI = 2 ** 30;
const STORED = 'test/data/pressure-result-1.json';

describe('a stored result', () => {
  it('of format 1 opens whole', () => {
    const text = readFileSync(STORED, 'utf8');
    expect(parseResult(text)).toEqual(JSON.parse(text));
  });

  it.each([
    [(text: string) => text.slice(0, 200), 'cut short'],
    [() => '{"kind":"Pod"}', 'not a result'],
    [(text: string) => text.replace(/"version": ?1/, '"version":2'), 'needs a newer nodetailor'],
    [(text: string) => text.replace('"samples"', '"x"'), 'damaged at nodes.0.repeats.0.samples'],
  ])('that is broken is named: %#', async (edit, message) => {
    const broken = `${scratch({ broken: edit(readFileSync(STORED, 'utf8')) })}/broken`;
    expect(await nodetailor(['pressure', 'compare', STORED, broken])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

describe('what became of a pod', () => {
  const killed = (reason: string) => [{ name: 'c', state: { terminated: { exitCode: 137, reason, finishedAt: 't' } } }];
  const evicted = (message: string) => ({
    phase: 'Failed',
    reason: 'Evicted',
    message,
    containerStatuses: killed('Error'),
  });
  it.each([
    [
      'load',
      evicted('The node was low on resource: memory. Threshold'),
      [{ type: 'eviction', signal: 'allocatableMemory.available' }],
    ],
    [
      'other',
      evicted('The node was low on resource: ephemeral-storage.'),
      [{ type: 'eviction', signal: 'nodefs.available' }],
    ],
    ['load', evicted('Pod was rejected: The node had condition: [DiskPressure].'), [{ type: 'rejection' }]],
    [
      'other',
      {
        phase: 'Succeeded',
        conditions: [
          { type: 'DisruptionTarget', reason: 'TerminationByKubelet', message: 'The node was low on resource: pids. ' },
        ],
      },
      [{ type: 'eviction', signal: 'pid.available' }],
    ],
    ['load', { phase: 'Failed', reason: 'OutOfpods' }, [{ type: 'rejection' }]],
    ['load', { phase: 'Failed', containerStatuses: killed('Error') }, [{ type: 'oom-kill' }]],
    ['other', { phase: 'Running', containerStatuses: killed('OOMKilled') }, [{ type: 'oom-kill' }]],
    ['other', { phase: 'Running', containerStatuses: killed('Error') }, []],
    ['load', { phase: 'Failed', reason: 'DeadlineExceeded', containerStatuses: killed('Error') }, []],
  ] as const)('a %s pod with %j', (role, status, expected) => {
    const ledger = new PodLedger();
    const pod = { metadata: { name: 'p', namespace: 'n', uid: 'u', resourceVersion: '1' }, status } as any;
    for (const at of [2000, 3000]) ledger.note(pod, role, at);
    expect(ledger.incidents(1000, ['allocatableMemory.available'])).toMatchObject(
      expected.map((each) => ({ ...each, at: 1 })),
    );
    expect(ledger.incidents(2500, [])).toEqual([]);
  });
});

it.each([
  [{ phase: 'Failed', reason: 'OutOfpods' }, true],
  [{ phase: 'Failed', containerStatuses: [{ name: 'c', state: { terminated: { exitCode: 1 } } }] }, true],
  [{ phase: 'Pending' }, true],
  [
    { phase: 'Failed', reason: 'Evicted', message: 'Pod was rejected: The node had condition: [MemoryPressure].' },
    false,
  ],
  [{ phase: 'Failed', containerStatuses: [{ name: 'c', state: { terminated: { exitCode: 137 } } }] }, false],
  [{ phase: 'Succeeded' }, false],
])('a load pod with %j failed to run: %s', (status, expected) => {
  const ledger = new PodLedger();
  ledger.note({ metadata: { name: 'p', namespace: 'n', uid: 'u', resourceVersion: '1' }, status }, 'load', 1);
  expect(failedToRun(ledger.pods[0]!)).toBe(expected);
});

describe('figures', () => {
  const quiet = {
    seconds: 100,
    loadSeconds: 60,
    samples: [],
    incidents: [],
    spans: [],
    histograms: [],
    startupSeconds: [],
    loadPodsFailed: 0,
    didBystanderSurvive: true,
  };

  it('are null with a reason, never zero, where nothing was measured', () => {
    const { figures, notMeasured } = tally({ ...quiet, withoutStatistics: 'forbidden' });
    expect(figures).toMatchObject({
      evictions: 0,
      kubeletRestarts: null,
      lowestMemoryAvailable: null,
      podStartupP50: null,
    });
    expect(Object.keys(notMeasured)).toEqual(Object.keys(figures).filter((name) => figures[name] === null));
  });

  it('count overlapping pressure once, and give no recovery time to a node that has not recovered', () => {
    const spans = [
      { type: 'MemoryPressure', from: 10, to: 70 },
      { type: 'DiskPressure', from: 50, to: 80 },
    ];
    expect(tally({ ...quiet, spans, withoutStatistics: undefined }).figures).toMatchObject({
      pressureSeconds: 70,
      recoverySeconds: 20,
    });
    const down = [{ type: 'NotReady', from: 55, to: 100 }];
    expect(tally({ ...quiet, spans: down, withoutStatistics: undefined }).figures).toMatchObject({
      nodeLost: 1,
      oomKills: null,
      bystanderLost: null,
      notReadySeconds: 45,
      recoverySeconds: null,
    });
  });

  it("take a kubelet's histograms over the run alone", () => {
    const name = 'kubelet_runtime_operations_duration_seconds';
    const metrics = (one: number, two: number, all: number) =>
      readCounters(
        Object.entries({ 1: one, 2: two, '+Inf': all })
          .map(([le, count]) => `${name}_bucket{operation_type="start",le="${le}"} ${count}\n`)
          .join('') +
          `${name}_sum{operation_type="start"} ${all}\nkubelet_evictions{eviction_signal="pid.available"} ${all}\nother 1\n`,
      );
    const [before, after] = [metrics(100, 100, 100), metrics(104, 109, 110)];
    expect(histogramsBetween(before, after)).toEqual([
      { name, operation: 'start', count: 10, sum: 10, p50: 1.2, p90: 2, p99: 2 },
    ]);
    expect(evictionSignals(before, after)).toEqual(['pid.available']);
    expect(evictionSignals(after, after)).toEqual([]);
    expect(histogramsBetween(after, after)).toEqual([]);
  });
});

it.each([
  ['50%', 'memory', 4 * GIBI],
  ['1500m', 'cpu', 1.5],
  ['90', 'memory', expect.stringContaining('next to nothing')],
  ['90', 'cpu', expect.stringContaining('more than 4 times')],
  ['50%', 'pids', expect.stringContaining('give --size as an amount')],
] as const)('the size %s of %s', (size, kind, amount) => {
  expect(
    amountOf(size, kind, [{ capacity: { memory: 16 * GIBI, cpu: 4 } }, { capacity: { memory: 8 * GIBI, cpu: 2 } }]),
  ).toEqual(amount);
});

it.each([
  ['--load memory', "required option '-l"],
  ['-l a', 'give --load'],
  ['-l a --load cpu --size lots', 'Write a share'],
  ['-l a --load cpu --out /no/such/folder/x', 'cannot write'],
  [`-l a --pods 2 --same-load-as ${STORED}`, 'cannot be used with'],
])('pressure run %s is refused before it reaches a cluster', async (args, message) => {
  expect(await nodetailor(['pressure', 'run', ...args.split(' ')], { env: { KUBECONFIG: '/dev/null' } })).toMatchObject(
    { status: 2, stderr: expect.stringContaining(message) },
  );
});

it('counts its own memory in a load, and ends by itself', () => {
  const report = `process.on('exit', () => console.log(/RssAnon:\\s*(\\d+)/.exec(require('fs').readFileSync('/proc/self/status', 'utf8'))[1]));`;
  const env = { LOAD: JSON.stringify({ kind: 'memory', amount: 64 * 2 ** 20, rampMs: 400, holdMs: 600 }) };
  const kibibytes = execFileSync(process.execPath, ['-e', report + readFileSync('dist/load.cjs', 'utf8')], {
    env,
    encoding: 'utf8',
  });
  expect(Math.abs(Number(kibibytes) / 1024 - 64)).toBeLessThan(3);
});

describe("Telescope's scenario", () => {
  it('names every fault of an override file', () => {
    expect(readScenario('CL2_LOAD_TYPE: cpu\nCL2_OS_TYPE: windows\nCL2_STEPS: 0\nCL2_REPEATS: 1\n')).toEqual(
      expect.arrayContaining([
        expect.stringContaining('Windows'),
        'CL2_STEPS has to be a whole number from 1',
        'CL2_OPERATION_TIMEOUT has to be a duration',
      ]),
    );
  });

  it('writes reports that collect reads, with a failure as text', async () => {
    const histogram = { name: 'kubelet_run_podsandbox_duration_seconds', count: 1, sum: 1, p50: 1, p90: 1, p99: 1 };
    const record = {
      pods: [{ createdAt: 0, startedAt: 1000, seenRunningAt: 1500 }],
      usage: new Map([['n/kubelet', { cpu: [0.1], memory: [5] }]]),
      histograms: [{ node: 'n', histogram }],
      cases: [{ name: 'a', seconds: 1, failure: '</failure> & "x"' }],
    };
    const cwd = scratch(scenarioFiles(record, '2030-01-01T00:00:00Z'));
    const args = '--node_count 1 --max_pods 1 --repeats 1 --cl2_report_dir . --result_file out';
    expect(await nodetailor(['cri', 'collect', ...args.split(' ')], { cwd })).toMatchObject({ status: 0 });
    const records = readFileSync(`${cwd}/out`, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(new Set(records.map(({ measurement, status }) => `${measurement} ${status}`))).toEqual(
      new Set(
        [
          'KubeletRunSandboxDuration',
          'PodStartupLatency_PodStartupLatency',
          'ResourceUsageSummary',
          'StatelessPodStartupLatency_PodStartupLatency',
        ].map((name) => `${name} failure`),
      ),
    );
  });
});
