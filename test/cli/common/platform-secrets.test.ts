import { Writable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { printDiagnostics } from '../../../src/cli/common/print-diagnostics.ts';
import { SourceLines } from '../../../src/cli/common/source-lines.ts';
import { convert } from '../../../src/core/check/convert.ts';
import { check, type Diagnostic } from '../../../src/index.ts';
import { sweepRows } from '../../support/sweep.ts';

/** Every secret below holds this. */
const MARK = 'zq7x';
const PASSWORD = `hunter${MARK}`;
const BOOTSTRAP = `abc123.${MARK}456789abcdef`;
const KEY = `LS0tLS1CRUdJTiBFRDI1NTE5${MARK}IFBSSVZBVEUgS0VZLS0tLS0K`;

const NODE_CONFIG =
  'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: {podPidsLimit: x}\n';
const MIME = `MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

#!/bin/bash
export API_TOKEN=${PASSWORD}
/etc/eks/bootstrap.sh a --password ${PASSWORD} --kubelet-extra-args '--nope'
--B
Content-Type: application/node.eks.aws

${NODE_CONFIG}--B--
`;
const BOTTLEROCKET = `[settings.kubernetes]
bootstrap-token = "${BOOTSTRAP}"
max-pods = "x"
server-key = "${KEY}"
[[settings.container-registry.credentials]]
registry = "a.io"
password = "${PASSWORD}"
auth = "${PASSWORD}"
identitytoken = "${PASSWORD}"
`;
const karpenter = (alias: string, userData: string): string =>
  `apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: a}\nspec:\n  amiSelectorTerms: [{alias: ${alias}@latest}]\n  userData: ${userData}\n`;
const block = (text: string): string => `|\n${text.replace(/^(?=.)/gm, '    ')}`;

/** Each has a fault of its own. */
const SAMPLES: Record<string, string> = {
  'k3s/config.yaml': `server: https://a:6443\ntoken: ${PASSWORD}\nagent-token: "K10ab::server:${MARK}"\netcd-s3-secret-key: ${PASSWORD}\ndatastore-endpoint: "mysql://me:${PASSWORD}@tcp(a:3306)/b"\nkubelet-arg:\n  - nope=1\n`,
  'rke2/config.yaml': `{"token": "${PASSWORD}", "kubelet-arg": ["nope=1"], "agent-token": "${PASSWORD}"}\n`,
  'k3s/registries.yaml': `mirrors:\n  a.io:\n    endpoint: 1\nconfigs:\n  a.io:\n    auth:\n      username: me\n      password: ${PASSWORD}\n      auth: ${PASSWORD}\n      identity_token: ${PASSWORD}\n  b.io: {nope: 1, auth: {password: ${PASSWORD}}}\n`,
  'talos.yaml': `version: v1alpha1\nmachine:\n  type: worker\n  token: ${BOOTSTRAP}\n  ca:\n    key: ${KEY}\n  kubelet:\n    extraConfig: {maxPods: x}\n  registries:\n    config:\n      a.io:\n        auth:\n          password: ${PASSWORD}\ncluster:\n  secret: ${PASSWORD}\n  secretboxEncryptionSecret: ${PASSWORD}\n  serviceAccount:\n    key: ${KEY}\n`,
  'kubeadm.yaml': `apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\ndiscovery:\n  bootstrapToken:\n    token: ${BOOTSTRAP}\n  tlsBootstrapToken: ${BOOTSTRAP}\ncontrolPlane:\n  certificateKey: ${PASSWORD}\nnodeRegistration:\n  kubeletExtraArgs: [{name: nope, value: a}] # join with ${BOOTSTRAP}\n`,
  'capi.yaml': `apiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: KubeadmConfig\nmetadata: {name: a}\nspec:\n  users:\n    - passwd: ${PASSWORD}\n  preKubeadmCommands:\n    - login --token ${PASSWORD}\n  files:\n    - path: a\n      content: ${PASSWORD}\n  joinConfiguration:\n    nodeRegistration:\n      kubeletExtraArgs: {nope: a}\n`,
  'bottlerocket.toml': BOTTLEROCKET,
  'user-data.txt': MIME,
  'karpenter.yaml': karpenter('al2023', block(MIME)),
  'karpenter-toml.yaml': karpenter('bottlerocket', block(BOTTLEROCKET)),
  'karpenter-line.yaml': karpenter('bottlerocket', JSON.stringify(BOTTLEROCKET)),
  'eksctl.yaml': `apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: a}\nnodeGroups:\n  - name: a\n    amiFamily: AmazonLinux2\n    kubeletExtraConfig: {maxPods: x}\n    overrideBootstrapCommand: TOKEN=${PASSWORD} /etc/eks/bootstrap.sh a --kubelet-extra-args --nope\n    preBootstrapCommands:\n      - login --password ${PASSWORD}\n`,
  'providers.yaml': `apiVersion: kubelet.config.k8s.io/v1\nkind: CredentialProviderConfig\nproviders:\n  - name: a\n    args:\n      - --api-key\n      - ${PASSWORD}\n    env:\n      - name: LOGIN\n        value: ${PASSWORD}\n      - {name: B, value: [${PASSWORD}]}\n  - {env: [{name: A, value: ${PASSWORD}}], name: a/b}\n`,
  'kubelet.service': `[Service]\nEnvironment="KUBELET_ARGS=--nope" "AWS_SECRET_ACCESS_KEY=${PASSWORD}"\nEnvironment=HTTP_PROXY=http://me:${PASSWORD}@a\nExecStart=/bin/kubelet $KUBELET_ARGS --bootstrap-token \\\n  ${PASSWORD} --nope\n`,
};

function asText(diagnostics: Diagnostic[], text: string): string {
  let output = '';
  const stream: any = Object.assign(new Writable(), { write: (chunk: string) => (output += chunk) });
  const lines = text.split('\n');
  printDiagnostics(diagnostics, { lineOf: (_file, line) => lines[line - 1] }, stream);
  return output;
}

/** The other formats are made from the same result as the JSON. */
function printed(file: string, content: string): string {
  const result = check({ file, content });
  return asText(result.diagnostics, content) + JSON.stringify(result);
}

const leaks = (output: string): string[] => output.match(new RegExp(`.{0,150}${MARK}`, 'g')) ?? [];

describe.each(Object.entries(SAMPLES))('the secrets of %s', (file, content) => {
  it('are not in what check and init say', () => {
    const { diagnostics, checked } = check({ file, content });
    expect(checked).not.toEqual([]);
    expect(diagnostics).not.toEqual([]);
    expect(leaks(printed(file, content))).toEqual([]);
    const converted = convert([{ file, content }], { absolutePath: String });
    expect(leaks(asText(converted.diagnostics, content) + JSON.stringify(converted))).toEqual([]);
  });

  it('are not quoted, wherever a fault stands', () => {
    const lines = content.split('\n');
    const source = new SourceLines((_file, line) => lines[line - 1], []);
    const fault = {
      file,
      column: 1,
      path: 'a',
      code: 'invalid-value',
      severity: 'error',
      message: '',
      fix: '',
    } as const;
    expect(leaks(lines.map((_, index) => source.under({ ...fault, line: index + 1 })).join('\n'))).toEqual([]);
  });

  it('are not quoted after a slip', () => {
    const lines = content.split('\n');
    const slips = lines.flatMap((line, index) =>
      [
        line.replace(/^ {2}/, ''),
        ` ${line}`,
        `\t${line}`,
        line.replace(/"([^"]*)$/, '$1'),
        line.replace(/: /, ':'),
        line.replace(/:| =/, ''),
        line.replace(/: (.*)/, ': [$1]'),
        `${line}"`,
        `${line}\n${line}`,
      ].flatMap((slip) => (slip === line ? [] : lines.with(index, slip).join('\n'))),
    );
    expect(sweepRows(slips).flatMap((slip) => leaks(printed(file, slip)))).toEqual([]);
  });
});

it('does not quote user data in base64', () => {
  const encoded = Buffer.from(MIME).toString('base64');
  for (const content of [encoded, encoded.replace(/.{76}/g, '$&\n'), karpenter('al2023', encoded)]) {
    expect(printed('user-data', content)).not.toContain(encoded.slice(0, 16));
  }
  expect(printed('user-data', encoded)).toContain('wrong-type');
});
