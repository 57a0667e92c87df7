// What a report holds of containerd, and what `inspect` makes of it. The nodes are fakes.
import { describe, expect, it } from 'vitest';
import { formatInspection } from '../../../src/cli/inspect/print-inspection.ts';
import { assess } from '../../../src/core/change/assess.ts';
import { inspectionOf, type NodeFacts } from '../../../src/core/inspect/inspection.ts';
import { readReport } from '../../../src/core/rollout/report/report.ts';
import { profileOf } from '../../support/fake-host/index.ts';
import { cri, handler, keys, MAIN, PlainNode } from '../../support/plain-node.ts';
import { fakeNode } from '../../support/survey.ts';

const OURS = '/etc/containerd/certs.d';
const USUAL = `${cri('', 'sandbox_image = "pause:1"')}${handler('runc')}options.SystemdCgroup = true\n`;
const CONFIG_PATH = cri('.registry', `config_path = "${OURS}"`);

function seen(name: string, node?: PlainNode, version = '1.7.24'): NodeFacts {
  return {
    node: fakeNode(name, { nodeInfo: { containerRuntimeVersion: `containerd://${version}` } }),
    configz: { config: {} },
    inside: node && { source: 'agent', report: readReport(node.report())! },
  };
}
const inspect = (...nodes: NodeFacts[]) => inspectionOf('test', nodes, undefined);
const groupOf = (node: PlainNode) => inspect(seen('a', node)).containerd!.groups[0]!;

function give(node: PlainNode, spec: object): PlainNode {
  const observation = { labels: {}, allocatable: {}, isReady: true, pressures: [], pods: [] };
  node.commit(assess([profileOf(spec)], node.facts(), observation, 'possible').transaction);
  return node;
}

describe('a report', () => {
  it.each([
    cri('.registry.configs."a.example".auth', 'password = "MARKER"\nusername = "MARKER"\nidentitytoken = "MARKER"'),
    cri('.registry.auths."https://me:MARKER@a.example"', 'auth = "MARKER"'),
    cri('.registry.headers', 'X-Anything = ["MARKER"]'),
    cri('.registry.mirrors."quay.io"', 'endpoint = ["https://a.example/MARKER"]'),
    cri('.containerd.runtimes.vm.options', 'SecretAccessKey = "MARKER"\nUrl = "https://a.example?sig=MARKER"'),
    '[stream_processors.a]\nenv = ["A=MARKER"]\nargs = ["--key", "MARKER"]',
    '[[plugins."com.example.v1.a".hosts]]\ntoken = "MARKER"',
    '# MARKER',
    'password = "MARKER',
  ])('holds no credential of %s', (text) => {
    const reported = { containerd: { runtimes: { vm: { options: { Env: ['A=MARKER'], ApiToken: 'MARKER' } } } } };
    const startedWith = { [MAIN]: `version = 2\n${text.replaceAll('MARKER', 'OLDMARKER')}` };
    const report = new PlainNode({ text, reported, startedWith }).report();
    expect(readReport(report)!.containerd).toBeDefined();
    expect(JSON.stringify(report)).not.toContain('MARKER');
  });

  it('holds nothing of a file that came from a Secret, even after an edit', () => {
    const content = `version = 2\n${cri('', 'sandbox_image = "MARKER"')}`;
    const node = new PlainNode({ reported: { sandboxImage: 'MARKER' } });
    const file = { path: MAIN, content, contentFrom: { secretKeyRef: { name: 'a', key: 'a' } } };
    for (const edited of [content, `${content}enable_cdi = true\n`]) {
      give(node, { files: [file] }).rewrite(edited);
      expect(JSON.stringify(node.report())).not.toContain('MARKER');
      expect(groupOf(node).unknown).toContain('sandboxImage');
    }
  });

  it('holds each file once, and none past its limit', () => {
    const handlers = (count: number) => Array.from({ length: count }, (_, index) => handler(`h${index}`)).join('');
    const size = (node: PlainNode) => node.report().runningContainerd.length;
    const node = new PlainNode({ text: handlers(50) });
    const before = size(node);
    expect(size(give(node, keys(cri('', 'enable_cdi = true'))))).toBeLessThan(before + 200);
    expect(new PlainNode({ text: handlers(1000) }).report()).not.toHaveProperty('runningContainerd');
  });

  it('of 0.1.0 still opens', () => {
    const { runningContainerd: _new, ...rest } = new PlainNode({}).report();
    const report = readReport({ ...rest, containerd: { version: '1.6.20', configPath: '', hasInlineMirrors: false } });
    expect(report).toMatchObject({ machine: { runtime: 'containerd' }, containerd: undefined });
  });
});

describe('inspect', () => {
  it("shows the daemon's values, those of profiles, and how nodes differ", () => {
    const changed = give(new PlainNode({ text: USUAL + CONFIG_PATH }), keys(cri('', 'max_concurrent_downloads = 8')));
    const plain = () => new PlainNode({ text: USUAL, reported: { maxConcurrentDownloads: 3 } });
    const inspection = inspect(
      seen('a', plain()),
      seen('b', plain()),
      seen('c', changed),
      seen('d', undefined, '2.1.9'),
    );
    expect(inspection.containerd!.groups.map(({ nodes }) => nodes)).toEqual([['a', 'b'], ['c'], ['d']]);
    const text = formatInspection(inspection);
    expect(text).toMatch(
      /release +1.7.24 +a, b, c\n +2.1.9 +d\n +config_path +"" +a, b\n +\/etc\/containerd\/certs.d +c\n/,
    );
    expect(text).toMatch(
      /cgroup driver +systemd\n +snapshotter +unset\n +sandbox image +pause:1\n[^]*runtimes +runc\n/,
    );
    expect(text).toMatch(/max_concurrent_downloads +3 +a, b\n +8 \(by a profile\) +c\n/);
    expect(text).toContain('Only the release was read on d');
  });

  it.each([
    ['the daemon reports another', { reported: { registry: { configPath: '' } } }, ''],
    ['it started from another text', { startedWith: { [MAIN]: 'version = 2' } }, ''],
    ['nothing shows what it read', {}, undefined],
  ])("does not show an edited file's value where %s", (_name, daemon, configPath) => {
    const node = new PlainNode({ text: CONFIG_PATH, changedSinceStart: [MAIN], ...daemon });
    const { summary, unknown } = groupOf(node);
    expect([summary!.configPath, unknown!.includes('configPath')]).toEqual([configPath, configPath === undefined]);
    const inspection = inspect(seen('a', node));
    expect(JSON.stringify(inspection) + formatInspection(inspection)).not.toContain(OURS);
    expect(inspection.warnings).toEqual([{ node: 'a', reason: `${MAIN} changed after containerd started` }]);
  });
});

it('names the profile of each key, once the daemon runs with its value', () => {
  const [downloads, line] = ['max_concurrent_downloads = 8', 'max_container_log_line_size = 9000'];
  const specs = { low: keys(cri('', downloads)), high: { priority: 1, ...keys(cri('', line)) } };
  const revisions = new Map<string, any>(
    Object.entries(specs).map(([name, spec]) => [name, { metadata: {}, revision: 2, data: { spec } }]),
  );
  const configuration = { profiles: Object.keys(specs).map((name) => ({ name, revision: name })) };
  const state: any = { spec: { desired: configuration }, status: { applied: configuration } };
  const textFor = (node: PlainNode) =>
    formatInspection(inspectionOf('test', [{ ...seen('a', node), state }], undefined, revisions));

  const text = textFor(give(new PlainNode({ text: USUAL }), keys(cri('', `${downloads}\n${line}`))));
  expect(text).toMatch(/max_concurrent_downloads +8 \(profile low, revision 2\)/);
  expect(text).toMatch(/max_container_log_line_size +9000 \(profile high, revision 2\)/);
  expect(textFor(new PlainNode({ text: cri('', 'max_concurrent_downloads = 3') }))).not.toContain('(profile');
});
