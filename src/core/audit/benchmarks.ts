// The worker-node controls of each benchmark, by their numbers there.
import type { Path } from '../values/json.ts';
import type { BenchmarkName } from './benchmark-names.ts';
import * as wants from './requirements.ts';
import { modeOf, ownerOf, type Requirement } from './requirements.ts';

export interface Benchmark {
  title: string;
  controls: Readonly<Record<string, Requirement>>;
}

const EKS: Benchmark['controls'] = {
  '3.1.1': modeOf('kubelet-kubeconfig', 0o644),
  '3.1.2': ownerOf('kubelet-kubeconfig'),
  '3.1.3': modeOf('kubelet-config', 0o644),
  '3.1.4': ownerOf('kubelet-config'),
  '3.2.1': wants.NO_ANONYMOUS,
  '3.2.2': wants.AUTHORIZATION,
  '3.2.3': wants.CLIENT_CA,
  '3.2.4': wants.NO_READ_ONLY_PORT,
  '3.2.5': wants.STREAMS_TIME_OUT,
  '3.2.6': wants.IPTABLES_CHAINS,
  '3.2.7': wants.EVENT_RATE,
  '3.2.8': wants.CLIENT_ROTATION,
  '3.2.9': wants.SERVER_ROTATION,
};

export const BENCHMARKS: Readonly<Record<BenchmarkName, Benchmark>> = {
  cis: {
    title: 'CIS Kubernetes 1.12',
    controls: {
      '4.1.1': modeOf('kubelet-unit', 0o600),
      '4.1.2': ownerOf('kubelet-unit'),
      '4.1.3': modeOf('proxy-kubeconfig', 0o600),
      '4.1.4': ownerOf('proxy-kubeconfig'),
      '4.1.5': modeOf('kubelet-kubeconfig', 0o600),
      '4.1.6': ownerOf('kubelet-kubeconfig'),
      '4.1.7': modeOf('client-ca', 0o644),
      '4.1.8': ownerOf('client-ca'),
      '4.1.9': modeOf('kubelet-config', 0o600),
      '4.1.10': ownerOf('kubelet-config'),
      '4.2.1': wants.NO_ANONYMOUS,
      '4.2.2': wants.AUTHORIZATION,
      '4.2.3': wants.CLIENT_CA,
      '4.2.4': wants.NO_READ_ONLY_PORT,
      '4.2.5': wants.STREAMS_TIME_OUT,
      '4.2.6': wants.IPTABLES_CHAINS,
      '4.2.7': wants.NO_HOSTNAME_OVERRIDE,
      '4.2.8': wants.EVENT_RATE,
      '4.2.9': wants.SERVING_CERTIFICATE,
      '4.2.10': wants.CLIENT_ROTATION,
      '4.2.11': wants.SERVER_ROTATION,
      '4.2.12': wants.CIPHER_SUITES,
      '4.2.13': wants.PID_LIMIT,
      '4.2.14': wants.SECCOMP,
      '4.3.1': wants.PROXY_METRICS,
    },
  },
  'cis-eks': { title: 'CIS EKS 1.8', controls: EKS },
  'cis-gke': {
    title: 'CIS GKE 1.9',
    controls: {
      '3.1.1': modeOf('proxy-kubeconfig', 0o644),
      '3.1.2': ownerOf('proxy-kubeconfig'),
      '3.1.3': modeOf('kubelet-config', 0o644),
      '3.1.4': ownerOf('kubelet-config'),
    },
  },
  'cis-aks': {
    title: 'CIS AKS 1.8',
    controls: {
      ...EKS,
      '3.1.3': modeOf('azure.json', 0o644),
      '3.1.4': ownerOf('azure.json'),
      '3.2.7': wants.NO_EVENT_LIMIT,
    },
  },
};

/** The kubelet's fields that a result can depend on. */
export const JUDGED_PATHS: readonly Path[] = [
  ...Object.values(BENCHMARKS.cis.controls).flatMap(({ kind, setting }) => (kind === 'field' ? [setting] : [])),
  'tlsPrivateKeyFile',
  'tlsMinVersion',
  'serverTLSBootstrap',
].map((name) => name.split('.'));
