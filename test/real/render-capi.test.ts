import { existsSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { capiText, POOL, template } from '../support/capi.ts';
import { SANDBOX } from '../support/documents.ts';
import { output, scratch } from '../support/run.ts';
import { CONFORMANCE } from '../support/upstream.ts';
import { askKubelet, describeInFull, kubeletPath, OPEN_API } from './support/judges.ts';
import { eventually, get, kubectl, useLab } from './support/lab.ts';

const UPSTREAM = `${CONFORMANCE}/platforms/cluster-api`;

/** kubeadm takes a scratch folder for its root, and has no network. It patches the same way for init as for join. */
async function kubeadmWrites(version: string, object: string): Promise<{ config: string; flags: string[] }> {
  const { files, joinConfiguration } = parse(object).spec.template.spec;
  const { nodeRegistration, patches } = joinConfiguration;
  const apiVersion = 'kubeadm.k8s.io/v1beta3';
  const documents = [
    {
      apiVersion,
      kind: 'InitConfiguration',
      localAPIEndpoint: { advertiseAddress: '192.0.2.1' },
      nodeRegistration: { ...nodeRegistration, name: 'worker', criSocket: 'unix:///run/containerd/containerd.sock' },
      patches,
    },
    { apiVersion, kind: 'ClusterConfiguration', kubernetesVersion: `v${version}` },
  ];
  const root = scratch({
    'kubeadm.yaml': documents.map((document) => JSON.stringify(document)).join('\n---\n'),
    ...Object.fromEntries(
      files
        .filter(({ path }: any) => path.startsWith(patches.directory))
        .map(({ path, content }: any) => [path.slice(1), content]),
    ),
  });
  const kubeadm = kubeletPath(version).replace(/kubelet$/, 'kubeadm');
  await output('unshare', [
    '--net',
    kubeadm,
    '--rootfs',
    root,
    'init',
    'phase',
    'kubelet-start',
    '--config',
    '/kubeadm.yaml',
  ]);
  const read = (name: string) => readFileSync(`${root}/var/lib/kubelet/${name}`, 'utf8');
  return { config: read('config.yaml'), flags: /"(.*)"/.exec(read('kubeadm-flags.env'))![1]!.split(' ') };
}

describeInFull('kubeadm and a kubelet, given a Cluster API object', 'tools', () => {
  it.each(['1.29.4', '1.34.3'])('%s runs with the settings, and with those of the user', async (version) => {
    const object = parse(template('v1beta1', { 'max-pods': '50', 'kube-reserved': 'memory=200Mi' }));
    const body = object.spec.template.spec;
    body.joinConfiguration.patches = { directory: '/etc/theirs' };
    const content = 'maxPods: 60\npodPidsLimit: 999\nfeatureGates: {GracefulNodeShutdown: false}\n';
    body.files.push({ path: '/etc/theirs/kubeletconfiguration9+strategic.yaml', content });
    const kubelet = { ...POOL.kubelet, removeFeatureGates: ['GracefulNodeShutdown'] };
    const spec = { ...POOL, kubelet, machine: { ...SANDBOX, kubeletVersion: version.replace(/\.\d+$/, '') } };
    const { config, flags } = await kubeadmWrites(version, capiText(spec, stringify(object)));

    // The sandbox has a runtime of its own, no systemd and no cluster's CA.
    const own = flags.filter((flag) => !/container-runtime|hostname/.test(flag));
    const sandbox = [
      '--cgroup-driver=cgroupfs',
      '--client-ca-file=',
      '--authentication-token-webhook=false',
      ...OPEN_API,
    ];
    const verdict = await askKubelet({ version, config, flags: [...own, ...sandbox] }, true);
    expect(verdict.accepted, verdict.message).toBe(true);
    expect(verdict.warnings.filter((line) => !line.startsWith('Flag --'))).toEqual([]);
    expect(verdict.configz).toMatchObject({
      maxPods: 77,
      podPidsLimit: 999,
      kubeReserved: { cpu: '100m', memory: '200Mi' },
      evictionHard: { 'memory.available': '300Mi', 'nodefs.available': '10%', 'imagefs.available': '15%' },
    });
    expect(verdict.configz!.featureGates ?? {}).toEqual({});
    expect(flags).toEqual(expect.arrayContaining(['--cloud-provider=external', '--node-labels=example.com/pool=a']));
  });
});

describeInFull("an API server with Cluster API's CRD", 'cluster', () => {
  if (!existsSync(UPSTREAM)) {
    it.skip(`needs that CRD in ${UPSTREAM}`, () => {});
    return;
  }
  useLab(0, { LAB_API_ONLY: '1' });
  const accept = (text: string) => kubectl('create --dry-run=server --validate=strict -f -', text);

  it('accepts both versions under strict validation', async () => {
    await kubectl(`create -f ${UPSTREAM}/kubeadmconfigtemplate.crd.yaml`);
    await eventually(() => accept(template('v1beta2')), 20);
    for (const original of [
      template('v1beta1'),
      template('v1beta2'),
      readFileSync(`${UPSTREAM}/example-v1beta2-patch.yaml`, 'utf8'),
    ]) {
      const text = capiText(POOL, original);
      expect(await accept(text)).toContain('created');
      expect(await accept(capiText({}, text))).toContain('created');
      await expect(accept(text.replace('permissions:', 'permission:'))).rejects.toThrow('unknown field');
    }
  });

  it('applies the patch, and refuses it where it would replace something', async () => {
    const file = `${scratch({ 'patch.yaml': capiText(POOL) })}/patch.yaml`;
    const patch = (name: string) => kubectl(`patch kubeadmconfigtemplate ${name} --type json --patch-file ${file}`);
    const full = parse(template('v1beta2'));
    const { joinConfiguration } = full.spec.template.spec;
    const plain = { ...full, metadata: { name: 'plain' }, spec: { template: { spec: { joinConfiguration } } } };
    for (const object of [full, plain]) await kubectl('create -f -', object);

    await patch('plain');
    expect((await get('kubeadmconfigtemplate plain')).spec).toEqual(parse(capiText(POOL, stringify(plain))).spec);
    await expect(patch('workers')).rejects.toThrow(/invalid|rejected|failed/);
    expect((await get('kubeadmconfigtemplate workers')).spec).toEqual(full.spec);
  });
});
