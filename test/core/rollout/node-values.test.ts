import { expect, it } from 'vitest';
import { formatValues } from '../../../src/cli/rollout/print-values.ts';
import { KEEPS_LABELS_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { nodeValues } from '../../../src/core/rollout/report/node-values.ts';
import { viewOf } from '../../../src/core/rollout/objects.ts';
import { nextValueRecord, storeValueRecord } from '../../../src/core/rollout/report/value-record.ts';

const NAME = 'sysctls.vm.swappiness';
const AT = '2026-01-02T03:04:05.678Z';
const SPECS: Record<string, object> = {
  team: { sysctls: { 'vm.swappiness': '10' } },
  base: { priority: 1, sysctls: { 'vm.swappiness': '1' } },
  security: { priority: 5, sysctls: { 'vm.swappiness': '1' } },
};

function story({ specs = SPECS, node = {}, spec = {}, status = {}, agent = {}, entry = {}, hash = 'h' }: any = {}) {
  const nodeInfo = { kubeletVersion: 'v1.34.3', bootID: 'b' };
  const view = viewOf({ metadata: {} as any, status: { conditions: [{ type: 'Ready', status: 'True' }], nodeInfo } });
  const profiles = Object.keys(specs).map((name) => ({ name, revision: name }));
  const metadata = { annotations: { [KEEPS_LABELS_ANNOTATION]: '' } };
  const revisions = new Map(
    profiles.map(({ name }, at) => [name, { metadata, revision: at + 1, data: { spec: specs[name] } }]),
  );
  const state: any = { spec, status: { applied: { hash: 'h', profiles }, bootID: 'b', ...status } };
  const entries = { [NAME]: { state: 'in-effect', original: '60', changedAt: AT, ...entry } };
  const report = { values: storeValueRecord({ hash, entries }) };
  return nodeValues({ ...view, ...node }, state, { revisions } as any, { report, isRunning: true, ...agent });
}

it('lists the winner, those that lose and those that agree', () => {
  expect(formatValues(story()).split('\n')).toEqual([
    '',
    'SETTING                IN EFFECT  PROFILE   REVISION  ORIGINAL  CHANGED',
    'sysctls.vm.swappiness  1          security  3         60        2026-01-02T03:04:05Z',
    '  overrides 10 of team, revision 1',
    '  also set by base, revision 2',
    '',
  ]);
});

it.each([
  ['not Ready', { node: { isReady: false } }],
  ['no agent', { agent: { isRunning: false } }],
  ['being changed', { spec: { turn: { id: 't' }, approved: { turn: 't' } } }],
  ['cannot read the node: why', { status: { trouble: 'why' } }],
  ['rebooted', { status: { bootID: 'earlier' } }],
  ['has not reported', { hash: 'another' }],
  ['has not reported', { agent: { report: undefined } }],
  ['has not reported', { agent: { report: { values: { hash: 'h', settings: '{' } } } }],
])('shows no value as in effect where it says: %s', (words, change) => {
  const { values, unknownBecause } = story(change);
  expect(unknownBecause).toContain(words);
  expect(values).toMatchObject([{ state: 'unknown', value: null, wanted: '1', profile: 'security' }]);
});

it("shows a drifted node's own value, with no control character", () => {
  const text = formatValues(story({ entry: { state: 'drifted', value: '\u001b[2J33' } }));
  expect(text).toContain('NOT in effect: the node has drifted from 1');
  expect(text).toContain('33');
  expect(text).not.toContain('\u001b');
});

it('reads labels and taints off the Node, with no agent', () => {
  const taints = [{ key: 't', value: 'v', effect: 'NoSchedule' }];
  const specs = { p: { labels: { a: 'gold', b: 'gold' }, taints, dedicatedTo: ['a.example/x'] } };
  const { values } = story({ specs, node: { labels: { a: 'gold', b: 'tin' }, taints }, agent: { isRunning: false } });
  expect(values.map(({ setting, state, value }) => [setting, state, value])).toEqual([
    ['dedicatedTo', 'drifted', []],
    ['labels.a', 'in-effect', 'gold'],
    ['labels.b', 'drifted', 'tin'],
    ['taints[t:NoSchedule]', 'in-effect', 'v'],
  ]);
});

it('takes the originals of labels from the record on the Node, also for node-labels', () => {
  const specs = { p: { labels: { a: 'gold', theirs: 'gold' }, kubelet: { flags: { 'node-labels': 'b=gold' } } } };
  const owned = { labels: { a: { value: 'gold', was: 'tin' }, b: { value: 'gold' } }, taints: {} };
  const { values } = story({ specs, node: { labels: { a: 'gold', b: 'gold', theirs: 'gold' }, owned } });
  expect(values).toMatchObject([
    { setting: 'labels.a', state: 'in-effect', original: 'tin' },
    { setting: 'labels.b', state: 'in-effect', original: null, isOriginalKnown: true },
    { setting: 'labels.theirs', state: 'in-effect', original: 'gold', changedAt: null },
  ]);
});

it('keeps the times through a look that fails, and dates the commit before it', () => {
  const inEffect = { state: 'in-effect' } as const;
  const earlier = { hash: 'a', entries: { x: { ...inEffect, changedAt: '1' }, y: { ...inEffect, changedAt: '1' } } };
  const commit = { revised: new Set(['y']), before: undefined };
  const unread = nextValueRecord(earlier, { hash: 'b', readings: undefined, commit, at: '2' });
  expect(unread.hash).toBeUndefined();
  const readings = new Map(['x', 'y'].map((name) => [name, inEffect]));
  const { entries } = nextValueRecord(unread, { hash: 'b', readings, at: '3' });
  expect(entries).toMatchObject({ x: { changedAt: '1' }, y: { changedAt: '2' } });
});
