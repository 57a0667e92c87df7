// An upgrade from the last release, whose own build sets the cluster up.
import { beforeEach, expect, it } from 'vitest';
import { keyPaths } from '../support/json-keys.ts';
import { cli, IMAGE, ownPods, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeReal } from './support/judges.ts';
import { configz, eventually, get, kubectl, onNode } from './support/lab.ts';
import { releasedCli } from './support/released.ts';
import { kubeletPid, traces } from './support/updater.ts';
import restoreScript from '../../src/host/scripts/restore.sh';

const APPLY = `apply - --yes --timeout 4m ${IMAGE.join(' ')}`;
const UNIT = '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n';
const READING_COMMANDS = ['status', 'status --node node1', 'inspect', 'plan -'];

function revision(maxPods: number, rollout: object = {}) {
  return profile({
    kubelet: { config: { maxPods } },
    sysctls: { 'net.core.somaxconn': '1024' },
    files: [{ path: '/etc/example.conf', content: `${maxPods}\n` }],
    units: [{ name: 'example.service', enabled: true, content: UNIT }],
    rollout,
  });
}

async function jsonOf(run: typeof releasedCli, command: string) {
  return JSON.parse((await succeeds(run(`${command} -o json`, revision(70)))).stdout);
}

const unitPid = () => onNode('node1', 'systemctl show --value -p MainPID example');

describeReal('an upgrade from 0.1.0', 'cluster', () => {
  useFleetLab(1, 1);
  beforeEach(showLogsOnFailure);
  const releasedKeys = new Map<string, string[]>();

  it('restarts nothing and finds no drift', async () => {
    await onNode('node1', 'echo theirs >/etc/example.conf');
    await succeeds(releasedCli(APPLY, revision(50)));
    const applied = await succeeds(releasedCli(`${APPLY} -o json`, revision(60)));
    releasedKeys.set('apply', keyPaths(JSON.parse(applied.stdout)));
    for (const command of READING_COMMANDS) releasedKeys.set(command, keyPaths(await jsonOf(releasedCli, command)));
    const before = { kubelet: await kubeletPid('node1'), unit: await unitPid(), state: await get('nodestate node1') };
    const history = (await jsonOf(releasedCli, 'status')).profiles[0].history;
    const [oldAgent] = await ownPods('agent');

    await succeeds(cli('install'));
    await kubectl(`wait --for=delete pod/${oldAgent.metadata.name} -n nodetailor --timeout=60s`);
    await eventually(async () => (await onNode('node1', 'cat /var/lib/nodetailor/restore.sh')) === restoreScript);
    await succeeds(cli('status workers --wait --timeout 1m'));

    expect((await jsonOf(cli, 'status')).profiles).toMatchObject([
      { revision: 2, history, nodes: [{ phase: 'Updated', drift: [], pending: [], revisions: { workers: 2 } }] },
    ]);
    await succeeds(cli('plan - --detailed-exitcode', revision(60)));
    expect((await get('nodestate node1')).spec.turn).toEqual(before.state.spec.turn);
    expect(await kubeletPid('node1')).toBe(before.kubelet);
    expect(await unitPid()).toBe(before.unit);
  });

  it('knows what 0.1.0 replaced, but not when', async () => {
    const values = await eventually(async () => {
      const { node } = await jsonOf(cli, 'status --node node1');
      expect(node.valuesUnknownBecause).toBeNull();
      return node.values;
    });
    expect(values).toMatchObject(
      [
        { setting: 'files[/etc/example.conf].content', original: 'other content' },
        { setting: 'kubelet.config.maxPods', value: 60, original: 110 },
        { setting: 'sysctls.net.core.somaxconn', value: '1024', isOriginalKnown: true },
        { setting: 'units[example.service].content', original: null },
        { setting: 'units[example.service].enabled', value: true, original: false },
      ].map((each) => ({ ...each, state: 'in-effect', revision: 2, changedAt: null })),
    );
  });

  it.each(READING_COMMANDS)('keeps the JSON keys of %s', async (command) => {
    const keys = keyPaths(await jsonOf(cli, command));
    expect(releasedKeys.get(command)!.filter((key) => !keys.includes(key))).toEqual([]);
  });

  it('stops before an older CRD drops a field', async () => {
    const field =
      '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/rollout/properties/evictUnmanagedPods';
    await kubectl(`patch crd nodeprofiles.nodetailor.dev --type json -p [{"op":"remove","path":"${field}"}]`);
    const newer = revision(60, { evictUnmanagedPods: true });
    const refusal = {
      status: 1,
      stderr: expect.stringMatching(/spec\.rollout\.evictUnmanagedPods.*nodetailor install/),
    };
    await eventually(async () => expect(await cli('plan -', newer)).toMatchObject(refusal), 20);
    expect(await cli(APPLY, newer)).toMatchObject(refusal);
    await succeeds(cli('install'));
    await eventually(() => succeeds(cli('plan -', newer)), 20);
  });

  it('rolls back to a revision that the release stored', async () => {
    const keys = keyPaths(await jsonOf(cli, 'rollback workers --timeout 3m'));
    expect(releasedKeys.get('apply')!.filter((key) => !keys.includes(key))).toEqual([]);
    expect((await configz('node1')).maxPods).toBe(50);
    expect(await onNode('node1', 'cat /etc/example.conf')).toBe('50\n');
  });

  it('puts the node back as the release found it', async () => {
    await succeeds(cli('delete workers --yes --timeout 3m'));
    expect((await configz('node1')).maxPods).toBe(110);
    expect(await onNode('node1', 'cat /etc/example.conf')).toBe('theirs\n');
    expect(await unitPid()).toBe('0\n');
    await succeeds(cli('uninstall'));
    expect(await traces('node1')).toBe('');
  });
});
