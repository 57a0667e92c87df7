// What `plan` promises is what `decide` then does, on a seeded fake fleet with several profiles.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { profileOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { planNode, quickVerdict } from '../../../src/core/preview/plan-node.ts';
import { Predictor } from '../../../src/core/preview/predict.ts';
import { propose } from '../../../src/core/preview/proposal.ts';
import { readingOfConfigz } from '../../../src/core/inspect/reading.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { fakeNode } from '../../support/survey.ts';

/** Each profile has settings of its own, so only their taints compete. */
const PROFILES = {
  a: { sysctl: 'vm.swappiness', field: 'registryBurst', priority: 0 },
  m: { sysctl: 'vm.dirty_ratio', field: 'eventBurst', priority: 1 },
  z: { sysctl: 'vm.vfs_cache_pressure', field: 'kubeAPIBurst', priority: 0 },
};
const LABELS = { n01: { left: 'y' }, n02: { left: 'y', right: 'y' }, n03: { right: 'y' } };

const anyStep = fc.record({
  name: fc.constantFrom('a', 'm', 'z'),
  deletes: fc.boolean(),
  keeps: fc.boolean(),
  side: fc.constantFrom('left', 'right'),
  burst: fc.constantFrom(undefined, 200, 300),
  taint: fc.constantFrom(undefined, 'example.com/one', 'example.com/two'),
  drain: fc.constantFrom('Auto', 'Always'),
});

function specOf({ name, keeps, side, burst, taint, drain }, serial) {
  const { sysctl, field, priority } = PROFILES[name];
  return {
    nodeSelector: { matchLabels: { [side]: 'y' } },
    priority,
    sysctls: { [sysctl]: String(serial + 1) },
    ...(burst && { kubelet: { config: { [field]: burst } } }),
    ...(taint && { dedicatedTo: [taint] }),
    rollout: { drain, soak: '0s', canary: 0, maxUnavailable: '100%', ...(keeps && { deletionPolicy: 'Keep' }) },
  };
}

const appliedOn = (fleet, node) => fleet.states.get(node)?.status?.applied?.profiles ?? [];
const taintsOn = (fleet, node) => (fleet.nodes.get(node).spec.taints ?? []).map(({ key }) => key).sort();
const storedSpec = (fleet, { revision }) => fleet.revisions.get(revision).data.spec;
const configOf = (fleet, profiles) =>
  Object.assign({}, ...profiles.map((each) => storedSpec(fleet, each).kubelet?.config));

/** Two living profiles of one priority may not both set `dedicatedTo`. */
function conflicts(fleet, { name, taint }) {
  const rival = { a: 'z', z: 'a' }[name];
  return taint !== undefined && fleet.profiles.get(rival)?.spec.dedicatedTo !== undefined;
}

function planned(fleet, request) {
  const surveyed = [...fleet.fleet.nodes].map(([name, view]) => [name, { ...fakeNode(name), ...view }]);
  const { inputs } = propose(request, { ...fleet.fleet, nodes: new Map(surveyed) }, fleet.now);
  const predictor = new Predictor();
  return inputs.map((input) => {
    const reportWith = (config) => readingOfConfigz(input.node, config).report;
    const report = reportWith({});
    report.kubelet.running = reportWith(configOf(fleet, appliedOn(fleet, input.node.name))).kubelet.running;
    const facts = { source: 'agent', report };
    return quickVerdict(input, facts) ?? planNode(input, facts, { pods: [], budgets: [] }, predictor);
  });
}

function promised(plan, taints) {
  const says = (verb, key) => plan?.otherChanges.includes(`${verb} the taint ${key}:NoSchedule`);
  return {
    result: plan?.reason ?? plan?.result ?? 'unchanged',
    cost: plan?.cost,
    taints: ['example.com/one', 'example.com/two'].filter(
      (key) => says('add', key) || (taints.includes(key) && !says('remove', key)),
    ),
  };
}

/** Runs the rollout to its end, and gives each turn's cost. The fake agents restart for a kubelet setting only. */
function rollOut(fleet) {
  const costs = new Map();
  fleet.observer.approve = (node, turn) => costs.set(node, turn.cost);
  for (let round = 0; round < 16; round++) {
    fleet.control();
    for (const [node, state] of fleet.states) {
      const [has, wants] = [appliedOn(fleet, node), state.spec.desired.profiles].map((each) => configOf(fleet, each));
      fleet.behaviours.get(node).cost = JSON.stringify(has) === JSON.stringify(wants) ? 'none' : 'restart';
      fleet.act(node);
    }
    fleet.now += 5000;
  }
  expect(fleet.decide().actions).toEqual([]);
  return costs;
}

/** For each step and node, what the plan said and what the rollout did. */
function play(steps) {
  const fleet = new FakeRollout(3);
  for (const [node, labels] of Object.entries(LABELS)) Object.assign(fleet.nodes.get(node).metadata.labels, labels);
  return steps.flatMap((step, serial) => {
    const { name } = step;
    const deletes = step.deletes && fleet.profiles.has(name);
    if (!deletes && conflicts(fleet, step)) return [];
    const spec = specOf(step, serial);
    const request = deletes ? { put: [], remove: [name] } : { put: [profileOf({ name }, spec)], remove: [] };
    const plans = planned(fleet, request);
    const before = Object.keys(LABELS).map((node) => [node, taintsOn(fleet, node)]);
    if (deletes) fleet.remove(name);
    else fleet.put(spec, name);
    const costs = rollOut(fleet);
    return before.map(([node, oldTaints]) => {
      const taints = taintsOn(fleet, node);
      const hasChanged = costs.has(node) || taints.join() !== oldTaints.join();
      const plan = plans.find((each) => each.name === node);
      return {
        where: `step ${serial}, ${node}`,
        said: promised(plan, oldTaints),
        did: { result: hasChanged ? 'change' : 'unchanged', cost: costs.get(node), taints },
      };
    });
  });
}

const put = (name, rest = {}) => ({ name, side: 'left', drain: 'Auto', ...rest });
const remove = (name) => put(name, { deletes: true });
const TIE = [
  put('z', { keeps: true, taint: 'example.com/one' }),
  remove('z'),
  put('a', { keeps: true, taint: 'example.com/two' }),
];
const EXAMPLES = [
  [
    'a profile leaves a node that then has only kept ones',
    [put('a', { keeps: true }), remove('a'), put('m', { burst: 200 }), remove('m')],
    { result: 'change', cost: 'restart', taints: [] },
  ],
  ['a live profile ties with a kept one', TIE, { result: 'change', cost: 'none', taints: ['example.com/two'] }],
  [
    'the winner of such a tie is kept too, and the node changes again',
    [...TIE, remove('a'), put('m')],
    { result: 'change', cost: 'none', taints: ['example.com/two'] },
  ],
];

describe('plan and decide agree on which nodes change, their cost and their taints', () => {
  function expectAgreement(steps) {
    for (const { where, said, did } of play(steps)) expect(said, where).toEqual(did);
  }

  it('as profiles are applied, moved, deleted and kept', () => {
    fc.assert(fc.property(fc.array(anyStep, { minLength: 3, maxLength: 9 }), expectAgreement), {
      seed: Number(process.env.SEED ?? 5),
      numRuns: Number(process.env.CASES ?? 20),
      endOnFailure: true,
    });
  }, 300_000);

  it.each(EXAMPLES)('when %s', (_name, steps, lastOnFirstNode) => {
    expectAgreement(steps);
    expect(play(steps).findLast(({ where }) => where.endsWith('n01')).did).toEqual(lastOnFirstNode);
  });
});
