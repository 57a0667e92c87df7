// The policy that adds tolerations, as a real API server runs it. Each test goes on from the one before.
import { beforeAll, expect, it } from 'vitest';
import { tolerationPolicy } from '../../src/cluster/install/manifests/toleration-policy.ts';
import {
  container,
  DEVICE,
  DEVICE_SPEC,
  dryRun,
  pod,
  POLICY_API,
  seededPods,
  toleratesDevice,
  tolerationsOf,
} from './support/device-pods.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, lab, useLab } from './support/lab.ts';

const exact = (key: string) => ({ key, operator: 'Exists', effect: 'NoSchedule' });
const many = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const asking = (count: number, nameOf: (index: number) => string) =>
  many(count, (index) => container({ limits: { [nameOf(index)]: 1 } }, `c${index}`));

const SPECIAL_PODS = Object.entries({
  seconds: { ...DEVICE_SPEC, tolerations: [{ ...exact(DEVICE), tolerationSeconds: 5 }, exact('a/b')] },
  'zero-seconds': { ...DEVICE_SPEC, tolerations: [exact('a/b'), { ...exact(DEVICE), tolerationSeconds: 0 }] },
  repeated: { ...DEVICE_SPEC, tolerations: [exact(DEVICE), exact(DEVICE)] },
  'many-containers': { containers: asking(2000, (index) => `example.com/d${(index * 3) % 7}`) },
  'many-containers-in-runs': { containers: asking(2000, (index) => `example.com/d${9 - Math.floor(index / 400)}`) },
  'many-devices': { containers: asking(100, (index) => `example.com/d${(index * 37) % 100}`) },
  'many-tolerations': { ...DEVICE_SPEC, tolerations: many(5000, (index) => exact(`example.com/t${index}`)) },
}).map(([name, spec]) => pod(name, spec));

describeInFull('the admission policy', 'cluster', () => {
  useLab(0, { LAB_API_ONLY: '1', LAB_API_FLAGS: POLICY_API });
  const policy = { apiVersion: 'v1', kind: 'List', items: tolerationPolicy('v1beta1') };

  beforeAll(async () => {
    for (const namespace of ['default', 'kube-system']) await kubectl(`create serviceaccount default -n ${namespace}`);
    await kubectl('create -f -', pod('earlier', DEVICE_SPEC));
    await kubectl('create -f -', policy);
    await eventually(() => toleratesDevice(), 20);
  });

  it('gives an existing pod its toleration at an update, and passes over kube-system', async () => {
    await kubectl('label pod earlier seen=twice');
    expect((await get('pod earlier')).spec.tolerations.at(-1)).toEqual(exact(DEVICE));
    expect(await toleratesDevice(' -n kube-system')).toBe(false);
  });

  it('tolerates a device that a later step of admission adds', async () => {
    const [giver, binding]: any[] = tolerationPolicy('v1beta1');
    const name = 'zz-gives-device';
    const expression = `[JSONPatch{op: 'add', path: '/spec/containers/0/resources/limits', value: {'${DEVICE}': '1'}}]`;
    const spec = {
      matchConstraints: { ...giver.spec.matchConstraints, objectSelector: { matchLabels: { give: 'device' } } },
      mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression } }],
      reinvocationPolicy: 'Never',
    };
    await kubectl('create -f -', { ...giver, metadata: { name }, spec });
    await kubectl('create -f -', { ...binding, metadata: { name }, spec: { policyName: name } });
    const plain = {
      ...pod('', { containers: [container({})] }),
      metadata: { generateName: 'a-', labels: { give: 'device' } },
    };
    await eventually(async () => expect((await dryRun(plain)).spec.tolerations).toContainEqual(exact(DEVICE)), 20);
  });

  it('lets a pod through that is beyond the cost limit', async () => {
    const admitted = await dryRun(pod('huge', { containers: asking(1000, (index) => `example.com/d${index}`) }));
    expect(admitted.spec.containers).toHaveLength(1000);
  });

  it("gives seeded, odd and very large pods the same tolerations as the API server's own plugin", async () => {
    const pods = [...seededPods(1000), ...SPECIAL_PODS];
    const ours = await tolerationsOf(pods);
    await kubectl('delete -f -', policy);
    await lab(['restart-api'], { env: { LAB_PLUGINS: 'ExtendedResourceToleration' } });
    const theirs = await eventually(() => tolerationsOf(pods), 30);
    expect(theirs).toHaveLength(pods.length);
    for (const [index, { metadata }] of pods.entries()) expect(ours[index], metadata.name).toEqual(theirs[index]);
  });

  it('starts the list of a pod that has none', async () => {
    const LAB_API_FLAGS = `${POLICY_API} --disable-admission-plugins=DefaultTolerationSeconds`;
    await lab(['restart-api'], { env: { LAB_API_FLAGS } });
    await kubectl('create -f -', policy);
    await eventually(
      async () => expect((await dryRun(pod('a', DEVICE_SPEC))).spec.tolerations).toEqual([exact(DEVICE)]),
      20,
    );
    expect((await dryRun(pod('plain', { containers: [container({})] }))).spec.tolerations).toBeUndefined();
  });
});
