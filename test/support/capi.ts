import { render } from '../../src/index.ts';
import { profile } from './documents.ts';

/** A worker's template as providers ship them, with entries of its own in every list that a render adds to. */
export function template(version: 'v1beta1' | 'v1beta2', flags: Record<string, string> = {}): string {
  const args = Object.entries({ 'cloud-provider': 'external', ...flags }).flatMap(([name, value]) =>
    version === 'v1beta1' ? [`${name}: "${value}"`] : [`- name: ${name}`, `  value: "${value}"`],
  );
  return `# The workers.
apiVersion: bootstrap.cluster.x-k8s.io/${version}
kind: KubeadmConfigTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      files:
        # Say hello.
        - path: /etc/motd
          content: 'hello {{ ds.meta_data.hostname }}'
      preKubeadmCommands:
        - echo first # the user's
      joinConfiguration:
        nodeRegistration:
          name: '{{ ds.meta_data.local_hostname }}'
          kubeletExtraArgs:
${args.map((line) => `            ${line}`).join('\n')}
`;
}

export function renderCapi(spec: object, into?: string, options: object = {}) {
  const { outputs, diagnostics } = render(JSON.stringify(profile(spec)), {
    to: 'capi',
    ...(into !== undefined && { into: { file: 'into.yaml', content: into } }),
    ...options,
  });
  const file = outputs[0]?.files[0];
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  return { text: file && 'content' in file ? file.content : '', errors, notes: outputs[0]?.notes ?? [] };
}

export function capiText(spec: object, into?: string, options?: object): string {
  const { text, errors } = renderCapi(spec, into, options);
  if (errors.length > 0) throw new Error(JSON.stringify(errors, null, 2));
  return text;
}

export const POOL = {
  kubelet: {
    config: { maxPods: 77, evictionHard: { 'memory.available': '300Mi' }, kubeReserved: { cpu: '100m' } },
    flags: { 'housekeeping-interval': '20s' },
  },
  labels: { 'example.com/pool': 'a' },
  taints: [{ key: 'example.com/gpu', value: 'yes', effect: 'NoSchedule' }],
  sysctls: { 'vm.max_map_count': '262144' },
  kernelModules: ['dummy'],
  files: [
    { path: '/etc/example/jinja', content: '{{ not.filled }}\n' },
    { path: '/etc/example/large', content: 'a line of text\n'.repeat(2000) },
    { path: '/etc/example/empty', content: '' },
  ],
};
