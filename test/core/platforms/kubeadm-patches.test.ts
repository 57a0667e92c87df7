// Less usual forms of what kubeadm, kind and Cluster API are given.
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { check } from '../../../src/index.ts';

it("only warns of kind's containerd patches for both versions", () => {
  const tables = ['grpc.v1.cri', 'cri.v1.images'].map(
    (plugin) => `  [plugins."io.containerd.${plugin}".registry]\n  config_path = "/etc/containerd/certs.d"\n`,
  );
  const text = `apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\ncontainerdConfigPatches:\n- |\n${tables.join('')}`;
  expect(check(text).diagnostics).toMatchObject([{ code: 'containerd-ignores', severity: 'warning' }]);
});

it('reads a packed patch of Cluster API', () => {
  const content = gzipSync('maxPods: -1').toString('base64');
  const text = `apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
spec:
  joinConfiguration: {patches: {directory: /p}}
  files: [{path: /p/kubeletconfiguration.yaml, encoding: gzip+base64, content: ${content}}]
`;
  expect(check(text).diagnostics).toMatchObject([{ code: 'invalid-value', line: 5 }]);
});

it('accepts the zero verbosity that kubeadm prints', () => {
  const text = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nlogging: {verbosity: 0}\n';
  expect(check(text).diagnostics).toEqual([]);
});
