// Profiles that use every field of GKE's and AKS's files, and a way to render them.
import { writeYaml } from '../../src/core/formats/yaml-write.ts';
import { render } from '../../src/index.ts';

const SHARED = {
  cpuManagerPolicy: 'none',
  cpuCFSQuota: false,
  cpuCFSQuotaPeriod: '50ms',
  imageGCHighThresholdPercent: 75,
  imageGCLowThresholdPercent: 60,
  topologyManagerPolicy: 'best-effort',
  allowedUnsafeSysctls: ['net.core.somaxconn'],
  containerLogMaxFiles: 4,
  podPidsLimit: 4096,
};

export const GKE_SPEC = {
  kubelet: {
    config: {
      ...SHARED,
      featureGates: { CustomCPUCFSQuotaPeriod: true, KubeletCrashLoopBackOffMax: true },
      containerLogMaxSize: '50Mi',
      maxParallelImagePulls: 3,
      imageMinimumGCAge: '1m',
      imageMaximumGCAge: '24h',
      singleProcessOOMKill: true,
      readOnlyPort: 0,
      topologyManagerScope: 'pod',
      memoryManagerPolicy: 'None',
      crashLoopBackOff: { maxContainerRestartPeriod: '30s' },
      evictionSoft: { 'memory.available': '200Mi', 'nodefs.inodesFree': '6%' },
      evictionSoftGracePeriod: { 'memory.available': '1m', 'nodefs.inodesFree': '2m' },
      evictionMinimumReclaim: { 'nodefs.available': '2%' },
      evictionMaxPodGracePeriod: 60,
      shutdownGracePeriod: '2m',
      shutdownGracePeriodCriticalPods: '30s',
    },
  },
  sysctls: { 'net.ipv4.tcp_rmem': '4096 87380 6291456', 'vm.max_map_count': '262144' },
  kernelArguments: ['transparent_hugepage=never'],
  hugepages: [
    { size: '2M', count: 512 },
    { size: '1G', count: 2 },
  ],
  registries: [
    {
      host: 'docker.io',
      mirrors: [
        { url: 'https://a.example.com/v2/hub', overridePath: true, headers: { 'X-Team': 'no: #1' } },
        { url: 'http://10.0.0.5:5000', capabilities: ['pull'] },
      ],
    },
  ],
};

export const AKS_SPEC = {
  kubelet: {
    config: {
      ...SHARED,
      featureGates: { CustomCPUCFSQuotaPeriod: true },
      containerLogMaxSize: '50M',
      failSwapOn: false,
      seccompDefault: true,
      kubeReserved: { cpu: '200m', memory: '1Gi' },
      evictionHard: { 'memory.available': '300Mi' },
    },
  },
  sysctls: { 'net.ipv4.tcp_keepalive_intvl': '30', 'net.ipv4.tcp_tw_reuse': '1', 'vm.swappiness': '0' },
  kernelArguments: ['transparent_hugepage=madvise'],
};

export function renderPool(to: 'gke' | 'aks', spec: object, options: object = {}) {
  const profile = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: 'pool' }, spec };
  const { outputs, diagnostics } = render(
    { file: 'profile.yaml', content: writeYaml(profile as never) },
    { to, ...options },
  );
  const written = outputs.flatMap((output) => output.files).filter((file) => 'content' in file);
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  return {
    files: Object.fromEntries(written.map(({ path, content }) => [path, content])),
    modes: written.map(({ mode }) => mode),
    notes: outputs.flatMap((output) => output.notes),
    errors,
    faults: errors.map(({ file, code, path }) => (file === 'profile.yaml' ? `${code} ${path}` : file)),
  };
}
