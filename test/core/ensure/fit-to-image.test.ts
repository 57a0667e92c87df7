// Our defaults and taints meet the image's own: fit.sh on the node, and the model of it that plans use.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { evaluate } from '../../../src/core/check/check-profile.ts';
import { locatedAt } from '../../../src/core/formats/located.ts';
import { layerConfig } from '../../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { assess } from '../../../src/core/change/assess.ts';
import type { HostFacts } from '../../../src/core/change/facts.ts';
import { describeSetting, kubeletChanges } from '../../../src/core/change/kubelet/kubelet-changes.ts';
import { FLAGS_ACTOR } from '../../../src/core/change/owners.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { GIBI } from '../../../src/core/values/quantity.ts';
import { discover } from '../../../src/host/discover.ts';
import { CONFIG_HEADER, profile, rendered } from '../../support/documents.ts';
import { FakeHost, profileOf } from '../../support/fake-host/index.ts';
import { writeFiles } from '../../support/run.ts';
import { effectiveOf, setupOf, wrapperFor, type Image } from '../../support/wrapper.ts';
import { sweep } from '../../support/sweep.ts';

const TUNED = { tuning: { cpu: { reserved: '0-1', isolated: '2-7' }, numa: { topologyPolicy: 'restricted' } } };
const DEDICATED = { dedicatedTo: ['example.com/gpu'] };
const file = (text: string): Image => ({ config: CONFIG_HEADER + text, flags: [] });
const started = (spec: object, image: Image) => effectiveOf(wrapperFor(spec, image).start());

describe('dedicatedTo', () => {
  const keys = (image: Image, spec: object = DEDICATED) =>
    started(spec, image).registerWithTaints.map(({ key }: { key: string }) => key);
  const [ours] = keys({ flags: [] });

  it.each([
    'registerWithTaints:\n- key: a.io/b\n  effect: NoSchedule\n- effect: NoExecute\n  key: c\n  value: "true"\n',
    "registerWithTaints: # ours\r\n\r\n  -\r\n    key: 'a.io/b'\r\n    effect: NoSchedule # a: b\r\n  - {key: c, effect: NoExecute}\r\nmaxPods: 5",
    'registerWithTaints: [{key: a.io/b, effect: NoSchedule, timeAdded: null},\n  {"key":"c","effect":"NoExecute"}]\n',
    'providerID: |\n  registerWithTaints: [ "\n"registerWithTaints": &t\n- {key: !!str a.io/b, effect: NoSchedule}\n- {key: c, effect: NoExecute}\n---\nregisterWithTaints: []\n',
  ])('joins the taints in %j', (text) => {
    expect(keys(file(text))).toEqual(['a.io/b', 'c', ours]);
  });

  it('replaces them only if the profile lists its own', () => {
    const spec = { ...DEDICATED, kubelet: { config: { registerWithTaints: [] } } };
    expect(keys(file('registerWithTaints: [{key: a, effect: NoSchedule}]'), spec)).toEqual([ours]);
  });

  it('starts no kubelet if it cannot read them', () => {
    const machine = wrapperFor(DEDICATED, file('x: &a []\nregisterWithTaints: *a\n'));
    expect(() => machine.start()).toThrow('cannot read the taints');
  });
});

describe('tuning', () => {
  it("keeps the image's higher values, and adds them up", () => {
    const image = file(
      'kubeReserved: {memory: 6Gi}\nsystemReserved: {memory: 100Mi}\nevictionHard:\n  memory.available: 750Mi\n  nodefs.available: 5Gi\n  imagefs.available: 20%\n',
    );
    expect(started(TUNED, image)).toMatchObject({
      kubeReserved: { memory: '6Gi' },
      systemReserved: { memory: '500Mi' },
      evictionHard: { 'memory.available': '750Mi', 'nodefs.available': '5Gi', 'imagefs.available': '20%' },
      reservedMemory: [{ numaNode: 0, limits: { memory: `${6144 + 500 + 750}Mi` } }],
    });
  });

  it('lowers a value that the profile itself names', () => {
    const spec = { ...TUNED, kubelet: { config: { kubeReserved: { memory: '500Mi' } } } };
    expect(started(spec, { flags: ['--kube-reserved', 'memory=6Gi'] }).kubeReserved.memory).toBe('500Mi');
  });
});

it('fit.sh does what the model of it does, for any image', () => {
  const size = fc.constantFrom('100Mi', '6Gi', '1.1Gi', '1.5G', '2e9', '900000Ki', '0');
  const some = <T extends object>(shape: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
    fc.record(shape, { requiredKeys: [] });
  const taint = fc.record({
    key: fc.constantFrom('a', 'b.io/c'),
    value: fc.constantFrom('x', 'true'),
    effect: fc.constant('NoSchedule'),
  });
  const layer = some({
    kubeReserved: some({ cpu: fc.constant('1'), memory: size }),
    systemReserved: some({ memory: size }),
    evictionHard: some({
      'memory.available': fc.constantFrom('50Mi', '750Mi', '7.3%', '0.1%', '100%'),
      'nodefs.available': fc.constantFrom('5%', '12.5%', '0%', '3Gi'),
    }),
    reservedMemory: fc.subarray([0, 1].map((numaNode) => ({ numaNode, limits: { memory: '1Gi' } }))),
    registerWithTaints: fc.uniqueArray(taint, { selector: ({ key }) => key }),
    tlsCipherSuites: fc.constant([]),
  });
  const writers = [
    (value: object) => stringify(value),
    (value: object) => stringify(value, { indentSeq: false, defaultStringType: 'QUOTE_SINGLE' }),
    (value: object) => stringify(value, { collectionStyle: 'flow' }),
    (value: object) => JSON.stringify(value),
    (value: object) => JSON.stringify(value, null, 4),
  ];
  const header = { apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration' };
  const text = fc
    .tuple(layer, fc.constantFrom(...writers))
    .map(([value, write]) => write({ ...header, ...JSON.parse(JSON.stringify(value)) }));
  const flags = fc.subarray([
    '--kube-reserved=cpu=1',
    '--kube_reserved=memory=3Gi',
    '--system-reserved=cpu=1, memory=2Gi',
    '--eviction-hard=memory.available<5%,nodefs.available<20%',
    '--reserved-memory=0:memory=300Mi;1:memory=400Mi',
    '--register-with-taints=z:NoExecute',
  ]);
  const images = fc.record({
    config: fc.option(text, { nil: undefined }),
    dropIns: fc.option(fc.record({ '1.conf': text, '2.conf': text }), { nil: undefined }),
    flags,
  });
  const specs = fc.constantFrom<object>(
    { ...TUNED, ...DEDICATED },
    { kubelet: { config: { memoryManagerPolicy: 'Static', systemReserved: { memory: '1Gi' } } } },
  );
  const release = releaseOf(34);
  const machine = { kubeletVersion: 34, runtime: 'containerd', memory: 16n * GIBI } as const;
  fc.assert(
    fc.property(images, specs, (image, spec) => {
      const model = evaluate([{ name: 'a', spec: locatedAt(spec, startOf('a')) }], machine, setupOf(image)).effective;
      const real = layerConfig(setupOf(wrapperFor(spec, image).start()), release);
      expect(kubeletChanges(model, real, release)).toEqual([]);
    }),
    { seed: Number(process.env.SEED ?? 1), numRuns: sweep(6, 30) },
  );
});

describe('on a running node', () => {
  const IMAGE = `${CONFIG_HEADER}kubeReserved: {memory: 2Gi}\nregisterWithTaints: [{key: a, effect: NoSchedule}]\n`;
  const SPEC = { tuning: { cpu: { reserved: '0', isolated: '1-3' }, numa: { topologyPolicy: 'restricted' } } };
  /** A fake host that has started with the override of this profile. */
  function startedWith(spec: object, edit = (text: string) => text) {
    const all = Object.entries(rendered(profile(spec), { allowMissing: ['crio-annotations'] }));
    const files = all.filter(([path]) => /^etc\/nodetailor|kubelet\.service\.d/.test(path));
    const edited = Object.fromEntries(files.map(([path, text]) => [path, edit(text)]));
    return FakeHost.create({ ...edited, 'var/lib/kubelet/config.yaml': IMAGE });
  }
  const changesOn = (fake: FakeHost, facts: HostFacts, spec?: object) =>
    assess(spec ? [profileOf(spec)] : [], facts, fake.seen, 'possible').changes.map(describeSetting);

  it('sees no change in what was rendered, and keeps it under a live one', () => {
    const fake = startedWith({ ...SPEC, ...DEDICATED });
    const facts = discover(fake.host);
    expect(changesOn(fake, facts)).toEqual([]);
    expect(changesOn(fake, facts, { kubelet: { config: { maxPods: 5 } } })).toEqual(['maxPods: 110 -> 5']);
  });

  it("does not lower the image's reservation", () => {
    const fake = FakeHost.create({ 'var/lib/kubelet/config.yaml': IMAGE });
    expect(assess([profileOf(SPEC)], discover(fake.host), fake.seen, 'possible').after.config).toMatchObject({
      kubeReserved: { memory: '2Gi' },
      reservedMemory: [{ limits: { memory: '2648Mi' } }],
    });
  });

  it("keeps it under another owner's flags, and after them", async () => {
    const fake = FakeHost.create({ 'var/lib/kubelet/config.yaml': IMAGE });
    const { transaction } = assess([profileOf(SPEC)], discover(fake.host), fake.seen, 'possible');
    const ours = transaction!.files.filter(({ path }) => /nodetailor\/|kubelet\.service\.d/.test(path));
    writeFiles(fake.root, Object.fromEntries(ours.map(({ path, source }: any) => [path.slice(1), source.content])));
    fake.startKubelet();
    const wrapper = fake.read('etc/nodetailor/wrap.sh')!.match(/^FITTED='.+'$/m)![0];

    expect(changesOn(fake, discover(fake.host, FLAGS_ACTOR), { kubelet: { config: { maxPods: 5 } } })).toEqual([
      'maxPods: 110 -> 5',
    ]);
    for (const flags of [{ kubelet: { config: { maxPods: 5 } } }, undefined]) {
      expect(await fake.apply(flags, { actor: FLAGS_ACTOR })).toEqual({ result: 'committed' });
      expect(fake.read('etc/nodetailor/wrap.sh')).toContain(wrapper);
      expect(changesOn(fake, discover(fake.host), SPEC)).toEqual([]);
    }
  });

  it("raises what 0.1.0 lowered only with the next change of the kubelet's settings", () => {
    const fake = startedWith(SPEC, (text) => text.replace(/^FITTED=.*/m, "FITTED=''"));
    const found = discover(fake.host);
    const ours = ['kubelet.conf', 'flags', 'wrap.sh'].map((name) => [
      `/etc/nodetailor/${name}`,
      { hadOriginal: false },
    ]);
    const facts = { ...found, state: { ...found.state, files: Object.fromEntries(ours) } };
    expect(changesOn(fake, facts, SPEC)).toEqual([]);
    expect(changesOn(fake, facts, { ...SPEC, kubelet: { config: { maxPods: 5 } } })).toContain(
      'kubeReserved.memory: "500Mi" -> "2Gi"',
    );
  });
});
