// Renders a profile's spec for OpenShift's operators, in-process.
import { parseAllDocuments } from 'yaml';
import { render } from '../../src/index.ts';
import { profile } from './documents.ts';
import { EVERYTHING, FULL_TUNING } from './everything.ts';

export const POOL = { nodeSelector: { matchLabels: { 'node-role.kubernetes.io/worker-cnf': '' } } };

export const UNTUNED = {
  ...POOL,
  kubelet: { config: { maxPods: 77 } },
  taints: [{ key: 'example.com/ran', value: 'true', effect: 'NoSchedule' }],
  sysctls: EVERYTHING.sysctls,
  kernelModules: ['sctp'],
  kernelArguments: ['audit=0'],
  files: [{ path: '/etc/example/a.conf', mode: '0640', content: ' a: "b"\n---\n' }],
  units: EVERYTHING.units,
};

export const TUNED = {
  ...UNTUNED,
  kubelet: { config: { maxPods: 77, cpuManagerPolicyOptions: { 'strict-cpu-reservation': 'true' } } },
  tuning: {
    ...FULL_TUNING,
    cpu: { ...FULL_TUNING.cpu, ovsDpdk: '8-9' },
    realTimeKernel: { enabled: true },
    kernelPageSize: '4k',
    rps: 'All',
    operatorAnnotations: { 'exec-cpu-affinity': 'disable', 'cpu-load-balancing-ovs-dpdk': 'disable' },
  },
};

export function renderForOperators(input: Parameters<typeof render>[0], options: object = {}) {
  const { outputs, diagnostics } = render(input, { to: 'performance-profile', ...options });
  const { content = '', mode = 0 } = (outputs[0]?.files[0] ?? {}) as { content?: string; mode?: number };
  const objects = parseAllDocuments(content).map((document) => document.toJS());
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  return { content, mode, objects, diagnostics, errors };
}

export function renderPool(spec: object, allowMissing: string[] = []) {
  return renderForOperators(profile({ ...POOL, ...spec }), { allowMissing });
}
