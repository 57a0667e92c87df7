import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { typeOf } from '../../../src/core/mutate/manifests.ts';
import { POD_PLACES } from '../../../src/core/mutate/pod-places.ts';
import { compareText } from '../../../src/core/values/json.ts';
import { mutate } from '../../../src/index.ts';
import { customResources, GPU_TOLERATION as GPU } from '../../support/custom-resources.ts';

const BEFORE = customResources();
const AFTER = customResources({ tolerations: [GPU] });
const OTHER = { key: 'team', operator: 'Exists' };
const SHARING = customResources({ tolerations: [OTHER] });
const SHARING_AFTER = customResources({ tolerations: [OTHER, GPU] });
const resources = { limits: { 'nvidia.com/gpu': 1 } };
const object = (apiVersion: string, kind: string, spec: object) => ({ apiVersion, kind, spec });
const codesOf = (input: object) => mutate(input).diagnostics.map(({ code }) => code);

describe('a custom resource', () => {
  it('of each kind in the table is tested', () => {
    const custom = [...POD_PLACES.keys()].filter((type) => type.includes('.'));
    expect(BEFORE.map(typeOf).sort(compareText)).toEqual(custom.sort(compareText));
  });

  it.each(BEFORE.map((before, index) => [typeOf(before), before, AFTER[index]]))('%s', (type, before, after) => {
    const { result, diagnostics } = mutate(before);
    // A first toleration would make these invalid, or replace a list that is in another object.
    const isLeftAlone = /knative|InferenceService|WorkflowTemplate/.test(type);
    expect(result).toEqual(isLeftAlone ? before : after);
    expect([...new Set(diagnostics.map(({ code }) => code))]).toEqual(isLeftAlone ? ['toleration-not-added'] : []);
    expect(mutate(after)).toEqual({ result: after, diagnostics: [] });
  });

  it('of any kind gets its toleration beside those that it has', () => {
    expect(SHARING.map((each) => mutate(each))).toEqual(SHARING_AFTER.map((result) => ({ result, diagnostics: [] })));
  });

  it('is edited in a List whose templates are aliases of each other', () => {
    const text = stringify({ apiVersion: 'v1', kind: 'List', items: SHARING });
    expect(text).toContain('*a1');
    expect(parse(mutate(text).result!, { maxAliasCount: -1 }).items).toEqual(SHARING_AFTER);
  });

  it('keeps its comments and layout, and a pod without a device stays as it is', () => {
    const text = (added: string) => `apiVersion: ray.io/v1
kind: RayCluster
spec:
  headGroupSpec:   # no GPU
    template: {spec: {containers: [{name: head}]}}
  workerGroupSpecs:
  - template:
      spec:
        tolerations:
        - {key: team, operator: Exists} # ours
${added}        containers:
        - resources: {limits: {nvidia.com/gpu: 1}}
`;
    const added = '        - key: nvidia.com/gpu\n          operator: Exists\n          effect: NoSchedule\n';
    expect(mutate(text('')).result).toBe(text(added));
  });

  it.each([null, 'text', 3, [null, 'text', []], { a: null }])('with %j for its templates is left alone', (value) => {
    const input = object('ray.io/v1', 'RayCluster', { headGroupSpec: value, workerGroupSpecs: value });
    expect(mutate(input)).toEqual({ result: input, diagnostics: [] });
  });
});

describe("a workflow's template", () => {
  const workflow = (spec: object, own: object = {}, ...others: object[]): any =>
    object('argoproj.io/v1alpha1', 'Workflow', { ...spec, templates: [{ script: { resources }, ...own }, ...others] });

  it.each([
    ["the workflow's", workflow({ tolerations: [OTHER] }), [OTHER, GPU]],
    ["the workflow's, under an empty list", workflow({ tolerations: [OTHER] }, { tolerations: [] }), [OTHER, GPU]],
    ['the defaults', workflow({ tolerations: [{}], templateDefaults: { tolerations: [OTHER] } }), [OTHER, GPU]],
    ['only its own', workflow({ tolerations: [{}] }, { tolerations: [OTHER] }), [OTHER, GPU]],
    ["none of a sibling's", workflow({}, {}, { container: {}, tolerations: [OTHER] }), [GPU]],
    ['no list if it inherits enough', workflow({ tolerations: [GPU] }), undefined],
  ])('keeps %s', (_name, input, tolerations) => {
    const { result, diagnostics } = mutate(input);
    expect(result.spec.templates[0].tolerations).toEqual(tolerations);
    expect(diagnostics).toEqual([]);
  });

  it.each([
    ['a caller may pass tolerations down', workflow({}, {}, { dag: {}, tolerations: [OTHER] })],
    ['its tolerations are no list', workflow({}, { tolerations: 'all' })],
    ['a patch asks', workflow({}, { script: {}, podSpecPatch: '{"resources":{"limits":{"amd.com/gpu": {{n}} }}}' })],
  ])('gets a warning and no edit if %s', (_name, input) => {
    expect(mutate(input)).toMatchObject({ result: input, diagnostics: [{ code: 'toleration-not-added' }] });
  });
});

describe('a request with no known place', () => {
  it('gets one warning, at its key', () => {
    const text = `apiVersion: example.com/v1
kind: Job
spec:
  containers:
  - resources:
      requests: {nvidia.com/gpu: 1, cpu: 1}
      limits: {nvidia.com/gpu: 1}
`;
    expect(mutate(text)).toMatchObject({
      result: text,
      diagnostics: [{ code: 'toleration-not-added', severity: 'warning', line: 7, column: 16 }],
    });
  });

  it.each([
    [1, object('trainer.kubeflow.org/v1alpha1', 'TrainJob', { trainer: { resourcesPerNode: resources } })],
    [1, object('apps/v1', 'Deployment', { containers: [{ resources }] })],
    [1, object('example.com/v1', 'A', { tolerations: [OTHER], containers: [{ resources }] })],
    [0, object('example.com/v1', 'A', { tolerations: [GPU], containers: [{ resources }] })],
    [0, object('example.com/v1', 'A', { resources: { limits: { cpu: 1, 'hugepages-2Mi': '2Mi' } } })],
    [0, object('v1', 'ResourceQuota', { hard: { 'requests.nvidia.com/gpu': 1 } })],
    [0, object('v1', 'LimitRange', { limits: [{ max: resources.limits }] })],
    [0, { ...object('v1', 'Pod', {}), status: { containerStatuses: [{ resources }] } }],
  ])('makes %i warnings in %j', (count, input) => {
    expect(codesOf(input)).toEqual(Array(count).fill('toleration-not-added'));
  });
});
