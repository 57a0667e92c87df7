import { describe, expect, it } from 'vitest';
import { compareResults } from '../../../src/core/pressure/compare.ts';
import { markup } from '../../../src/core/pressure/report/markup.ts';
import { reportPage } from '../../../src/core/pressure/report/page.ts';
import { amountScale, timeScale } from '../../../src/core/pressure/report/scales.ts';
import { parseResult, type PressureResult } from '../../../src/core/pressure/result.ts';
import { fakeResult, fakeResultNamed, GI, MI } from '../../support/fake-results.ts';

const HOSTILE = `"'></title></style></svg><script>alert(1)</script><img src=x onerror=alert(1)>&amp;`;

const pageOf = (before: PressureResult, after = fakeResult()) =>
  reportPage(before, after, compareResults(before, after));
const all = (page: string, pattern: RegExp) => [...page.matchAll(pattern)].map((match) => match[1]!);
const chartsOf = (page: string) => all(page, /<figure>(.*?)<\/figure>/gs);
const textOf = (source: string) =>
  source
    .replace(/<[^>]*>/g, ' ')
    .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(Number(code)))
    .replace(/\s+/g, ' ')
    .trim();
const rowOf = (page: string, label: string) =>
  all(page, /<tr>(.*?)<\/tr>/gs)
    .map(textOf)
    .find((row) => row.startsWith(label));

describe('markup', () => {
  it('escapes text, also in lists, and markup only once', () => {
    const page = markup`<p title="${`"'`}">${['<', markup`<b>${'&'}</b>`, false, undefined, 0]}</p>`;
    expect(page.toString()).toBe('<p title="&#34;&#39;">&#60;<b>&#38;</b>0</p>');
  });

  it('spells out characters that hide or reverse text', () => {
    expect(markup`${'a\u202eb\0'}`.toString()).toBe('a\\u202eb\\u0000');
  });
});

describe('the report page', () => {
  it('is tested with fakes that are valid results', () => {
    for (const result of [fakeResult(), fakeResultNamed(HOSTILE)]) {
      expect(parseResult(JSON.stringify(result))).toEqual(result);
    }
  });

  it('keeps hostile names as text', () => {
    const page = pageOf(fakeResultNamed(HOSTILE));
    const skeletonOf = (source: string) => all(source, /(<[^>]*>)/g).map((tag) => tag.replace(/"[^"]*"/g, ''));
    expect(skeletonOf(page)).toEqual(skeletonOf(pageOf(fakeResultNamed('A name'))));
    expect(textOf(page)).toContain(`eviction at 50s: ${HOSTILE}`);
  });

  it('loads nothing, and forbids it', () => {
    const page = pageOf(fakeResult());
    expect(page).not.toMatch(/<script|<link|<img|href|src=|url\(|@import|https?:|\son\w+=/i);
    expect(page).toContain(`http-equiv="Content-Security-Policy" content="default-src 'none';`);
  });

  it('gives the verdict, the change, its price and the figures in words', () => {
    const before = fakeResult({ figures: [{ oomKills: 2 }, { oomKills: 3 }, { oomKills: 5 }] });
    const after = fakeResult({
      kubeletConfig: { evictionHard: { 'memory.available': '500Mi' } },
      nodes: [{ allocatable: { memory: '7692Mi' } }],
    });
    const page = pageOf(before, after);
    expect(textOf(page)).toContain('Verdict: better Better in OOM kills.');
    expect(rowOf(page, 'evictionHard')).toMatch(/100Mi 500Mi$/);
    expect(rowOf(page, 'memory')).toBe('memory 8092Mi 7692Mi −400Mi (−4.9%)');
    expect(rowOf(page, 'OOM kills')).toBe('OOM kills 3 (2 to 5) 0 better');
    expect(rowOf(pageOf(after, before), 'OOM kills')).toBe('OOM kills 0 3 (2 to 5) worse');
  });

  it('shows what changed and its price before the charts', () => {
    const headings = all(pageOf(fakeResult()), /<h2>(.*?)<\/h2>/g);
    expect(headings.slice(0, 4)).toEqual(['What changed', 'Price in allocatable', 'Available memory', 'Figures']);
  });

  it('says why a figure was not measured, and shows no zero for it', () => {
    const page = pageOf(
      fakeResult({ figures: [{ oomKills: null }] }),
      fakeResult({ figures: [{}, { oomKills: null }] }),
    );
    const why = 'the kubelet did not report it';
    expect(rowOf(page, 'OOM kills')).toBe(`OOM kills not measured ${why} 0 not measured in 1 of 2 repeats: ${why}`);
  });

  it('shows both loads of runs that are not comparable, and judges no figure', () => {
    const page = pageOf(fakeResult({ load: { kind: 'disk' }, figures: [{ oomKills: 4 }] }));
    expect(textOf(page)).toContain('inconclusive The runs are not comparable: the load was disk, and then memory.');
    expect(textOf(page)).toMatch(/Load before disk, .* after memory, /);
    expect(page).not.toContain('class="change');
  });

  it('keeps the milliseconds of histograms, in a closed section', () => {
    const histograms = [{ name: 'relist', count: 10, sum: 0.05, p50: 0.004, p90: 0.009, p99: 1.2 }];
    const [section] = all(pageOf(fakeResult({ repeats: [{ histograms }] })), /<details>(.*)<\/details>/gs);
    expect(rowOf(section!, 'relist')).toBe(
      'relist 4ms / 9ms / 1.2s 10 observed, mean 5ms not measured nothing was observed',
    );
  });
});

describe('the charts', () => {
  it.each([
    ['memory', ['Available memory']],
    ['disk', ['Available disk', 'Available memory']],
    ['pids', ['Available PIDs', 'Available memory']],
    ['cpu', ['CPU in use, in cores', 'Available memory']],
  ] as const)('of a %s load are %j', (kind, titles) => {
    const result = fakeResult({ load: { kind } });
    expect(all(pageOf(result, result), /aria-label="([^"]*) over time on worker-1, after"/g)).toEqual(titles);
  });

  it('mark thresholds, incidents and spans', () => {
    const result = fakeResult({
      kubeletConfig: { evictionHard: { 'memory.available': '5%' }, evictionSoft: { 'memory.available': '1Gi' } },
      repeats: [
        {
          incidents: [
            { at: 40, type: 'eviction', pod: 'test/load-1', role: 'load', signal: 'memory.available' },
            { at: 50, type: 'oom-kill' },
            { at: 60, type: 'kubelet-restart' },
          ],
          spans: ['Load', 'NotReady', 'Unresponsive', 'MemoryPressure'].map((type) => ({ type, from: 30, to: 90 })),
        },
      ],
    });
    const [chart] = chartsOf(pageOf(result));
    expect(textOf(chart!)).toContain('soft 1024Mi hard 410Mi');
    expect(all(chart!, /<title>(.*?)<\/title>/g)).toEqual(
      expect.arrayContaining([
        'eviction at 40s: test/load-1, load pod, memory.available',
        'OOM kill at 50s',
        'kubelet restart at 60s',
        'NotReady from 30s to 90s',
        'Unresponsive from 30s to 90s',
        'MemoryPressure from 30s to 90s',
        'end of load at 90s',
      ]),
    );
  });

  it('share their scales', () => {
    const small = fakeResult({ repeats: [{ seconds: 30, samples: [{ at: 0, memoryAvailable: GI }] }] });
    const [before, after] = chartsOf(pageOf(small)).map((chart) => all(chart, /(<line class="(?:grid|axis)".*)/g));
    expect(before!.length).toBeGreaterThan(5);
    expect(before).toEqual(after);
  });

  it('leave a gap where the kubelet was silent, but none for a sample of other figures', () => {
    const samples = [0, 10, 20, 30, 40, 110].map((at) => (at === 20 ? { at } : { at, memoryAvailable: GI }));
    const [chart] = chartsOf(pageOf(fakeResult({ repeats: [{ samples }] })));
    const [path] = all(chart!, /class="trace" d="(.*?)"/g);
    expect(path!.replace(/[^ML]/g, '')).toBe('MLLLM');
    expect(chart!.match(/<circle/g)).toHaveLength(5);
  });

  it('say so when there are no samples or settings', () => {
    const empty = fakeResult({
      kubeletConfig: null,
      repeats: [{ seconds: 0, samples: [], spans: [], histograms: [] }],
    });
    const page = pageOf(empty, empty);
    expect(chartsOf(page)[0]).toMatch(/thresholds unknown.*not measured: no samples/s);
    expect(page).not.toMatch(/NaN|Infinity|undefined/);
  });

  it('put a node beside itself, and leave none out', () => {
    const named = (...names: string[]) => fakeResult({ nodes: names.map((name) => ({ name })) });
    const captions = all(pageOf(named('a', 'b'), named('b', 'c', 'd')), /<figcaption>(.*?)<\/figcaption>/g);
    expect(captions.map(textOf).join()).toBe('Before a,After c,Before b,After b,Before no further node,After d');
  });

  it('give most of their width to the load when recovery is long', () => {
    const scaleFor = (seconds: number) => timeScale(fakeResult({ repeats: [{ seconds }] }).nodes[0]!.repeats);
    expect(scaleFor(420).place(120)).toBeGreaterThan(0.6);
    expect(scaleFor(420).place(420)).toBe(1);
    expect(scaleFor(150).place(75)).toBe(0.5);
  });

  it('lift a low threshold off the axis, and are linear otherwise', () => {
    expect(amountScale([8 * GI], [100 * MI], 'bytes').place(100 * MI)).toBeGreaterThan(0.1);
    expect(amountScale([8 * GI], [GI], 'bytes').place(4 * GI)).toBe(0.5);
  });
});
