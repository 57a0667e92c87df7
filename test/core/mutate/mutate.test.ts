import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { applyEdits, editsToPut } from '../../../src/core/formats/edit.ts';
import { editYaml } from '../../../src/core/formats/yaml-edit.ts';
import { readYaml } from '../../../src/core/formats/yaml-read.ts';
import { writeYaml } from '../../../src/core/formats/yaml-write.ts';
import { check, mutate } from '../../../src/index.ts';
import { HOSTILE } from '../../support/documents.ts';
import { cluster, comparable, inline, KUBELET_FILE, KUBELET_TEXT, LOCAL_PROVIDER } from '../../support/gardener.ts';
import { providerWith, systemConfig, textOf } from '../../support/gardener.ts';
import { nodetailor, scratch } from '../../support/run.ts';
import { CONFORMANCE, describeWithUpstream, upstream } from '../../support/upstream.ts';
import { sweep } from '../../support/sweep.ts';

const MANIFESTS = 'test/data/manifests';
const GPU = { key: 'nvidia.com/gpu', operator: 'Exists', effect: 'NoSchedule' };
const asking = (resources: object) => ({ containers: [{ name: 'c', resources }] });
const GPU_POD = asking({ limits: { 'nvidia.com/gpu': 1 } });
const pod = (spec: object) => ({ apiVersion: 'v1', kind: 'Pod', spec });

/** The result, after checking that a second pass changes nothing. */
function ensured(object: any, provider?: any): any {
  const { result, diagnostics } = mutate(object, { provider });
  expect(result, JSON.stringify(diagnostics)).toBeDefined();
  expect(mutate(result, { provider }).result).toEqual(result);
  return result;
}

const messagesFor = (object: any, provider: any) =>
  mutate(object, { provider }).diagnostics.map(({ message }) => message);
const NOT_EDITABLE = { result: undefined, diagnostics: [{ code: 'not-editable', severity: 'error' }] };
const machine = { kubeletVersion: '1.34' };

describeWithUpstream("upstream's cases", () => {
  it('tolerations', () => {
    const cases = JSON.parse(upstream('tolerations/admit-cases.json'));
    expect(cases).toHaveLength(10);
    for (const { name, pod: before, expectedTolerations } of cases) {
      const tolerations = expectedTolerations.length > 0 ? { tolerations: expectedTolerations } : {};
      expect(ensured(before), name).toEqual({ ...before, spec: { ...before.spec, ...tolerations } });
    }
  });

  it('resource names', () => {
    for (const { name, extended } of JSON.parse(upstream('tolerations/resource-names.derived.json'))) {
      expect(ensured(pod(asking({ requests: { [name]: 1 } }))).spec.tolerations !== undefined, name).toBe(extended);
    }
  });

  const derived = join(CONFORMANCE, 'ensurer/derived');
  it.each(existsSync(derived) ? readdirSync(derived) : [])('%s', (name) => {
    const file = (part: string) => upstream(`ensurer/derived/${name}/${part}`);
    const { useGardenerNodeAgent } = JSON.parse(file('options.json'));
    const provider = LOCAL_PROVIDER.replace('useNodeAgent: false', `useNodeAgent: ${useGardenerNodeAgent}`);
    expect(comparable(parse(ensured(file('before.yaml'), provider)))).toEqual(comparable(parse(file('after.yaml'))));
    expect(ensured(file('after.yaml'), provider)).toBe(file('after.yaml'));
  });

  it('the sidecar, its policy and hosts.toml', () => {
    const [sidecar, policy, hosts] = ['sidecar', 'vpa-policy', 'hosts-toml'].map((name) =>
      parse(upstream(`ensurer/upstream/${name}.yaml`)),
    );
    const { minAllowed, maxAllowed } = policy.input;
    const registries = [
      { host: 'localhost:5001', server: hosts.input.upstreamServer, mirrors: [{ url: hosts.input.mirrorHost }] },
    ];
    const provider = {
      ...providerWith(
        { registries },
        { sidecar: { ...parse(LOCAL_PROVIDER).spec.sidecar, image: sidecar.input.image, minAllowed, maxAllowed } },
      ),
      metadata: { name: sidecar.input.provider },
    };
    const named = (apiVersion: string, kind: string, name: string) =>
      ensured({ apiVersion, kind, metadata: { name, namespace: sidecar.input.namespace } }, provider).spec;
    expect(named('apps/v1', 'Deployment', 'machine-controller-manager').template.spec.containers).toEqual([
      sidecar.expected,
    ]);
    expect(
      named('autoscaling.k8s.io/v1', 'VerticalPodAutoscaler', 'machine-controller-manager-vpa').resourcePolicy,
    ).toEqual({
      containerPolicies: [policy.expected],
    });
    expect(textOf(ensured(systemConfig(), provider), '/etc/containerd/certs.d/localhost:5001/hosts.toml')).toBe(
      hosts.expected,
    );
  });
});

describe('tolerations', () => {
  const other = { key: 'other', operator: 'Exists' };
  it.each([
    ['none', undefined, [GPU]],
    ['null', null, [GPU]],
    [
      'the same, with a time',
      [{ ...GPU, tolerationSeconds: 5 }, other, { ...GPU, tolerationSeconds: 0 }],
      [GPU, other, GPU],
    ],
    ['the same, with an empty value', [{ ...GPU, value: '' }], [{ ...GPU, value: '' }]],
    ['one for everything', [{ operator: 'Exists' }], [{ operator: 'Exists' }, GPU]],
    ['one with another effect', [{ ...GPU, effect: 'NoExecute' }], [{ ...GPU, effect: 'NoExecute' }, GPU]],
  ])('a pod that has %s', (_what, tolerations, expected) => {
    expect(ensured(pod({ ...GPU_POD, tolerations })).spec.tolerations).toEqual(expected);
  });

  it('sorts by bytes, and looks at init containers but not ephemeral ones', () => {
    const spec = {
      ...asking({ requests: { 'a.com/b': 0, 'a.com/B': 1 } }),
      initContainers: asking({ limits: { 'a.com/a': 1 } }).containers,
      ephemeralContainers: GPU_POD.containers,
    };
    expect(ensured(pod(spec)).spec.tolerations.map(({ key }: any) => key)).toEqual(['a.com/B', 'a.com/a', 'a.com/b']);
  });

  const template = { template: { spec: GPU_POD } };
  it.each([
    [{ apiVersion: 'apps/v1', kind: 'Deployment', spec: template }, 1],
    [{ apiVersion: 'apps/v1', kind: 'StatefulSet', spec: template }, 1],
    [{ apiVersion: 'apps/v1', kind: 'DaemonSet', spec: template }, 1],
    [{ apiVersion: 'batch/v1', kind: 'Job', spec: template }, 1],
    [{ apiVersion: 'batch/v1', kind: 'CronJob', spec: { jobTemplate: { spec: template } } }, 1],
    [
      {
        apiVersion: 'v1',
        kind: 'List',
        items: [pod(GPU_POD), { apiVersion: 'v1', kind: 'PodList', items: [{ spec: GPU_POD }] }],
      },
      2,
    ],
    [{ apiVersion: 'example.com/v1', kind: 'Job', spec: template }, 0],
    [pod({ containers: 'none', initContainers: [null, { resources: 3 }] }), 0],
  ])('finds the pods in %j', (object, count) => {
    expect(JSON.stringify(ensured(object)).split('NoSchedule').length - 1).toBe(count);
  });
});

describe('the text of a manifest', () => {
  const head = 'apiVersion: v1\nkind: Pod\n';
  const containers = 'containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]';
  const item = (margin: string) =>
    ['- key: nvidia.com/gpu', '  operator: Exists', '  effect: NoSchedule']
      .map((line) => `${margin}${line}\n`)
      .join('');
  const untouched = '# first\nkind:   ConfigMap   # odd\ndata: {a: 0644, b: on, c: 12345678901234567890}\n\n---\n';

  it.each([
    [
      'comments',
      `spec:\n    ${containers} # gpu\n\n# end\n`,
      `spec:\n    ${containers} # gpu\n    tolerations:\n${item('    ')}\n# end\n`,
    ],
    [
      'a list that is there',
      `spec:\n  tolerations:\n    # mine\n    - operator: Exists # all\n  ${containers}\n`,
      `spec:\n  tolerations:\n    # mine\n    - operator: Exists # all\n${item('    ')}  ${containers}\n`,
    ],
    [
      'an empty list',
      `spec:\n  tolerations: []\n  ${containers}\n`,
      `spec:\n  tolerations:\n${item('  ')}  ${containers}\n`,
    ],
    [
      'a key with no value',
      `spec:\n  tolerations:\n  ${containers}\n`,
      `spec:\n  tolerations:\n${item('  ')}  ${containers}\n`,
    ],
    [
      'a block of text at the end',
      `spec:\n  ${containers}\n  x: |\n    a\n`,
      `spec:\n  ${containers}\n  x: |\n    a\n  tolerations:\n${item('  ')}`,
    ],
    [
      'a flow map',
      `spec: {${containers}} # c\n`,
      `spec: {${containers}, "tolerations": ${JSON.stringify([GPU])}} # c\n`,
    ],
  ])('keeps %s', (_what, before, after) => {
    expect(ensured(untouched + head + before)).toBe(untouched + head + after);
    expect(ensured((head + before).replaceAll('\n', '\r\n'))).toBe((head + after).replaceAll('\n', '\r\n'));
  });

  it('keeps JSON as JSON', () => {
    const after = pod({ ...GPU_POD, tolerations: [GPU] });
    expect(ensured(JSON.stringify(pod(GPU_POD), null, 2))).toBe(JSON.stringify(after, null, 2));
  });

  const flow = JSON.stringify(GPU);
  const copied = 'containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]';
  it.each([
    [
      'a comment above an empty list',
      `spec:\n  tolerations:\n    # by ops\n    []\n  ${containers}\n`,
      `spec:\n  tolerations:\n  # by ops\n${item('  ')}  ${containers}\n`,
    ],
    [
      'comments in and beside an empty list',
      `spec:\n  tolerations: [  # a\n  # b\n  ] # c\n  ${containers}\n`,
      `spec:\n  tolerations:  # a\n  # b\n  # c\n${item('  ')}  ${containers}\n`,
    ],
    [
      'comments in a toleration that loses its time',
      `spec:\n  ${containers}\n  tolerations:\n  - # a - b\n    key: nvidia.com/gpu\n    operator: Exists\n    effect: NoSchedule\n    tolerationSeconds: 5 # c\n`,
      `spec:\n  ${containers}\n  tolerations:\n  # c\n${item('  ').replace('\n', ' # a - b\n')}`,
    ],
    [
      'the blank lines of a |+ block',
      `spec:\n  ${containers}\n  x: |+\n    a\n\n`,
      `spec:\n  ${containers}\n  x: |+\n    a\n\n  tolerations:\n${item('  ')}`,
    ],
    [
      'a list that it takes by an alias, with every digit',
      `x: &t\n- {key: a, tolerationSeconds: 9223372036854775807} # c\nspec:\n  tolerations: *t\n  ${containers}\n`,
      `x: &t\n- {key: a, tolerationSeconds: 9223372036854775807} # c\nspec:\n  tolerations: [{key: a, tolerationSeconds: 9223372036854775807}, ${flow}]\n  ${containers}\n`,
    ],
    [
      'what shares its list',
      `spec:\n  ${containers}\n  tolerations: &t\n  - key: a b\nx: *t\n`,
      `spec:\n  ${containers}\n  tolerations: &t\n  - key: a b\n${item('  ')}x: [{key: "a b"}]\n`,
    ],
    [
      'a spec that it takes by an alias',
      `x: &s\n  ${containers} # c\nspec: *s\n`,
      `x: &s\n  ${containers} # c\nspec: {${copied}, "tolerations": [${flow}]}\n`,
    ],
    [
      'a map that it merges its list from',
      `x: &s {tolerations: [{key: a}]}\nspec:\n  <<: *s\n  ${containers}\n`,
      `x: &s {tolerations: [{key: a}]}\nspec:\n  <<: {tolerations: [{key: a}, ${flow}]}\n  ${containers}\n`,
    ],
    [
      'a merge that the edit does not touch',
      `x: &s {hostNetwork: yes}\nspec:\n  <<: *s\n  ${containers}\n`,
      `x: &s {hostNetwork: yes}\nspec:\n  <<: *s\n  ${containers}\n  tolerations:\n${item('  ')}`,
    ],
  ])('keeps %s', (_what, before, after) => {
    expect(ensured(`${untouched}${head}${before}---\n${untouched}`)).toBe(
      `${untouched}${head}${after}---\n${untouched}`,
    );
  });

  it.each(readdirSync(MANIFESTS))('%s loses no line but that of its tolerations', (name) => {
    const before = readFileSync(`${MANIFESTS}/${name}`, 'utf8');
    const after: string = ensured(before);
    const kept = after.split('\n').map((line) => line.replace(/,$/, '').trim());
    const lost = before.split('\n').filter((line) => !kept.includes(line.replace(/,$/, '').trim()));
    expect(lost.filter((line) => !/^ *(tolerations: \*t|\[\])$/.test(line))).toEqual([]);
    for (const { content } of readYaml({ file: name, text: after })) {
      expect((content!.value as any).spec.tolerations.at(-1)).toEqual(GPU);
    }
  });

  it('is refused, and not written afresh, where no edit fits', () => {
    const before = { a: [{ b: 1 }] };
    const edits = editsToPut(before, ['a', 0, 'c'], 2);
    expect(editYaml('a: [b: 1]\n', [{ before, edits }]).failed).toBe(0);
  });

  it('means after any edit what the edit says, and keeps every comment', () => {
    const key = fc.constantFrom('a', 'b', 'on', 'a/b', '1');
    const { map } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, true, 1, '', 'x', '- y', 'a\nb\n', '# c'),
        fc.array(tie('value'), { maxLength: 3 }),
        tie('map'),
      ),
      map: fc.dictionary(key, tie('value'), { maxKeys: 3, noNullPrototype: true }),
    }));
    const commented = (text: string) => text.replace(/\n/g, (_, offset) => ` # note ${offset}\n`);
    const notesIn = (text: string) => text.match(/# note \d+/g)?.sort();
    const writers = [
      writeYaml,
      (value: any) => stringify(value, { version: '1.1', indent: 4 }),
      (value: any) => JSON.stringify(value, null, 1),
      (value: any) => commented(JSON.stringify(value, null, 1)),
      (value: any) =>
        commented(
          stringify(value, {
            version: '1.1',
            blockQuote: false,
            doubleQuotedAsJSON: true,
            defaultStringType: 'QUOTE_DOUBLE',
          }),
        ),
    ];
    const property = fc.property(map, key, map, fc.constantFrom(...writers), (inner: any, step, value: any, write) => {
      const before = { first: inner, last: inner };
      const edits = editsToPut(before, ['first', step], value);
      const edited = editYaml(write(before), [{ before, edits }]);
      expect(edited.failed).toEqual(undefined);
      expect(notesIn(edited.text)).toEqual(notesIn(write(before)));
      const after = { first: { ...inner, [step]: value }, last: inner };
      expect(applyEdits(before, edits)).toEqual(after);
      expect(readYaml({ file: '', text: edited.text })[0]!.content!.value).toEqual(after);
    });
    fc.assert(property, { seed: 6, numRuns: sweep(60, 500) });
  });
});

describe('an OperatingSystemConfig', () => {
  const withKubelet = (config: object, rest: object = {}) => providerWith({ machine, kubelet: { config }, ...rest });

  it('keeps comments, unknown fields and the encoding of the kubelet file', () => {
    const text = `# mine\n${KUBELET_TEXT}fromTheFuture: {a: 1} # new\nfailSwapOn: true # why\n`;
    const before = {
      ...systemConfig({ files: [inline(KUBELET_FILE, Buffer.from(text).toString('base64'), 'b64')] }),
      future: 1,
    };
    const after = ensured(before, LOCAL_PROVIDER);
    expect(textOf(after, KUBELET_FILE)).toBe(`${text.replace('true', 'false')}cgroupDriver: systemd\n`);
    expect(after.future).toEqual(1);
    expect(after.spec.files[0].content.inline.encoding).toEqual('b64');
  });

  it.each([
    [{ secretRef: { name: 's', dataKey: 'k' } }, 'is held in a Secret'],
    [{ imageRef: { image: 'i', filePathInImage: '/k' } }, 'comes from an image'],
    [{ inline: { encoding: 'gzip', data: '' } }, 'unknown encoding'],
    [{ inline: { encoding: 'b64', data: '!' } }, 'not base64'],
    [{ inline: { encoding: '', data: '[' } }, 'not a YAML map'],
  ])('is refused if its kubelet file is %j and the profile has settings for that', (content, message) => {
    const before = systemConfig({ files: [{ path: KUBELET_FILE, content }] });
    expect(mutate(before, { provider: withKubelet({ maxPods: 5 }) })).toMatchObject(NOT_EDITABLE);
    expect(messagesFor(before, withKubelet({ maxPods: 5 }))).toEqual([expect.stringContaining(message)]);
    expect(messagesFor(before, providerWith({}))).toEqual([]);
  });

  const service = (...lines: string[]) => ['[Service]', ...lines, ''].join('\n');
  const kubeletUnit = (content: string, dropIns: object[] = []) => [{ name: 'kubelet.service', content, dropIns }];
  const ownFile = inline(KUBELET_FILE, KUBELET_TEXT);
  const withDropIn = (text: string) => ({
    files: [ownFile, inline('/etc/k.d/1.conf', text)],
    units: kubeletUnit(service('ExecStart=/kubelet --config-dir=/etc/k.d/')),
  });
  const withVariable = (text: string) => ({
    files: [ownFile, inline('/etc/args', `ARGS="${text}"\n`)],
    units: kubeletUnit(service('EnvironmentFile=-/etc/args', 'ExecStart=/kubelet $ARGS')),
  });

  it.each([
    ['is not listed', { files: [], units: kubeletUnit(service('ExecStart=/kubelet')) }],
    ['reads /etc/other', { units: kubeletUnit(service('ExecStart=/kubelet --config=/etc/other')) }],
    ['/etc/k.d/1.conf sets maxPods', withDropIn('maxPods: 7\n')],
    ['/etc/args sets --max-pods', withVariable('--v=2 --max-pods=7')],
    ['sets --max-pods', { units: kubeletUnit(service('Environment="A=--max-pods 7"', 'ExecStart=/kubelet $A')) }],
  ])('is refused where the kubelet would not get a setting: %s', (cause, spec) => {
    const outcome = mutate(systemConfig(spec), { provider: withKubelet({ maxPods: 5 }) });
    expect(outcome).toMatchObject(NOT_EDITABLE);
    expect(outcome.diagnostics[0]!.message).toContain(cause);
  });

  it.each([withDropIn('maxPods: 5\npodsPerCore: 1\n'), withVariable('--v=2'), withVariable('"\n# --max-pods=7')])(
    'is accepted where nothing overrules the setting: %#',
    (spec) => expect(textOf(ensured(systemConfig(spec), withKubelet({ maxPods: 5 })), KUBELET_FILE)).toContain(': 5'),
  );

  it('edits the command that counts, also in a drop-in', () => {
    const dropIn = (name: string, flags: string) => ({ name, content: service('ExecStart=', `ExecStart=/k${flags}`) });
    const units = (flags: string) =>
      kubeletUnit(service('ExecStart=/k --max-pods=1'), [dropIn('b.conf', flags), dropIn('a.conf', ' --max-pods=2')]);
    const after = ensured(systemConfig({ units: units(' --max-pods=3') }), withKubelet({ maxPods: 5 }));
    expect(after.spec.units).toEqual(units(''));
  });

  it('is refused if a file that the profile replaces is held in a Secret', () => {
    const before = systemConfig({ files: [{ path: '/etc/a', content: { secretRef: {} } }] });
    const provider = providerWith({ files: [{ path: '/etc/a', content: 'x' }] });
    expect(mutate(before, { provider })).toMatchObject(NOT_EDITABLE);
  });

  it('makes no private file public, and no credential', () => {
    const files = ['/etc/a', '/etc/b'].map((path) => ({ ...inline(path, 'old'), permissions: 0o600 }));
    const provider = withKubelet(
      { staticPodURL: 'https://u:p@example.com/pods' },
      {
        files: [
          { path: '/etc/a', content: 'x' },
          { path: '/etc/b', content: 'x', mode: '0644' },
        ],
      },
    );
    const after = ensured(systemConfig({ files: [...files, ownFile] }), provider);
    expect(after.spec.files.map(({ permissions }: any) => permissions)).toEqual([0o600, 0o644, 0o600]);
  });

  it('switches no default threshold off, and adds to the taints of a pool', () => {
    const before = systemConfig({
      files: [inline(KUBELET_FILE, `${KUBELET_TEXT}registerWithTaints: [{key: a, effect: NoExecute}]\n`)],
    });
    const provider = withKubelet({ evictionHard: { 'memory.available': '1Gi' } }, { dedicatedTo: ['a.com/b'] });
    expect(parse(textOf(ensured(before, provider), KUBELET_FILE))).toMatchObject({
      evictionHard: { 'memory.available': '1Gi', 'nodefs.available': '10%' },
      registerWithTaints: [{ key: 'a' }, { key: 'a.com/b', effect: 'NoSchedule' }],
    });
  });

  it('overcomes flags in the unit, and keeps a value as text', () => {
    const unit = (...words: string[]) =>
      `[Service]\nExecStart=/opt/bin/kubelet${words.join(' \\\n    ')}\nRestart=always\n`;
    const before = unit('', '--max-pods 30', '--kube-reserved=cpu=1,memory=1Gi', '--v=2 $KUBELET_EXTRA_ARGS');
    const kubelet = { config: { maxPods: 50, kubeReserved: { memory: '2Gi' } }, flags: { 'cert-dir': '/a b%$c' } };
    const after = ensured(
      systemConfig({ units: [{ name: 'kubelet.service', content: before }] }),
      providerWith({ machine, kubelet }),
    );
    expect(after.spec.units[0].content).toBe(
      unit(
        '',
        '--kube-reserved=cpu=1,memory=1Gi',
        '--v=2 $KUBELET_EXTRA_ARGS',
        '--kube-reserved=memory=2Gi',
        '"--cert-dir=/a b%%$$c"',
      ),
    );
    expect(messagesFor(systemConfig(), providerWith({ machine, kubelet }))).toEqual([
      expect.stringContaining('cannot get --cert-dir'),
    ]);
  });

  it('takes files, units, sysctls and modules, and keeps what it does not set', () => {
    const provider = providerWith({
      files: [
        { path: '/etc/a', content: HOSTILE, mode: '0600' },
        { path: '/etc/secret', content: 'x', ifExists: 'Keep' },
      ],
      units: [
        { name: 'a.service', enabled: true, content: '[Service]\nExecStart=/a\n[Install]\nWantedBy=b.target\n' },
        { name: 'b.service', dropIns: [{ name: 'z.conf', content: '[Unit]\n' }] },
      ],
      sysctls: { 'vm.swappiness': '1' },
      kernelModules: ['dummy'],
    });
    const secret = { path: '/etc/secret', content: { secretRef: { name: 's', dataKey: 'k' } } };
    const theirs = { name: 'b.service', command: 'restart', dropIns: [{ name: 'a.conf', content: '' }] };
    const { spec } = ensured(
      systemConfig({ files: [inline('/etc/a', 'b2xk', 'b64'), secret], units: [theirs] }),
      provider,
    );
    expect(textOf({ spec }, '/etc/a')).toEqual(HOSTILE);
    expect(spec.files[0].permissions).toEqual(0o600);
    expect(spec.files[1]).toEqual(secret);
    expect(textOf({ spec }, '/etc/sysctl.d/zz-nodetailor.conf')).toBe('vm.swappiness = 1\n');
    expect(spec.units).toMatchObject([
      { ...theirs, dropIns: [{ name: 'a.conf' }, { name: 'z.conf' }] },
      { name: 'systemd-sysctl.service', command: 'restart', filePaths: ['/etc/sysctl.d/zz-nodetailor.conf'] },
      { name: 'systemd-modules-load.service', filePaths: ['/etc/modules-load.d/nodetailor.conf'] },
      { name: 'a.service', enable: true, command: 'start' },
    ]);
  });

  it.each([
    ['the profile', [], true],
    ['the shoot', [cluster('1.30.1')], false],
    ['the pool', [cluster('1.34.1', [{ name: 'a', kubernetes: { version: '1.30.1' } }])], false],
    ['the shoot, for another pool', [cluster('1.34.1', [{ name: 'b', kubernetes: { version: '1.30.1' } }])], true],
  ])('checks against the version of %s', (_what, clusters, isAccepted) => {
    const { result, diagnostics } = mutate([...clusters, systemConfig()], {
      provider: withKubelet({ failCgroupV1: false }),
    });
    expect(result !== undefined).toEqual(isAccepted);
    expect(diagnostics.map(({ code }) => code)).toEqual(isAccepted ? [] : ['unknown-field']);
  });

  it("refuses a sysctl on which Gardener's protected kubelet would exit", () => {
    const before = systemConfig({ files: [inline(KUBELET_FILE, `${KUBELET_TEXT}protectKernelDefaults: true\n`)] });
    const provider = providerWith({ sysctls: { 'vm.overcommit_memory': '0' } });
    expect(mutate(before, { provider })).toMatchObject({
      result: undefined,
      diagnostics: expect.arrayContaining([expect.objectContaining({ code: 'kernel-defaults' })]),
    });
  });

  it('does not judge settings against a file that it cannot read', () => {
    const before = systemConfig({ files: [{ path: KUBELET_FILE, content: { secretRef: {} } }] });
    const { diagnostics } = mutate(before, { provider: withKubelet({ imageGCHighThresholdPercent: 70 }) });
    expect(diagnostics.filter(({ severity }) => severity === 'error')).toMatchObject(NOT_EDITABLE.diagnostics);
  });

  it("joins several taints to a unit's flag once", () => {
    const units = [
      { name: 'kubelet.service', content: '[Service]\nExecStart=/kubelet --register-with-taints=a=b:NoSchedule\n' },
    ];
    const after = ensured(systemConfig({ units }), providerWith({ machine, dedicatedTo: ['a.com/b', 'a.com/c'] }));
    expect(after.spec.units[0].content.match(/--register.*/g)).toEqual([
      '--register-with-taints=a=b:NoSchedule,a.com/b:NoSchedule,a.com/c:NoSchedule',
    ]);
  });

  it('finishes a shoot whose own file has a fault that is none of ours', () => {
    const before = systemConfig({ files: [inline(KUBELET_FILE, `${KUBELET_TEXT}noSuchField: 1\n`)] });
    for (const version of ['1.27.3', '1.34.0', '1.40.0']) {
      expect(ensured([cluster(version), before], LOCAL_PROVIDER)[1].spec.files).toHaveLength(8);
    }
  });
});

describe('the sidecar', () => {
  const deployment = (containers: object[], volumes: object[] = [{ name: 'kubeconfig' }]) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'machine-controller-manager', namespace: 'n' },
    spec: { template: { spec: { containers, volumes } } },
  });

  it("leaves an API server's defaults in place", () => {
    const [sidecar] = ensured(deployment([]), LOCAL_PROVIDER).spec.template.spec.containers;
    const stored = deployment([{ ...sidecar, resources: {}, terminationMessagePolicy: 'File' }]);
    expect(ensured(stored, LOCAL_PROVIDER)).toEqual(stored);
    expect(messagesFor(stored, LOCAL_PROVIDER)).toEqual([]);
  });

  it('says what it discards, and what the pod lacks', () => {
    expect(
      messagesFor(deployment([{ name: 'machine-controller-manager-local', env: [] }], []), LOCAL_PROVIDER),
    ).toEqual([
      expect.stringContaining('the volume kubeconfig'),
      expect.stringContaining('loses its env'),
      expect.stringContaining('restarts'),
    ]);
  });
});

describe('a GardenerProvider', () => {
  it.each([
    [providerWith({ kubelet: { config: { maxPod: 1 } } }), 'unknown-field'],
    [providerWith({ bootstrap: {} }), 'cannot-express'],
    [providerWith({ files: [{ path: KUBELET_FILE, content: '' }] }), 'file-conflict'],
    [providerWith({ tuning: { cpu: { reserved: '0', isolated: '1' } } }), 'cannot-express'],
    [providerWith({}, { apiServerEgress: [{ service: 'a/b', port: 1 }] }), 'invalid-value'],
    [providerWith({}, { sidecars: {} }), 'unknown-field'],
  ])('%j is refused by check and by mutate', (provider, code) => {
    expect(check(JSON.stringify(provider)).diagnostics).toMatchObject([{ code }]);
    expect(mutate('', { provider })).toMatchObject({ result: undefined, diagnostics: [{ code }] });
  });
});

describe('the mutate command', () => {
  it('joins files into one stream', async () => {
    const cwd = scratch({
      'a.json': JSON.stringify(pod(GPU_POD)),
      'more/b.yaml': '---\nkind: X\n',
      'more/README': 'x',
    });
    const { status, stdout } = await nodetailor(['mutate', 'a.json', 'more', '-'], { cwd, input: 'kind: Y' });
    expect(status).toEqual(0);
    expect(parseAllDocuments(stdout).map((each) => each.toJS().kind)).toEqual(['Pod', 'X', 'Y']);
  });

  it('takes file endings in any case, and names a folder with no manifest', async () => {
    const cwd = scratch({ 'some/D.YAML': 'kind: D\n', 'some/e.Yml': 'kind: E\n', 'none/README': 'x' });
    expect((await nodetailor(['mutate', 'some'], { cwd })).stdout).toBe('kind: D\n---\nkind: E\n');
    expect(await nodetailor(['mutate', 'none'], { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('none has no .yaml'),
    });
  });

  it('keeps JSON objects in a row, and turns them into documents beside another file', async () => {
    const row = '{"a":"\\/\\\\/\\ud83d\\ude00"}\nnull\n{"b":1}{"c":2}';
    const cwd = scratch({ 'a.json': row, 'b.yaml': 'd: 3\n' });
    expect((await nodetailor(['mutate', 'a.json'], { cwd })).stdout).toBe(row);
    expect((await nodetailor(['mutate', 'a.json', 'b.yaml'], { cwd })).stdout).toBe(
      '---\n{"a":"/\\\\/😀"}\n    \n---\n{"b":1}\n---\n{"c":2}\n---\nd: 3\n',
    );
  });

  it('prints nothing if one file is broken', async () => {
    const cwd = scratch({ 'a.yaml': writeYaml(pod(GPU_POD) as any), 'b.yaml': 'a: [\n' });
    expect(await nodetailor(['mutate', 'a.yaml', 'b.yaml'], { cwd })).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringContaining('b.yaml:1'),
    });
  });
});
