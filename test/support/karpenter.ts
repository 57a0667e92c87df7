// Renders a profile's spec for Karpenter, in-process.
import { parseAllDocuments, stringify } from 'yaml';
import { render } from '../../src/index.ts';

export function nodeClass(family: string, fields: object = {}, name = 'a'): string {
  const isAlias = family === family.toLowerCase();
  const spec = {
    role: 'node',
    ...(isAlias
      ? { amiSelectorTerms: [{ alias: `${family}@latest` }] }
      : { amiFamily: family, amiSelectorTerms: [{ id: 'ami-0123' }] }),
    subnetSelectorTerms: [{ id: 'subnet-0123' }],
    securityGroupSelectorTerms: [{ id: 'sg-0123' }],
    ...fields,
  };
  return stringify({ apiVersion: 'karpenter.k8s.aws/v1', kind: 'EC2NodeClass', metadata: { name }, spec });
}

/** It uses the class `a`, and ends with the mark of the next document. */
export function nodePool(name: string, fields: object = {}): string {
  const nodeClassRef = { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: 'a' };
  const spec = { template: { spec: { nodeClassRef, requirements: [], ...fields } } };
  return `${stringify({ apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name }, spec })}---\n`;
}

export function renderKarpenter(spec: object, into?: string, allowMissing: string[] = []) {
  const profile = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: 'workers' }, spec };
  const { outputs, diagnostics } = render(
    { file: 'workers.yaml', content: stringify(profile) },
    { to: 'karpenter', allowMissing, into: into === undefined ? undefined : { file: 'class.yaml', content: into } },
  );
  const { content = '' } = (outputs[0]?.files[0] ?? {}) as { content?: string };
  const documents = parseAllDocuments(content).map((document) => document.toJS());
  return {
    content,
    spec: documents.find(({ kind }) => kind === 'EC2NodeClass')?.spec,
    templates: documents.filter(({ kind }) => kind === 'NodePool').map((pool) => pool.spec.template),
    notes: outputs[0]?.notes ?? [],
    diagnostics,
    errors: diagnostics.filter(({ severity }) => severity === 'error'),
  };
}
