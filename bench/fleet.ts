// The real controller against a real API server, with fake nodes and agents.
import type { FleetRun } from './fleet-run.ts';
import { hasLab, lab } from './lab.ts';
import type { Figure } from './measure.ts';

const [SMALL, LARGE] = [500, 5000];

function runWith(nodes: number): FleetRun {
  lab(['up', '0'], '', { LAB_API_ONLY: '1' });
  try {
    return JSON.parse(
      lab(['run', process.execPath, 'scripts/run.mjs', 'bench/fleet-run.ts', String(nodes)]),
    ) as FleetRun;
  } finally {
    lab(['down']);
  }
}

export function benchFleet(): Figure[] {
  if (!hasLab('Rollouts at scale')) return [];
  const [small, large] = [runWith(SMALL), runWith(LARGE)];
  const writesAtRest = [...small.writesAtRest, ...large.writesAtRest];
  for (const series of writesAtRest) console.error(`Written at rest: ${series}`);
  return [
    { name: `controller, ${SMALL} nodes: CPU time`, value: small.cpuSeconds, unit: ' s' },
    {
      name: `controller, ${LARGE} nodes: CPU time / that`,
      value: large.cpuSeconds / small.cpuSeconds,
      unit: 'x',
      atMost: 10,
    },
    { name: `controller, ${SMALL} nodes: peak memory`, value: small.peakMebibytes, unit: ' MiB' },
    { name: `controller, ${LARGE} nodes: peak memory`, value: large.peakMebibytes, unit: ' MiB', atMost: 192 },
    { name: `API writes for each of ${SMALL} nodes, first change`, value: small.writes / SMALL, unit: '', atMost: 12 },
    { name: `API writes for each of ${LARGE} nodes, first change`, value: large.writes / LARGE, unit: '', atMost: 12 },
    {
      name: "API writes at rest, but for the leader's lease",
      value: writesAtRest.length,
      unit: '',
      atMost: 0,
    },
    { name: `the rollout to ${LARGE} nodes`, value: large.rolloutSeconds, unit: ' s' },
    { name: `plan, ${LARGE} nodes`, value: large.planSeconds, unit: ' s' },
    { name: `kubectl get nodes,pods -A -o json, ${LARGE} nodes`, value: large.kubectlSeconds, unit: ' s' },
    { name: 'plan / that', value: large.planSeconds / large.kubectlSeconds, unit: 'x', atMost: 3 },
    { name: `inspect, ${LARGE} nodes`, value: large.inspectSeconds, unit: ' s' },
  ];
}
