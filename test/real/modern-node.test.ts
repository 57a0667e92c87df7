// The main live paths on a VM with its own kernel, GRUB, cgroup v2 and containerd 2. Each test goes on from the one before.
import { beforeAll, beforeEach, expect, it, onTestFailed } from 'vitest';
import { output } from '../support/run.ts';
import { cli, IMAGE, profile, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, kubectl, lab, onNode } from './support/lab.ts';
import { traces } from './support/updater.ts';
import { changesSince, describeNode, expectNewPodToWork, expectResidentUnharmed } from './support/working-node.ts';
import { snapshot, startResident } from './support/working-node.ts';

const VM = 'vm1';
/** The VM's CPU is emulated. */
const POD_SECONDS = 120;

const UNIT = '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n';
const GOOD = {
  kubelet: { config: { maxPods: 60 } },
  sysctls: { 'vm.max_map_count': '262144' },
  kernelModules: ['dummy'],
  files: [{ path: '/etc/example.conf', content: 'ours\n' }],
  units: [{ name: 'example.service', enabled: true, content: UNIT }],
  rollout: { verifyTimeout: '3m' },
};
const ORIGINAL = { maxPods: 110, sysctl: '65530', module: 'absent', file: 'absent', unit: 'inactive' };
const CHANGED = { maxPods: 60, sysctl: '262144', module: 'live', file: 'ours', unit: 'active' };

async function values(): Promise<object> {
  const script = `sysctl -n vm.max_map_count
    cat /sys/module/dummy/initstate || echo absent
    cat /etc/example.conf || echo absent
    systemctl is-active example.service || true`;
  const [sysctl, module, file, unit] = (await onNode(VM, script)).split('\n');
  return { maxPods: (await eventually(() => configz(VM))).maxPods, sysctl, module, file, unit };
}

async function expectUndone(spec: object, cause: RegExp): Promise<void> {
  const before = await snapshot(VM);
  const { status, all } = await tryApply(profile({ ...GOOD, ...spec }));
  expect([status, all]).toEqual([1, expect.stringMatching(cause)]);
  expect((await get(`nodestate ${VM}`)).status.result.outcome).toBe('restored');
  expect([await values(), await changesSince(before, VM)]).toEqual([CHANGED, []]);
}

describeInFull('a node with GRUB, cgroup v2 and containerd 2', 'cluster', () => {
  // The controller runs on node1, which no profile selects.
  useFleetLab(1, 0);
  beforeAll(async () => {
    await succeeds(cli(`install ${IMAGE.join(' ')}`));
    await output('lab/vm-node.sh', ['up']);
    await kubectl(`label node ${VM} pool=a`);
    await startResident(VM);
  }, 1_200_000);
  beforeEach(() => {
    onTestFailed(async () => void process.stderr.write(await describeNode(VM)));
  });

  it('is that kind of node', async () => {
    expect((await get(`node ${VM}`)).status.nodeInfo.containerRuntimeVersion).toMatch(/^containerd:\/\/2\./);
    expect(await onNode(VM, 'stat -fc %T /sys/fs/cgroup; cat /proc/cmdline')).toMatch(/^cgroup2fs\nBOOT_IMAGE=/);
    expect(await values()).toEqual(ORIGINAL);
  });

  it('takes a kubelet setting, a sysctl, a module, a file and a unit', async () => {
    await succeeds(tryApply(profile(GOOD), '--timeout 6m'));
    expect(await values()).toEqual(CHANGED);
  });

  it('undoes a change that the kubelet dies of', async () => {
    const config = { maxPods: 61, authentication: { x509: { clientCAFile: '/etc/no-such-ca.crt' } } };
    await expectUndone({ kubelet: { config }, sysctls: { 'vm.max_map_count': '524288' } }, /Halted.*no-such-ca\.crt/);
  });

  it('undoes a file that containerd cannot load, and has harmed no pod', async () => {
    const path = '/etc/containerd/config.toml';
    const broken = { path, content: `${await onNode(VM, `cat ${path}`)}[metrics]\naddress = "no address"\n` };
    await expectUndone({ files: [...GOOD.files, broken] }, /Halted.*containerd/);
    await Promise.all([expectNewPodToWork(VM, POD_SECONDS), expectResidentUnharmed(VM)]);
    await kubectl(`delete pod resident-${VM} --wait=false`);
  });

  it('boots with the good revision, and starts a pod', async () => {
    await lab(['reboot', VM]);
    expect(await values()).toEqual(CHANGED);
    await expectNewPodToWork(VM, POD_SECONDS);
  });

  it('rolls back to the good revision', async () => {
    const { stdout } = await succeeds(cli('rollback workers --timeout 4m -o json'));
    expect(JSON.parse(stdout).profiles).toMatchObject([{ revision: 4, lastGoodRevision: 4, updated: 1 }]);
    expect(await values()).toEqual(CHANGED);
  });

  it('gets its own values back after a delete, and keeps the module loaded', async () => {
    await succeeds(cli('delete workers --yes --timeout 4m'));
    expect([await values(), await traces(VM)]).toEqual([{ ...ORIGINAL, module: 'live' }, '']);
  });
});
