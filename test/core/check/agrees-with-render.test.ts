import { describe, expect, it } from 'vitest';
import { check, render } from '../../../src/index.ts';
import { profileText } from '../../support/documents.ts';

const MIRROR = 'registries: [{host: _default, mirrors: [{url: "https://mirror.example.com"}]}]';

describe('what render rejects', () => {
  it.each([
    ['files', `machine: {runtime: cri-o}, ${MIRROR}`],
    ['files', `machine: {runtime: docker}, ${MIRROR}`],
    ['openshift', `openshift: {role: worker}, ${MIRROR}`],
  ] as const)('for %s is a warning of check: %s', (to, spec) => {
    const text = `{apiVersion: nodetailor.dev/v1alpha1, kind: NodeProfile, metadata: {name: a}, spec: {${spec}}}`;
    expect(render(text, { to }).diagnostics).toMatchObject([{ code: 'cannot-express', severity: 'error' }]);
    expect(check(text).diagnostics).toMatchObject([{ code: 'cannot-express', severity: 'warning' }]);
  });
});

it('does not warn of what another target can express', () => {
  expect(check(profileText('tuning: {workloadPartitioning: true}')).diagnostics).toEqual([]);
});

describe('two profiles with one name', () => {
  const text = profileText('kubelet: {config: {maxPods: 50}}');
  const repeated = [{ code: 'duplicate-entry', severity: 'error' }];

  it('are an error in one file', () => {
    expect(check(`${text}\n---\n${text}`).diagnostics).toMatchObject(repeated);
  });

  it('are an error in two files only if they are merged', () => {
    expect(check([text, text]).diagnostics).toEqual([]);
    expect(check([text, text], { asNode: true }).diagnostics).toMatchObject(repeated);
  });
});
