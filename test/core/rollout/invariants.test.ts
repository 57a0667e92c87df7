// What no sequence of events may bring about, on a seeded fake fleet with two profiles. The rules are restated here,
// from what each person did and saw, and not read from the annotations.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { isRepairTurn } from '../../../src/core/rollout/turn/turn-state.ts';
import { FakeRollout, type NodeBehaviour } from '../../support/fake-rollout.ts';
import { sweep } from '../../support/sweep.ts';

type Cost = NonNullable<NodeBehaviour['cost']>;
const COSTS: Cost[] = ['none', 'restart', 'drain'];
const NEEDED: Record<string, string> = { bare: 'evictUnmanagedPods', scratch: 'deleteEmptyDirData' };
const PACE = { soak: '0s', maxUnavailable: 2 };
const KINDS =
  'apply apply surprise kubectl fields rollback delete kubectl-delete drift unselect join join pod pod cost down up';

const rolloutFields = fc.record(
  {
    drain: fc.constantFrom('Auto', 'Always'),
    deleteEmptyDirData: fc.boolean(),
    evictUnmanagedPods: fc.boolean(),
  },
  { requiredKeys: [] },
);
const event = fc.record({
  kind: fc.constantFrom(...KINDS.split(' ')),
  profile: fc.constantFrom('p', 'p', 'p', 'q'),
  index: fc.nat(11),
  cost: fc.constantFrom<Cost>('none', 'restart', 'drain', 'drain'),
  pod: fc.constantFrom('web', 'bare', 'scratch', 'daemon'),
  fields: fc.oneof(fc.constant({}), rolloutFields),
  steps: fc.constantFrom(0, 1, 2, 4, 6, 20),
});
type Event = typeof event extends fc.Arbitrary<infer T> ? T : never;

class World {
  readonly fleet = new FakeRollout(3);
  /** For each change of a profile, the costs that its confirmed plans showed, by node. */
  private readonly shown = new Map<string, Map<string, Cost>>();
  private readonly drainsShown = new Set<string>();
  private readonly rolledBackFrom = new Set<string>();
  private readonly joiners = new Set<string>();
  private edits = 0;

  constructor(private readonly tally: Record<string, number>) {
    this.fleet.observer = {
      evict: (node, pod) => this.checkEviction(node, pod),
      approve: (node, turn) => this.checkApproval(node, turn),
    };
  }

  private count(what: string): void {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }

  private changeOf({ metadata, spec: { rollout: _rollout, ...spec } }: any): string {
    return JSON.stringify([metadata.uid, spec, metadata.deletionTimestamp !== undefined]);
  }

  /** The profiles whose content the node is about to change, or for a repair all that it has. */
  private moversOf(node: string): any[] {
    const { spec, status } = this.fleet.states.get(node);
    const contentIn = (profiles: any[] = [], name: string) => profiles.find((each) => each.name === name)?.content;
    const all = [...this.fleet.profiles.values()];
    const wanted = (name: string) => contentIn(spec.desired.profiles, name);
    const changed = all.filter(({ metadata: { name } }) => wanted(name) !== contentIn(status.applied?.profiles, name));
    return changed.length > 0 ? changed : all.filter(({ metadata }) => wanted(metadata.name));
  }

  private consents(profile: any, node: string): boolean {
    const change = this.changeOf(profile);
    const isShown = this.drainsShown.has(change) && (this.shown.get(change)?.get(node) ?? 'drain') === 'drain';
    return profile.spec.rollout.drain !== undefined || isShown;
  }

  private checkEviction(node: string, pod: any): void {
    const governing = this.moversOf(node);
    this.count(`evicted ${pod.kind}`);
    expect(pod.kind).not.toBe('daemon');
    expect(governing.length > 0 && governing.every((each) => this.consents(each, node)), 'evicted with consent').toBe(
      true,
    );
    const field = NEEDED[pod.kind];
    if (field) {
      expect(
        governing.every(({ spec }) => spec.rollout[field]),
        'lost with its field',
      ).toBe(true);
    }
    expect(this.fleet.states.get(node).spec.turn.skips, 'evicted in its turn').not.toBe('joining');
  }

  private checkApproval(node: string, turn: any): void {
    const workloads = this.fleet.pods.get(node)!.filter(({ kind }) => kind !== 'daemon');
    this.count(turn.skips === 'joining' ? 'joined' : `approved ${turn.cost}`);
    if (turn.skips === 'joining' || turn.cost === 'drain') expect(workloads, 'no workloads').toEqual([]);
    if (this.joiners.has(node) && !this.fleet.states.get(node).status.applied) return;
    for (const profile of this.moversOf(node)) {
      if (this.consents(profile, node)) continue;
      const costs = [...(this.shown.get(this.changeOf(profile))?.values() ?? ['restart'])];
      const isOver =
        !profile.metadata.deletionTimestamp && profile.status.goodRevisions.includes(profile.status.revision);
      // A repair of drift, under a revision that waits, is no part of that revision's plan.
      const allowed =
        isOver || isRepairTurn(turn) || costs.some((cost) => cost !== 'none') ? ['none', 'restart'] : ['none'];
      expect(allowed, 'costs what its plan showed').toContain(turn.cost);
    }
  }

  private confirm(name: string): void {
    const costs = Object.fromEntries(
      [...this.fleet.nodes.keys()].map((node) => [node, this.fleet.behaviours.get(node)!.cost ?? 'restart']),
    );
    const change = this.changeOf(this.fleet.profiles.get(name));
    const earlier = [...(this.shown.get(change)?.values() ?? [])];
    // An earlier plan of the same change still counts for a restart.
    const kept: [string, Cost][] = earlier.some((cost) => cost !== 'none') ? [['earlier', 'restart']] : [];
    this.shown.set(change, new Map([...kept, ...Object.entries(costs)]));
    if (Object.values(costs).includes('drain')) this.drainsShown.add(change);
    this.fleet.confirm(costs, name);
  }

  private rollBack(name: string): void {
    const left = this.changeOf(this.fleet.profiles.get(name));
    if (!this.fleet.rollback(undefined, name)) return;
    const reached = this.changeOf(this.fleet.profiles.get(name));
    this.count('rolled back');
    expect([...this.rolledBackFrom], 'never returns').not.toContain(reached);
    if (left !== reached) this.rolledBackFrom.add(left);
    this.confirm(name);
  }

  happen({ kind, profile: name, index, cost, pod, fields }: Event): void {
    const { fleet } = this;
    const node = [...fleet.nodes.keys()][index % fleet.nodes.size]!;
    const stored = fleet.profiles.get(name);
    const isLive = stored && !stored.metadata.deletionTimestamp;
    const rollout = { ...PACE, ...fields };
    const fresh = () => ({ sysctls: { [`vm.${name}`]: String(++this.edits) }, rollout });
    const effects: Record<string, () => unknown> = {
      apply: () => (!stored || isLive) && [fleet.apply(fresh(), name), this.confirm(name)],
      // Somebody changes a node between the plan and its turn.
      surprise: () => {
        for (const behaviour of fleet.behaviours.values()) behaviour.cost = index % 2 ? 'none' : 'restart';
        effects.apply!();
        effects.cost!();
      },
      kubectl: () => (!stored || isLive) && fleet.put(fresh(), name),
      fields: () => stored && fleet.put({ ...stored.spec, rollout }, name),
      rollback: () => isLive && this.rollBack(name),
      delete: () => stored && [fleet.remove(name), this.confirm(name)],
      'kubectl-delete': () => isLive && fleet.remove(name),
      drift: () => fleet.isModified(node) && fleet.drift(node),
      unselect: () => delete fleet.nodes.get(node).metadata.labels.pool,
      join: () => {
        const joiner = `new${this.joiners.size}`;
        this.joiners.add(joiner);
        fleet.addNode(joiner, { cost });
        fleet.addPod(joiner, index % 2 ? pod : 'daemon');
      },
      pod: () => fleet.addPod(node, pod),
      cost: () => (fleet.behaviours.get(node)!.cost = cost),
      down: () => fleet.setReady(node, false),
      up: () => fleet.setReady(node, true),
    };
    effects[kind]!();
  }

  /** The ways forward that the messages name must lead to the end. */
  finish(): void {
    const { fleet } = this;
    const rollout = {
      ...PACE,
      maxUnavailable: '100%',
      drain: 'Auto',
      deleteEmptyDirData: true,
      evictUnmanagedPods: true,
    };
    for (const [name, { spec }] of fleet.profiles) fleet.put({ ...spec, rollout }, name);
    for (const name of fleet.nodes.keys()) fleet.setReady(name, true);
    fleet.run(300);
    expect(Object.values(fleet.phases()).filter((phase) => phase !== 'Updated')).toEqual([]);
    expect([...fleet.nodes.values()].filter(({ spec }) => spec.unschedulable)).toEqual([]);
  }
}

it('evicts only with consent, loses data only with its field, and costs no more than was shown', () => {
  const tally: Record<string, number> = {};
  const scenario = fc.record({
    costs: fc.array(fc.constantFrom(...COSTS), { minLength: 3, maxLength: 3 }),
    events: fc.array(event, { minLength: 10, maxLength: 25 }),
    luck: fc.infiniteStream(fc.nat(9)),
  });
  const property = fc.property(scenario, ({ costs, events, luck }) => {
    const world = new World(tally);
    const { fleet } = world;
    for (let revision = 1; revision <= 2; revision++) {
      world.happen({ ...events[0]!, kind: 'apply', profile: 'p', fields: {} });
      fleet.run(60);
    }
    for (const [index, behaviour] of [...fleet.behaviours.values()].entries()) behaviour.cost = costs[index]!;
    for (const each of events) {
      world.happen(each);
      for (let step = 0; step < each.steps; step++) {
        fleet.control(() => luck.next().value > 0);
        for (const name of fleet.nodes.keys()) if (luck.next().value > 0) fleet.act(name);
        fleet.now += 5000;
      }
    }
    const beforeTheEnd = { ...tally };
    world.finish();
    Object.assign(tally, Object.fromEntries(Object.keys(tally).map((key) => [key, beforeTheEnd[key] ?? 0])));
  });
  const numRuns = sweep(25, 100);
  fc.assert(property, {
    seed: Number(process.env.SEED ?? 5),
    numRuns,
    endOnFailure: true,
  });
  // A small sample does not reach every kind of event.
  if (numRuns < 100) return;
  const exercised = ['evicted web', 'evicted bare', 'evicted scratch', 'joined', 'approved drain', 'rolled back'];
  expect(exercised.filter((what) => !tally[what])).toEqual([]);
}, 120_000);
