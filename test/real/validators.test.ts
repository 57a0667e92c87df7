import { readdirSync, readFileSync, statSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parseUnit } from '../../src/core/formats/unit.ts';
import { codesOf, CONFIG_HEADER, HOSTILE, profile, rendered } from '../support/documents.ts';
import { EVERYTHING } from '../support/everything.ts';
import { output, run, scratch, writeFiles } from '../support/run.ts';
import { askKubelet, DEBIAN, describeReal, KUBELETS } from './support/judges.ts';
import { renderText, renderTree } from './support/render.ts';
import {
  applyIgnition,
  cloudInitMerge,
  cloudInitSchema,
  ignitionValidate,
  systemdVerify,
} from './support/validators.ts';

const SPECS: [string, object][] = [
  ['a profile that names nothing', {}],
  ['an override', EVERYTHING],
  [
    'a whole service',
    { ...EVERYTHING, bootstrap: { clusterDNS: ['10.96.0.10'], cloudProvider: 'aws', external: true } },
  ],
];

function regularFiles(root: string) {
  const entries = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries
    .map((entry) => `${entry.parentPath}/${entry.name}`)
    .filter((path) => !/\.nodetailor-render|system-preset/.test(path));
  return Object.fromEntries(
    paths.map((path) => [path.slice(root.length), [statSync(path).mode, readFileSync(path, 'utf8')]]),
  );
}

describeReal('real validators', 'tools', () => {
  describe.each(SPECS)('%s', (_name, spec) => {
    it('passes Ignition, which writes the same files as the tree has', async () => {
      const config = await renderText(spec, 'ignition');
      expect(await ignitionValidate(config)).toEqual({ status: 0, stdout: '', stderr: '' });
      expect(regularFiles(await applyIgnition(config))).toEqual(regularFiles(await renderTree(spec)));
    });

    it("passes cloud-init's schema", async () => {
      expect(await cloudInitSchema(await renderText(spec, 'cloud-init'))).toMatchObject({
        status: 0,
        stdout: expect.stringMatching(/^Valid/),
        stderr: '',
      });
    });
  });

  it("Ignition gives a whole service's unit the mode 600, and enables it", async () => {
    const root = await applyIgnition(await renderText({ bootstrap: { clusterDNS: ['10.96.0.10'] } }, 'ignition'));
    expect(statSync(`${root}/etc/systemd/system/kubelet.service`).mode & 0o777).toBe(0o600);
    await output('systemctl', [`--root=${root}`, 'preset-all', '--preset-mode=enable-only']);
    expect(readFileSync(`${root}/etc/systemd/system-preset/20-ignition.preset`, 'utf8')).toContain(
      'enable kubelet.service',
    );
    expect(readdirSync(`${root}/etc/systemd/system/multi-user.target.wants`)).toContain('kubelet.service');
  });

  it.each(SPECS.slice(1))('systemd-analyze passes %s', async (_name, spec) => {
    expect(await systemdVerify(await renderTree(spec))).toEqual({ status: 0, stdout: '', stderr: '' });
  });

  it('each passes kernel arguments and huge pages', async () => {
    const hugepages = [
      { size: '2M', count: 64 },
      { size: '1G', count: 1, node: 0 },
    ];
    const spec = { hugepages, kernelArguments: ['transparent_hugepage=never', 'a=1', 'a=1'] };
    const passed = { status: 0, stdout: '', stderr: '' };
    expect(await ignitionValidate(await renderText(spec, 'ignition'))).toEqual(passed);
    expect(await systemdVerify(await renderTree({ hugepages }))).toEqual(passed);
    for (const each of [spec, { hugepages }]) {
      expect(await cloudInitSchema(await renderText(each, 'cloud-init'))).toMatchObject({ status: 0, stderr: '' });
    }
  });

  it("cloud-init keeps an earlier part's files and commands", async () => {
    const theirs = '#cloud-config\nwrite_files: [{path: /etc/theirs}]\nruncmd: [join]\n';
    const ours = await renderText(SPECS[1][1], 'cloud-init');
    const [alone, both] = [await cloudInitMerge([ours]), await cloudInitMerge([theirs, ours])];
    expect(both.write_files).toEqual([{ path: '/etc/theirs' }, ...alone.write_files]);
    expect(both.runcmd).toEqual(['join', ...alone.runcmd]);
  });

  it('each validator can fail', async () => {
    expect((await ignitionValidate('{"ignition":{"version":"3.3.0"},"nope":1}')).stdout).toContain('warning');
    expect((await cloudInitSchema('#cloud-config\nwrite_files: 1\n')).status).not.toBe(0);
    expect(
      (await systemdVerify(scratch({ 'etc/systemd/system/a.service': '[Service]\nExecStart=/bin/true\nNope=1\n' })))
        .stderr,
    ).toContain('Nope');
  });

  describe.each(KUBELETS)('kubelet %s', (version) => {
    const expectStrictlyAccepted = (verdict: any) => {
      expect(verdict).toMatchObject({ accepted: true });
      expect(verdict.warnings.join('\n')).not.toMatch(/lenient/i);
    };

    it('accepts a whole service', async () => {
      const bootstrap = {
        clusterDNS: ['10.96.0.10'],
        external: true,
        hostname: 'a',
        pauseImage: 'pause:3',
        taints: [{ key: 'a', effect: 'NoExecute' }],
      };
      const files = rendered(profile({ bootstrap, kubelet: { config: { maxPods: 77 } } }), { kubeletVersion: version });
      const words = parseUnit(files['etc/systemd/system/kubelet.service']!)
        .find(({ key }) => key === 'ExecStart')!
        .value.split(/\s+/)
        .slice(2);
      // The sandbox has its own configuration path and kubeconfig, and a CA only where /usr has one.
      const flags = words
        .filter((word) => !/^--(config|kubeconfig|bootstrap-kubeconfig)=/.test(word))
        .map((word) => word.replace('${KUBELET_NODE_IP}', '127.0.0.1'));
      expectStrictlyAccepted(
        await askKubelet({
          version,
          config: files['etc/kubernetes/kubelet.conf']!,
          flags: [...flags, '--client-ca-file='],
        }),
      );
    });

    it('accepts a drop-in, also when decoded strictly as a main file', async () => {
      const dropIn = rendered(profile(EVERYTHING), { kubeletVersion: version })['etc/nodetailor/kubelet.conf']!;
      expectStrictlyAccepted(await askKubelet({ version, config: dropIn, dropIns: { 'zz.conf': dropIn }, flags: [] }));
      expect((await askKubelet({ version, config: `${CONFIG_HEADER}nope: 1\n`, flags: [] })).warnings.join()).toMatch(
        /lenient/,
      );
    });
  });

  describe('containerd', () => {
    const pull = (hosts: string) =>
      run('lab/hosts-toml.sh', [`${DEBIAN}/usr/bin`, `${scratch({ 'hosts.toml': hosts })}/hosts.toml`]);

    it('asks the mirrors in order, then the registry', async () => {
      const mirrors = [
        { url: 'http://127.0.0.1:5002', headers: { 'X-Test': HOSTILE } },
        { url: 'http://127.0.0.1:5001/v2/proxy', overridePath: true },
      ];
      const files = rendered(
        profile({ registries: [{ host: '127.0.0.1:5000', server: 'http://127.0.0.1:5000', mirrors }] }),
      );
      const { stdout } = await pull(files['etc/containerd/certs.d/127.0.0.1:5000/hosts.toml']!);
      expect(stdout.match(/^500\d .*/gm)).toEqual([
        `5002 HEAD /v2/a/b/manifests/t?ns=127.0.0.1%3A5000 ${HOSTILE}`,
        '5001 HEAD /v2/proxy/a/b/manifests/t?ns=127.0.0.1%3A5000 ',
        '5000 HEAD /v2/a/b/manifests/t ',
      ]);
    });

    it.each([
      '',
      'capabilities = ["PULL", "resolve"]',
      'capabilities = ["reslove"]',
      'capabilities = "pull"',
      'skip_verify = "true"',
      'skipverify = true',
      'ca = 1',
      'header = {a = 1}',
      'a = [',
    ])('drops a file with %j exactly when check says so', async (line) => {
      const hosts = `server = "http://127.0.0.1:5000"\n[host."http://127.0.0.1:5001"]\n${line}\n`;
      const isDropped = codesOf(hosts).some((code) => code === 'invalid-hosts-file' || code === 'syntax');
      expect(/^5001 /m.test((await pull(hosts)).stdout)).toBe(!isDropped);
    });
  });

  it('systemd-tmpfiles writes a Keep file only where there is none', async () => {
    const tree = await renderTree(EVERYTHING);
    writeFiles(tree, { 'etc/hostname': 'theirs\n' });
    await output('systemd-tmpfiles', ['--create', `--root=${tree}`]);
    expect(regularFiles(tree)).toMatchObject({
      '/etc/hostname': [0o100644, 'theirs\n'],
      [`/etc/example/kept ${HOSTILE}`]: [0o100640, 'ours\n'],
    });
  });
});
