// A mirror's files and their verification, against containerd 1.6, 1.7 and 2, real registries, and mocks before them.
import { buildSync } from 'esbuild';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { MirrorSpec, RegistrySpec } from '../../src/core/profile/schema.ts';
import { output, scratch } from '../support/run.ts';
import { describeInFull } from './support/judges.ts';
import type { Job, Result } from './support/mirror-driver.ts';
import { basic, FRONT, LOGIN, PLAIN, PROXY, REGISTRY, TOKEN_REGISTRY } from './support/mock-mirrors.ts';

const IMAGE = 'library/busybox:1.36';
const PROXIED = { DAEMON_ENV: `HTTPS_PROXY=${PROXY} http_proxy=${PROXY} NO_PROXY=10.0.0.0/8,.test:5000,.invalid` };
const WRONG_LOGIN = { headers: { Authorization: basic('puller:wrong-password') } };
const NO_LOGIN = { headers: {} };
const HARBOR = { url: `${FRONT}/v2/project`, overridePath: true };

let folder = '';
let ca = '';
let otherCa = '';

/** Its server has every image too, so a pull that may fall back always works. */
function registry(mirror: Partial<MirrorSpec>, testImage?: string): RegistrySpec {
  const whole = { url: REGISTRY, ca, headers: { Authorization: LOGIN }, ...mirror };
  return { host: 'upstream.test', server: PLAIN, mirrors: [whole], testImage };
}

type Verify = (spec: RegistrySpec | RegistrySpec[], rest?: Omit<Job, 'registries'>) => Promise<Result>;

/** Every verification must leave the node's images and files as they were. */
function useDaemon(suite: string, env: Record<string, string>): Verify {
  let ask: (job: Job) => Promise<Result>;
  let stop: () => Promise<unknown>;
  beforeAll(async () => {
    const tree = (await output('lab/containerd2.sh', [], { env: { CONTAINERD_SUITE: suite } })).trim();
    const args = [tree, join(folder, 'registry'), process.execPath, join(folder, 'driver.cjs')];
    const child = spawn('lab/containerd-alone.sh', args, { env: { ...process.env, ...env } });
    child.stderr.pipe(process.stderr);
    const [lines, ended] = [createInterface(child.stdout)[Symbol.asyncIterator](), once(child, 'close')];
    ask = async (job) => {
      child.stdin.write(`${JSON.stringify(job)}\n`);
      return JSON.parse((await lines.next()).value);
    };
    stop = () => {
      child.stdin.end();
      return ended;
    };
  });
  afterAll(() => stop());
  return async (spec, rest) => {
    const result = await ask({ registries: [spec].flat(), ...rest });
    if (process.env.SHOW) process.stderr.write(`${result.fault} ${result.unchecked.join()} ${result.pullError}\n`);
    expect(result.after).toEqual(result.before);
    return result;
  };
}

function expectVerified({ fault, unchecked }: Result): void {
  expect([fault, unchecked]).toEqual([undefined, []]);
}

describeInFull("a mirror's verification", 'tools', () => {
  beforeAll(async () => {
    folder = scratch({ 'root/hello': 'hello\n' });
    for (const name of ['registry', 'other']) {
      await output('lab/registry.sh', ['fill', join(folder, name), join(folder, 'root')]);
    }
    [ca = '', otherCa = ''] = ['registry', 'other'].map((name) => readFileSync(join(folder, name, 'ca.crt'), 'utf8'));
    const entryPoints = ['test/real/support/mirror-driver.ts'];
    buildSync({ entryPoints, bundle: true, platform: 'node', outfile: join(folder, 'driver.cjs') });
  });

  describe.each([
    ['1.6', 'bookworm', false],
    ['1.7', 'trixie', false],
    ['2', 'forky', true],
  ])('on containerd %s', (_version, suite, sendsLoginForTokens) => {
    const verify = useDaemon(suite, PROXIED);

    it.each<[string, Partial<MirrorSpec>]>([
      ['a login and a CA', {}],
      ['/v2 in its URL', { url: `${REGISTRY}/v2/` }],
      ['skipVerify', { ca: undefined, skipVerify: true }],
      ["a name in the host's /etc/hosts", { url: 'https://mirror.lab.test:5000' }],
      ["a port that only containerd's proxy reaches", { url: 'https://mirror.lab.test:5999' }],
      ['plain HTTP', { url: PLAIN, ca: undefined, ...NO_LOGIN }],
      ['plain HTTP behind the proxy', { url: 'http://far.lab.test', ca: undefined, ...NO_LOGIN }],
    ])('passes a mirror with %s, and leaves no image', async (_name, mirror) => {
      expectVerified(await verify(registry(mirror)));
      expectVerified(await verify(registry(mirror, IMAGE)));
    });

    it("passes a project's path, and says that only an image can prove it", async () => {
      const { fault, unchecked } = await verify(registry(HARBOR));
      expect([fault, unchecked]).toEqual([undefined, [expect.stringContaining('only a testImage')]]);
      expectVerified(await verify(registry(HARBOR, IMAGE)));
      expect((await verify(registry({ ...HARBOR, url: `${REGISTRY}/v2/library` }))).fault).toBeUndefined();
    });

    it('passes a mirror that chooses its upstream by ns, and says what containerd did not do', async () => {
      const { fault, unchecked } = await verify(registry({ url: `${FRONT}/by-ns` }, IMAGE));
      expect([fault, unchecked]).toEqual([undefined, [expect.stringContaining("containerd's own pull")]]);
    });

    it('agrees with containerd on a registry that takes only tokens', async () => {
      const only = { ...registry({ url: TOKEN_REGISTRY }), server: 'https://10.77.0.1:5002' };
      const results = [
        await verify(only, { pull: `upstream.test/${IMAGE}` }),
        await verify({ ...only, testImage: IMAGE }),
      ];
      expect(results[0]!.pullError === undefined).toBe(sendsLoginForTokens);
      const expected = sendsLoginForTokens ? undefined : expect.stringContaining('That needs containerd 2.1');
      expect(results.map(({ fault }) => fault)).toEqual([expected, expected]);
    });

    it('sends the login to neither the server nor a redirect, and keeps the image that the node has', async () => {
      const pull = 'upstream.test/library/busybox:1.37';
      const redirected = await verify(registry({ url: `${FRONT}/far-blobs` }, 'library/busybox:1.37'), { pull });
      expectVerified(redirected);
      expect(redirected.after).toContain(pull);
      const fallen = await verify(registry({ url: `${FRONT}/echo` }), { pull: `upstream.test/${IMAGE}` });
      for (const [{ seen, pullError }, where] of [[redirected, '/storage/'] as const, [fallen, PLAIN] as const]) {
        const logins = seen.filter(({ url }) => url.includes(where)).map(({ authorization }) => authorization);
        expect([pullError, new Set(logins)]).toEqual([undefined, new Set([undefined])]);
      }
    });

    // By now the node has both images.
    it.each<[string, Partial<MirrorSpec>, RegExp]>([
      ['a wrong password', WRONG_LOGIN, /401 Unauthorized .*UNAUTHORIZED: authentication required/],
      ['no login', NO_LOGIN, /401 Unauthorized .*add auth/],
      ['no CA', { ca: undefined }, /cannot be reached .*certificate/],
      ['a wrong path', { url: `${REGISTRY}/wrong` }, /404 Not Found .*page not found.*overridePath/],
      ['a doubled /v2', { url: `${REGISTRY}/v2/library` }, /404 Not Found at .*v2\/library\/v2\//],
      ['a project that a plain registry lacks', { ...HARBOR, url: `${REGISTRY}/v2/other` }, /MANIFEST_UNKNOWN/],
      ['overridePath and no path', { overridePath: true }, /overridePath/],
      ['a closed port', { url: 'https://10.77.0.1:5002' }, /ECONNREFUSED/],
      ['an unknown name', { url: 'https://nowhere.lab.test:5000' }, /no address for nowhere/],
      ['a web page', { url: `${FRONT}/page` }, /a web page .*Sign in to Example/],
      ['empty answers', { url: `${FRONT}/empty` }, /answered 200 OK/],
      ['a redirect to a login page', { url: `${FRONT}/to-login` }, /a web page .*Sign in to Example/],
      ['a wrong project', { ...HARBOR, url: `${FRONT}/v2/other` }, /project not found/],
      ['a wrong password for a project', { ...HARBOR, ...WRONG_LOGIN }, /the password has expired/],
      ['a wrong password for tokens', { url: TOKEN_REGISTRY, ...WRONG_LOGIN }, /the password has expired/],
      ['a redirect to plain HTTP', { url: `${FRONT}/to-plain` }, /login unencrypted/],
      ['a token service on plain HTTP', { url: `${FRONT}/plain-token` }, /login unencrypted/],
      ["its upstream's token service", { url: `${FRONT}/upstream-token` }, /must not get the mirror's login/],
      ['an echo of the login', { url: `${FRONT}/echo` }, /Basic redacted \(redacted:redacted\) x+\.\.\."\)$/],
    ])('fails a mirror with %s', async (_name, mirror, words) => {
      for (const testImage of [undefined, IMAGE]) {
        const { fault = '', seen } = await verify(registry(mirror, testImage));
        expect(fault).toMatch(words);
        expect(fault).toMatch(/^[ -~]{0,700}$/);
        expect(seen.filter(({ url }) => url.startsWith(PLAIN))).toEqual([]);
      }
    });

    it.each([
      ['by-ns', 'library/absent:1', /MANIFEST_UNKNOWN: manifest unknown/],
      ['no-blobs', IMAGE, /blob unknown/],
      ['bad-blobs', IMAGE, /sent other content/],
    ])('fails a test image that the mock %s does not deliver', async (mock, image, words) => {
      expect((await verify(registry({ url: `${FRONT}/${mock}` }, image))).fault).toMatch(words);
    });

    it('takes the test image from the server, where there is no mirror', async () => {
      const alone = { host: 'upstream.test', testImage: IMAGE };
      expectVerified(await verify({ ...alone, server: PLAIN }));
      expect((await verify({ ...alone, server: `${PLAIN}/wrong` })).fault).toMatch(/^the server .*page not found/);
    });

    it('fails a test image whose mirror is not for pulls', async () => {
      expect((await verify(registry({ capabilities: ['resolve'] }, IMAGE))).fault).toMatch(/lacks the capability pull/);
    });

    it('fails a wrong CA', async () => {
      expect((await verify(registry({ ca: otherCa }))).fault).toMatch(/cannot be reached .*certificate/);
    });

    it("fails a CA that the host's store has gained since containerd read it", async () => {
      const files = { '/etc/ssl/certs/lab.pem': ca };
      expect((await verify(registry({ ca: undefined }), { files })).fault).toMatch(/not containerd .*x509/);
    });

    it('ends at its deadline, however many mirrors are silent', async () => {
      const silent = (index: number) => ({ ...registry({ url: `${FRONT}/silent` }), host: `r${index}.test` });
      const { fault } = await verify(
        Array.from({ length: 200 }, (_, index) => silent(index)),
        { limitMs: 1000 },
      );
      expect(fault).toMatch(/not verified in time/);
    });

    it('passes a hundred mirrors', async () => {
      const hosts = Array.from({ length: 100 }, (_, index) => `r${index}.test`);
      expectVerified(await verify(hosts.map((host) => ({ ...registry({}), host }))));
    });

    describe('that reads another folder', () => {
      const verifyThere = useDaemon(suite, { CONFIG_PATH: '/etc/other' });
      it.each([undefined, IMAGE])('fails a mirror that answers, with the test image %s', async (testImage) => {
        expect((await verifyThere(registry({}, testImage))).fault).toMatch(/containerd does not read/);
      });
    });

    describe('that has the login and the CA itself', () => {
      const table = '[plugins."io.containerd.grpc.v1.cri".registry.configs."10.77.0.1:5000".auth]';
      const verifyThere = useDaemon(suite, {
        DAEMON_CONFIG: `${table}\nusername = "puller"\npassword = "lab-password"`,
        DAEMON_ENV: 'SSL_CERT_FILE=/run/registry/ca.crt',
      });
      it.each([undefined, IMAGE])('passes a mirror with neither, with the test image %s', async (testImage) => {
        const { fault, unchecked } = await verifyThere(registry({ ca: undefined, ...NO_LOGIN }, testImage));
        expect([fault, unchecked]).toEqual([undefined, [expect.stringContaining('refused the agent')]]);
      });
    });
  });
});
