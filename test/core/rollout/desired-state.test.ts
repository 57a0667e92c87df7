// How the revisions of kept and live profiles rank.
import { describe, expect, it } from 'vitest';
import { resolveRevisions } from '../../../src/core/rollout/desired-state.ts';

const ref = (name, rest = {}) => ({ name, revision: name, content: name, ...rest });
const resolve = (refs, priorities = {}) =>
  resolveRevisions(refs, (name) => (name === 'gone' ? undefined : { dedicatedTo: [name], priority: priorities[name] }));

describe('resolveRevisions', () => {
  it.each([
    ['a live profile beats a kept one', [ref('a'), ref('z', { kept: true, keptOrder: 9 })], {}, 'a'],
    ['the later kept beats the earlier', [ref('a', { kept: true, keptOrder: 1 }), ref('z', { kept: true })], {}, 'a'],
    ['a higher priority wins even if kept', [ref('a', { kept: true }), ref('z')], { a: 1 }, 'a'],
  ])('%s', (_name, refs, priorities, winner) => {
    const { profiles, marks } = resolve(refs, priorities);
    expect(profiles.at(-1).name).toBe(winner);
    expect(marks.dedications).toEqual([winner]);
    // Equal priorities that disagree would be refused as a conflict.
    expect(new Set(profiles.map(({ spec }) => spec.value.priority ?? 0)).size).toBe(2);
  });

  it('says when a revision is no longer stored', () => {
    expect(resolve([ref('a')]).isComplete).toBe(true);
    expect(resolve([ref('a'), ref('gone')]).isComplete).toBe(false);
  });
});
