import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { checkInputs } from '../../../src/core/check/check.ts';
import { convert } from '../../../src/core/check/convert.ts';
import { isWorthParsing } from '../../../src/core/check/repo-markers.ts';
import { readSettings } from '../../../src/core/containerd/settings.ts';
import { locatedAt } from '../../../src/core/formats/located.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { sameSetting } from '../../../src/core/kubelet/same-setting.ts';
import { TARGET_NAMES, type TargetName } from '../../../src/core/render/target-names.ts';
import { TARGETS } from '../../../src/core/render/targets.ts';
import { errorsIn, startOf, type Diagnostic } from '../../../src/core/values/diagnostic.ts';
import { getAt, leaves } from '../../../src/core/values/json.ts';
import { parseVersion } from '../../../src/core/values/version.ts';
import { render } from '../../../src/index.ts';
import { profile } from '../../support/documents.ts';
import { sweep } from '../../support/sweep.ts';

const some = (model: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(model, { requiredKeys: [], noNullPrototype: true });
const between = (min: number, max: number) => fc.integer({ min, max });
const sized = (min: number, max: number, unit: string) => between(min, max).map((count) => `${count}${unit}`);
const text = (min: number, max: number) => between(min, max).map(String);

/** Values that every platform allows, so that a render fails only for a gap. */
const SPECS = some({
  kubelet: some({
    config: some({
      maxPods: between(20, 110),
      podPidsLimit: between(1024, 30000),
      cpuCFSQuota: fc.boolean(),
      imageGCHighThresholdPercent: between(81, 85),
      imageGCLowThresholdPercent: between(50, 79),
      // AKS counts in megabytes and GKE in binary units, and these are whole in both.
      containerLogMaxSize: fc.constantFrom('15625Ki', '31250Ki'),
      containerLogMaxFiles: between(2, 10),
      topologyManagerPolicy: fc.constantFrom('best-effort', 'restricted'),
      allowedUnsafeSysctls: fc.subarray(['net.core.somaxconn', 'kernel.msg*'], { minLength: 1 }),
      evictionHard: some({ 'memory.available': sized(150, 900, 'Mi'), 'nodefs.available': sized(11, 20, '%') }),
      kubeReserved: some({ cpu: sized(150, 900, 'm'), memory: sized(750, 900, 'Mi') }),
      systemReserved: some({ memory: sized(200, 900, 'Mi') }),
      registryPullQPS: between(6, 50),
      imageMinimumGCAge: sized(30, 90, 's'),
    }),
    flags: some({ v: text(1, 6), 'event-qps': text(51, 90) }),
  }),
  labels: some({ 'example.com/team': fc.constantFrom('a', 'true', '1', '1.30', 'no'), tier: fc.constant('') }),
  taints: fc.subarray([
    { key: 'example.com/gpu', value: 'true', effect: 'NoSchedule' },
    { key: 'spot', effect: 'PreferNoSchedule' },
  ]),
  sysctls: some({
    'vm.max_map_count': text(65536, 262144),
    'net.core.somaxconn': text(4096, 65535),
    'net.ipv4.tcp_tw_reuse': fc.constantFrom('0', '1'),
    'net.ipv4.ip_local_port_range': fc.constant('20000 60000'),
  }),
  kernelModules: fc.subarray(['dummy', 'nf_conntrack']),
  kernelArguments: fc.subarray(['transparent_hugepage=never', 'nosmt']),
  hugepages: between(1, 512).chain((count) => fc.subarray([{ size: '2M', count }])),
  registries: fc.subarray([
    { host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com' }, { url: 'http://cache.example.com:5000' }] },
    { host: 'ghcr.io', mirrors: [{ url: 'https://ghcr.example.com', skipVerify: true }] },
  ]),
  containerd: between(2, 9).map((count) => ({
    config: `version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nmax_concurrent_downloads = ${count + 10}\n`,
  })),
  files: fc.subarray([{ path: '/var/example/motd', content: 'a: "b" # c\n' }]),
});

const namesIn = (diagnostics: Diagnostic[]) =>
  diagnostics.flatMap(({ fix }) => /--allow-missing (\S+?)\.$/.exec(fix ?? '')?.[1] ?? []);
const shown = (diagnostics: Diagnostic[]) => errorsIn(diagnostics).map(({ code, message }) => `${code}: ${message}`);

/** Renders without the gaps, and says which parts of the profile those were. */
function renderFor(to: TargetName, spec: any, kubeletVersion: string) {
  const options = { to, kubeletVersion };
  const input = profile({ ...spec, openshift: { role: 'worker' } });
  const gaps = errorsIn(render(input, options).diagnostics).filter((each) => namesIn([each]).length > 0);
  const { outputs, diagnostics } = render(input, { ...options, allowMissing: namesIn(gaps) });
  expect(shown(diagnostics)).toEqual([]);
  const files = outputs[0]!.files.flatMap((file) =>
    'content' in file ? [{ file: `out/${file.path}`, content: file.content }] : [],
  );
  const found = files.filter(({ file, content }) => isWorthParsing(file, content));
  const isLeftOut = (path: string) =>
    gaps.some((gap) => `spec.${path}`.startsWith(gap.path) || gap.path.startsWith(`spec.${path}`));
  return { sources: TARGETS[to].output === 'tree' ? [{ folder: 'out', files: found }] : files, isLeftOut };
}

/** Each setting by its place in the profile, with the test that a converted profile has it. */
function* settingsOf(spec: any, back: any, version: string): Iterable<[string, boolean]> {
  const release = releaseOf(parseVersion(version)!);
  for (const [path, value] of leaves(spec.kubelet?.config ?? {})) {
    const name = path.map((step) => (String(step).includes('.') ? `["${step}"]` : `.${step}`)).join('');
    const isSame = sameSetting(path, value, getAt(back.kubelet?.config, path), release);
    yield [`kubelet.config${name}`, isSame || JSON.stringify(value) === '{}'];
  }
  const { v, 'event-qps': qps } = spec.kubelet?.flags ?? {};
  if (v) yield ['kubelet.flags', String(back.kubelet?.flags?.v ?? back.kubelet?.config?.logging?.verbosity) === v];
  if (qps) yield ['kubelet.flags', back.kubelet?.config?.eventRecordQPS === Number(qps)];
  for (const part of ['labels', 'sysctls']) {
    for (const [key, value] of Object.entries(spec[part] ?? {})) yield [part, back[part]?.[key] === value];
  }
  for (const part of ['taints', 'kernelModules', 'kernelArguments']) {
    const items = (back[part] ?? []).map((item: unknown) => JSON.stringify(item));
    for (const item of spec[part] ?? []) yield [part, items.includes(JSON.stringify(item))];
  }
  for (const { count } of spec.hugepages ?? []) {
    const asKernelSetting =
      back.sysctls?.['vm.nr_hugepages'] === `${count}` || back.kernelArguments?.includes(`hugepages=${count}`);
    yield ['hugepages', back.hugepages?.[0]?.count === count || asKernelSetting === true];
  }
  for (const { host, mirrors } of spec.registries ?? []) {
    const urls = back.registries?.find((each: any) => each.host === host)?.mirrors.map(({ url }: any) => url);
    const inCrioFile = back.files?.some(({ path }: any) => path.endsWith(`nodetailor-${host}.conf`));
    yield ['registries', inCrioFile || String(urls) === String(mirrors.map(({ url }: any) => url))];
  }
  const keysOf = (each: any) =>
    readSettings(locatedAt(each, startOf('')), ['containerd', 'config'], []).map(
      ({ path, value }) => `${path.join()}=${JSON.stringify(value)}`,
    );
  for (const key of keysOf(spec)) yield ['containerd', keysOf(back).includes(key)];
}

describe.each(TARGET_NAMES)('render --to %s', (to) => {
  it('passes check, and init --from gives the settings back', () => {
    const property = fc.property(SPECS, fc.constantFrom('1.34', '1.31'), (given: any, kubeletVersion) => {
      // One setting that every target has, so that there is something to read.
      const config = { imageGCHighThresholdPercent: 84, ...given.kubelet?.config };
      const spec = { ...given, kubelet: { ...given.kubelet, config } };
      const { sources, isLeftOut } = renderFor(to, spec, kubeletVersion);
      expect(shown(checkInputs(sources, { kubeletVersion }).diagnostics)).toEqual([]);

      const back = convert(sources, { kubeletVersion, absolutePath: (file) => `/${file}`, readNamed: () => undefined });
      expect(shown(back.diagnostics)).toEqual([]);
      const lost = [...settingsOf(spec, back.spec, kubeletVersion)].filter(
        ([path, isBack]) => !isBack && !isLeftOut(path),
      );
      // A folder's other files are not node configuration, so only a document gives them back.
      if (TARGETS[to].output === 'document' && !isLeftOut('files')) {
        expect(back.spec.files ?? []).toEqual(
          expect.arrayContaining((spec.files ?? []).map((file: object) => expect.objectContaining(file))),
        );
      }
      expect(lost.map(([path]) => path)).toEqual([]);
    });
    fc.assert(property, { seed: 19, numRuns: sweep(6, 150) });
  }, 120_000);
});
