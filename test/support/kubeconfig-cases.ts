// Kubeconfigs and what each must present. The unit tests hold our client to them, and the real tests kubectl.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Client } from '../../src/kube/client.ts';
import { connectionFor } from '../../src/kube/config/kubeconfig.ts';
import {
  base64,
  certificateUser,
  EXEC_V1,
  execCredential,
  FAKE_PLUGIN,
  fakeApiServer,
  fakeProxy,
  HIDDEN_HOST,
  kubeconfig,
  pki,
  pluginUser,
  type Presented,
  type ProxyScheme,
  type Tunnel,
} from './fake-cluster.ts';
import { scratch, writeFiles } from './run.ts';

interface Places {
  url: string;
  port: number;
  /** The fake proxy's host and port. */
  proxy: string;
  folder: string;
}

interface Setup {
  /** In place of the fake server's own URL. */
  server?: string;
  user?: object;
  cluster?: object;
  /** Beside `config`, which is written from the fields above and is the default for KUBECONFIG. */
  files?: Record<string, string>;
  env?: Record<string, string>;
  flags?: { kubeconfig?: string; context?: string };
}

export interface Case {
  name: string;
  serves?: 'http' | 'named';
  proxy?: ProxyScheme;
  setup: (places: Places) => Setup;
}

export interface Accepted extends Case {
  presents: Partial<Presented>;
  tunnel?: Tunnel;
}

export interface Refused extends Case {
  says: RegExp;
  exitCode: number;
}

export async function stage({ serves, proxy: scheme = 'http', setup }: Case) {
  const api = await fakeApiServer(undefined, serves === 'http' ? false : serves && pki().named);
  const proxy = await fakeProxy(scheme, api.port);
  const folder = scratch();
  const made = setup({ url: api.url, port: api.port, proxy: proxy.address, folder });
  writeFiles(folder, { config: kubeconfig(made.server ?? api.url, made.user, made.cluster), ...made.files });
  const env = { PATH: process.env.PATH!, HOME: folder, KUBECONFIG: join(folder, 'config'), ...made.env };
  const flags = made.flags ?? {};
  return {
    env,
    flags,
    request: async () => new Client(connectionFor(flags, env).endpoint).get('/probe'),
    /** What has happened since the last call. */
    observe() {
      const runs = join(folder, 'runs');
      const lines = existsSync(runs) ? readFileSync(runs, 'utf8').trim().split('\n') : [];
      rmSync(runs, { force: true });
      const requests = api.seen.splice(0).filter(({ path }) => path.endsWith('/probe'));
      return { requests, tunnel: proxy.tunnels.splice(0)[0], pluginRuns: lines.map((line) => JSON.parse(line)) };
    },
  };
}

const NO_AUTHORITY = { 'certificate-authority-data': undefined };
const V1BETA1 = `${EXEC_V1}beta1`;
const PLAIN = { authorization: 'Bearer plain' };
const HIDDEN = { ...PLAIN, serverName: HIDDEN_HOST };
const hidden = (port: number) => `https://${HIDDEN_HOST}:${port}`;
/** This address leads to the same machine, yet Go's proxy rules do not count it as loopback. */
const notLoopback = (port: number) => `https://0.0.0.0:${port}`;
const pathList = (folder: string, ...names: string[]) => names.map((name) => join(folder, name)).join(delimiter);
const plugin = (answer = execCredential({ token: 'issued' })) => ({ plugin: FAKE_PLUGIN, answer });
const jwt = `e30.${Buffer.from('{"exp":4102444800}').toString('base64url')}.c2ln`;

export const ACCEPTED: Accepted[] = [
  { name: 'a token', setup: () => ({}), presents: PLAIN },
  {
    name: 'a relative tokenFile',
    setup: () => ({ user: { tokenFile: 'token' }, files: { token: 'filed\n' } }),
    presents: { authorization: 'Bearer filed' },
  },
  {
    name: 'a tokenFile over a token',
    setup: () => ({ user: { token: 'plain', tokenFile: 'token' }, files: { token: 'filed' } }),
    presents: { authorization: 'Bearer filed' },
  },
  {
    name: 'a token beside a missing tokenFile',
    setup: () => ({ user: { token: 'plain', tokenFile: 'gone' } }),
    presents: PLAIN,
  },
  {
    name: 'basic authentication',
    setup: () => ({ user: { username: 'ann', password: 'pä:ss' } }),
    presents: { authorization: `Basic ${base64('ann:pä:ss')}` },
  },
  {
    name: 'a certificate and a token',
    setup: () => ({ user: { ...certificateUser('alice'), token: 'plain' } }),
    presents: { ...PLAIN, certificate: 'alice' },
  },
  {
    name: 'certificates in files beside the kubeconfig',
    setup: () => ({
      user: { 'client-certificate': 'pki/crt', 'client-key': 'pki/key' },
      cluster: { ...NO_AUTHORITY, 'certificate-authority': 'pki/ca' },
      files: { 'pki/crt': pki().bob.cert, 'pki/key': pki().bob.key, 'pki/ca': pki().ca.cert },
    }),
    presents: { certificate: 'bob' },
  },
  {
    name: 'impersonation',
    setup: () => ({
      user: {
        token: 'plain',
        as: 'zoë',
        'as-uid': '7',
        'as-groups': ['a', 'b'],
        'as-user-extra': { 'x.io/é%': ['1', '2'] },
      },
    }),
    presents: {
      ...PLAIN,
      impersonation: {
        'impersonate-user': ['zoë'],
        'impersonate-uid': ['7'],
        'impersonate-group': ['a', 'b'],
        'impersonate-extra-x.io%2f%c3%a9%25': ['1', '2'],
      },
    },
  },
  {
    name: "oidc's stored token",
    setup: ({ url }) => ({
      user: { 'auth-provider': { name: 'oidc', config: { 'id-token': jwt, 'client-id': 'c', 'idp-issuer-url': url } } },
    }),
    presents: { authorization: `Bearer ${jwt}` },
  },
  {
    name: 'YAML 1.1 with nulls, and insecure-skip-tls-verify',
    serves: 'named',
    setup: ({ url }) => ({
      files: {
        config: [
          'current-context: main',
          `clusters: [{name: main, cluster: {server: "${url}", insecure-skip-tls-verify: yes, extensions: null}}]`,
          'users: [{name: main, user: {token: plain, exec: null, unknown: 1}}, {name: empty}]',
          'contexts: [{name: main, context: {cluster: main, user: main}}]',
        ].join('\n'),
      },
    }),
    presents: PLAIN,
  },
  {
    name: 'tls-server-name',
    serves: 'named',
    setup: () => ({ cluster: { 'tls-server-name': 'kubernetes.invalid' } }),
    presents: { ...PLAIN, serverName: 'kubernetes.invalid' },
  },
  {
    name: "the server's own certificate as the authority",
    setup: () => ({ cluster: { 'certificate-authority-data': base64(pki().server.cert) } }),
    presents: PLAIN,
  },
  {
    name: "the system's authorities",
    setup: ({ folder }) => ({
      cluster: NO_AUTHORITY,
      files: { ca: pki().ca.cert },
      env: { SSL_CERT_FILE: join(folder, 'ca') },
    }),
    presents: PLAIN,
  },
  {
    name: 'a server with a path',
    setup: ({ url }) => ({ server: `${url}/k8s/c-1/` }),
    presents: { ...PLAIN, path: '/k8s/c-1/probe' },
  },
  {
    name: 'plain HTTP, without credentials',
    serves: 'http',
    setup: () => ({ user: { token: 'plain', as: 'ann' } }),
    presents: { impersonation: { 'impersonate-user': ['ann'] } },
  },
  {
    name: 'no scheme, as plain HTTP',
    serves: 'http',
    setup: ({ port }) => ({ server: `127.0.0.1:${port}` }),
    presents: {},
  },
  {
    name: '~/.kube/config',
    setup: ({ url }) => ({ files: { '.kube/config': kubeconfig(url, { token: 'home' }) }, env: { KUBECONFIG: '' } }),
    presents: { authorization: 'Bearer home' },
  },
  {
    name: '--kubeconfig over KUBECONFIG',
    setup: ({ url, folder }) => ({
      files: { other: kubeconfig(url, { token: 'flag' }) },
      flags: { kubeconfig: join(folder, 'other') },
    }),
    presents: { authorization: 'Bearer flag' },
  },
  {
    name: 'the first entry of a name, whole, past missing and empty files',
    setup: ({ url, folder }) => ({
      files: { empty: '', later: kubeconfig(url, certificateUser('bob')) },
      env: { KUBECONFIG: delimiter + pathList(folder, 'gone', 'empty', 'config', 'later') },
    }),
    presents: PLAIN,
  },
  {
    name: 'the first current-context',
    setup: ({ url, folder }) => ({
      files: { later: kubeconfig(url, { token: 'later' }, {}, 'other') },
      env: { KUBECONFIG: pathList(folder, 'config', 'later') },
    }),
    presents: PLAIN,
  },
  {
    name: '--context, with paths relative to its own file',
    setup: ({ url, folder }) => ({
      files: { 'sub/later': kubeconfig(url, { tokenFile: 'token' }, {}, 'other'), 'sub/token': 'near', token: 'far' },
      env: { KUBECONFIG: pathList(folder, 'config', 'sub/later') },
      flags: { context: 'other' },
    }),
    presents: { authorization: 'Bearer near' },
  },
  {
    name: 'a plugin with arguments, environment and cluster information',
    setup: ({ proxy }) => ({
      user: pluginUser({ args: ['get', 'token'], env: [{ name: 'GREETING', value: 'hi' }], provideClusterInfo: true }),
      cluster: {
        'tls-server-name': HIDDEN_HOST,
        'proxy-url': `http://${proxy}`,
        extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }],
      },
      files: plugin(),
    }),
    presents: { authorization: 'Bearer issued', serverName: HIDDEN_HOST },
    tunnel: { host: '127.0.0.1' },
  },
  {
    name: 'a v1beta1 plugin in PATH',
    setup: ({ folder }) => ({
      user: pluginUser({
        apiVersion: V1BETA1,
        command: 'plugin',
        interactiveMode: undefined,
        provideClusterInfo: true,
        env: null,
      }),
      files: plugin(execCredential({ token: 'issued' }, V1BETA1)),
      env: { PATH: folder + delimiter + process.env.PATH },
    }),
    presents: { authorization: 'Bearer issued' },
  },
  {
    name: "a plugin's certificate",
    setup: () => ({
      user: pluginUser(),
      files: plugin(execCredential({ clientCertificateData: pki().bob.cert, clientKeyData: pki().bob.key })),
    }),
    presents: { certificate: 'bob' },
  },
  {
    name: 'a token over a plugin',
    setup: () => ({ user: { ...pluginUser(), token: 'plain' }, files: plugin() }),
    presents: PLAIN,
  },
  {
    name: 'a certificate over a plugin',
    setup: () => ({ user: { ...pluginUser(), ...certificateUser('alice') }, files: plugin() }),
    presents: { certificate: 'alice' },
  },
  ...(['http', 'https', 'socks5'] as const).map((scheme): Accepted => ({
    name: `a certificate through a ${scheme}:// proxy-url with a password`,
    proxy: scheme,
    setup: ({ port, proxy }) => ({
      server: hidden(port),
      user: certificateUser('alice'),
      cluster: { 'proxy-url': `${scheme}://ann:p%40ss@${proxy}` },
      env: { NO_PROXY: '*' },
    }),
    presents: { certificate: 'alice', serverName: HIDDEN_HOST },
    tunnel: { host: HIDDEN_HOST, login: 'ann:p@ss' },
  })),
  {
    name: 'HTTPS_PROXY',
    setup: ({ port, proxy }) => ({ server: hidden(port), env: { HTTPS_PROXY: `http://${proxy}` } }),
    presents: HIDDEN,
    tunnel: { host: HIDDEN_HOST },
  },
  {
    name: 'https_proxy without a scheme',
    setup: ({ port, proxy }) => ({ server: hidden(port), env: { https_proxy: proxy } }),
    presents: HIDDEN,
    tunnel: { host: HIDDEN_HOST },
  },
  { name: 'no proxy for loopback', setup: ({ proxy }) => ({ env: { HTTPS_PROXY: proxy } }), presents: PLAIN },
  {
    name: 'no HTTP_PROXY for HTTPS',
    setup: ({ port, proxy }) => ({ server: notLoopback(port), env: { HTTP_PROXY: proxy } }),
    presents: PLAIN,
  },
  {
    name: 'a CIDR in NO_PROXY',
    setup: ({ port, proxy }) => ({
      server: notLoopback(port),
      env: { HTTPS_PROXY: proxy, NO_PROXY: 'a.invalid, 0.0.0.0/24' },
    }),
    presents: PLAIN,
  },
  {
    name: 'another port in NO_PROXY',
    setup: ({ port, proxy }) => ({ server: notLoopback(port), env: { HTTPS_PROXY: proxy, NO_PROXY: '0.0.0.0:1' } }),
    presents: PLAIN,
    tunnel: { host: '0.0.0.0' },
  },
];

const misuse = (name: string, says: RegExp, setup: Case['setup']): Refused => ({ name, says, setup, exitCode: 2 });
const failure = (name: string, says: RegExp, setup: Case['setup']): Refused => ({ name, says, setup, exitCode: 1 });

/** No message may hold the word "secret". */
export const REFUSED: Refused[] = [
  misuse('a missing --kubeconfig', /cannot read the kubeconfig .*gone: no such file/, ({ folder }) => ({
    flags: { kubeconfig: join(folder, 'gone') },
  })),
  misuse('a folder as kubeconfig', /cannot read the kubeconfig .*directory/, ({ folder }) => ({
    env: { KUBECONFIG: folder },
  })),
  misuse('broken YAML', /config:\d is malformed: it is not valid YAML/, () => ({
    files: { config: 'users:\n- token: *secret' },
  })),
  misuse('a wrong type', /config:1 is malformed: users\[0\].user.as-groups: expected array/, () => ({
    user: { 'as-groups': 'secret' },
  })),
  misuse('bad base64', /client-key-data: expected base64/, () => ({ user: { 'client-key-data': '-secret-' } })),
  misuse('a repeated name', /two users are named "a"/, () => ({ files: { config: 'users: [{name: a}, {name: a}]' } })),
  misuse('an unknown context', /no context "prod" in .*one of: main$/, () => ({ flags: { context: 'prod' } })),
  misuse('a server of another scheme', /no valid server/, ({ port }) => ({ server: `ftp://127.0.0.1:${port}` })),
  misuse('both forms of the authority', /both certificate-authority and/, () => ({
    cluster: { 'certificate-authority': 'config' },
  })),
  misuse('an authority with insecure', /and insecure-skip-tls-verify/, () => ({
    cluster: { 'insecure-skip-tls-verify': true },
  })),
  misuse('an authority that is not PEM', /not a PEM certificate/, () => ({
    cluster: { 'certificate-authority-data': base64('x') },
  })),
  misuse('a missing tokenFile', /cannot read the tokenFile/, () => ({ user: { tokenFile: 'gone' } })),
  misuse('a token of two lines', /not one line/, () => ({ user: { token: 'secret\nsecret' } })),
  misuse('a token and a password', /both a token and/, () => ({
    user: { token: 'secret', username: 'a', password: 'secret' },
  })),
  misuse('a certificate without a key', /but no key/, () => ({
    user: { 'client-certificate-data': base64(pki().bob.cert) },
  })),
  misuse("someone else's key", /not a matching/, () => ({
    user: { ...certificateUser('alice'), 'client-key-data': base64(pki().bob.key) },
  })),
  misuse('groups without a user', /without "as"/, () => ({ user: { token: 'secret', 'as-groups': ['a'] } })),
  misuse('a removed auth-provider', /auth-provider "gcp"/, () => ({ user: { 'auth-provider': { name: 'gcp' } } })),
  misuse('a proxy-url of another scheme', /proxy-url is not a valid/, ({ proxy }) => ({
    cluster: { 'proxy-url': `ftp://a:secret@${proxy}` },
  })),
  misuse('a v1 plugin without interactiveMode', /needs an interactiveMode/, () => ({
    user: pluginUser({ interactiveMode: undefined }),
    files: plugin(),
  })),
  misuse('a v1alpha1 plugin', /needs the apiVersion/, () => ({
    user: pluginUser({ apiVersion: `${EXEC_V1}alpha1` }),
    files: plugin(),
  })),
  failure('a missing plugin', /plugin was not found; Get it here\.$/, () => ({
    user: pluginUser({ installHint: 'Get it\n  here.\n' }),
  })),
  failure('a plugin that is not executable', /cannot be started \(EACCES\)/, () => ({
    user: pluginUser(),
    files: { plugin: '' },
  })),
  failure('a failing plugin', /failed with exit code 3/, () => ({
    user: pluginUser(),
    files: { plugin: '#!/bin/sh\necho secret; exit 3' },
  })),
  failure('a plugin that prints a bare token', /valid ExecCredential/, () => ({
    user: pluginUser(),
    files: plugin('secret'),
  })),
  failure('a plugin of another version', /answered with .*v1beta1/, () => ({
    user: pluginUser(),
    files: plugin(execCredential({ token: 'secret' }, V1BETA1)),
  })),
  failure('a plugin without credentials', /neither a token nor/, () => ({
    user: pluginUser(),
    files: plugin(execCredential({})),
  })),
  failure('a plugin with half a key pair', /matching certificate and key/, () => ({
    user: pluginUser(),
    files: plugin(execCredential({ clientKeyData: pki().bob.key })),
  })),
  failure('a plugin that needs a terminal', /needs a terminal/, () => ({
    user: pluginUser({ interactiveMode: 'Always' }),
    files: plugin(),
  })),
  failure('another authority', /not signed by a trusted authority/, () => ({
    cluster: { 'certificate-authority-data': base64(pki().stranger.cert) },
  })),
  { ...failure('a certificate for another name', /for another name/, () => ({})), serves: 'named' },
  {
    ...failure('TLS to a plain port', /TLS handshake failed/, ({ port }) => ({ server: `https://127.0.0.1:${port}` })),
    serves: 'http',
  },
  ...(['http', 'socks5'] as const).flatMap((scheme): Refused[] => [
    {
      ...failure(
        `another authority behind a ${scheme} proxy`,
        /through the proxy .*not signed by a trusted/,
        ({ proxy }) => ({ cluster: { ...NO_AUTHORITY, 'proxy-url': `${scheme}://a:secret@${proxy}` } }),
      ),
      proxy: scheme,
    },
    {
      ...failure(`another address behind a ${scheme} proxy`, /for another name/, ({ port, proxy }) => ({
        server: `https://127.0.0.2:${port}`,
        cluster: { 'proxy-url': `${scheme}://${proxy}` },
      })),
      proxy: scheme,
    },
  ]),
];
