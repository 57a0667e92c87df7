// Windows, zones, gates, holds, pauses and awaited pods together, on a seeded fake fleet with two profiles, while nodes,
// agents, writes and the controller fail.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Production, type Incident } from '../../support/fake-production.ts';
import { RULES, type RuleName } from '../../support/referee.ts';
import { sweep, sweepRows } from '../../support/sweep.ts';

const SEED = Number(process.env.SEED ?? 20);
const OFTEN: Incident['kind'][] = [
  'apply',
  'apply',
  'apply',
  'resume',
  'resume',
  'no window',
  'mend',
  'mend',
  'drift',
  'calm',
  'calm',
  'calm',
];
const KINDS = [...(Object.keys(new Production().incidents) as Incident['kind'][]), ...OFTEN];

const incident = fc.record({
  kind: fc.constantFrom(...KINDS),
  profile: fc.constantFrom<Incident['profile']>('p', 'p', 'p', 'q'),
  index: fc.nat(11),
  steps: fc.constantFrom(0, 1, 2, 3, 5, 8, 16),
});
const scenario = fc.record({
  incidents: fc.array(incident, { minLength: 15, maxLength: 30 }),
  luck: fc.infiniteStream(fc.nat(9)),
});
type Scenario = typeof scenario extends fc.Arbitrary<infer T> ? T : never;

function play({ incidents, luck }: Scenario, hidden?: RuleName): Production {
  const world = new Production(hidden);
  const first: Incident = { kind: 'apply', profile: 'p', index: 0 };
  world.incidents.apply(first);
  world.run(65);
  world.incidents.apply(first);
  for (const each of incidents) {
    world.happen(each);
    world.run(each.steps, () => luck.next().value > 0);
    if (world.referee.breaches.some(({ rule }) => rule === hidden)) break;
  }
  return world;
}

function unfinished({ fleet }: Production): string[] {
  return Object.entries(fleet.phases()).flatMap(([name, phase]) => (phase === 'Updated' ? [] : [name]));
}

function story({ log, fleet }: Production): string {
  const states = fleet
    .decide()
    .nodeStatuses.map(({ node, phase, message }) => `${node.metadata.name} ${phase} ${message}`);
  return [...log, ...states].join('\n');
}

function runUntil(world: Production, isOver: () => boolean): void {
  for (let round = 0; round < 30 && !isOver(); round++) world.run(10);
}

/** One node stays in the way at first, and must hold up no other. */
function finish(world: Production, obstacle: Incident): void {
  const { fleet } = world;
  for (const name of fleet.nodes.keys()) world.mend(name);
  for (const profile of ['p', 'q'] as const) {
    for (const kind of ['resume', 'no window', 'calm'] as const) world.happen({ kind, profile, index: 0 });
  }
  world.run(20);
  // A node that is sick after a change halts the rollout, so it has to have passed its gates before it falls sick.
  if (obstacle.kind === 'sickness') {
    world.happen({ kind: 'apply', profile: 'p', index: 0 });
    world.run(25);
    runUntil(world, () => fleet.phases().n01 === 'Updated');
  }
  world.happen(obstacle);
  for (const profile of ['p', 'q'] as const) world.happen({ kind: 'apply', profile, index: 0 });
  world.run(3);
  const others = () => unfinished(world).filter((name) => name !== 'n01');
  runUntil(world, () => others().length === 0);
  expect(others(), story(world)).toEqual([]);

  world.mend('n01');
  runUntil(world, () => unfinished(world).length === 0);
  world.run(6);
  expect(unfinished(world), story(world)).toEqual([]);
  expect([...fleet.nodes.values()].filter(({ spec }) => spec.unschedulable || spec.taints?.length > 0)).toEqual([]);
  expect(fleet.decide().actions, 'at rest').toEqual([]);
}

it('breaks no rule, and finishes once nothing is in the way', () => {
  const obstacles = fc.constantFrom<Incident['kind']>(
    'hold',
    'job',
    'down',
    'silence',
    'refusal',
    'sickness',
    'protected pod',
  );
  const costs = new Set<string>();
  const property = fc.property(scenario, obstacles, (played, kind) => {
    const world = play(played);
    expect(world.referee.breaches, story(world)).toEqual([]);
    for (const { turn } of world.referee.begun) costs.add(turn.cost);
    finish(world, { kind, profile: 'p', index: 0 });
    expect(world.referee.breaches, story(world)).toEqual([]);
  });
  fc.assert(property, { seed: SEED, numRuns: sweep(3, 40), endOnFailure: true });
  expect([...costs].sort()).toEqual(['drain', 'none', 'reboot', 'restart']);
}, 600_000);

it.each(sweepRows([...RULES]))(
  'finds a breach of the rule "%s" in a controller that does not know of it',
  (rule) => {
    const isKept = fc.property(scenario, (played) =>
      play(played, rule).referee.breaches.every((each) => each.rule !== rule),
    );
    const { failed, errorInstance } = fc.check(isKept, { seed: SEED, numRuns: 150, endOnFailure: true });
    expect([failed, String(errorInstance)]).toEqual([true, expect.stringContaining('returning false')]);
  },
  120_000,
);
