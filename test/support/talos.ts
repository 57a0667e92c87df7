// Renders a profile's spec for Talos, in-process.
import { parseAllDocuments, stringify } from 'yaml';
import { render } from '../../src/index.ts';

export const PROFILE_HEAD =
  'apiVersion: nodetailor.dev/v1alpha1\nkind: NodeProfile\nmetadata: {name: workers}\nspec:\n';

const LOGIN = `apiVersion: v1
kind: Secret
metadata: {name: login, namespace: nodetailor}
type: kubernetes.io/basic-auth
stringData: {username: me, password: "p:w #1"}
`;

/** A spec that is text starts at line 5. */
export function renderTalos(spec: object | string, allowMissing: string[] = []) {
  const body = (typeof spec === 'string' ? spec : stringify(spec)).replace(/^(?=.)/gm, '  ');
  const { outputs, diagnostics } = render(
    { file: 'workers.yaml', content: PROFILE_HEAD + body },
    { to: 'talos', allowMissing, secrets: [{ file: 'login.yaml', content: LOGIN }] },
  );
  const { content = '', mode = 0 } = (outputs[0]?.files[0] ?? {}) as { content?: string; mode?: number };
  const [main, ...documents] = parseAllDocuments(content).map((document) => document.toJS());
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  return { content, mode, machine: main?.machine, documents, diagnostics, errors };
}

export const TUNING = { cpu: { reserved: '0', isolated: '1' }, numa: { topologyPolicy: 'restricted' } };

/** Every part that Talos has a place for, but a tuning. */
export function everyPart(ca: string) {
  return {
    kubelet: {
      config: { maxPods: 200, seccompDefault: true, clusterDNS: ['10.96.0.53'], memoryThrottlingFactor: 0.8 },
      flags: { 'cloud-provider': 'external' },
    },
    labels: { tier: 'on', 'example.com/size': '010' },
    taints: [{ key: 'gpu', value: 'true', effect: 'NoSchedule' }],
    sysctls: { 'net.core.somaxconn': '4096', 'net.ipv4.ip_local_port_range': '20000 60000' },
    kernelModules: ['nbd', 'dm_crypt'],
    kernelArguments: ['intel_iommu=on', 'iommu=pt'],
    hugepages: [
      { size: '2M', count: 64 },
      { size: '1G', count: 2, node: 1 },
    ],
    files: [{ path: '/var/lib/example/a.conf', mode: '0755', content: ' a: "b"\r\n---\n# $c\n\n' }],
    containerd: { config: 'version = 3\n\n[plugins."io.containerd.cri.v1.images"]\nmax_concurrent_downloads = 8\n' },
    registries: [
      {
        host: 'docker.io',
        server: 'https://last.example.com',
        mirrors: [
          { url: 'https://a.example.com:5000/v2/hub', overridePath: true, ca },
          { url: 'https://b.example.com', skipVerify: true },
        ],
      },
      { host: '_default', mirrors: [{ url: 'http://c.example.com' }] },
    ],
  };
}
