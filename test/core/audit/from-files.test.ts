import { describe, expect, it } from 'vitest';
import { auditNodes, isSuccess } from '../../../src/core/audit/audit.ts';
import { nodesOfFiles } from '../../../src/core/audit/from-files.ts';
import { nodesOf, resultsOf, type Files } from '../../support/audit.ts';
import { CONFIG_HEADER, profile } from '../../support/documents.ts';

const port = (number: number | string) => `${CONFIG_HEADER}readOnlyPort: ${number}\n`;
const [OPEN, CLOSED] = [port(10255), port(0)];
const nodeadm = (config: string) =>
  `apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: {${config}}\n`;
const portProfile = (name: string, priority: number, readOnlyPort: number) =>
  JSON.stringify({ ...profile({ priority, kubelet: { config: { readOnlyPort } } }), metadata: { name } });
const inFolder = (files: Files) => {
  const listed = Object.entries(files).map(([file, content]) => ({ file: `r/${file}`, content }));
  return nodesOfFiles([{ folder: 'r', files: listed }], {});
};
const portControl = (nodes: Parameters<typeof auditNodes>[0]) =>
  auditNodes(nodes, 'cis').controls.find(({ id }) => id === '4.2.4')!;

describe('the files of several nodes', () => {
  it.each<[string, Files, string[], number]>([
    ['main files in subfolders', { 'a/config.yaml': OPEN, 'b/config.yaml': CLOSED }, ['r/a/config.yaml'], 2],
    ['main files side by side', { 'gpu.yaml': OPEN, 'web.yaml': CLOSED }, ['r/gpu.yaml'], 2],
    ['a pool and a main file', { 'eks.yaml': nodeadm('readOnlyPort: 1'), 'z/k.yaml': CLOSED }, ['r/eks.yaml'], 2],
    [
      'a profile for both',
      { 'a.yaml': CLOSED, 'b.yaml': CLOSED, 'p.yaml': portProfile('p', 0, 1) },
      ['r/a.yaml', 'r/b.yaml'],
      2,
    ],
    [
      'the profiles of two clusters',
      { 'prod/p.yaml': portProfile('p', 0, 1), 'staging/s.yaml': portProfile('s', 1, 0) },
      ['r (prod)'],
      2,
    ],
    [
      'a rendered tree and its image',
      { 'config.yaml': CLOSED, 'etc/nodetailor/kubelet.conf': OPEN, kubelet: 'KUBELET_EXTRA_ARGS=--v=2' },
      ['r/etc/nodetailor/kubelet.conf'],
      1,
    ],
    ['a backup', { 'config.yaml': OPEN, 'config.yaml.bak': CLOSED, kubelet: 'KUBELET_EXTRA_ARGS=--v=2' }, ['r'], 1],
    [
      "kubeadm's instance file",
      { 'config.yaml': OPEN, 'instance-config.yaml': CONFIG_HEADER, 'kubeadm-flags.env': 'KUBELET_KUBEADM_ARGS=""' },
      ['r'],
      1,
    ],
    ['one node', { 'config.yaml': CLOSED, 'conf.d/10-a.conf': OPEN }, ['r'], 1],
    [
      'kubeadm in two files',
      { 'c.yaml': 'apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n', 'k.yaml': OPEN },
      ['r/c.yaml'],
      1,
    ],
  ])('finds the failure in a folder with %s', (_, files, failing, count) => {
    const { nodes } = inFolder(files);
    expect(nodes).toHaveLength(count);
    expect(portControl(nodes)).toMatchObject({ result: 'fail', nodes: failing });
  });

  it('doubts only the main file that has a template beside it', () => {
    const { nodes } = inFolder({
      'a/config.yaml': CLOSED,
      'a/k.d/10-a.conf': port('{{ port }}'),
      'b/config.yaml': CLOSED,
    });
    expect(portControl(nodes)).toMatchObject({ result: 'unknown', nodes: ['r/a/config.yaml'] });
  });

  it('takes main files of one name for a node each', () => {
    const nodes = nodesOf({ 'a/config.yaml': OPEN, 'b/config.yaml': CLOSED });
    expect(portControl(nodes)).toMatchObject({ result: 'fail', nodes: ['a/config.yaml'] });
  });

  const flags = (number: number) => `KUBELET_ARGS=--read-only-port=${number}\n`;
  it.each<[string, Files]>([
    ['two files for one variable', { 'config.yaml': CLOSED, 'a/kubelet': flags(1), 'b/kubelet': flags(0) }],
    ['two main files and flags', { 'a/config.yaml': OPEN, 'b/config.yaml': OPEN, 'b/kubelet': flags(0) }],
  ])('does not guess in a folder with %s', (_, files) => {
    const { nodes, diagnostics } = inFolder(files);
    expect(diagnostics.map(({ code }) => code)).toEqual(['nothing-checked']);
    expect(isSuccess(auditNodes(nodes, 'cis'))).toBe(false);
  });
});

describe('the order of layers', () => {
  const unit = (words: string) => `[Service]\nEnvironmentFile=-/e\nExecStart=/bin/kubelet ${words}\n`;
  const extra = (number: number) => `KUBELET_EXTRA_ARGS=--read-only-port=${number}\n`;
  const KUBEADM = {
    'config.yaml': CLOSED,
    'lib/kubelet.service': '[Service]\nExecStart=/bin/kubelet\n',
    'etc/kubelet.service.d/10-kubeadm.conf': unit(
      '$KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS',
    ).replace('ExecStart', 'Environment=KUBELET_CONFIG_ARGS=--config=/c\nExecStart=\nExecStart'),
    kubelet: extra(1),
    'kubeadm-flags.env': 'KUBELET_KUBEADM_ARGS="--read-only-port=0"\n',
  };

  it.each<[string, Files, string]>([
    ['a drop-in before the main file', { '10-a.conf': OPEN, 'config.yaml': CLOSED }, 'fail'],
    ['drop-ins out of order', { 'config.yaml': CLOSED, 'k.d/30-c.conf': OPEN, 'k.d/20-b.conf': CLOSED }, 'fail'],
    ['drop-ins with no numbers', { 'config.yaml': CLOSED, 'z.conf': OPEN, 'a.conf': CLOSED }, 'fail'],
    ["an image's file before a pool", { 'config.yaml': CLOSED, 'eks.yaml': nodeadm('readOnlyPort: 1') }, 'fail'],
    [
      'profiles that are named together',
      { 'prod/p.yaml': portProfile('p', 0, 1), 'test/s.yaml': portProfile('s', 1, 0) },
      'pass',
    ],
    ['a file after a pool', { 'eks.yaml': nodeadm('readOnlyPort: 1'), 'over.yaml': CLOSED }, 'pass'],
    ["the user's flags before kubeadm's", { kubelet: extra(1), env: KUBEADM['kubeadm-flags.env'] }, 'fail'],
    [
      'a flag after a variable',
      { 'kubelet.service': unit('$KUBELET_EXTRA_ARGS --read-only-port=1'), env: extra(0) },
      'fail',
    ],
    [
      'a variable after a flag',
      { env: extra(1), 'kubelet.service': unit('--read-only-port=0 $KUBELET_EXTRA_ARGS') },
      'fail',
    ],
    [
      'a variable that the unit does not use',
      { 'kubelet.service': unit('--read-only-port=1'), env: extra(0) },
      'unknown',
    ],
    [
      'a unit that reads no file',
      { 'kubelet.service': unit('--v=2 $KUBELET_EXTRA_ARGS').replace(/Env.*/, ''), env: extra(0) },
      'unknown',
    ],
    [
      'a template among the drop-ins',
      { 'c.yaml': OPEN, 'k.d/10-a.conf': CLOSED, 'kubelet.service': unit('{{ a }}') },
      'unknown',
    ],
  ])('judges %s', (_, files, result) => {
    expect(resultsOf(files)['4.2.4']).toBe(result);
  });

  it('finds no fault in a value that systemd fills', () => {
    const content = unit('--node-ip ${KUBELET_NODE_IP}');
    expect(nodesOfFiles([{ file: 'kubelet.service', content }], {}).diagnostics).toEqual([]);
  });

  it.each([
    ['4.2.2', '--authorization-mode=${A}'],
    ['4.2.3', '--client-ca-file ${A}'],
    ['4.2.4', '--read-only-port=${A}'],
    ['4.2.11', '--feature-gates=${A}'],
  ])('does not judge %s on %s', (id, words) => {
    const results = resultsOf({ 'config.yaml': CLOSED, 'kubelet.service': unit(`--config=/c ${words}`) });
    expect(results).toMatchObject({ [id]: 'unknown', '4.2.6': 'pass' });
  });

  it("knows a kubeadm node's whole command line from its files", () => {
    const { nodes, skipped } = nodesOfFiles(
      Object.entries(KUBEADM).map(([file, content]) => ({ file, content })),
      {},
    );
    expect(portControl(nodes).groups).toMatchObject([{ result: 'fail', layer: 'flag', file: 'kubelet', line: 1 }]);
    expect(resultsOf(KUBEADM)).toMatchObject({ '4.2.1': 'pass', '4.2.7': 'pass' });
    expect(skipped).toEqual([]);
  });
});

describe("a platform's file", () => {
  it('is not called a profile', () => {
    const [group] = portControl(nodesOf({ 'eks.yaml': nodeadm('readOnlyPort: 1') })).groups;
    expect(group).toMatchObject({ layer: 'drop-in', file: 'eks.yaml' });
  });

  it("does not pass on kOps's values beside a hook", () => {
    const cluster = (more: string) => ({
      'c.yaml': `apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: c}\nspec: {kubelet: {maxPods: 50}${more}}\n`,
    });
    const doubtsOf = (files: Files) =>
      nodesOf(files).map(({ kubelet }) => 'doubts' in kubelet && kubelet.doubts?.platform);
    expect(doubtsOf(cluster(''))[0]).toBeUndefined();
    expect(doubtsOf(cluster(', hooks: [{name: a}]'))[0]).toContain('hooks');
  });

  it("does not pass on the platform's values beside a script", () => {
    const spec = { amiFamily: 'Custom', userData: '#!/bin/bash\nkubelet --anonymous-auth' };
    const nodeClass = { apiVersion: 'karpenter.k8s.aws/v1', kind: 'EC2NodeClass', metadata: { name: 'a' }, spec };
    expect(resultsOf({ 'class.json': JSON.stringify(nodeClass) })['4.2.1']).toBe('unknown');
  });
});
