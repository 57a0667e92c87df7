import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { gather } from '../../../src/core/check/gather.ts';
import { checkInputs } from '../../../src/core/check/check.ts';
import { Reader } from '../../../src/cli/common/read-paths.ts';
import { nodetailor, scratch } from '../../support/run.ts';

type Files = Record<string, string>;

const HEADER = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n';
const CONFIG = `${HEADER}maxPods: 50\n`;
const PROFILE = 'apiVersion: nodetailor.dev/v1alpha1\nkind: NodeProfile\nmetadata: {name: workers}\n';
const WHOLE = `${PROFILE}spec: {nodeSelector: {matchLabels: {pool: a}}, sysctls: {vm.swappiness: "1"}}\n`;
const PATCH = `${PROFILE}spec: {kubelet: {config: {evictionSoft: {memory.available: 1Gi}}}}\n`;

function checkFolder(root: string, path = '') {
  const { diagnostics, checked, skipped } = checkInputs(new Reader().readToCheck([root + path], false), {});
  const names = (items: { file: string }[]): string[] => items.map(({ file }) => file.slice(root.length + 1));
  return { codes: diagnostics.map(({ code }) => code), checked: names(checked), skipped: names(skipped) };
}

const beside = (files: Files) => checkFolder(scratch({ '.nodes/good.yaml': CONFIG, ...files }));
const CLEAN = { codes: [], checked: ['.nodes/good.yaml'], skipped: [] };

describe('a file beside node configuration', () => {
  it.each(
    Object.entries({
      'app.yaml': 'port: 80\nlogging: {level: info}\n',
      'conf.d/app.yaml': 'port: 80\n',
      'conf.d/site.conf': 'server {\n  listen 80;\n}\n',
      'broken.yaml': 'maxPods: [\n',
      'README.md': `\`\`\`yaml\n${CONFIG}\`\`\`\n`,
      '.env': 'NODE_OPTIONS=--max-old-space-size=4096\nKUBELET_VERSION=1.34\n',
      'kubelet-versions.env': 'KUBELET_VERSION=1.34\n',
      '.rspec': '--color\n',
      'site/config.toml': 'version = 1\ntitle = "Docs"\n',
      'values.yaml': 'maxPods: 30\n',
      'templates/service.yaml': '{{- if .Values.maxPods }}\nkind: Service\n{{- end }}\n',
      'crd.yaml': 'kind: CustomResourceDefinition\nspec:\n  names:\n    kind: NodeProfile\n  maxPods: {}\n',
      'kubelet.conf': 'apiVersion: v1\nkind: Config\nclusters: []\n',
      kubelet: '\x7fELF\0\0\0KUBELET_ARGS',
    }),
  )('%s is unrelated', (name, text) => expect(beside({ [name]: text })).toEqual(CLEAN));

  it.each(
    Object.entries({
      'templates/kubelet.yaml': `${HEADER}clusterDomain: "{{ .Values.domain }}"\n`,
      'kubelet.yaml.j2': `${HEADER}maxPods: {{ pods }}\n`,
      'kubelet.yaml.tftpl': `${HEADER}maxPods: \${pods}\n`,
      'ansible.yaml': `${HEADER}{% if big %}\nmaxPods: 200\n{% endif %}\n`,
      'extra.yaml': 'maxPods: 30\n',
      'printf.yaml': `${HEADER}clusterDomain: %s\n`,
      'join.sh': `#!/bin/sh\ncat <<EOF\n${CONFIG}EOF\n`,
      'kubeletconfiguration0+strategic.yaml': `${HEADER}evictionSoft: {memory.available: 1Gi}\n`,
      'dump.yaml': `${'# padding\n'.repeat(99)}${CONFIG}${'# padding\n'.repeat(430_000)}`,
    }),
  )('%s is listed as skipped', (name, text) => expect(beside({ [name]: text })).toEqual({ ...CLEAN, skipped: [name] }));

  it.each([
    ['a.yaml', `${HEADER}maxPods: [\n`, 'syntax'],
    ['a.json', '{"kind": "KubeletConfiguration", "maxPods": ', 'syntax'],
    ['a.yaml', `\uFEFF${HEADER}maxPod: 5\n`.replaceAll('\n', '\r\n'), 'unknown-field'],
    ['templates/plain.yaml', `${HEADER}maxPod: 5\n`, 'unknown-field'],
    [
      'a.yaml',
      `${PROFILE}spec:\n  bogus: 1\n  files:\n    - path: /etc/a\n      content: |\n        {{ .Values.a }}\n`,
      'unknown-field',
    ],
    ['kubelet.yaml', 'maxPods: 30\n', 'wrong-kind'],
    ['certs.d/a/hosts.toml', 'server = \n', 'syntax'],
    ['etc/default/kubelet', 'KUBELET_EXTRA_ARGS=--bogus\n', 'unknown-flag'],
  ])('%s with %j is an error', (name, text, code) => expect(beside({ [name]: text }).codes).toContain(code));

  it('passes over dangling links and loops', () => {
    const root = scratch({ '.nodes/good.yaml': CONFIG });
    for (const [name, target] of Object.entries({ 'a.yaml': 'gone', 'b.yaml': 'b.yaml', up: '.' })) {
      symlinkSync(target, `${root}/${name}`);
    }
    expect(checkFolder(root)).toEqual(CLEAN);
  });
});

describe('kustomize', () => {
  const overlay = (patches: string): Files => ({
    'base/workers.yaml': WHOLE,
    'base/kustomization.yaml': 'resources: [workers.yaml]\n',
    'prod/more/soft.yaml': PATCH,
    'prod/kustomization.yaml': `resources: [../base]\n${patches}\n`,
  });

  it.each(['patches: [{path: more/soft.yaml}]', 'patchesStrategicMerge:\n- ./more/soft.yaml'])('%j', (patches) => {
    const expected = { codes: [], checked: ['base/workers.yaml'], skipped: ['prod/more/soft.yaml'] };
    expect(checkFolder(scratch(overlay(patches)))).toEqual(expected);
  });

  it('never acts on a patch, even in a folder below its kustomization', () => {
    const root = scratch({ '.git/HEAD': '', ...overlay('patches: [{path: more/soft.yaml}]') });
    const groups = new Reader().readAll([`${root}/prod/more`]).flatMap(gather);
    expect(groups.flatMap(({ parts }) => parts)).toEqual([]);
    expect(groups[0]?.diagnostics[0]).toMatchObject({ severity: 'error', file: `${root}/prod/more/soft.yaml` });
  });
});

describe('.gitignore', () => {
  const files = ['a.yaml', 'keep.gen.yaml', 'x.gen.yaml', 'out/a.yaml', 'sub/a.yaml', 'sub/b.yaml', 'sub/x.gen.yaml'];
  const repository = (): string =>
    scratch({
      ...Object.fromEntries([...files, 'sub/out/a.yaml', 'sub/in/b.yaml', 'tmp/a.yaml'].map((name) => [name, CONFIG])),
      '.gitignore': '*.gen.yaml\r\n!keep.gen.yaml\r\nout/\r\n/a.yaml\r\ntmp/*\r\n',
      'sub/.gitignore': '/b.yaml\n!out/\n',
    });

  it.each(['', '/sub'])('leaves in "%s" what git does', (path) => {
    const root = repository();
    const git = (...args: string[]): string => execFileSync('git', args, { cwd: root, encoding: 'utf8' });
    git('init', '-q');
    const listed = git('ls-files', '--others', '--exclude-per-directory=.gitignore', `.${path}`).split('\n');
    expect(checkFolder(root, path).checked).toEqual(listed.filter((name) => name.endsWith('.yaml')));
  });

  it.each(['out', 'tmp'])('reads the ignored folder %s if it is named', (name) => {
    const root = repository();
    execFileSync('git', ['init', '-q'], { cwd: root });
    expect(checkFolder(root, `/${name}`).checked).toEqual([`${name}/a.yaml`]);
  });

  it('hides no profile from a command that acts on it', () => {
    const groups = new Reader().readAll([scratch({ '.gitignore': '*.yaml', 'a.yaml': WHOLE })]).flatMap(gather);
    expect(groups).toMatchObject([{ parts: [{ kind: 'profile' }], diagnostics: [] }]);
  });
});

it.each<[Files, string[]]>([
  [{ 'config.yaml': CONFIG }, []],
  [{ 'a.yaml': CONFIG, 'b.yaml': CONFIG }, []],
  [{ 'kubelet.conf': CONFIG, 'nginx.conf': 'events {}', 'other/config.yaml': CONFIG }, []],
  [{ '10-a.conf': CONFIG, '20-b.yaml': CONFIG }, ['ignored-drop-in']],
  [{ 'etc/kubelet.conf.d/20-b.yaml': CONFIG }, ['ignored-drop-in']],
  [{ 'k.d/10-a.conf': CONFIG, 'k.d/20-b.conf': 'a: [' }, ['syntax']],
  [
    {
      'k.d/1.conf': `${HEADER}evictionSoft: {pid.available: 5%}`,
      'k.d/2.conf': `${HEADER}evictionSoftGracePeriod: {pid.available: 1m}`,
    },
    [],
  ],
  [{}, ['nothing-checked']],
  [{ 'README.md': 'Nodes.' }, ['nothing-checked']],
  [{ 'a.yaml.j2': `${HEADER}maxPods: {{ pods }}` }, ['nothing-checked']],
])('a folder of %j gives %j', (files, codes) => expect(checkFolder(scratch(files)).codes).toEqual(codes));

describe.concurrent('the command', () => {
  it('counts many files by kind, and lists them all as JSON', async () => {
    const many = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`${index}.yaml`, CONFIG]));
    const cwd = scratch({ ...many, 'p.yaml': WHOLE, 'a.j2': `${HEADER}maxPods: {{ pods }}` });
    expect((await nodetailor(['check', '.'], { cwd })).stdout.split('\n')).toEqual([
      '30 files: KubeletConfiguration, kubelet 1.34',
      '1 file: NodeProfile, kubelet 1.34',
      'Skipped a.j2: it is a template',
      'Checked 31 files against kubelet 1.34: ok; 1 skipped.',
      '',
    ]);
    const { checked, skipped } = JSON.parse((await nodetailor(['check', '.', '-o', 'json'], { cwd })).stdout);
    expect(checked).toHaveLength(31);
    expect(skipped).toMatchObject([{ file: 'a.j2', reason: 'it is a template' }]);
  });

  it.each([
    [['.'], 0],
    [['a.yaml'], 1],
  ])('with a variable to fill in, %j exits with %i', async (args, status) => {
    const cwd = scratch({ 'a.yaml': `${HEADER}maxPods: \${PODS}` });
    const ran = await nodetailor(['check', ...args], { cwd });
    expect(ran).toMatchObject({ status, stdout: expect.stringContaining('unfilled-placeholder') });
  });

  it('takes a folder after the main file for its drop-ins', async () => {
    const cwd = scratch({ 'main.yaml': CONFIG, 'extra/pods.yaml': CONFIG });
    expect((await nodetailor(['check', '--as-node', 'main.yaml', 'extra'], { cwd })).stdout).toContain(
      'ignored-drop-in',
    );
  });
});
