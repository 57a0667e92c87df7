// What the errors in a profile's files, units and sysctls do to its rollout.
import { expect, it } from 'vitest';
import { nextRevision } from '../../../src/core/rollout/revisions/revisions.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { profileText } from '../../support/documents.ts';
import { nodetailor, scratch } from '../../support/run.ts';

const GOOD = { sysctls: { 'vm.swappiness': '1' } };
const BAD = { sysctls: { 'net.ipv4.ip_forward': '0' } };

/** A fleet on which a release without these rules has rolled the faulty spec out. */
function withStoredError(): FakeRollout {
  const fleet = new FakeRollout(2);
  fleet.put(BAD);
  const revision: any = nextRevision(fleet.profiles.get('p'), []);
  revision.metadata.creationTimestamp = new Date(fleet.now).toISOString();
  fleet.revisions.set(revision.metadata.name, revision);
  expect(fleet.run(600).isModified('n02')).toBe(true);
  return fleet;
}

it('keeps a new spec with such an error off every node', () => {
  const fleet = new FakeRollout(2);
  fleet.put(BAD);
  expect(fleet.run(600).turns).toEqual([]);
  expect(fleet.condition('Degraded')).toMatchObject({
    reason: 'Invalid',
    message: expect.stringContaining('forwarding'),
  });
});

it('still repairs a spec that was stored before its rule existed, rolls back to it and deletes it', () => {
  const fleet = withStoredError();
  fleet.drift('n01');
  expect(fleet.run(600).hasDrifted('n01')).toBe(false);
  fleet.put(GOOD);
  fleet.run(600).rollback(1);
  expect(fleet.run(600).condition('Ready')).toMatchObject({ status: 'True' });
  fleet.remove();
  expect(fleet.run(600).isModified('n01')).toBe(false);
});

it.each(['plan', 'apply'])('stops %s before any cluster is asked', async (command) => {
  const spec = 'nodeSelector: {matchLabels: {pool: a}}\nunits: [{name: kubelet.service, enabled: false}]';
  const cwd = scratch({ 'p.yaml': profileText(spec) });
  const { status, stderr } = await nodetailor([command, '--kubeconfig', 'absent', 'p.yaml'], { cwd });
  expect(status).toEqual(1);
  expect(stderr).toEqual(expect.stringContaining('[stops-node-service]'));
});
