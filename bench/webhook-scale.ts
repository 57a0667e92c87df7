// How admission's CPU time grows with an object that is ten times as large. Linear is 10, and quadratic 100.
import assert from 'node:assert/strict';
import { writeYaml } from '../src/core/formats/yaml-write.ts';
import { mutateFiles } from '../src/core/mutate/manifests.ts';
import { readProviderFile } from '../src/core/mutate/provider-file.ts';
import type { JsonObject } from '../src/core/values/json.ts';
import { answerTo, controlPlaneReviewer, requestIn, reviewPod, type Reviewer } from '../src/webhook/review.ts';
import { median, type Figure } from './measure.ts';

const SIZES = [1500, 15_000] as const;
const ROUNDS = 5;
const MOST_GROWTH = 20;

const PROVIDER = {
  apiVersion: 'nodetailor.dev/v1alpha1',
  kind: 'GardenerProvider',
  metadata: { name: 'local' },
  spec: {
    sidecar: { image: 'example.com/sidecar:1' },
    apiServerEgress: [{ service: 'machines', port: 10250 }],
    profile: {
      machine: { kubeletVersion: '1.34' },
      kubelet: { config: { maxPods: 50, kubeReserved: { memory: '1Gi' } } },
      dedicatedTo: ['example.com/device'],
      sysctls: { 'vm.swappiness': '1' },
    },
  },
};

function listOf<T>(size: number, make: (name: string) => T): T[] {
  return Array.from({ length: size }, (_, index) => make(`n${index}`));
}

function mapOf(size: number, prefix: string): JsonObject {
  return Object.fromEntries(listOf(size, (name) => [prefix + name, '1']));
}

function pod(size: number, toleration: (name: string) => JsonObject): JsonObject {
  const containers = [{ name: 'c', resources: { limits: mapOf(size, 'a.com/') } }];
  return { apiVersion: 'v1', kind: 'Pod', spec: { containers, tolerations: listOf(size, toleration) } };
}

const withOthers = (size: number): JsonObject => pod(size, (key) => ({ key }));
const withTimed = (size: number): JsonObject =>
  pod(size, (name) => ({ key: `a.com/${name}`, operator: 'Exists', effect: 'NoSchedule', tolerationSeconds: 1 }));

function deployment(name: string, template: JsonObject): JsonObject {
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, namespace: 'n' }, spec: { template } };
}

function systemConfig(config: JsonObject, flags: string[] = [], others: JsonObject[] = []): JsonObject {
  const own = {
    path: '/var/lib/kubelet/config/kubelet',
    content: { inline: { data: writeYaml({ maxPods: 9, ...config }) } },
  };
  const unit = { name: 'kubelet.service', content: `[Service]\nExecStart=/kubelet ${flags.join(' ')}\n` };
  const spec = { purpose: 'reconcile', files: [...others, own], units: [...others, unit] };
  return { apiVersion: 'extensions.gardener.cloud/v1alpha1', kind: 'OperatingSystemConfig', spec };
}

const CONTROL_PLANE: Record<string, (size: number) => JsonObject> = {
  containers: (size) =>
    deployment('machine-controller-manager', { spec: { containers: listOf(size, (name) => ({ name })) } }),
  labels: (size) => deployment('kube-apiserver', { metadata: { labels: mapOf(size, '') } }),
  'files and units': (size) =>
    systemConfig(
      {},
      [],
      listOf(size, (name) => ({ name, path: `/${name}` })),
    ),
  'kubelet fields': (size) => systemConfig(mapOf(size, '')),
  'kubelet taints': (size) =>
    systemConfig({ registerWithTaints: listOf(size, (key) => ({ key, effect: 'NoSchedule' })) }),
  'kubelet flags': (size) =>
    systemConfig(
      {},
      listOf(size, (name) => `--node-labels=${name}=1 --max-pods=9`),
    ),
};

/** Makes the input of a size, and returns the work that is timed. */
type Case = (size: number) => () => unknown;

function reviewing(review: Reviewer, make: (size: number) => JsonObject): Case {
  return (size) => {
    const request = { uid: 'u', operation: 'CREATE', object: make(size) };
    const body = JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
    return async () => {
      const read = requestIn(JSON.parse(body));
      assert(typeof read !== 'string');
      assert(answerTo(read, await review(read)).includes('"patch"'));
    };
  };
}

function mutating(write: (object: JsonObject) => string): Case {
  return (size) => {
    const content = write(withTimed(size));
    return () => assert.equal(mutateFiles([{ file: 'pod', content }], undefined).texts.length, 1);
  };
}

async function cpuMs(work: () => unknown): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

export async function benchScale(): Promise<Figure[]> {
  const { provider } = readProviderFile({ file: 'provider', content: JSON.stringify(PROVIDER) });
  assert(provider);
  const reviewControlPlane = controlPlaneReviewer(
    provider,
    () => Promise.resolve(undefined),
    () => true,
  );
  const cases: [string, Case][] = [
    ['resources and tolerations', reviewing(reviewPod, withOthers)],
    ['tolerations to replace', reviewing(reviewPod, withTimed)],
    ...Object.entries(CONTROL_PLANE).map(([name, make]): [string, Case] => [name, reviewing(reviewControlPlane, make)]),
    ['tolerations, by mutate in YAML', mutating(writeYaml)],
    ['tolerations, by mutate in JSON', mutating(JSON.stringify)],
  ];

  const figures: Figure[] = [];
  for (const [name, prepare] of cases) {
    const [small, large] = [prepare(SIZES[0]), prepare(SIZES[1])];
    const rounds: { small: number; large: number }[] = [];
    for (let round = 0; round < ROUNDS; round++) rounds.push({ small: await cpuMs(small), large: await cpuMs(large) });
    const largeMs = median(rounds.map((each) => each.large));
    const growth = largeMs / median(rounds.map((each) => each.small));
    figures.push(
      { name: `15,000 ${name}`, value: largeMs, unit: ' ms' },
      { name: '  / 1,500', value: growth, unit: '', atMost: MOST_GROWTH },
    );
  }
  return figures;
}
