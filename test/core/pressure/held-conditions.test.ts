import { expect, it } from 'vitest';
import { compareResults } from '../../../src/core/pressure/compare.ts';
import { hasCauseGone, withoutInheritedPressure } from '../../../src/core/pressure/held-conditions.ts';
import { parseResult } from '../../../src/core/pressure/result.ts';
import { fakeResult, GI, MI } from '../../support/fake-results.ts';

const memory = (available: number) => ({ availableBytes: available, workingSetBytes: 8 * GI - available });
const disk = { availableBytes: 20 * GI, capacityBytes: 100 * GI, inodesFree: 10, inodes: 100 };
const NODE = {
  nodeName: 'a',
  memory: memory(GI),
  systemContainers: [{ name: 'pods', memory: memory(800 * MI) }],
  fs: disk,
  runtime: { imageFs: disk },
  rlimit: { maxpid: 1000, curproc: 800 },
};
const hard = (signal: string, threshold: string, rest = {}) => ({ evictionHard: { [signal]: threshold }, ...rest });

it.each<[string, string, any, object, boolean]>([
  ['MemoryPressure', 'above the threshold', hard('memory.available', '500Mi'), {}, true],
  ['MemoryPressure', 'above a percentage', hard('memory.available', '5%'), {}, true],
  ['MemoryPressure', 'below the threshold', hard('memory.available', '2Gi'), {}, false],
  ['MemoryPressure', 'with the pods below it', hard('memory.available', '900Mi'), {}, false],
  ['MemoryPressure', "without the pods' figure", hard('memory.available', '1Mi'), { systemContainers: [] }, false],
  ['MemoryPressure', 'without settings', null, {}, false],
  ['MemoryPressure', 'without a threshold to explain it', hard('pid.available', '1'), {}, false],
  [
    'MemoryPressure',
    'below a soft threshold',
    hard('memory.available', '1Mi', { evictionSoft: { 'memory.available': '2Gi' } }),
    {},
    false,
  ],
  [
    'MemoryPressure',
    'short of the minimum reclaim',
    hard('memory.available', '500Mi', { evictionMinimumReclaim: { 'memory.available': '500Mi' } }),
    {},
    false,
  ],
  ['DiskPressure', 'above the threshold', hard('nodefs.available', '10%'), {}, true],
  ['DiskPressure', 'with images below theirs', hard('imagefs.available', '25%'), {}, false],
  ['DiskPressure', 'short of inodes', hard('nodefs.inodesFree', '15%'), {}, false],
  ['PIDPressure', 'above the threshold', hard('pid.available', '10%'), {}, true],
  ['PIDPressure', 'below the threshold', hard('pid.available', '300'), {}, false],
  ['NotReady', 'with memory to spare', hard('memory.available', '1Mi'), {}, false],
])('judges the cause of %s %s', (condition, _, config, fields, hasGone) => {
  expect(hasCauseGone(condition, config, { node: { ...NODE, ...fields } })).toBe(hasGone);
});

it.each<[string, number, object, number[]]>([
  ['nothing', 0, { samples: [{ at: 5, memoryAvailable: GI }] }, []],
  ['a low sample', 0, { samples: [{ at: 30, memoryAvailable: 50 * MI }] }, [30]],
  ['an eviction', 0, { incidents: [{ at: 20, type: 'eviction', signal: 'allocatableMemory.available' }] }, [20]],
  ['an eviction for disk', 0, { incidents: [{ at: 20, type: 'eviction', signal: 'nodefs.available' }] }, []],
  ['an eviction after its end', 0, { incidents: [{ at: 70, type: 'eviction' }] }, []],
  ['its own start, if it arose in the repeat', 10, {}, [10]],
  ['the start, if it never ended and has no sign', 0, { seconds: 60 }, [0]],
])('counts MemoryPressure from %s', (_, from, signs, starts) => {
  const spans = [{ type: 'MemoryPressure', from, to: 60 }];
  const recorded = { seconds: 90, spans, samples: [], incidents: [], ...signs };
  expect(withoutInheritedPressure(fakeResult().nodes[0]!, recorded).map((span) => span.from)).toEqual(starts);
});

it('notes when only one run waited out its condition, and keeps the verdict', () => {
  const waited = fakeResult({ figures: [{ pressureSeconds: 330 }] });
  const short = fakeResult({ figures: [{ pressureSeconds: 40 }], repeats: [{ stillHeld: ['MemoryPressure'] }] });
  expect(parseResult(JSON.stringify(short))).toEqual(short);
  expect(compareResults(waited, short)).toMatchObject({ verdict: 'inconclusive', comparable: true });
  expect(compareResults(waited, short).notes.join()).toContain('Only some repeats waited');
  expect(compareResults(short, short).notes.join()).not.toContain('Only some repeats waited');
});
