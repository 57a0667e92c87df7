// Profiles that refer to Secrets, in the fake cluster.
import { beforeEach, describe, expect, it } from 'vitest';
import { decide } from '../../../src/core/rollout/decide.ts';
import { REREAD_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { plannedRevision } from '../../../src/core/rollout/revisions/planned-revision.ts';
import { isRolledOut } from '../../../src/core/rollout/status/profile-status.ts';
import { revisionRefOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { copiesForAgents, valuesOfCopy } from '../../../src/core/rollout/revisions/value-copies.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const file = (path = '/etc/example') => ({ path, contentFrom: { secretKeyRef: { name: 's', key: 'k' } } });
const spec = { files: [file()], rollout: { soak: '30s' } };

let cluster: FakeRollout;
const rotate = (k: string, more = {}) => cluster.sources.Secret.set('s', { type: 'Opaque', data: { k, ...more } });
const settle = () => cluster.run(120);
const copies = () => [...cluster.sources.Secret.keys()].filter((name) => name !== 's');
const valueIn = (copy: string) => Object.values(valuesOfCopy(cluster.sources.Secret.get(copy))).join();
const rollout = () => cluster.decide().budgets[0].rollout;
const withoutSecrets = () => decide({ ...cluster.fleet, sources: undefined }, cluster.now).budgets[0];

/** What each node has committed. */
function onNodes(): string[] {
  return [...cluster.states.values()].map(({ status }) =>
    valueIn(cluster.revisions.get(status?.applied?.profiles[0].revision)?.data.values.secret),
  );
}

beforeEach(() => {
  cluster = new FakeRollout(3);
  rotate('one');
  cluster.apply(spec);
  settle();
  cluster.turns.length = 0;
});

describe('a changed value', () => {
  it('reaches the canary first, and the rest after its soak', () => {
    rotate('two');
    cluster.run(30);
    expect(onNodes()).toEqual(['two', 'one', 'one']);
    settle();
    expect(onNodes()).toEqual(['two', 'two', 'two']);
    expect(cluster.profiles.get('p').status.goodRevisions).toEqual([1, 2]);
  });

  it('halts at the canary, while a joining node and a repair get the old one', () => {
    cluster.behaviours.get('n01')!.fails = true;
    rotate('bad');
    settle();
    cluster.addNode('n04');
    cluster.drift('n02');
    settle();
    expect(cluster.condition('Degraded').reason).toBe('Halted');
    expect([onNodes(), cluster.hasDrifted('n02')]).toEqual([['one', 'one', 'one', 'one'], false]);
  });

  it('leaves no trace of itself in a hash', () => {
    const other = new FakeRollout(3);
    other.sources.Secret.set('s', { type: 'Opaque', data: { k: 'another' } });
    other.apply(spec);
    other.run(120);
    const stored = ({ profiles, revisions, states }: FakeRollout) => [[...profiles], [...revisions], [...states]];
    expect(stored(other)).toEqual(stored(cluster));
  });

  it('does not inherit the plan that was confirmed for the value before it', () => {
    cluster.confirm({ n01: 'drain', n02: 'drain', n03: 'drain' });
    for (const behaviour of cluster.behaviours.values()) behaviour.cost = 'drain';
    rotate('two');
    settle();
    expect([cluster.condition('Degraded').reason, cluster.evicted]).toEqual(['CostNotConfirmed', []]);
  });

  it('is planned with the hash that the controller gives it', () => {
    rotate('two');
    const { revision } = plannedRevision(cluster.profiles.get('p'), cluster.fleet);
    cluster.control();
    expect(revisionRefOf(revision!)).toEqual(rollout().current);
  });

  it('is checked like content that is written in the profile', () => {
    cluster.apply({ files: [file('/etc/sysctl.d/99-x.conf')] });
    rotate('net.ipv4.ip_forward = 0\n');
    settle();
    expect([cluster.condition('Ready').reason, cluster.turns]).toEqual(['Invalid', []]);
  });
});

it('changes no node for another key, or for a wider selector', () => {
  rotate('one', { other: 'x' });
  settle();
  expect(cluster.revisions.size).toBe(1);
  cluster.apply({ ...spec, nodeSelector: { matchExpressions: [{ key: 'pool', operator: 'Exists' }] } });
  settle();
  expect([cluster.revisions.size, copies().length, cluster.turns]).toEqual([2, 1, []]);
});

describe('a missing Secret', () => {
  beforeEach(() => void cluster.sources.Secret.delete('s'));

  it('is named, also to whoever may not read Secrets, and touches no node', () => {
    cluster.apply({ files: [file('/etc/other')] });
    settle();
    const message = expect.stringContaining('The Secret s was not found');
    expect(cluster.condition('Ready')).toMatchObject({ status: 'False', reason: 'Invalid', message });
    expect(withoutSecrets().stop).toMatchObject({ reason: 'Invalid', message });
    expect([cluster.revisions.size, cluster.turns]).toEqual([1, []]);
  });

  it('changes nothing when it comes back as it was', () => {
    settle();
    rotate('one');
    settle();
    expect([cluster.condition('Ready').status, cluster.revisions.size, cluster.turns]).toEqual(['True', 1, []]);
  });

  it('holds up no joining node, repair or deletion, and the copies go too', () => {
    cluster.addNode('n04');
    cluster.drift('n02');
    settle();
    expect([onNodes(), cluster.hasDrifted('n02')]).toEqual([['one', 'one', 'one', 'one'], false]);
    cluster.remove();
    cluster.run(240);
    expect([cluster.profiles.size, cluster.isModified('n01'), copies()]).toEqual([0, false, []]);
  });

  it('is set aside by a rollback to the newest good revision', () => {
    settle();
    expect(cluster.rollback().revision).toBe(1);
    settle();
    expect([cluster.condition('Ready').status, cluster.turns]).toEqual(['True', []]);
    rotate('two');
    settle();
    expect(onNodes()).toEqual(['two', 'two', 'two']);
  });
});

describe('a rollback of a rotation', () => {
  beforeEach(() => {
    rotate('two');
    settle().rollback();
    settle();
  });

  it('brings the earlier value back, and says that it holds it', () => {
    expect([onNodes(), cluster.revisions.size]).toEqual([['one', 'one', 'one'], 3]);
    expect(cluster.condition('Ready')).toMatchObject({ status: 'True', message: expect.stringContaining('holds') });
    expect([isRolledOut(withoutSecrets()), withoutSecrets().rollout.holdsValues]).toEqual([true, true]);
  });

  it('ends when the Secret changes, and does not begin again', () => {
    for (const value of ['three', 'two']) {
      rotate(value);
      settle();
      expect([onNodes(), rollout().holdsValues]).toEqual([[value, value, value], false]);
    }
  });

  it('ends with no change to a node when the Secret is put back', () => {
    cluster.turns.length = 0;
    rotate('one');
    settle();
    expect([cluster.turns, rollout().holdsValues]).toEqual([[], false]);
  });

  it('ends when the profile is applied again', () => {
    cluster.apply(spec);
    expect(isRolledOut(withoutSecrets())).toBe(false);
    settle();
    expect(onNodes()).toEqual(['two', 'two', 'two']);
  });

  it('fails by name if the earlier values are gone', () => {
    rotate('three');
    settle();
    cluster.sources.Secret.delete(copies()[0]);
    cluster.rollback(1);
    settle();
    expect(cluster.condition('Ready').message).toContain('The values of revision 1 are no longer stored');
    expect(onNodes()).toEqual(['three', 'three', 'three']);
  });
});

it('goes further back with each rollback, whatever the Secret holds', () => {
  for (const value of ['two', 'three']) {
    rotate(value);
    settle();
  }
  for (const value of ['two', 'one']) {
    cluster.rollback();
    settle();
    expect(onNodes()).toEqual([value, value, value]);
  }
});

it('is not complete, for whoever may not read Secrets, until the controller has looked again', () => {
  rotate('two');
  cluster.put(spec, 'p', { [REREAD_ANNOTATION]: 'now' });
  do {
    expect(isRolledOut(withoutSecrets())).toBe(false);
    cluster.run(5);
  } while (onNodes().includes('one'));
  expect(isRolledOut(withoutSecrets())).toBe(true);
});

it('lets agents read only the values that nodes have or are to get', () => {
  rotate('two');
  cluster.run(30);
  expect(copiesForAgents(cluster.fleet, []).map(valueIn)).toEqual(['one', 'two']);
  settle();
  expect(copiesForAgents(cluster.fleet, []).map(valueIn)).toEqual(['two']);
});
