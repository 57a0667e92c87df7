// The targets gke and aks, judged by the Google Cloud SDK's parser and by a real kubelet.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { CONFIG_HEADER } from '../../src/core/kubelet/decode.ts';
import { DEFAULTS as AKS_DEFAULTS } from '../../src/core/platforms/aks/aks-tables.ts';
import { DEFAULTS as GKE_DEFAULTS } from '../../src/core/platforms/gke/gke-tables.ts';
import { mergeByKey } from '../../src/core/values/json.ts';
import { converted } from '../support/distros.ts';
import { AKS_SPEC, GKE_SPEC, renderPool } from '../support/managed-pools.ts';
import { output, run, scratch } from '../support/run.ts';
import { askKubelet, describeInFull, LAB_DIR, OPEN_API } from './support/judges.ts';

const GCLOUD = join(LAB_DIR, 'gcloud');

/** Only the SDK's library runs, and it has no network. */
function parse(kind: string, input: string) {
  const share = join(GCLOUD, 'share');
  const sdk = join(
    share,
    readdirSync(share).find((name) => name.startsWith('google-cloud-sdk'))!,
  );
  const args = ['--net', join(GCLOUD, 'bin/python'), 'lab/gke-parse.py', sdk, kind];
  return run('unshare', args, { input, env: { CLOUDSDK_CONFIG: scratch() } });
}

async function parsed(kind: string) {
  const { status, stdout, stderr } = await parse(kind, renderPool('gke', GKE_SPEC).files[`pool.${kind}-config.yaml`]!);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

describeInFull("the Google Cloud SDK's parser", 'tools', () => {
  beforeAll(async () => {
    if (existsSync(join(GCLOUD, 'bin/gcloud'))) return;
    await output('micromamba', ['create', '-y', '-p', GCLOUD, '-c', 'conda-forge', 'google-cloud-sdk=588']);
  }, 600_000);

  it('takes every value of the system configuration', async () => {
    const { kubeletConfig, linuxNodeConfig } = await parsed('system');
    expect(kubeletConfig).toMatchObject({
      cpuManagerPolicy: 'none',
      cpuCfsQuota: false,
      cpuCfsQuotaPeriod: '50ms',
      podPidsLimit: '4096',
      containerLogMaxSize: '50Mi',
      containerLogMaxFiles: 4,
      allowedUnsafeSysctls: ['net.core.somaxconn'],
      maxParallelImagePulls: 3,
      imageGcHighThresholdPercent: 75,
      imageGcLowThresholdPercent: 60,
      imageMinimumGcAge: '1m',
      imageMaximumGcAge: '24h',
      singleProcessOomKill: true,
      insecureKubeletReadonlyPortEnabled: false,
      topologyManager: { policy: 'best-effort', scope: 'pod' },
      memoryManager: { policy: 'None' },
      crashLoopBackOff: { maxContainerRestartPeriod: '30s' },
      evictionSoft: { memoryAvailable: '200Mi', nodefsInodesFree: '6%' },
      evictionSoftGracePeriod: { memoryAvailable: '1m', nodefsInodesFree: '2m' },
      evictionMinimumReclaim: { nodefsAvailable: '2%' },
      evictionMaxPodGracePeriodSeconds: 60,
      shutdownGracePeriodSeconds: 120,
      shutdownGracePeriodCriticalPodsSeconds: 30,
    });
    expect(linuxNodeConfig).toEqual({
      sysctls: GKE_SPEC.sysctls,
      hugepages: { hugepageSize2m: 512, hugepageSize1g: 2 },
      transparentHugepageEnabled: 'TRANSPARENT_HUGEPAGE_ENABLED_NEVER',
    });
  });

  it('takes the mirrors', async () => {
    const hosts = [
      {
        host: 'https://a.example.com/v2/hub',
        capabilities: ['HOST_CAPABILITY_PULL', 'HOST_CAPABILITY_RESOLVE'],
        overridePath: true,
        header: [{ key: 'X-Team', value: ['no: #1'] }],
      },
      { host: 'http://10.0.0.5:5000', capabilities: ['HOST_CAPABILITY_PULL'] },
    ];
    expect(await parsed('containerd')).toEqual({ registryHosts: [{ server: 'docker.io', hosts }] });
  });

  it("refuses the kubelet's own spelling", async () => {
    const { status, stderr } = await parse('system', 'kubeletConfig: {imageGCHighThresholdPercent: 75}');
    expect(status).not.toBe(0);
    expect(stderr).toContain('unknown fields');
  });
});

// No real node translates the files here: our reader does, over what we know of the platform's own settings.
describeInFull('a real kubelet', 'tools', () => {
  it.each([
    ['gke', GKE_SPEC, GKE_DEFAULTS, { shutdownGracePeriod: '2m0s', containerLogMaxSize: '50Mi' }],
    ['aks', AKS_SPEC, AKS_DEFAULTS, { kubeReserved: { cpu: '200m' }, evictionHard: { 'memory.available': '300Mi' } }],
  ] as const)('runs with the output of %s', async (to, spec, base, expected) => {
    const back = converted(renderPool(to, spec).files).spec as { kubelet: { config: {} } };
    const config = JSON.stringify({ ...CONFIG_HEADER, ...mergeByKey(base, back.kubelet.config) });
    const verdict = await askKubelet({ version: '1.34.3', config, flags: OPEN_API }, true);
    expect(verdict.accepted, verdict.message).toBe(true);
    expect(verdict.configz).toMatchObject({ podPidsLimit: 4096, cpuCFSQuotaPeriod: '50ms', ...expected });
    expect(verdict.configz?.evictionHard).toMatchObject({ 'nodefs.available': '10%' });
  });
});
