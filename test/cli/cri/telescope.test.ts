import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { scenarioFiles } from '../../../src/core/pressure/scenario-report.ts';
import { junitStatus } from '../../../src/core/pressure/telescope/junit-status.ts';
import { parseMemoryKi, sizeWarnings } from '../../../src/core/pressure/telescope/node-share.ts';
import { parseReportName } from '../../../src/core/pressure/telescope/records.ts';
import { nodetailor, scratch } from '../../support/run.ts';
import { sweepRows } from '../../support/sweep.ts';
import { contentOf, fakeTestCluster, flags, pod, type FakeNodes } from '../../support/telescope.ts';
import { CONFORMANCE, describeWithUpstream, upstream } from '../../support/upstream.ts';

type Flags = Parameters<typeof flags>[0];

async function override(given: Flags = {}, nodes: FakeNodes = {}) {
  const { kubeconfig } = await fakeTestCluster(nodes);
  const file = join(scratch(), 'config/overrides.yaml');
  const usual = { node_count: 2, node_per_step: 1, max_pods: 10, repeats: 1, cl2_override_file: file, kubeconfig };
  const ran = await nodetailor(['cri', 'override', ...flags({ ...usual, ...given })]);
  const text = contentOf(file);
  return { ...ran, text, values: parse(text ?? '', { version: '1.1' }) };
}

const JUNIT = '<?xml version="1.0"?>\n<testsuite failures="0" errors="0"><testcase name="a > b"/></testsuite>';
const USAGE = 'ResourceUsageSummary_load_2026-01-02T03:04:05Z.json';
const REPORT = { 'junit.xml': JUNIT, [USAGE]: '{"99": [{"Name": "a/kubelet", "CPU": 0.5, "Mem": 7}], "50": null}' };

async function collect(files: Parameters<typeof scratch>[0], given: Flags = {}) {
  const cwd = scratch({ 'result.jsonl': 'earlier' });
  const usual = { cl2_report_dir: scratch(files), result_file: 'result.jsonl' };
  const ran = await nodetailor(['cri', 'collect', ...flags({ ...usual, ...given })], { cwd });
  expect(readdirSync(cwd)).toEqual(['result.jsonl']);
  const text = contentOf(join(cwd, 'result.jsonl'))!;
  return { ...ran, text, records: ran.status === 0 ? parseLines(text) : [] };
}

function parseLines(text: string) {
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

describeWithUpstream("Telescope's own output", () => {
  it('is matched by the 787 records, with their keys in order', async () => {
    const given = JSON.parse(upstream('pressure/collect/input.json'));
    const { records } = await collect({}, { ...given, cl2_report_dir: `${CONFORMANCE}/pressure/collect/report` });
    const comparable = (all: object[]) => all.map((record) => JSON.stringify({ ...record, timestamp: '' })).sort();
    expect(records).toHaveLength(787);
    expect(comparable(records)).toEqual(comparable(parseLines(upstream('pressure/collect/expected.jsonl'))));
    expect([...new Set(records.map(({ timestamp }) => timestamp))].join()).toMatch(/^[\d-]{10}T[\d:]{8}Z$/);
  });

  it('is matched by the override files, but for its off-by-one', async () => {
    const cases = JSON.parse(upstream('pressure/override-cases.json'));
    expect(cases).toHaveLength(7);
    for (const { name, args, node, expected } of cases) {
      const first = pod({ cpu: `${node.systemCpuMilli}m`, memory: `${node.systemMemoryKi}Ki` });
      const pods = [first, ...Array.from({ length: node.systemPodCount - 1 }, () => pod())];
      const allocatable = { cpu: node.allocatableCpu, memory: node.allocatableMemory };
      const exact = expected.replace(': 99999\n', ': 100000\n').replace(': 1023999\n', ': 1024000\n');
      expect((await override(args, { allocatable, pods })).text, name).toBe(exact);
    }
  });
});

describe('cri override', () => {
  it("reads any quantity, and counts the node's own pods that still run", async () => {
    const elsewhere = { namespace: 'default' };
    const annotations = { 'kubernetes.io/config.mirror': 'hash', 'kubernetes.io/config.source': 'file' };
    const pods = [
      pod({ cpu: '0.5', memory: '1Gi' }),
      pod({ cpu: '1' }, { ...elsewhere, ownerReferences: [{ kind: 'DaemonSet', controller: true }] }),
      pod({ memory: '1073741824' }, { ...elsewhere, annotations }),
      pod({ cpu: '100m' }, { namespace: 'nodetailor' }),
      pod({ cpu: '1' }, elsewhere),
      pod({ cpu: '1' }, {}, 'Succeeded'),
      pod({ cpu: '1' }, {}, 'Failed'),
    ];
    expect((await override({}, { pods })).values).toMatchObject({
      CL2_DEPLOYMENT_SIZE: 6,
      CL2_RESOURCE_CONSUME_CPU: 400,
      CL2_RESOURCE_CONSUME_MEMORY_KI: '996147Ki',
    });
  });

  it('takes an empty string as not given, and booleans in any spelling', async () => {
    const empty = { provider: '', load_type: '', host_network: '', operation_timeout: '', memory_request_override: '' };
    const { values } = await override({ ...empty, context: '', scale_enabled: 'YES', scrape_kubelets: 'False' });
    expect(values).toMatchObject({ CL2_LOAD_TYPE: 'memory', CL2_HOST_NETWORK: true, CL2_OPERATION_TIMEOUT: '2m' });
    expect(values).toMatchObject({ CL2_SCALE_ENABLED: true, CL2_SCRAPE_KUBELETS: false });
    expect(Object.keys(values)).not.toContain('CL2_PROVIDER');
  });

  it.each(['no', '1.10', '2026-01-02', 'a: b # c', 'x\nCL2_REPEATS: 9\n'])('keeps %j as text', async (provider) => {
    expect((await override({ provider })).values).toMatchObject({ CL2_PROVIDER: provider, CL2_REPEATS: 1 });
  });

  it('leaves ordinary values bare', async () => {
    const { text } = await override({ operation_timeout: '1m30s', registry_endpoint: '10.0.0.1:5000' });
    expect(text).toContain('CL2_OPERATION_TIMEOUT: 1m30s\n');
    expect(text).toContain('CL2_REGISTRY_ENDPOINT: 10.0.0.1:5000\n');
  });

  it('reads a memory request with any unit, and a bare number as Ki', () => {
    expect(['500', '1.5Gi', '128M'].map(parseMemoryKi)).toEqual([500n, 1_572_864n, 125_000n]);
    expect(['0', '-1Mi', '100m', '1.5', '1GB', 'Mi'].filter((text) => parseMemoryKi(text) !== undefined)).toEqual([]);
  });

  it('warns of nodes that differ in size, and writes the same file', async () => {
    const [alike, unlike] = await Promise.all([
      override(),
      override({}, { otherAllocatable: { cpu: '4', memory: '4Gi' } }),
    ]);
    expect(alike.stderr).not.toContain('warning');
    expect(unlike).toMatchObject({ status: 0, stdout: '', text: alike.text });
    expect(unlike.stderr).toMatch(
      /differ in size: allocatable memory 8192Mi on first, but 4096Mi on second\n.*sized for first/,
    );
  });

  it.each<[Record<string, string>, boolean]>([
    [{ cpu: '4000m', memory: '8100Mi', pods: '110' }, false],
    [{}, false],
    [{ cpu: '8' }, true],
    [{ memory: '7Gi' }, true],
    [{ pods: '30' }, true],
  ])('takes a node with %j for another size: %s', (allocatable, isOther) => {
    const first = { name: 'a', allocatable: { cpu: '4', memory: '8Gi', pods: '110' } };
    expect(sizeWarnings(first, [first, { name: 'b', allocatable }]).length > 0).toBe(isOther);
  });

  it('warns of a load that cannot fit', async () => {
    const allocatable = { cpu: '1', memory: '1Gi', pods: '8' };
    const { status, stderr } = await override({ memory_request_override: '1Gi' }, { allocatable });
    expect(status).toBe(0);
    expect(stderr).toMatch(/takes 8 pods.*\n.*too little for 10 pods/);
  });

  it.each(
    sweepRows<[string, number, Flags, FakeNodes?]>([
      ['--max_pods', 2, { max_pods: undefined }],
      ['--repeats', 2, { repeats: '' }],
      ['--node_count', 2, { node_count: '1.5' }],
      ['--cl2_override_file', 2, { cl2_override_file: '' }],
      ['--node_per_step', 2, { node_per_step: 0 }],
      ['--node_per_step 3 is above', 2, { node_per_step: 3 }],
      ['--load_type', 2, { load_type: 'disk' }],
      ['--host_network', 2, { host_network: 'maybe' }],
      ['--operation_timeout', 2, { operation_timeout: '120' }],
      ['--memory_request_override', 2, { memory_request_override: 'lots' }],
      ['no node has the label', 1, {}, { names: [] }],
      ['no allocatable', 1, {}, { allocatable: {} }],
      ['leaves no room', 1, { max_pods: 2 }, { pods: [pod(), pod()] }],
      ['too little memory', 1, {}, { pods: [pod({ memory: '9Gi' })] }],
      ['too little cpu', 1, { load_type: 'cpu' }, { pods: [pod({ cpu: '4' })] }],
      ['cannot write', 1, { cl2_override_file: scratch() }],
    ]),
  )('writes nothing and says "%s"', async (message, status, given, nodes) => {
    expect(await override(given, nodes)).toMatchObject({
      status,
      text: undefined,
      stderr: expect.stringContaining(message),
    });
  });
});

describe('cri collect', () => {
  it('ignores other files and empty lists, and writes null for a flag that is not given', async () => {
    const others = {
      'nodetailor-result.json': '{',
      'folder/file': '',
      'GenericPrometheusQuery Empty_load_2026-01-02T03:04:05Z.json': '{"dataItems": null}',
    };
    const { records } = await collect({ ...REPORT, ...others }, { max_pods: '', registry_info: '', cloud_info: '' });
    expect(records).toMatchObject([
      { node_count: null, max_pods: null, status: 'success', percentile: '99', cloud_info: '', run_id: null },
    ]);
  });

  it.each([
    ['GenericPrometheusQuery KubeletPodStartupDuration_load_2026-01-02T03:04:05Z.json', 'KubeletPodStartupDuration'],
    ['GenericPrometheusQuery_Two_Words_load_2026-01-02T03_04_05Z.json', 'Two_Words'],
  ])('reads the name %s', (file, measurement) => {
    expect(parseReportName(file)).toEqual({ measurement, group: 'load' });
  });

  it.each([
    ['<testsuite failures="0" errors="1"/>', 'failure'],
    ['<!-- <testsuite failures="0"> --><testsuite name=\' failures="0"\' failures = \'2\'/>', 'failure'],
    ['<testsuites failures="1"><testsuite failures="0"/><testsuite failures="1"/></testsuites>', 'failure'],
    ['<testsuite failures="0"><![CDATA[ </a> ]]></testsuite >', 'success'],
  ])('reads %s as %s', (xml, status) => {
    expect(junitStatus(xml)).toEqual({ status });
  });

  it('notices a junit.xml that is cut at any point', () => {
    for (let end = 0; end < JUNIT.length; end++) expect(junitStatus(JUNIT.slice(0, end))).toHaveProperty('fault');
  });

  it("reads the reports of nodetailor's own engine", async () => {
    const pods = [{ createdAt: 0, startedAt: 1000, seenRunningAt: 1500 }];
    const usage = new Map([['a/kubelet', { cpu: [0.5], memory: [7] }]]);
    const cases = [{ name: 'wait', seconds: 1, failure: '<late> & "lost"' }];
    const { records } = await collect(scenarioFiles({ pods, usage, histograms: [], cases }, '2026-01-02T03:04:05Z'));
    const shared = { status: 'failure', group: 'resource-consumer' };
    for (const fields of [
      { measurement: 'PodStartupLatency_PodStartupLatency', percentile: 'dataItems' },
      { measurement: 'ResourceUsageSummary', percentile: '99', data: { Name: 'a/kubelet', CPU: 0.5, Mem: 7 } },
    ]) {
      expect(records).toContainEqual(expect.objectContaining({ ...shared, ...fields }));
    }
  });

  it('reads files that Windows saved again', async () => {
    const files = { 'junit.xml': Buffer.from(`\uFEFF${JUNIT}`, 'utf16le'), [USAGE]: `\uFEFF${REPORT[USAGE]}\r\n` };
    expect((await collect(files)).records).toMatchObject([{ status: 'success', data: { Mem: 7 } }]);
  });

  it('puts the registry into the cloud information', async () => {
    const { records } = await collect(REPORT, { cloud_info: '{"cloud": "azure"}', registry_info: '{"sku": 1}' });
    expect(JSON.parse(records[0].cloud_info)).toEqual({ cloud: 'azure', registry: { sku: 1 } });
  });

  it('warns of a run without measurements', async () => {
    const ran = await collect({ 'junit.xml': JUNIT });
    expect(ran).toMatchObject({ status: 0, text: '', stderr: expect.stringContaining('holds no measurements') });
  });

  it.each(
    sweepRows<[string, number, Record<string, string>, Flags?]>([
      ['cannot read absent', 1, {}, { cl2_report_dir: 'absent' }],
      ['junit.xml: no such file', 1, { [USAGE]: '{}' }],
      ['junit.xml is cut short', 1, { ...REPORT, 'junit.xml': JUNIT.slice(0, -12) }],
      ['junit.xml has no testsuite', 1, { ...REPORT, 'junit.xml': '<testsuites/>' }],
      ['junit.xml has no whole number', 1, { ...REPORT, 'junit.xml': '<testsuite failures=""/>' }],
      [`${USAGE} is cut short`, 1, { ...REPORT, [USAGE]: '{"99": [' }],
      [`${USAGE} is not a JSON object`, 1, { ...REPORT, [USAGE]: '[]' }],
      [`${USAGE} has no list under "99"`, 1, { ...REPORT, [USAGE]: '{"99": 1}' }],
      ['--result_file', 2, REPORT, { result_file: undefined }],
      ['--registry_info is not JSON', 2, REPORT, { registry_info: '{' }],
      ['--cloud_info must be', 2, REPORT, { registry_info: '{}', cloud_info: 'aks' }],
    ]),
  )('writes nothing and says "%s"', async (message, status, files, given) => {
    expect(await collect(files, given)).toMatchObject({
      status,
      text: 'earlier',
      stderr: expect.stringContaining(message),
    });
  });

  it('logs the metrics of each kubelet that answers', async () => {
    const wanted = 'kubelet_pod_start_x 1\nkubelet_runtime_operations_total 2\nkubelet_run_podsandbox_x 3\n';
    const metrics = { second: `# HELP kubelet_pod_start_x\ngo_threads 9\n${wanted}` };
    const { kubeconfig } = await fakeTestCluster({ metrics });
    const { status, stdout, stderr } = await collect(REPORT, { scrape_kubelets: 'True', kubeconfig });
    expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
    expect(stderr).toContain('warning: no kubelet metrics from first');
    expect(stderr).toContain(`metrics of second\n${wanted}`);
  });

  it('only warns if the cluster is gone', async () => {
    const { kubeconfig, stop } = await fakeTestCluster();
    await stop();
    const { records, stderr } = await collect(REPORT, { scrape_kubelets: true, kubeconfig });
    expect(records).toHaveLength(1);
    expect(stderr).toContain('warning: no kubelet metrics: cannot reach');
  });
});
