import { expect, it } from 'vitest';
import { ownerOf } from '../../../src/core/rollout/revisions/profile-owner.ts';

const FLUX = { 'kustomize.toolkit.fluxcd.io/name': 'nodes', 'kustomize.toolkit.fluxcd.io/namespace': 'flux-system' };
const RELEASE = { 'meta.helm.sh/release-name': 'pools', 'meta.helm.sh/release-namespace': 'infra' };
const INSTANCE = { 'app.kubernetes.io/instance': 'fleet' };
const tracked = (name: string) => ({
  'argocd.argoproj.io/tracking-id': `fleet:nodetailor.dev/NodeProfile:infra/${name}`,
});

it.each([
  [{}, undefined],
  [{ labels: FLUX }, 'Flux Kustomization flux-system/nodes'],
  [{ labels: FLUX, annotations: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' } }, undefined],
  [{ labels: { ...FLUX, 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' } }, undefined],
  [
    { labels: FLUX, annotations: { 'kustomize.toolkit.fluxcd.io/ssa': 'Merge' } },
    'Flux Kustomization flux-system/nodes',
  ],
  [{ labels: { 'helm.toolkit.fluxcd.io/name': 'pools' }, annotations: RELEASE }, 'Flux HelmRelease pools'],
  [{ annotations: tracked('workers') }, 'Argo CD Application fleet'],
  [{ annotations: tracked('copied-from') }, undefined],
  [{ labels: { 'argocd.argoproj.io/instance': 'fleet' } }, 'Argo CD Application fleet'],
  [{ labels: INSTANCE, managedFields: [{ manager: 'argocd-controller' }] }, 'Argo CD Application fleet'],
  [{ labels: INSTANCE, managedFields: [{ manager: 'kubectl' }] }, undefined],
  [{ managedFields: [{ manager: 'argocd-controller' }] }, 'Argo CD listed in managedFields'],
  [{ annotations: RELEASE }, 'Helm release infra/pools'],
  [{ labels: { ...INSTANCE, 'app.kubernetes.io/managed-by': 'Helm' } }, undefined],
])('the owner of a profile with %j is %s', (metadata, expected) => {
  const owner = ownerOf({ name: 'workers', ...metadata });
  expect(owner && `${owner.tool} ${owner.source}`).toBe(expected);
});
