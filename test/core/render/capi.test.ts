import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { check } from '../../../src/index.ts';
import { capiText, POOL, renderCapi, template } from '../../support/capi.ts';
import { codesOf } from '../../support/documents.ts';

const VERSIONS = ['v1beta1', 'v1beta2'] as const;
const bodyOf = (text: string) => parse(text).spec.template.spec;
const flagsOf = (text: string) => bodyOf(text).joinConfiguration.nodeRegistration.kubeletExtraArgs;
const patchIn = (body: any) => body.files.find(({ path }: any) => path.includes('nodetailor+merge'));
const withBody = (body: object, kind = 'KubeadmConfigTemplate') =>
  stringify({
    apiVersion: `${kind.includes('Plane') ? 'controlplane' : 'bootstrap'}.cluster.x-k8s.io/v1beta2`,
    kind,
    metadata: { name: 'a' },
    spec: { KubeadmConfig: body, KubeadmControlPlane: { kubeadmConfigSpec: body } }[kind] ?? {
      template: { spec: body },
    },
  });
const MAX_PODS = { kubelet: { config: { maxPods: 77 } } };

describe('the patch for Cluster API', () => {
  it('appends flags, and adds anything else only where the template has nothing', () => {
    const operations = parse(capiText(POOL));
    const additions = operations.filter(({ op }: any) => op !== 'test');
    expect(additions.length).toBeGreaterThan(4);
    for (const { op, path } of additions) {
      expect(op).toBe('add');
      if (!path.endsWith('/-')) expect(operations).toContainEqual({ op: 'test', path, value: null });
    }
  });

  it('is read by check, which finds a fault in it', () => {
    const text = capiText(POOL);
    expect(codesOf(text)).toEqual([]);
    expect(codesOf(text.replace('maxPods: 77', 'maxPod: 77'))).toEqual(['unknown-field']);
  });

  it('has no placeholder in a file that it encoded', () => {
    const units = [
      {
        name: 'a.service',
        enabled: true,
        content: '[Service]\nExecStart=/bin/true ${A}\n[Install]\nWantedBy=multi-user.target\n',
      },
    ];
    expect(check(capiText({ ...POOL, units })).skipped).toEqual([]);
  });

  it('keeps the thresholds that the profile does not name', () => {
    const files = parse(capiText(POOL)).find(({ op, path }: any) => op === 'add' && path.endsWith('/files')).value;
    expect(parse(patchIn({ files }).content).evictionHard).toMatchObject({
      'memory.available': '300Mi',
      'nodefs.available': '10%',
    });
  });

  it.each([
    ['kernelArguments', { kernelArguments: ['quiet'] }],
    ['kubelet.removeFlags', { kubelet: { removeFlags: ['cloud-provider'] } }],
    ['kubelet.flags', { kubelet: { flags: { 'root-dir': '/a b' } } }],
    ['files', { files: [{ path: '/etc/a: b', content: 'a\n' }] }],
  ])('fails by the name %s', (name, spec) => {
    expect(renderCapi(spec).errors.map(({ fix }) => fix)).toEqual([expect.stringContaining(`--allow-missing ${name}`)]);
  });
});

describe.each(VERSIONS)('--into a template of %s', (version) => {
  const original = template(version);

  it('keeps every line, and a second run changes nothing', () => {
    const text = capiText(POOL, original);
    const lines = text.split('\n');
    expect(original.split('\n').filter((line) => !lines.includes(line))).toEqual([]);
    expect(capiText(POOL, text)).toBe(text);
    expect(check(text).diagnostics).toEqual([]);
  });

  it('takes out what a changed profile no longer has', () => {
    const { taints: _taints, ...spec } = POOL;
    const first = capiText(spec, original);
    expect(capiText({}, first)).toBe(original);
    expect(parse(capiText(MAX_PODS, first))).toEqual(parse(capiText(MAX_PODS, original)));
  });

  it('encodes what Jinja or the size limit would spoil', () => {
    const files = Object.fromEntries(bodyOf(capiText(POOL, original)).files.map((file: any) => [file.path, file]));
    const bytes = (name: string) => Buffer.from(files[`/etc/example/${name}`].content, 'base64');
    expect(bytes('jinja').toString()).toBe(POOL.files[0]!.content);
    expect(gunzipSync(bytes('large')).toString()).toBe(POOL.files[1]!.content);
    expect(files['/etc/example/empty']).not.toHaveProperty('content');
  });
});

describe("--into, and the user's own settings", () => {
  it.each([
    [{ 'max-pods': '50' }, MAX_PODS, {}],
    [{ 'node-labels': 'a=b,c=${C}' }, { labels: { a: 'z', d: 'e' } }, { 'node-labels': 'a=z,c=${C},d=e' }],
    [
      { 'eviction-hard': 'nodefs.available<0%' },
      { kubelet: { config: { evictionHard: { 'memory.available': '1Gi' } } } },
      { 'eviction-hard': 'nodefs.available<0%,memory.available<1Gi' },
    ],
    [
      { 'register-with-taints': 'a=b:NoSchedule' },
      { taints: [{ key: 'c', effect: 'NoSchedule' }] },
      { 'register-with-taints': 'a=b:NoSchedule,c:NoSchedule' },
    ],
    [{ 'feature-gates': 'SeccompDefault=true' }, { kubelet: { removeFeatureGates: ['SeccompDefault'] } }, {}],
    [{ 'root-dir': '/a' }, { kubelet: { removeFlags: ['root-dir'] } }, {}],
  ])('the flags %j hide nothing of %j', (flags, spec, expected) => {
    const text = capiText(spec, template('v1beta1', flags));
    expect(flagsOf(text)).toEqual({ 'cloud-provider': 'external', ...expected });
    expect(capiText(spec, text)).toBe(text);
  });

  it('says which flag it took out', () => {
    expect(renderCapi(MAX_PODS, template('v1beta2', { 'max-pods': '50' })).notes.join()).toContain('max-pods');
  });

  it("puts its patch into the user's folder, and leaves their thresholds", () => {
    const theirs = { path: '/p/kubeletconfiguration0.yaml', content: 'evictionHard: {nodefs.available: 3%}\n' };
    const body = bodyOf(
      capiText(POOL, withBody({ files: [theirs], joinConfiguration: { patches: { directory: '/p/' } } })),
    );
    expect(patchIn(body).path).toMatch(/^\/p\/kubelet/);
    expect(parse(patchIn(body).content).evictionHard).toEqual({ 'memory.available': '300Mi' });
  });

  it("gives both phases of a control plane the patch, and keeps kubeadm's taint", () => {
    const text = capiText(POOL, withBody({ format: 'cloud-config' }, 'KubeadmControlPlane'));
    const { initConfiguration, joinConfiguration } = parse(text).spec.kubeadmConfigSpec;
    expect(initConfiguration).toEqual(joinConfiguration);
    expect(initConfiguration.nodeRegistration.taints.map(({ key }: any) => key)).toEqual([
      'node-role.kubernetes.io/control-plane',
      'example.com/gpu',
    ]);
    expect(capiText(POOL, text)).toBe(text);
  });

  it.each([
    [
      'platform-overrides',
      MAX_PODS,
      { files: [{ path: '/etc/default/kubelet', content: 'KUBELET_EXTRA_ARGS=--max-pods=5\n' }] },
    ],
    [
      'platform-overrides',
      MAX_PODS,
      { joinConfiguration: { nodeRegistration: { kubeletExtraArgs: [{ name: 'config', value: '/etc/own.yaml' }] } } },
    ],
    [
      'file-conflict',
      { files: [{ path: '/etc/a', content: 'ours\n' }] },
      { files: [{ path: '/etc/a', content: 'theirs\n' }] },
    ],
    ['cannot-express', { files: [POOL.files[1]] }, { format: 'ignition' }],
    ['wrong-type', MAX_PODS, { files: 'none' }],
  ])('refuses with %s: %#', (code, spec, body) => {
    expect(renderCapi(spec, withBody(body, 'KubeadmConfig')).errors.map((error) => error.code)).toEqual([code]);
  });
});

it.each(['${LABELS:=z=1,example.com/pool=old}', '${LABELS:=z=1,,y=2}'])('keeps the placeholder %s whole', (labels) => {
  const merged = capiText(POOL, template('v1beta1', { 'node-labels': labels }));
  expect(flagsOf(merged)['node-labels']).toBe(`${labels},example.com/pool=a`);
  expect(flagsOf(capiText(MAX_PODS, merged))['node-labels']).toBe(labels);
});

it("judges the result by the object's version, unless an option gives another", () => {
  const spec = { machine: { kubeletVersion: '1.33' }, kubelet: { config: { singleProcessOOMKill: true } } };
  const at = (version: string) =>
    withBody({}, 'KubeadmControlPlane').replace('spec:\n', `spec:\n  version: ${version}\n`);
  expect(renderCapi(spec, at('v1.29.3')).errors[0]?.message).toContain('Kubelet 1.29 has no field');
  expect(renderCapi(spec, at('v1.32.0')).errors).toEqual([]);
  expect(renderCapi(spec, at('v1.29.3'), { kubeletVersion: '1.33' }).errors).toEqual([]);
});
