// Pods that ask for devices, and the tolerations that the lab's API server gives them.
import fc from 'fast-check';
import { kubectl } from './lab.ts';

export const DEVICE = 'example.com/device';
export const container = (resources: object, name = 'main') => ({
  name,
  image: 'lab.local/busybox:1',
  command: ['sleep', '999'],
  resources,
});
export const pod = (name: string, spec: object) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
export const DEVICE_SPEC = { containers: [container({ limits: { [DEVICE]: 1 } })] };

export const dryRun = async (object: object, options = '') =>
  JSON.parse(await kubectl(`create --dry-run=server -o json -f -${options}`, object));
export const toleratesDevice = async (options = '') =>
  JSON.stringify((await dryRun(pod('probe', DEVICE_SPEC), options)).spec.tolerations).includes(DEVICE);

/** Valid pods, with names on both sides of each rule and tolerations that nearly match. */
export function seededPods(count: number) {
  const devices = [
    'nvidia.com/gpu',
    'a/b',
    'a.com/B',
    'a.com/a',
    'a.com/x_1.y',
    'k8s.io/foo',
    'kubernetes.io.example.com/z',
  ];
  const names = fc.constantFrom(...devices, 'cpu', 'memory', 'kubernetes.io/foo', 'notkubernetes.io/foo');
  const resources = fc.tuple(fc.dictionary(names, fc.constantFrom('0', '1', '2'), { maxKeys: 3 }), fc.boolean());
  const containers = (prefix: string, minLength: number) =>
    fc
      .array(resources, { minLength, maxLength: 3 })
      .map((all) =>
        all.map(([limits, hasRequests], index) =>
          container({ limits, ...(hasRequests && { requests: limits }) }, `${prefix}${index}`),
        ),
      );
  const rest = fc.constantFrom(
    { operator: 'Exists', effect: 'NoSchedule' },
    { operator: 'Exists' },
    { operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 30 },
    { operator: 'Equal', effect: 'NoSchedule' },
    { value: 'x', effect: 'NoSchedule' },
    { effect: 'NoSchedule' },
  );
  const toleration = fc.oneof(
    { arbitrary: fc.tuple(fc.constantFrom(...devices), rest).map(([key, fields]) => ({ key, ...fields })), weight: 8 },
    { arbitrary: fc.constant({ operator: 'Exists' }), weight: 1 },
  );
  const spec = fc.record({
    containers: containers('c', 1),
    initContainers: containers('i', 0),
    tolerations: fc.array(toleration, { maxLength: 4 }),
  });
  return fc.sample(spec, { seed: 6, numRuns: count }).map((each, index) => pod(`p${index}`, each));
}

export async function tolerationsOf(pods: object[]): Promise<object[][]> {
  const text = await kubectl('create --dry-run=server --validate=false -f - -o jsonpath={.spec.tolerations}{"\\n"}', {
    apiVersion: 'v1',
    kind: 'List',
    items: pods,
  });
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

export const POLICY_VERSION = '--runtime-config=admissionregistration.k8s.io/v1beta1=true';
/** The flags with which Kubernetes 1.34 runs MutatingAdmissionPolicies. */
export const POLICY_API = `${POLICY_VERSION} --feature-gates=MutatingAdmissionPolicy=true`;
