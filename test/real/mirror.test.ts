// Rollouts of right and wrong mirrors, on containerd 1.6 and a real registry. Each test goes on from the one before.
import { readFileSync } from 'node:fs';
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { output } from '../support/run.ts';
import { apply, awaitPhase, cli, IMAGE, profile, showLogsOnFailure, succeeds } from './support/fleet.ts';
import { tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull, LAB_DIR } from './support/judges.ts';
import { eventually, get, kubectl, lab, onNode } from './support/lab.ts';
import { createLogin, imagesOn, MIRROR, runFromMirror, startRegistry } from './support/registry.ts';
import { changesSince, snapshot } from './support/working-node.ts';

const NODES = ['node1', 'node2'];
const HOSTS = '/etc/containerd/certs.d/docker.io/hosts.toml';
const TEST_IMAGE = { testImage: 'library/busybox:1.36' };

function mirrored(mirror: object, registry: object = {}, others: object[] = []): object {
  return profile({ registries: [{ host: 'docker.io', mirrors: [{ ...MIRROR, ...mirror }, ...others], ...registry }] });
}

function holdings(): Promise<unknown> {
  return Promise.all(NODES.flatMap((node) => [snapshot(node), imagesOn(node)]));
}

async function expectHalt(document: object, words: RegExp): Promise<void> {
  const before = await holdings();
  const { status, all } = await tryApply(document);
  expect([status, all]).toEqual([1, expect.stringMatching(words)]);
  const states = (await get('nodestates')).items;
  expect(states.filter((state: any) => state.status.result?.outcome === 'restored')).toHaveLength(1);
  expect(all + JSON.stringify(states)).not.toMatch(/lab-password|wrong-password|cHVsbGVy/);
  expect(await holdings()).toEqual(before);
}

describeInFull('a mirror with TLS and a login', 'cluster', () => {
  let original: string[] = [];
  useFleetLab(2, 2);
  beforeAll(async () => {
    await succeeds(cli(`install ${IMAGE.join(' ')}`));
    await startRegistry();
    await createLogin('wrong', 'wrong-password');
    original = await snapshot('node1');
  });
  beforeEach(showLogsOnFailure);

  it('halts as the first change, if it is wrong, and takes config_path away again', async () => {
    await expectHalt(mirrored({ auth: { secretRef: { name: 'wrong' } } }), /401.*authentication required/);
  });

  it('commits, keeps no test image, and serves a pod', async () => {
    const images = await imagesOn('node1');
    await apply(mirrored({}, TEST_IMAGE));
    expect(await imagesOn('node1')).toBe(images);
    expect(readFileSync(`${LAB_DIR}/state/log/registry.log`, 'utf8')).toMatch(/10\.77\.0\.11 .*ns=nodetailor-test/);
    expect(await onNode('node1', `stat -c '%a %U' ${HOSTS}; ls /etc/containerd/certs.d`)).toBe('600 root\ndocker.io\n');
    expect(await Promise.all(NODES.map((node) => runFromMirror(node)))).toEqual(['1.37\n', '1.37\n']);
  });

  it('keeps a test image that the node had', async () => {
    const images = await imagesOn('node1');
    expect(images).toContain('busybox:1.37');
    await apply(mirrored({}, { testImage: 'busybox:1.37' }));
    expect(await imagesOn('node1')).toBe(images);
  });

  it('halts at a wrong CA', async () => {
    const ca = readFileSync(`${LAB_DIR}/state/pki/ca.crt`, 'utf8');
    await expectHalt(mirrored({ caFrom: undefined, ca }), /cannot be reached.*certificate/);
  });

  it('halts at a wrong path', async () => {
    await expectHalt(mirrored({ url: `${MIRROR.url}/wrong` }), /404.*page not found/);
  });

  it('halts at a test image that only the cache and the next mirror have', async () => {
    const empty = { url: `${MIRROR.url}/v2/library`, overridePath: true };
    await expectHalt(mirrored(empty, { testImage: 'library/busybox:1.37' }, [MIRROR]), /MANIFEST_UNKNOWN/);
  });

  it('commits unverified with verify: false', async () => {
    await apply(mirrored({ url: 'https://10.77.0.1:5001', verify: false }));
    expect((await cli('status --node node1')).stdout).toMatch(/Not verified.*verify: false/);
  });

  it('rolls back to a mirror that no longer takes the login', async () => {
    await output('lab/registry.sh', ['logins', 'other:other']);
    await succeeds(cli('rollback workers --timeout 4m'));
    for (const node of NODES) expect(await onNode(node, `cat ${HOSTS}`)).toContain(MIRROR.url);
  });

  it('does not hold up a node that joins', async () => {
    await lab(['add', 'node3']);
    await kubectl('label node node3 pool=a');
    await eventually(async () => expect((await get('nodestate node3')).status.result.outcome).toBe('committed'));
    await awaitPhase('node3', 'Updated');
    expect(await onNode('node3', `cat ${HOSTS}`)).toContain(MIRROR.url);
  });

  it('leaves nothing after a delete', async () => {
    await succeeds(cli('delete workers --yes --timeout 4m'));
    expect(await changesSince(original, 'node1')).toEqual([]);
  });
});
