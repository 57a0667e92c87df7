// talosctl judges the Talos patch, and real kubelets judge its kubelet over Talos's base.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { beforeAll, expect, it } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { output, run, scratch } from '../support/run.ts';
import { everyPart, renderTalos, TUNING } from '../support/talos.ts';
import { askKubelet, describeInFull, LAB_DIR, OPEN_API } from './support/judges.ts';

const PREFIX = join(LAB_DIR, 'talosctl');
const TALOSCTL = join(PREFIX, 'bin/talosctl');
const CA = `${rootCertificates[0]}\n`;

function patchFor(spec: object) {
  const rendered = renderTalos(spec, ['tuning']);
  expect(rendered.errors).toEqual([]);
  return rendered;
}

describeInFull('talosctl', 'tools', () => {
  let generated: string;

  beforeAll(async () => {
    if (!existsSync(TALOSCTL)) {
      await output('micromamba', ['create', '-y', '-p', PREFIX, '-c', 'conda-forge', 'talosctl=1.12']);
    }
    generated = scratch();
    const types = ['--output-types', 'worker,controlplane'];
    await output(TALOSCTL, ['gen', 'config', 'test', 'https://127.0.0.1:6443', ...types, '-o', generated]);
  }, 600_000);

  async function judge(patch: string, role = 'worker', mode = 'metal') {
    const cwd = scratch({ 'patch.yaml': patch });
    const base = join(generated, `${role}.yaml`);
    await output(TALOSCTL, ['machineconfig', 'patch', base, '--patch', '@patch.yaml', '-o', 'out.yaml'], { cwd });
    const verdict = await run(TALOSCTL, ['validate', '--config', 'out.yaml', '--mode', mode, '--strict'], { cwd });
    const documents = parseAllDocuments(readFileSync(join(cwd, 'out.yaml'), 'utf8')).map((each) => each.toJS());
    return { ...verdict, documents };
  }

  it.each(['worker', 'controlplane'])('accepts every part for a %s, and keeps its values', async (role) => {
    const { content, machine, documents } = patchFor(everyPart(CA));
    const verdict = await judge(content, role);
    expect(verdict).toMatchObject({ status: 0, stderr: '' });
    // talosctl writes permissions as 0o755, which YAML 1.2 reads as the same number.
    expect(verdict.documents[0].machine).toMatchObject(machine);
    for (const document of documents) expect(verdict.documents).toContainEqual(document);
  });

  const mirrors = [{ url: 'https://m.example.com', auth: { secretRef: { name: 'login' } } }];
  it.each<[string, object]>([
    ['a profile that sets nothing', { priority: 1 }],
    ['a login', { registries: [{ host: 'docker.io', mirrors }] }],
    ['a tuning', { tuning: TUNING }],
    ['a static pod', { files: [{ path: '/etc/kubernetes/manifests/a.yaml', content: '' }] }],
    ['seccompDefault: false', { kubelet: { config: { seccompDefault: false } } }],
  ])('accepts %s', async (_name, spec) => {
    const { content, machine } = patchFor(spec);
    const verdict = await judge(content, 'worker', 'cloud');
    expect(verdict).toMatchObject({ status: 0, stderr: '' });
    expect(verdict.documents[0].machine).toMatchObject(machine);
  });

  it.each([
    ['machine: {kubelet: {extraConfig: {seccompDefault: true}}}', 'seccompDefault'],
    ['machine: {install: {extraKernelArgs: [iommu=pt]}}', 'grubUseUKICmdline'],
  ])('refuses %s, which we write in another way', async (patch, word) => {
    expect(await judge(patch)).toMatchObject({ status: 1, stderr: expect.stringContaining(word) });
  });
});

/**
 * What Talos 1.12 adds to a worker's extraConfig, field by field, written down apart from our own table. Its paths,
 * cgroups, credentials and protectKernelDefaults are left to the sandbox.
 */
const TALOS_ADDS = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  address: '0.0.0.0',
  oomScoreAdj: -450,
  clusterDomain: 'cluster.local',
  clusterDNS: ['10.96.0.10'],
  serializeImagePulls: false,
  failSwapOn: false,
  systemReserved: { cpu: '50m', memory: '384Mi', pid: '100', 'ephemeral-storage': '256Mi' },
  shutdownGracePeriod: '30s',
  shutdownGracePeriodCriticalPods: '10s',
  streamingConnectionIdleTimeout: '5m',
  tlsMinVersion: 'VersionTLS13',
};

describeInFull("a kubelet over Talos's base", 'tools', () => {
  const start = (extraConfig: object, observe = false) =>
    askKubelet({ version: '1.34.3', config: stringify({ ...TALOS_ADDS, ...extraConfig }), flags: OPEN_API }, observe);
  const rendered = (spec: object) => patchFor(spec).machine.kubelet.extraConfig;

  it('keeps the other reservations and thresholds', async () => {
    const config = { systemReserved: { cpu: '200m' }, evictionHard: { 'memory.available': '300Mi' } };
    const { accepted, configz } = await start(rendered({ kubelet: { config }, dedicatedTo: ['a.io/gpu'] }), true);
    expect(accepted).toBe(true);
    expect(configz).toMatchObject({
      systemReserved: { ...TALOS_ADDS.systemReserved, cpu: '200m' },
      evictionHard: { 'memory.available': '300Mi', 'nodefs.available': '10%' },
      registerWithTaints: [{ key: 'a.io/gpu', effect: 'NoSchedule' }],
    });
  });

  it.each([
    { memoryManagerPolicy: 'Static' },
    { shutdownGracePeriodByPodPriority: [{ priority: 0, shutdownGracePeriodSeconds: 60 }] },
    { cpuManagerPolicy: 'static', systemReserved: { memory: '1Gi' } },
  ])('starts with %j as we write it, and not as it stands', async (config) => {
    expect(await start(rendered({ kubelet: { config } }))).toMatchObject({ accepted: true });
    expect(await start(config)).toMatchObject({ accepted: false });
  });

  it('starts with a tuning', async () => {
    expect(await start(rendered({ tuning: TUNING }))).toMatchObject({ accepted: true });
  });
});
