import { readFileSync } from 'node:fs';
import { beforeEach, expect, it } from 'vitest';
import { describeInFull, kubeletPath, LAB_DIR } from './support/judges.ts';
import { configz, eventually, get, isReady, kubectl, lab, onNode } from './support/lab.ts';
import {
  agentOn,
  awaitKubelet,
  DAEMON_SET,
  failureOf,
  kubeletPid,
  logOn,
  modify,
  removeAgents,
  rolledOut,
  runWorkload,
  submit,
  traces,
  useUpdaterLab,
} from './support/updater.ts';

const NODE = 'node1';
const on = (script: string, input?: Uint8Array) => onNode(NODE, script, input);
const hostLog = () => on('cat /var/lib/nodetailor/log');
const maxPods = async () => (await eventually(() => configz(NODE))).maxPods;
const untilOnTrial = () => on('timeout 60 sh -c "until [ -s /run/nodetailor/on-trial ]; do sleep 0.05; done"');
const untilSettled = () =>
  eventually(() => on('! ls /var/lib/nodetailor | grep -E "pending|restoring|committing|settled"'));
const DEBRIS = "find /etc /var/lib/nodetailor /var/lib/kubelet -name '.nodetailor*' -o -name 'nodetailor-restore*'";

/** Ends every process in the node at once: its PID 1 is a process that the lab started. */
async function cutPower(): Promise<void> {
  const bootId = () => on('cat /proc/sys/kernel/random/boot_id');
  const before = await bootId();
  process.kill(Number(readFileSync(`${LAB_DIR}/state/nodes/${NODE}/pid`, 'utf8')), 'SIGKILL');
  await eventually(async () => (await bootId()) !== before);
}

/** Starts a change that stays on trial, and takes its DaemonSet away so that no new agent repeats it. */
async function leaveOnTrial(flags: string): Promise<void> {
  await submit(flags, '--stable-for', '60s', '--verify-timeout', '90s');
  await untilOnTrial();
  await removeAgents();
}

describeInFull('cri modify-kubelet under faults', 'cluster', () => {
  useUpdaterLab(1);
  beforeEach(() => modify('--max-pods=50'));

  it('refuses, before any write, what would harm the node or its pods', async () => {
    await runWorkload('large', NODE, { resources: { requests: { memory: '700Mi' } } });
    await kubectl(`label node ${NODE} pool=a`);
    await runWorkload('choosy', NODE, {}, { nodeSelector: { pool: 'a' } });
    const [pid, log] = [await kubeletPid(NODE), await hostLog()];
    const cases = {
      '--max-pods=2': 'the node runs 3 pods, and would admit only 2',
      '--kube-reserved=memory=600Mi': 'its pods request 700Mi of memory, and only 580Mi would be allocatable',
      '--eviction-hard=nodefs.available<99%': '[threshold-crossed]',
      '--eviction-hard=pid.available<1499': '[threshold-crossed]',
      '--address=127.0.0.1': 'the API server could no longer reach the kubelet',
      '--root-dir=/mnt/kubelet': '[needs-new-node]',
      '--cpu-manager-policy=static --reserved-cpus=0': '[needs-drain]',
    };
    for (const [flags, reason] of Object.entries(cases)) expect((await failureOf(flags)).failure).toContain(reason);
    await kubectl(`label node ${NODE} pool-`);
    expect((await failureOf('--max-pods=51')).failure).toContain('any restart rejects default/choosy');

    expect(await kubeletPid(NODE)).toEqual(pid);
    expect(await hostLog()).toEqual(log);
    expect((await get('pods')).items.map(({ status }: any) => status.phase)).toEqual(['Running', 'Running']);
    await kubectl('delete pods --all');
  });

  it('undoes a change that kills the kubelet, and the node never leaves Ready', async () => {
    const readySince = () =>
      kubectl(`get node ${NODE} -o jsonpath={..conditions[?(@.type=="Ready")].lastTransitionTime}`);
    const since = await readySince();
    expect((await failureOf('--client-ca-file=/etc/absent.crt')).failure).toContain('/etc/absent.crt: no such file');
    expect(await maxPods()).toEqual(50);
    expect(await on(DEBRIS)).toEqual('');
    expect(await isReady(NODE)).toEqual(true);
    expect(await readySince()).toEqual(since);
  });

  it('restores at the deadline when the agent is gone', async () => {
    await submit('--max-pods=52', '--stable-for', '8s', '--verify-timeout', '18s');
    await untilOnTrial();
    await removeAgents();
    expect(await maxPods()).toBe(52);
    await untilSettled();
    expect(await hostLog()).toMatch(/restored, because nobody confirmed the change before its deadline\n$/);
    expect(await maxPods()).toEqual(50);
    expect(await on(DEBRIS)).toEqual('');
  });

  it('finishes the job when the agent is killed and comes back', async () => {
    await submit('--max-pods=53', '--stable-for', '10s');
    await untilOnTrial();
    // The kubelet may have been restarted before it could report the container.
    const containerID = await eventually(
      async () => (await agentOn(NODE)).status.initContainerStatuses[0].containerID ?? false,
    );
    await on(`ctr -n k8s.io tasks kill --all --signal KILL ${containerID.split('//')[1]}`);
    await rolledOut();
    expect(await logOn(NODE)).toContain('Cleaning up after a change that an earlier agent left unfinished.');
    expect(await maxPods()).toEqual(53);
    expect(await on(DEBRIS)).toEqual('');
  });

  it.each([
    ['loses power', cutPower],
    ['reboots', () => lab(['reboot', NODE])],
  ])('comes up as it was when the node %s on trial', async (_name, interrupt) => {
    await leaveOnTrial('--max-pods=54');
    await interrupt();
    await awaitKubelet(NODE);
    expect(await hostLog()).toMatch(/restored, because the node restarted\n$/);
    expect(await maxPods()).toEqual(50);
    expect(await on(DEBRIS)).toEqual('');
    expect(await on('systemctl show --value -p NRestarts kubelet')).toEqual('0\n');
  });

  it('restores when the node is cut off from the API server', async () => {
    await submit('--max-pods=55');
    await untilOnTrial();
    await on('ip route add blackhole 10.77.0.1/32');
    await untilSettled();
    await on('ip route del blackhole 10.77.0.1/32');
    expect(await hostLog()).toMatch(/restored, because [^\n]*\n$/);
    expect(await maxPods()).toEqual(50);
    expect(await on(DEBRIS)).toEqual('');
  });

  it('restores on a full disk, and does not begin on one', async () => {
    const fill = 'fallocate -l 10G /var/filler 2>/dev/null || true; cat /dev/zero >>/var/filler 2>/dev/null || true';
    await leaveOnTrial('--max-pods=56');
    await on(`${fill}; kill -9 $(cat /run/nodetailor/on-trial)`);
    await untilSettled();
    expect(await maxPods()).toEqual(50);
    expect(await on(DEBRIS)).toEqual('');
    // The restart ends the DiskPressure condition, which would otherwise stay for five minutes.
    await on('rm /var/filler; lab-images; systemctl restart kubelet');
    await awaitKubelet(NODE);

    await on('cp -a /var/lib/nodetailor /run/saved; mount -t tmpfs -o size=64k tmpfs /var/lib/nodetailor');
    await on('cp -a /run/saved/. /var/lib/nodetailor; cat /dev/zero >/var/lib/nodetailor/filler 2>/dev/null || true');
    const pid = await kubeletPid(NODE);
    expect((await failureOf('--max-pods=57')).failure).toContain('no space left on device');
    expect(await kubeletPid(NODE)).toBe(pid);
    await on('umount /var/lib/nodetailor; rm -r /run/saved');
  });

  it('undoes a change after which the API server cannot reach the kubelet', async () => {
    const { failure } = await failureOf('--client-ca-file=/var/lib/kubelet/pki/kubelet.crt');
    expect(failure).toContain('the API server could no longer reach the kubelet');
    expect(await maxPods()).toBe(50);
    await modify('--enable-debugging-handlers=false');
  });

  it('keeps hostile values as text', async () => {
    const hostile = '/tmp/$(touch ran)`touch ran`%h${HOME};"x\\';
    await modify(`--volume-plugin-dir='${hostile}' --lock-file='${hostile}'`);
    expect((await configz(NODE)).volumePluginDir).toBe(hostile);
    expect((await on(`cat /proc/${await kubeletPid(NODE)}/cmdline`)).split('\0')).toContain(`--lock-file=${hostile}`);
    expect(await on('ls /')).not.toMatch(/^ran$/m);
  });

  it("follows the distribution's later edits, but does not restart into one", async () => {
    await on(`sleep 1; echo KUBELET_EXTRA_ARGS=--event-qps=7 >/etc/default/kubelet
      sed -i 's|^ExecStart=/usr/bin/kubelet|& --kube-api-qps=9 --max-pods=20|' /etc/systemd/system/kubelet.service.d/10-kubeadm.conf`);
    expect((await failureOf('--max-pods=58')).failure).toContain('[untried-edit]');
    await on('systemctl daemon-reload; systemctl restart kubelet');
    expect(await eventually(() => configz(NODE))).toMatchObject({ eventRecordQPS: 7, kubeAPIQPS: 9, maxPods: 50 });
  });

  it('comes up, and says why, when another kubelet rejects one of our settings', async () => {
    const replaceKubelet = (version: string) =>
      on(
        'cat >/usr/bin/kubelet.new; chmod +x /usr/bin/kubelet.new; mv /usr/bin/kubelet.new /usr/bin/kubelet; systemctl restart kubelet',
        readFileSync(kubeletPath(version)),
      );
    await replaceKubelet('1.33.4');
    await awaitKubelet(NODE);
    await modify('--max-pods=59 --cloud-config=/dev/null', '--kubelet-version', '1.33');

    await replaceKubelet('1.34.3');
    await awaitKubelet(NODE);
    expect(await hostLog()).toMatch(/set aside .*unknown flag: --cloud-config/);
    await eventually(async () => /runs without them: .*unknown flag: --cloud-config/.test(await logOn(NODE, 'watch')));
    expect(await isReady(NODE)).toBe(true);
    await eventually(async () => (await get(DAEMON_SET)).status.numberReady === 0);
  });

  it('goes back to the node as found when a person runs restore.sh', async () => {
    await removeAgents();
    expect(await on('sh /var/lib/nodetailor/restore.sh')).toContain("nodetailor's changes to this node are undone.");
    expect(await maxPods()).not.toBe(50);
    expect(await traces(NODE)).toBe('');
  });
});
