// The real API server judges the quantities and durations in a profile, and has to agree with `check`.
import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { definitions } from '../../src/cluster/install/manifests/crds.ts';
import { check } from '../../src/index.ts';
import { run } from '../support/run.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, useLab } from './support/lab.ts';

const DURATIONS = ['90s', '1h30m', '1.5m', '+100s', '100000ms', '90000000\u00b5s', '0', '-0s', '1.m'];
const BAD_DURATIONS = ['5 minutes', '1d', '30', 30, '5min', '1M', 's', '', '10s ', '1,5m', '10s\n'];
const QUANTITIES = ['500Mi', '1Gi', '1G', '1e9', '+1Gi', '1.5G', '1000000k', '536870912'];
const BAD_QUANTITIES = ['500MB', '1 Gi', '1gi', '1K', 'lots', '1Gib', '1,5Gi', '1.2.3', '1Gi\n2'];

const config = (settings) => ({ kubelet: { config: settings } });
const soft = (amount, period) =>
  config({ evictionSoft: { 'memory.available': amount }, evictionSoftGracePeriod: { 'memory.available': period } });
const durations = [DURATIONS, BAD_DURATIONS];
const quantities = [QUANTITIES, BAD_QUANTITIES];
const thresholds = [
  [...QUANTITIES, '10%', '7.5%'],
  [...BAD_QUANTITIES, '-1Gi', '10 %', '1Gi%', '%', ''],
];
const pages = [['2M'], ['2MB', 'big', '2']];

/** Where a value goes, those that should be taken there, and those that should not. */
const PLACES: [string, (value) => object, ...any[]][] = [
  ...['soak', 'stableFor', 'verifyTimeout', 'drainTimeout', 'rebootTimeout'].map((field): any => [
    field,
    (value) => ({ rollout: { [field]: value } }),
    DURATIONS,
    [...BAD_DURATIONS, '-5m'],
  ]),
  ['memory', (memory) => ({ machine: { memory } }), QUANTITIES, [...BAD_QUANTITIES, '-1Gi', '']],
  ['size', (size) => ({ hugepages: [{ size, count: 1 }] }), ...pages],
  ['size', (size) => ({ tuning: { hugepages: { pages: [{ size, count: 1 }] } } }), ...pages],
  ['defaultHugepagesSize', (size) => ({ tuning: { hugepages: { defaultHugepagesSize: size } } }), ...pages],
  ['imageMinimumGCAge', (value) => config({ imageMinimumGCAge: value }), ...durations],
  ['cacheTTL', (cacheTTL) => config({ authentication: { webhook: { cacheTTL } } }), ...durations],
  ['flushFrequency', (value) => config({ logging: { flushFrequency: value } }), ['5s', 5e9], ['5 s']],
  ['evictionSoftGracePeriod', (value) => soft('1Gi', value), DURATIONS, [...BAD_DURATIONS, '-5m']],
  ['evictionSoft', (value) => soft(value, '1m'), ...thresholds],
  ['evictionHard', (value) => config({ evictionHard: { 'memory.available': value } }), ...thresholds],
  [
    'evictionMinimumReclaim',
    (value) => config({ evictionMinimumReclaim: { 'nodefs.available': value } }),
    ...thresholds,
  ],
  ['kubeReserved', (memory) => config({ kubeReserved: { memory } }), [...QUANTITIES, null], [...BAD_QUANTITIES, '']],
  ['systemReserved', (cpu) => config({ systemReserved: { cpu } }), ['100m', '0.5', '1'], ['1 core', '-1', 1]],
  ['containerLogMaxSize', (value) => config({ containerLogMaxSize: value }), [...QUANTITIES, ''], BAD_QUANTITIES],
  [
    'limits',
    (memory) => config({ reservedMemory: [{ numaNode: 0, limits: { memory } }] }),
    [...quantities[0]!, 1073741824, 1.5, ' 1Gi '],
    quantities[1],
  ],
];

function profile(name: string, spec: object) {
  return { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name }, spec };
}

function errorsOf(document: object) {
  return check(JSON.stringify(document)).diagnostics.filter(({ severity }) => severity === 'error');
}

function tryToCreate(items: object[]) {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  return run('lab/lab.sh', ['kubectl', 'create', '--dry-run=server', '-o', 'name', '-f', '-'], { input });
}

describeInFull("the profile's CRD", 'cluster', () => {
  const INVALID = { rollout: { soak: '5 minutes' }, ...config({ kubeReserved: { memory: '1GB', cpu: 1 } }) };
  const OPEN = config({
    futureField: { a: null },
    logging: { future: 1 },
    kubeReserved: { pid: null },
    syncFrequency: null,
  });

  useLab(0, { LAB_API_ONLY: '1' });
  beforeAll(async () => {
    const current = definitions().find(({ spec }: any) => spec.names.kind === 'NodeProfile') as any;
    // A stand-in for an earlier CRD, which takes any spec.
    const open = structuredClone(current);
    open.spec.versions[0].schema.openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    await kubectl('create -f -', open);
    await eventually(() => kubectl('create -f -', profile('invalid', INVALID)));
    await kubectl('create -f -', profile('open', OPEN));
    await kubectl('apply --server-side --force-conflicts -f -', current);
    await eventually(async () => (await tryToCreate([profile('bad', INVALID)])).stderr.includes('should match'));
  });

  it.each(PLACES)(
    'takes the right values of %s, and rejects the wrong ones as check does',
    async (field, at, good, bad) => {
      const right = good.map((value, index) => profile(`right-${index}`, at(value)));
      expect(await tryToCreate(right)).toMatchObject({ status: 0, stderr: '' });

      const wrong = bad.map((value, index) => profile(`wrong-${index}`, at(value)));
      const { stdout, stderr } = await tryToCreate(wrong);
      expect(stdout).toBe('');
      expect(stderr).toContain(field);
      expect(wrong.filter((each) => errorsOf(each).length === 0)).toEqual([]);
    },
  );

  it('takes the examples, and those of 0.1.0', async () => {
    const files = ['examples', 'test/data/released/examples'].flatMap((folder) =>
      readdirSync(folder)
        .filter((name) => name.endsWith('.yaml'))
        .map((name) => parse(readFileSync(`${folder}/${name}`, 'utf8'))),
    );
    const profiles = files.filter(({ kind }) => kind === 'NodeProfile');
    expect(profiles.length).toBeGreaterThan(5);
    expect(await tryToCreate(profiles)).toMatchObject({ status: 0, stderr: '' });
  });

  it('keeps what was stored earlier as it is, and lets an invalid profile be reported on and mended', async () => {
    expect((await get('nodeprofile open')).spec).toEqual(OPEN);
    expect((await get('nodeprofile invalid')).spec).toEqual(INVALID);
    await kubectl('patch nodeprofile invalid --subresource=status --type=merge -p {"status":{"nodes":1}}');
    await kubectl('patch nodeprofile invalid --type=merge -p {"metadata":{"finalizers":["example.com/a"]}}');
    await kubectl('patch nodeprofile invalid --type=merge -p {"spec":{"rollout":{"paused":true}}}');
    await kubectl('replace -f -', { ...(await get('nodeprofile invalid')), spec: { rollout: { soak: '5m' } } });
  });

  it('gives a new profile a status that no generation matches, so that Flux waits', async () => {
    const created = JSON.parse(await kubectl('apply --server-side -o json -f -', profile('new', {})));
    expect([created.metadata.generation, created.status]).toEqual([1, { observedGeneration: -1 }]);
  });
});
