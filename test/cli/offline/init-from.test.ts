import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { evaluate } from '../../../src/core/check/check-profile.ts';
import { convert } from '../../../src/core/check/convert.ts';
import { gather } from '../../../src/core/check/gather.ts';
import { defaultSetup, setupOf } from '../../../src/core/check/setup.ts';
import { locatedAt } from '../../../src/core/formats/located.ts';
import { layerConfig } from '../../../src/core/kubelet/layers.ts';
import { DEFAULT_VERSION, releaseOf } from '../../../src/core/kubelet/release.ts';
import { sameSetting } from '../../../src/core/kubelet/same-setting.ts';
import { hasErrors, startOf } from '../../../src/core/values/diagnostic.ts';
import { CONFIG_HEADER, profileText, quoted } from '../../support/documents.ts';
import { nodetailor, scratch } from '../../support/run.ts';

const PEM = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
const HOSTS = 'certs.d/a.io/hosts.toml';
const MIRROR = '[host."https://m.io"]\n';

async function init(files: Record<string, string>, args = Object.keys(files).slice(0, 1), folder = '') {
  const ran = await nodetailor(['init', '--from', ...args], { cwd: `${scratch(files)}/${folder}` });
  return { ...ran, spec: parse(ran.stdout)?.spec };
}

describe('init --from a hosts.toml', () => {
  it.each(['ca.pem', '/etc/containerd/certs.d/a.io/ca.pem'])('carries over the authority in %s', async (name) => {
    const { spec } = await init({ [HOSTS]: `${MIRROR}ca = "${name}"`, 'certs.d/a.io/ca.pem': PEM });
    expect(spec.registries[0].mirrors[0].ca).toBe(PEM);
  });

  it.each([
    `${MIRROR}dial_timeout = "1s"`,
    `${MIRROR}capabilities = ["pull", "resolve", "referrers"]`,
    `${MIRROR}header = {a = ["1", "2"]}`,
    'skip_verify = true\n[host]',
    '[host."https://me:pw@m.io"]',
  ])('keeps the whole file for %j', async (content) => {
    const { status, spec } = await init({ [HOSTS]: content });
    expect(status).toEqual(0);
    expect(spec.files).toEqual([{ path: `/etc/containerd/${HOSTS}`, mode: '0600', content }]);
  });

  it("carries over the server's authority, and one with no hosts.toml", async () => {
    const files = { [HOSTS]: 'ca = "ca.pem"\n[host]', 'certs.d/a.io/ca.pem': PEM, 'certs.d/b.io/ca.crt': PEM };
    expect((await init(files, ['certs.d'])).spec.files.slice(1)).toEqual([
      { path: '/etc/containerd/certs.d/a.io/ca.pem', content: PEM },
      { path: '/etc/containerd/certs.d/b.io/ca.crt', content: PEM },
    ]);
  });

  it.each(['ca = "absent.pem"', 'client = [["absent.pem", "absent.key"]]'])(
    'fails for %s, unless allowed',
    async (line) => {
      const files = { [HOSTS]: MIRROR + line };
      expect(await init(files)).toMatchObject({
        status: 1,
        stdout: '',
        stderr: expect.stringContaining('"absent.pem"'),
      });
      expect((await init(files, [HOSTS, '--allow-missing', 'certificate-files'])).spec.files[0].content).toContain(
        line,
      );
    },
  );

  it('takes the host from the folder, and never guesses _default', async () => {
    expect(await init({ 'hosts.toml': MIRROR })).toMatchObject({ status: 1, stdout: '' });
    expect((await init({ [HOSTS]: MIRROR }, ['hosts.toml'], 'certs.d/a.io')).spec.registries[0].host).toBe('a.io');
  });

  it("adds to a profile's registries", async () => {
    const files = { [HOSTS]: MIRROR, 'p.yaml': profileText('registries: [{host: b.io}]') };
    expect((await init(files, Object.keys(files))).spec.registries).toHaveLength(2);
  });
});

describe("init --from a kubelet's files", () => {
  it.each([`${CONFIG_HEADER}evictionHard: {memory.available: 1Gi}`, '--eviction-hard=memory.available<1Gi'])(
    'keeps off the signals that %j leaves out',
    async (text) => {
      const { evictionHard } = (await init({ a: text })).spec.kubelet.config;
      expect(evictionHard).toMatchObject({
        'memory.available': '1Gi',
        'nodefs.available': '0%',
        'imagefs.inodesFree': '0%',
      });
    },
  );

  it("carries over kubeadm's taints", async () => {
    const text =
      'apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\nnodeRegistration: {taints: [{key: a, effect: NoSchedule}]}';
    expect((await init({ a: text })).spec.taints).toMatchObject([{ key: 'a' }]);
  });

  it.each<[string, Record<string, string>, string[]]>([
    ["a profile's unknown field", { a: profileText('sysctl: {a.b: "1"}') }, ['a']],
    ["a newer kubelet's field", { a: `${CONFIG_HEADER}memoryReservationPolicy: None` }, ['a']],
    ["an unknown kubelet's flag", { a: '--new-flag=1' }, ['a', '--kubelet-version', '1.45']],
    ['a relative path', { a: `${CONFIG_HEADER}staticPodPath: manifests` }, ['a']],
    [
      "another pool's selector",
      {
        a: profileText('nodeSelector: {matchLabels: {a: a}}', 'a'),
        b: profileText('nodeSelector: {matchLabels: {b: b}}', 'b'),
      },
      ['a', 'b'],
    ],
  ])('fails rather than lose %s', async (_what, files, args) => {
    expect(await init(files, args)).toMatchObject({ status: 1, stdout: '' });
  });

  it('converts a main file that is given as its folder', async () => {
    const { spec } = await init({ 'd/config.yaml': `${CONFIG_HEADER}maxPods: 5` }, ['d']);
    expect(spec.kubelet).toEqual({ config: { maxPods: 5 } });
  });

  it('gives a kubelet with defaults the settings of each recorded case', () => {
    const [release, at] = [releaseOf(DEFAULT_VERSION), startOf('')];
    const cases = JSON.parse(readFileSync('test/data/kubelet-verdicts.json', 'utf8'));
    const compared = cases.flatMap(({ name, config, flags }: any) => {
      const sources = [
        { file: 'config', content: config },
        ...(flags.length > 0 ? [{ file: 'flags', content: quoted(flags) }] : []),
      ];
      const { spec, diagnostics } = convert(sources, { absolutePath: (file) => file, readNamed: () => undefined });
      if (hasErrors(diagnostics) || diagnostics.some(({ code }) => code === 'left-out')) return [];
      const before = layerConfig(
        setupOf(
          sources.flatMap(gather).flatMap(({ parts }) => parts),
          [],
          release,
          at,
        ),
        release,
      ).config;
      const machine = { kubeletVersion: DEFAULT_VERSION, runtime: 'containerd' } as const;
      const after = evaluate([{ name, spec: locatedAt(spec, at) }], machine, defaultSetup(at)).effective.config;
      after.evictionHard = Object.fromEntries(
        Object.entries(after.evictionHard!).filter(
          ([signal, value]) => value !== '0%' || signal in (before.evictionHard as object),
        ),
      );
      const fields = Object.keys({ ...before, ...after }).filter((field) => field !== 'mergeDefaultEvictionSettings');
      return [
        fields
          .filter((field) => !sameSetting([field], before[field], after[field], release))
          .map((field) => `${name}: ${field}`),
      ];
    });
    expect(compared.length).toBeGreaterThan(10);
    expect(compared.flat()).toEqual([]);
  });
});

describe("init --from kubeadm's nodeRegistration", () => {
  it.each([
    ['criSocket: unix:///run/crio/crio.sock', 'unix:///run/crio/crio.sock'],
    ['criSocket: /run/crio/crio.sock', 'unix:///run/crio/crio.sock'],
    ['criSocket: /a.sock, kubeletExtraArgs: {container-runtime-endpoint: "unix:///b.sock"}', 'unix:///b.sock'],
  ])('carries over {%s}', async (fields, endpoint) => {
    const text = `apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\nnodeRegistration: {${fields}}\n`;
    expect((await init({ 'join.yaml': text })).spec.kubelet.config).toEqual({ containerRuntimeEndpoint: endpoint });
  });
});

describe("init --from a Machine's node labels", () => {
  const machine = (kind: string, spec: string) => ({
    'm.yaml': `apiVersion: cluster.k8s.io/v1alpha1\nkind: ${kind}\nmetadata: {name: m, labels: {own: x}}\nspec: ${spec}\n`,
  });

  it.each([
    ['Machine', '{metadata: {labels: {pool: gpu, gen: 1.10}}}'],
    [
      'MachineDeployment',
      '{template: {metadata: {labels: {own: x}}, spec: {metadata: {labels: {pool: gpu, gen: 1.10}}}}}',
    ],
  ])('carries over those of a %s', async (kind, spec) => {
    expect((await init(machine(kind, spec))).spec.labels).toEqual({ pool: 'gpu', gen: '1.10' });
  });

  it('leaves out one that a kubelet may not set only with --allow-missing', async () => {
    const files = machine('Machine', '{metadata: {labels: {pool: gpu, node-role.kubernetes.io/worker: ""}}}');
    expect(await init(files)).toMatchObject({ status: 1, stdout: '' });
    const { spec, stderr } = await init(files, ['m.yaml', '--allow-missing', 'node-labels']);
    expect(spec.labels).toEqual({ pool: 'gpu' });
    expect(stderr).toContain('node-role.kubernetes.io/worker');
  });
});
