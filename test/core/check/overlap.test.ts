import fc from 'fast-check';
import { expect, it } from 'vitest';
import { containsSelector, selectsNode, type LabelSelector } from '../../../src/core/k8s/selector.ts';
import { check } from '../../../src/index.ts';

const ROLE = 'node-role.kubernetes.io/control-plane';
const GPU = { matchLabels: { pool: 'gpu' } };
const LINUX = { matchLabels: { 'kubernetes.io/os': 'linux' } };
const having = (key: string, operator: string, values?: string[]) => ({
  matchExpressions: [{ key, operator, values }],
});
const pods = (maxPods: number, nodeSelector: object | undefined, rest = {}) => ({
  nodeSelector,
  kubelet: { config: { maxPods } },
  ...rest,
});

function profile(file: string, spec: object, name = file.replace(/^.*\/|\.yaml$/g, '')) {
  const document = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name }, spec };
  return { file, content: JSON.stringify(document) };
}

function errorsOf(...files: ReturnType<typeof profile>[]): string[] {
  return check(files).diagnostics.flatMap(({ severity, code }) => (severity === 'error' ? [code] : []));
}

const conflicts = (count: number): string[] => Array<string>(count).fill('profile-conflict');

it.each<[string, object | undefined, object | undefined, number]>([
  ['equal selectors', GPU, GPU, 1],
  ['one selector in two spellings', GPU, having('pool', 'In', ['gpu']), 1],
  ['a further label', GPU, { matchLabels: { pool: 'gpu', zone: 'a' } }, 1],
  ['a list of pools', having('pool', 'In', ['cpu', 'gpu']), GPU, 1],
  ['any pool', GPU, having('pool', 'Exists'), 1],
  ['all but another pool', GPU, having('pool', 'NotIn', ['cpu']), 1],
  ['all workers', LINUX, GPU, 1],
  ['two pools', GPU, { matchLabels: { pool: 'cpu' } }, 0],
  ['selectors that only may overlap', GPU, { matchLabels: { zone: 'a' } }, 0],
  ['all workers and the control plane', LINUX, having(ROLE, 'Exists'), 0],
  ['no selectors', undefined, undefined, 0],
])('%s', (_name, a, b, count) => {
  expect(errorsOf(profile('a.yaml', pods(50, a)), profile('b.yaml', pods(60, b)))).toEqual(conflicts(count));
});

it.each<[string, object, object, number]>([
  ['another priority', pods(50, GPU), pods(60, GPU, { priority: 1 }), 0],
  ['a flag for the field', pods(50, GPU), { kubelet: { flags: { 'max-pods': '60' } } }, 1],
  ['the same value by a flag', pods(50, GPU), { kubelet: { flags: { 'max-pods': '50' } } }, 0],
  ['a sysctl', { sysctls: { 'vm.swappiness': '1' } }, { sysctls: { 'vm/swappiness': '2' } }, 1],
  ['a file', { files: [{ path: '/etc/a', content: '1' }] }, { files: [{ path: '/etc/a', content: '2' }] }, 1],
  ['two files', { files: [{ path: '/etc/a', content: '1' }] }, { files: [{ path: '/etc/b', content: '2' }] }, 0],
  [
    "containerd's key",
    { containerd: { config: 'version = 2\noom_score = 1' } },
    { containerd: { config: 'version = 3\noom_score = 2' } },
    1,
  ],
])('one selector and %s', (_name, a, b, count) => {
  const files = [profile('a.yaml', { nodeSelector: GPU, ...a }), profile('b.yaml', { nodeSelector: GPU, ...b })];
  expect(errorsOf(...files)).toEqual(conflicts(count));
});

it.each([
  ['nodes/base/a.yaml', 'nodes/gpu/b.yaml', 1],
  ['clusters/one/a.yaml', 'clusters/one/gpu/b.yaml', 1],
  ['all.yaml', 'dev-pool.yaml', 1],
  ['clusters/one/a.yaml', 'clusters/two/b.yaml', 0],
  ['base/a.yaml', 'overlays/big/b.yaml', 0],
  ['prod/a.yaml', 'staging/b.yaml', 0],
  ['gpu-prod.yaml', 'gpu-staging.yaml', 0],
  ['one/a.yaml', 'two/a.yaml', 0],
])('%s and %s', (a, b, count) => {
  expect(errorsOf(profile(a, pods(50, GPU)), profile(b, pods(60, GPU)))).toEqual(conflicts(count));
});

it('takes folders with a namesake for different clusters', () => {
  const files = [profile('one/a.yaml', pods(50, GPU)), profile('two/a.yaml', pods(60, GPU))];
  expect(errorsOf(...files, profile('two/b.yaml', pods(60, GPU)))).toEqual([]);
});

it('reports each of many profiles once, not each pair', () => {
  const files = Array.from({ length: 30 }, (_, index) => profile(`p${index}.yaml`, pods(50 + index, GPU)));
  expect(errorsOf(...files)).toEqual(conflicts(29));
});

it('calls a selector contained only if every node that it selects is', () => {
  const key = fc.constantFrom('pool', 'zone', ROLE);
  const value = fc.constantFrom('a', 'b');
  const requirement = fc.oneof(
    fc.record({
      key,
      operator: fc.constantFrom('In', 'NotIn'),
      values: fc.array(value, { minLength: 1, maxLength: 2 }),
    }),
    fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
  );
  const selector: fc.Arbitrary<LabelSelector> = fc.record({
    matchExpressions: fc.array(requirement, { maxLength: 2 }),
  });
  const holds = fc.property(selector, selector, fc.dictionary(key, value), (wide, narrow, labels) => {
    return !containsSelector(wide, narrow) || !selectsNode(narrow, labels) || selectsNode(wide, labels);
  });
  expect(fc.check(holds, { seed: 16, numRuns: 3000 }).counterexample).toBeNull();
});
