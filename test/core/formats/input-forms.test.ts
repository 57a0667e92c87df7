import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { check, parse } from '../../../src/index.ts';
import { codesOf, CONFIG_HEADER, profileText, rendered } from '../../support/documents.ts';
import { CONFORMANCE, describeWithUpstream, upstream } from '../../support/upstream.ts';

const CLEAN = profileText(
  'machine: {kubeletVersion: "1.30"}\nkubelet:\n  config: {kubeReserved: {cpu: 1m}, systemReserved: {cpu: 1m}}\n  flags: {v: "2"}\n' +
    'files:\n- path: /a\n  mode: "0600"\n  content: |\n    é\n    b',
);
const [OBJECT] = parse(CLEAN).profiles;
const utf16 = (text: string) => Buffer.from(text, 'utf16le');
const FROM_KUBECTL = {
  ...OBJECT,
  metadata: { name: 'test', uid: 'u', generation: 2, managedFields: [{}] },
  status: { conditions: [] },
};

describe('input as people save it', () => {
  it.each<[string, string | Uint8Array]>([
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['a byte-order mark', Buffer.from(`\uFEFF${CLEAN}`)],
    ['UTF-16 from PowerShell', utf16(`\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`)],
    ['big-endian UTF-16', utf16(`\uFEFF${CLEAN}`).swap16()],
    ['comments and markers', `# a\n---\n${CLEAN}...\n`],
    ['other documents', `---\n---\napiVersion: v1\nkind: Namespace\n---\n${CLEAN}---\n`],
    [
      'anchors',
      CLEAN.replace('kubeReserved: {', 'kubeReserved: &r {').replace(
        'systemReserved: {cpu: 1m}',
        'systemReserved: {<<: *r}',
      ),
    ],
    ['unquoted numbers', CLEAN.replace('"1.30"', '1.30').replace('"0600"', '0600').replace('"2"', '2')],
    ['a comment hard against a quote', CLEAN.replace('"0600"', '"0600"#private')],
    ['brackets that are not indented', CLEAN.replace('{v: "2"}', '{\nv: "2"\n}')],
    ['JSON objects in a row', `{"apiVersion": "v1", "kind": "Namespace"}\n${JSON.stringify(OBJECT, null, 2)}\n`],
    ['JSON', JSON.stringify(OBJECT, null, '\t')],
    ['kubectl get', JSON.stringify(FROM_KUBECTL)],
    ['a list', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [FROM_KUBECTL] })],
  ])('%s gives the same result as a clean file', (_name, content) => {
    expect(check({ file: 'p', content }).diagnostics).toEqual([]);
    expect(parse({ file: 'p', content }).profiles).toEqual([OBJECT]);
    expect(rendered({ file: 'p', content })).toEqual(rendered(CLEAN));
  });

  it.each([
    ['one variable, unquoted', 'KUBELET_FLAGS=--v=2 --max-pods=-1 \nKUBELET_NODE_LABELS=a=b\n', 1, 21],
    ['one variable, quoted', 'KUBELET_KUBEADM_ARGS="--v=2 \\\n  --max-pods=-1"', 2, 3],
    ['one flag a line', '# flags\n--eviction-soft=""\n--max-pods "-1"\n', 3, 1],
    [
      'a kubeadm file',
      'apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\nnodeRegistration:\n  kubeletExtraArgs:\n    max-pods: "-1"\n',
      5,
      5,
    ],
    [
      'a ConfigMap',
      `kind: ConfigMap\ndata:\n  kubelet: |\n${`${CONFIG_HEADER}maxPods: -1`.replace(/^/gm, '    ')}\n`,
      6,
      14,
    ],
    ['/configz', '{"kubeletconfig":{"maxPods":-1}}', 1, 29],
  ])('finds the fault in %s', (_name, text, line, column) => {
    expect(check(text).diagnostics).toMatchObject([{ code: 'invalid-value', line, column }]);
  });

  const laughs = Array.from(
    { length: 12 },
    (_, level) => `a${level + 1}: &a${level + 1} [${`*a${level}, `.repeat(9)}]`,
  );
  it.each<[string, string | Uint8Array, string]>([
    ['over 4 MiB', `# ${'x'.repeat(4 * 1024 * 1024)}`, 'input-limit'],
    ['65 levels', `${CONFIG_HEADER}a: ${'['.repeat(64)}${']'.repeat(64)}`, 'input-limit'],
    ['a million brackets', '['.repeat(1_000_000), 'input-limit'],
    ['multiplying aliases', ['a0: &a0 x', ...laughs].join('\n'), 'input-limit'],
    ['an alias inside itself', 'a: &a [*a]', 'syntax'],
    ['tabs', `${CONFIG_HEADER}logging:\n\tverbosity: 2`, 'syntax'],
    [
      'JSON with a trailing comma',
      '{"kind": "KubeletConfiguration", "apiVersion": "kubelet.config.k8s.io/v1beta1",}',
      'syntax',
    ],
    ['an unclosed quote', 'KUBELET_EXTRA_ARGS="--v=2\n', 'syntax'],
    ['a Markdown fence', `\`\`\`yaml\n${CONFIG_HEADER}\`\`\``, 'syntax'],
    ['Latin-1', Buffer.from('# caf\xe9\n', 'latin1'), 'not-text'],
    ['nothing', '', 'unrecognised-input'],
    ['a kubeconfig', 'apiVersion: v1\nkind: Config\n', 'unrecognised-input'],
  ])('refuses %s and names the cause', (_name, content, code) => {
    expect(codesOf({ file: 'f', content })).toEqual([code]);
  });

  it('takes 64 levels and many harmless aliases', () => {
    expect(codesOf(`${CONFIG_HEADER}a: ${'['.repeat(63)}1${']'.repeat(63)}`)).toEqual(['unknown-field']);
    expect(codesOf(`${CONFIG_HEADER}clusterDNS: [&a 10.0.0.1${', *a'.repeat(500)}]`)).toEqual([]);
  });
});

describeWithUpstream('files from public repositories', () => {
  const errors = (path: string) =>
    check({ file: path, content: upstream(`wild/${path}`) }, { kubeletVersion: '1.30' })
      .diagnostics.filter(({ severity }) => severity === 'error')
      .map(({ code }) => code);
  const paths = ['flags', 'hosts', 'kubelet-config'].flatMap((kind) =>
    readdirSync(`${CONFORMANCE}/wild/${kind}`).map((name) => `${kind}/${name}`),
  );

  it.each(paths.filter((path) => !path.includes('aks')))('%s has no error', (path) => {
    expect(errors(path)).toEqual([]);
  });

  it("finds what is wrong in AKS's test data", () => {
    expect(new Set(errors('flags/aks-etc-default-kubelet.env'))).toEqual(
      new Set(['unknown-flag', 'cloud-provider', 'unknown-gate']),
    );
    expect(new Set(errors('kubelet-config/aks.json'))).toEqual(new Set(['unknown-gate']));
  });
});
