import { describe, expect, it } from 'vitest';
import { check, render } from '../../../src/index.ts';
import { CONFIG_HEADER, profile, profileText } from '../../support/documents.ts';
import { nodetailor, scratch } from '../../support/run.ts';

const verdicts = (...args: Parameters<typeof check>) =>
  check(...args).diagnostics.map(({ code, effect }) => `${code} ${effect ?? 'warning'}`);
const GRACE = 'evictionSoftGracePeriod: {memory.available: 1m}';

describe('a setting that the kubelet starts with, but that does not do its job', () => {
  it.each([
    ['evictionHard: {memory.available: 500m}', ['suspicious-unit ignores']],
    ['evictionHard: {nodefs.available: "10"}', ['suspicious-unit ignores']],
    ['evictionMinimumReclaim: {memory.available: 200m}', ['suspicious-unit ignores']],
    ['systemReserved: {memory: "512"}', ['suspicious-unit ignores']],
    ['containerLogMaxSize: "50"', ['suspicious-unit ignores']],
    ['kubeReserved: {memory: 1288490188800m, cpu: 500m}', []],
    ['evictionHard: {pid.available: "500"}', []],
    ['logging: {verbosity: 0}', []],
    ['maxPods: 0', ['zero-means-default ignores']],
    [`evictionSoft: {memory.available: 50Mi}, ${GRACE}`, ['ineffective-threshold ignores']],
    ['evictionHard: {memory.available: 100%}', ['ineffective-threshold warning']],
    ['registerWithTaints: [{key: a}]', ['ignored-value ignores']],
  ])('%s gives %j', (fields, expected) => {
    expect(verdicts(profileText(`kubelet: {config: {${fields}}}`))).toEqual(expected);
  });

  it("lets a profile raise the hard threshold over an image's soft one", () => {
    const image = `${CONFIG_HEADER}evictionSoft: {memory.available: 200Mi}\n${GRACE}\n`;
    const raised = profileText('kubelet: {config: {evictionHard: {memory.available: 1Gi}}}');
    expect(verdicts([image, raised], { asNode: true })).toEqual(['ineffective-threshold warning']);
  });
});

describe('a value that would not be in the output', () => {
  it.each([
    [{ cloudProvider: 'gce' }, 'cloud-provider'],
    [{ pauseImage: 'pause:3' }, 'pause-image'],
  ])('%j is rendered only with --allow-missing %s', (fields, name) => {
    const input = profile({ machine: { kubeletVersion: '1.35' }, bootstrap: { clusterDNS: ['10.0.0.1'], ...fields } });
    expect(render(input, { to: 'ignition' })).toMatchObject({
      outputs: [],
      diagnostics: [{ fix: expect.stringContaining(name) }],
    });
    expect(render(input, { to: 'ignition', allowMissing: [name] }).outputs).toHaveLength(1);
  });

  it("is an error where a profile's own tuning overrules it", () => {
    const tuning = { cpu: { reserved: '0-1', isolated: '2-7' } };
    const kubelet = { config: { cpuManagerPolicy: 'none' } };
    expect(verdicts(profile({ tuning, kubelet }))).toContain('ignored-value ignores');
    const merged = [profile({ kubelet }, 'base'), profile({ tuning, priority: 1 }, 'tuned')];
    expect(verdicts(merged, { asNode: true })).toContain('left-out warning');
  });

  it.each([
    { tuning: { cpu: { reserved: '0-1', isolated: '2-7' } }, kubelet: { config: { cpuManagerPolicy: 'none' } } },
  ])('stops check, plan and apply for %j, before any cluster is asked', async (spec) => {
    const text = JSON.stringify(profile({ nodeSelector: { matchLabels: { pool: 'a' } }, ...spec }));
    const cwd = scratch({ 'p.yaml': text });
    for (const args of [['check'], ['plan', '--kubeconfig', 'absent'], ['apply', '--kubeconfig', 'absent']]) {
      const { status, stdout, stderr } = await nodetailor([...args, 'p.yaml'], { cwd });
      expect(status).toEqual(1);
      expect(stdout + stderr).toEqual(expect.stringContaining('[ignored-value]'));
    }
  });

  it("is an error for a provider's nodeSelector, which would spare no pool", () => {
    const spec = { profile: { nodeSelector: { matchLabels: { pool: 'a' } } } };
    expect(verdicts(JSON.stringify({ ...profile(spec), kind: 'GardenerProvider' }))).toEqual(['ignored-value ignores']);
  });
});

describe('a credential for a mirror', () => {
  it.each([
    ['http://mirror.example.com', 'Authorization', 'x', true],
    ['http://10.0.0.1:5000', 'proxy-authorization', 'x', true],
    ['http://127.0.0.1.example.com', 'X-Api-Key', 'x', true],
    ['http://mirror', 'X-Custom', 'Bearer x', true],
    ['http://mirror', 'Cookie', 'x', true],
    ['http://mirror', 'X-Dragonfly-Registry', 'https://a.io', false],
    ['https://mirror', 'Authorization', 'x', false],
    ['http://localhost:5000', 'Authorization', 'x', false],
    ['http://127.0.0.1:5000', 'Authorization', 'x', false],
    ['http://[::1]:5000', 'Authorization', 'x', false],
  ])('at %s in %s: %s is refused: %s', (url, name, value, isRefused) => {
    const spec = { registries: [{ host: 'a.io', mirrors: [{ url, headers: { [name]: value } }] }] };
    const hosts = `[host."${url}"]\n[host."${url}".header]\n${name} = ["${value}"]\n`;
    const forms = [
      profile(spec),
      JSON.stringify({ ...profile({ profile: spec }), kind: 'GardenerProvider' }),
      hosts,
      `server = "${url}"\n[header]\n${name} = "${value}"\n[host]\n`,
      profile({ files: [{ path: '/etc/containerd/certs.d/a.io/hosts.toml', content: hosts }] }),
    ];
    for (const form of forms) expect(verdicts(form)).toEqual(isRefused ? ['cleartext-credential refuses'] : []);
  });

  it('is refused in the URL too', () => {
    expect(verdicts('[host."http://me:pw@mirror"]')).toEqual(['cleartext-credential refuses']);
  });
});

describe('a credential for staticPodURL', () => {
  it.each([
    ['http://me:pw@pods.example.com/a', undefined, true],
    ['http://pods.example.com/a', 'Authorization', true],
    ['http://pods.example.com/a', 'X-Zone', false],
    ['https://me:pw@pods.example.com/a', 'Authorization', false],
    ['http://me:pw@127.0.0.1/a', 'Authorization', false],
  ])('at %s with the header %s is refused: %s', (url, header, isRefused) => {
    const config = { staticPodURL: url, ...(header && { staticPodURLHeader: { [header]: ['x'] } }) };
    const flags = { 'manifest-url': url, ...(header && { 'manifest-url-header': `${header}:x` }) };
    const forms = [
      profile({ kubelet: { config } }),
      profile({ kubelet: { flags } }),
      `${CONFIG_HEADER}staticPodURL: ${url}\n${header ? `staticPodURLHeader: {${header}: [x]}` : ''}`,
    ];
    for (const form of forms) expect(verdicts(form)).toEqual(isRefused ? ['cleartext-credential refuses'] : []);
  });
});
