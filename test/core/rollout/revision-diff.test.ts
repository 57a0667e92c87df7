import { expect, it } from 'vitest';
import { formatDiff } from '../../../src/cli/rollout/diff.ts';
import { numberedRevision } from '../../../src/cli/rollout/numbered-revision.ts';
import { DEFAULT_VERSION, releaseOf } from '../../../src/core/kubelet/release.ts';
import { diffRevisions } from '../../../src/core/rollout/revisions/revision-diff.ts';

const release = releaseOf(DEFAULT_VERSION);
const diff = (from: object, to: object) => diffRevisions({ spec: from }, { spec: to }, release);
const config = (fields: object) => ({ kubelet: { config: fields } });
const textOf = (changes: any) => formatDiff({ profile: 'p', from: null, to: null, changes }, 0);

it.each<[object, object, unknown[][]]>([
  [config({ maxPods: 50 }), config({ maxPods: 50 }), []],
  [config({ maxPods: 50 }), config({ maxPods: 60 }), [['kubelet.config.maxPods', 'changed', 50, 60]]],
  [{ kubelet: { flags: { 'max-pods': '50' } } }, config({ maxPods: 50 }), [['kubelet', 'rewritten', null, null]]],
  [{}, { sysctls: { 'vm.swappiness': '1' } }, [['sysctls.vm.swappiness', 'added', null, '1']]],
  [{ priority: 0 }, {}, [['priority', 'removed', 0, null]]],
  [{ labels: { tier: 'a' } }, { labels: { tier: 'b' } }, [['labels.tier', 'changed', 'a', 'b']]],
  [
    { nodeSelector: { matchLabels: { pool: 'a' } } },
    { nodeSelector: { matchLabels: { pool: 'b' } } },
    [['nodeSelector.matchLabels.pool', 'changed', 'a', 'b']],
  ],
  [
    { files: [{ path: '/b', content: 'x' }] },
    { files: ['/a', '/b'].map((path) => ({ path, content: 'x' })) },
    [['files[/a].content', 'added', null, '1 byte of text']],
  ],
])('compares %j with %j', (from, to, expected) => {
  expect(diff(from, to).map(Object.values)).toEqual(expected);
});

it.each<[string, (secret: string) => object]>([
  ['a file', (content) => ({ files: [{ path: '/a', content }] })],
  ['a unit', (content) => ({ units: [{ name: 'a.service', content }] })],
  ['a drop-in', (content) => ({ units: [{ name: 'a.service', dropIns: [{ name: 'a.conf', content }] }] })],
  ['a header', (key) => ({ registries: [{ host: 'a.io', mirrors: [{ url: 'https://m', headers: { 'X-A': key } }] }] })],
  ['a login', (secret) => config({ staticPodURL: `https://u:${secret}@example.com/` })],
  ['a query', (secret) => config({ staticPodURL: `https://example.com/?sig=${secret}` })],
  ["the kubelet's header", (secret) => config({ staticPodURLHeader: { 'X-A': [secret] } })],
  ['an option in a value', (secret) => ({ sysctls: { 'kernel.core_pattern': `|/bin/up --token ${secret}` } })],
  [
    'an option in a list',
    (secret) => ({
      containerd: { config: `version = 3\n[stream_processors.a]\nargs = ["--password", "${secret}"]\n` },
    }),
  ],
  ['a flag', (secret) => ({ kubelet: { flags: { 'manifest-url-header': `X-A:${secret}` } } })],
  [
    "containerd's password",
    (secret) => ({
      containerd: {
        config: `version = 2\n[plugins."io.containerd.grpc.v1.cri".registry.configs."a.io".auth]\npassword = "${secret}"\n`,
      },
    }),
  ],
])('says that %s changed, and shows neither value', (_, specWith) => {
  const changes = diff(specWith('hunter1'), specWith('hunter2'));
  expect(changes).toMatchObject([{ change: 'changed' }]);
  expect(textOf(changes)).toContain('not shown');
  expect(JSON.stringify([changes, diff({}, specWith('hunter1')), diff(specWith('hunter1'), {})])).not.toContain(
    'hunter',
  );
});

const file = (content: string, rest = {}) => ({ files: [{ path: '/etc/a.conf', content, ...rest }] });

it('shows the changed lines of a file, each with its number in its own version', () => {
  const changes = diff(file('a = 1\nb = 2\nc = 3\n'), file('new line\na = 1\nb = 5\nc = 3\n'));
  expect(textOf(changes)).toContain('bytes of text\n       1 + new line\n       2 - b = 2\n       3 + b = 5\n');
});

it.each<[string, (content: string) => object]>([
  ['unit', (content) => ({ units: [{ name: 'a.service', content }] })],
  ['drop-in', (content) => ({ units: [{ name: 'a.service', dropIns: [{ name: 'a.conf', content }] }] })],
])('shows the changed lines of a %s, also below a secret', (_, specWith) => {
  const [from, to] = [1, 2].map((n) => specWith(`[Service]\r\nEnvironment=TOKEN=hunter${n}\r\nNice=${n}\r\n`));
  expect(diff(from, to)[0].lines.map(({ text }) => text)).toEqual([null, 'Nice=1', null, 'Nice=2']);
});

it.each([
  'password = "two hunter2"',
  'machine a.io login me password hunter2',
  'password: |\n  hunter2',
  'TOKEN="a\nhunter2"',
  '- name: API_KEY\n  value: hunter2',
  '[credentials]\nme = hunter2',
  'run --token \\\n  hunter2',
  '{"auths": {"a.io": {"auth": "hunter2"}}}',
  'proxy = http://me:hunter2@a.io',
  'url = https://a.io/?sig=hunter2',
  'curl -u me:hunter2 a.io',
  'mysql -phunter2',
  'me:$6$salt$hunter2',
  'id = hunter2aB3dE5fG7hJ9kL1',
  '-----BEGIN RSA PRIVATE KEY-----\n\nhunter2',
])('keeps %j out of the changed lines', (secret) => {
  const [from, to] = [secret.replace('hunter2', 'hunter1'), secret].map((text) => file(`a = 1\n${text}\n`));
  expect(JSON.stringify([diff(from, to), diff({}, to), diff(to, {})])).not.toContain('hunter');
});

it('shows no line of a file that is private, by its name or in any stored revision', () => {
  const [open, closed] = [file('a = hunter1'), file('a = hunter2', { mode: '0640' })];
  const fromSecret = { files: [{ path: '/etc/a.conf', contentFrom: { secretKeyRef: { name: 's', key: 'k' } } }] };
  const changes = [
    diff(open, closed),
    diff(closed, open),
    diff(open, fromSecret),
    diff({}, file('a = hunter1', { path: '/etc/app/credentials' })),
    diffRevisions({ spec: {} }, { spec: open }, release, undefined, [{ spec: closed }]),
  ];
  expect(JSON.stringify(changes)).not.toContain('hunter');
  expect(JSON.stringify(diff({}, open))).toContain('hunter');
});

it('gives only the size if more than 500 lines changed', () => {
  expect(diff({}, file('a = 1\n'.repeat(500)))[0].lines).toHaveLength(500);
  expect(diff({}, file('a = 1\n'.repeat(501)))[0].lines).toBeUndefined();
});

it('names the value of a Secret that changed, or says that it cannot tell', () => {
  const files = ['a', 'b'].map((key) => ({ path: `/${key}`, contentFrom: { secretKeyRef: { name: 's', key } } }));
  const [from, to] = ['old', 'new'].map((secret) => ({ spec: { files }, values: { secret } }));
  const copy = (b: string) => ({
    data: { 'values.json': JSON.stringify({ 'content Secret s a': 'same', 'content Secret s b': b }) },
  });
  const sources: any = { Secret: new Map(Object.entries({ old: copy('hunter1'), new: copy('hunter2') })) };
  expect(diffRevisions(from, to, release, sources)).toEqual([
    { setting: 'the key b of the Secret s', change: 'changed', from: null, to: null },
  ]);
  expect(diffRevisions(from, to, release).map(({ change }) => change)).toEqual(['unknown', 'unknown']);
  expect(diffRevisions(from, from, release)).toEqual([]);
});

it.each([
  [9, [3, 4], 'there is no revision 9 of p. The stored ones are 3 and 4.'],
  [1, [3], 'there is no revision 1 of p any more. The only stored one is 3.'],
])('says that revision %i is not among %j', (wanted, stored, message) => {
  const history: any = stored.map((revision) => ({ revision }));
  expect(() => numberedRevision('p', wanted, history)).toThrow(message);
});
