// One cluster's life with nodetailor, from the first apply to uninstall. Each test goes on from the one before.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';
import { beforeEach, expect, it } from 'vitest';
import { CLI, run, scratch } from '../support/run.ts';
import { apply, awaitCondition, awaitPhase, cli, IMAGE, kubeletConfig, nodeStatus, ownPods } from './support/fleet.ts';
import { profile, readinessDuring, showLogsOnFailure, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeReal, FULL } from './support/judges.ts';
import { configz, eventually, get, kubectl, lab, onNode } from './support/lab.ts';
import { kubeletPid, traces } from './support/updater.ts';

const SELECTED = ['node1', 'node2'];
const GOOD = { maxPods: 60, evictionHard: { 'memory.available': '150Mi' } };
const FATAL = { ...GOOD, authentication: { x509: { clientCAFile: '/etc/no-such-ca.crt' } } };
const STATIC = { ...GOOD, cpuManagerPolicy: 'static', reservedSystemCPUs: '0' };
const MIRROR = [
  {
    host: 'docker.io',
    mirrors: [{ url: 'https://mirror.example.com', headers: { 'x-key': 's3cret' }, verify: false }],
  },
];

const pids = () => Promise.all(['node1', 'node2', 'node3'].map((node) => kubeletPid(node)));
const maxPods = () => Promise.all(SELECTED.map(async (node) => (await configz(node)).maxPods));
const nodeSpec = async (node: string) => (await get(`node ${node}`)).spec;

describeReal('a profile across a fleet', 'cluster', () => {
  useFleetLab(3, 2);
  beforeEach(showLogsOnFailure);

  it('asks first, and changes nothing without an answer', async () => {
    const { status, stderr } = await cli('apply -', kubeletConfig(GOOD));
    expect(status).toEqual(2);
    expect(stderr).toEqual(expect.stringContaining('add --yes'));
    expect(await kubectl('get namespaces -o name')).not.toContain('nodetailor');
  });

  it('installs itself, changes the canary, soaks, changes the rest, and leaves the third node alone', async () => {
    const before = await pids();
    const { stdout } = await apply(kubeletConfig(GOOD, { rollout: { soak: '5s', maxUnavailable: '100%' } }));
    expect(stdout).toContain('workers: revision 1 is on all 2 nodes.');
    expect(await maxPods()).toEqual([60, 60]);
    expect((await configz('node1')).evictionHard).toMatchObject({
      'memory.available': '150Mi',
      'nodefs.available': '10%',
    });

    const [canary, second, ...others] = (await get('nodestates')).items;
    expect(others).toEqual([]);
    expect(Date.parse(second.spec.turn.at) - Date.parse(canary.spec.confirmed.at)).toBeGreaterThanOrEqual(5000);
    expect((await ownPods('agent')).map(({ spec }) => spec.nodeName).sort((a, b) => a.localeCompare(b))).toEqual(
      SELECTED,
    );
    expect(await kubeletPid('node3')).toEqual(before[2]);
    expect(await traces('node3')).toEqual('');
    expect(await kubectl('get nodeprofiles')).toMatch(/READY +REASON +REVISION.*\nworkers +True +Complete +1 +2 +2 +0/);
    expect((await cli('status')).stdout).toMatch(/node1 +Updated +1 +\d+s ago/);
  });

  it('restarts nothing for a second apply, and plans nothing', async () => {
    const before = await pids();
    const { stdout } = await apply(kubeletConfig(GOOD), '-o json');
    expect(JSON.parse(stdout)).toMatchObject({
      result: 'complete',
      plan: { installed: true },
      profiles: [{ name: 'workers', updated: 2 }],
    });
    expect(await pids()).toEqual(before);
    expect((await cli('plan - --detailed-exitcode', kubeletConfig(GOOD))).status).toBe(0);
    const next = await cli('plan - --detailed-exitcode', kubeletConfig({ ...GOOD, maxPods: 61 }));
    expect(next.status).toEqual(3);
    expect(next.stdout).toEqual(expect.stringMatching(/facts from agents[^]*maxPods +60 +61/));
  });

  it('stops a bad revision at the canary, which stays Ready, and rolls back', async () => {
    const before = await pids();
    const readiness = await readinessDuring(async () => {
      const { status, stderr } = await tryApply(kubeletConfig(FATAL));
      expect(status).toEqual(1);
      expect(stderr).toEqual(expect.stringMatching(/Halted.*node1.*no-such-ca\.crt[^]*nodetailor rollback/));
    });
    expect(readiness).toEqual(['True']);
    expect((await awaitCondition('workers', 'Degraded', 'Halted')).message).toContain('no-such-ca.crt');
    expect((await cli('status workers')).stdout).toMatch(/Failed node1: .*no-such-ca\.crt/);
    expect((await cli('status --node node1')).stdout).toContain('sh /var/lib/nodetailor/restore.sh');
    expect(await kubectl('get events --field-selector reason=Halted')).toContain('nodeprofile/workers');

    expect(JSON.parse((await succeeds(cli('rollback workers -o json'))).stdout).profiles).toMatchObject([
      { revision: 3, lastGoodRevision: 3 },
    ]);
    expect((await get('nodeprofile workers')).spec.kubelet.config).toEqual(GOOD);
    expect((await pids()).slice(1)).toEqual(before.slice(1));
    expect((await cli('status workers --history')).stdout).toMatch(/1 .* yes\n +2 .* no\n +3 .* yes +current/);
  });

  it("lets no agent write another node's state, or reach a kubelet", async () => {
    const { metadata } = (await ownPods('agent')).find(({ spec }) => spec.nodeName === 'node1');
    const bound = `--bound-object-kind Pod --bound-object-name ${metadata.name}`;
    const token = (await kubectl(`create token agent -n nodetailor ${bound}`)).trim();
    const asAgent = (args: string) =>
      kubectl(
        `--kubeconfig /dev/null --server https://10.77.0.1:6443 --insecure-skip-tls-verify --token ${token} ${args}`,
      );
    const patch = '--type merge --dry-run=server -p {"status":{"trouble":"x"}}';
    await asAgent(`patch nodestate node1 --subresource status ${patch}`);
    await expect(asAgent(`patch nodestate node2 --subresource status ${patch}`)).rejects.toThrow(
      "only its own node's state",
    );
    await expect(asAgent(`patch nodestate node1 ${patch}`)).rejects.toThrow('Forbidden');
    await expect(asAgent('get --raw /api/v1/nodes/node1/proxy/healthz')).rejects.toThrow('Forbidden');
  });

  it('logs JSON and serves metrics from an unprivileged controller', async () => {
    const leader = (await get('lease controller -n nodetailor')).spec.holderIdentity;
    const lines = (await kubectl(`logs -n nodetailor ${leader}`)).trim().split('\n');
    expect(lines.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ level: 'warn', reason: 'Halted' }),
    );
    const metrics = await kubectl(`get --raw /api/v1/namespaces/nodetailor/pods/${leader}:8080/proxy/metrics`);
    expect(metrics).toContain('nodetailor_nodes{profile="workers",phase="Updated"} 2');
    expect(await kubectl(`exec -n nodetailor ${leader} -- id -u`)).toBe('65534\n');
  });

  it.runIf(FULL)('takes a profile from kubectl, and touches no node for an invalid one', async () => {
    const before = await pids();
    await kubectl('apply -f -', kubeletConfig({ ...GOOD, maxPod: 70 }));
    expect((await awaitCondition('workers', 'Degraded', 'Invalid')).message).toContain('Did you mean maxPods?');
    expect(await pids()).toEqual(before);
    await expect(kubectl('apply -f -', profile({ kublet: {} }))).rejects.toThrow('unknown field');

    await kubectl('apply -f -', kubeletConfig({ maxPods: 70 }));
    await awaitCondition('workers', 'Ready', 'Complete');
    expect(await maxPods()).toEqual([70, 70]);
    expect((await configz('node2')).evictionHard['memory.available']).toBe('100Mi');
  });

  it.runIf(FULL)('goes on after Ctrl-C, and says how to follow it', async () => {
    const file = join(scratch({ 'p.json': JSON.stringify(kubeletConfig(GOOD)) }), 'p.json');
    const child = spawn('lab/lab.sh', ['run', process.execPath, CLI, 'apply', file, '--yes'], { detached: true });
    let said = '';
    child.stderr.on('data', (text) => (said += text));
    await eventually(async () => said.includes('Changing'));
    process.kill(-child.pid!, 'SIGINT');
    await once(child, 'close');
    expect(said).toMatch(/nodetailor status workers --wait[^]*nodetailor pause workers/);
    await succeeds(cli('status workers --wait'));
    expect(await maxPods()).toEqual([60, 60]);
  });

  it.runIf(FULL)('drains for the CPU manager, names a blocking budget, and resumes when it clears', async () => {
    const labels = { app: 'db' };
    const container = { name: 'db', image: 'lab.local/busybox:1', command: ['sleep', '9999'] };
    const pod = {
      nodeSelector: { 'kubernetes.io/hostname': 'node1' },
      terminationGracePeriodSeconds: 0,
      containers: [container],
    };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
    await kubectl('apply -f -', { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'db' }, spec });
    await kubectl('create pdb db --selector app=db --min-available 1');
    await kubectl('rollout status deployment/db');
    await kubectl('cordon node2');
    const [before, dbPod] = [await kubeletPid('node1'), await kubectl('get pods -l app=db -o name')];

    const { status, stdout, stderr } = await tryApply(kubeletConfig(STATIC, { rollout: { drainTimeout: '6s' } }));
    expect(stdout).toMatch(/blocked +node1 +budget default\/db allows 0 disruptions/);
    expect(status).toEqual(1);
    expect(stderr).toEqual(expect.stringMatching(/DrainBlocked.*node1.*budget default\/db.*\(db-/));
    expect(await kubeletPid('node1')).toEqual(before);
    expect(await kubectl('get pods -l app=db -o name')).toEqual(dbPod);
    expect((await nodeSpec('node1')).unschedulable).toBeUndefined();

    await kubectl('delete pdb db');
    await awaitCondition('workers', 'Ready');
    const policies = () =>
      Promise.all(
        SELECTED.map((node) => onNode(node, 'grep -o \'"policyName":"[a-z]*"\' /var/lib/kubelet/cpu_manager_state')),
      );
    expect(await policies()).toEqual(Array(2).fill('"policyName":"static"\n'));
    expect(await kubectl('get pods -l app=db -o name')).not.toBe(dbPod);
    expect((await nodeSpec('node1')).unschedulable).toEqual(undefined);
    expect((await nodeSpec('node2')).unschedulable).toEqual(true);

    await apply(kubeletConfig(GOOD));
    expect(await policies()).toEqual(Array(2).fill('"policyName":"none"\n'));
    expect((await nodeSpec('node1')).unschedulable).toEqual(undefined);
    expect((await nodeSpec('node2')).unschedulable).toEqual(true);
    await kubectl('uncordon node2');
    await kubectl('delete deployment db');
  });

  it.runIf(FULL)('restarts nothing for a mirror where config_path is in effect', async () => {
    const wanted = kubeletConfig(GOOD, { registries: MIRROR, dedicatedTo: ['example.com/device'] });
    const setPath = `printf '[plugins."io.containerd.grpc.v1.cri".registry]\\nconfig_path = "/etc/containerd/certs.d"\\n'`;
    for (const node of SELECTED) {
      await onNode(node, `${setPath} >>/etc/containerd/config.toml; systemctl restart containerd`);
    }
    const before = await pids();
    // The agents notice the edit within seconds.
    const { all } = await eventually(() => apply(wanted), 20);
    expect(await pids()).toEqual(before);
    expect(await onNode('node2', 'cat /etc/containerd/certs.d/docker.io/hosts.toml')).toContain('s3cret');
    const logs = await kubectl('logs -n nodetailor -l app.kubernetes.io/name=nodetailor --tail 500');
    expect(all + logs + (await kubectl('get nodestates -o json'))).not.toContain('s3cret');

    expect((await nodeSpec('node1')).taints).toEqual([{ key: 'example.com/device', effect: 'NoSchedule' }]);
    await apply(kubeletConfig(GOOD));
    expect((await nodeSpec('node1')).taints).toEqual(undefined);
    expect(await pids()).toEqual(before);
  });

  it.runIf(FULL)('merges two profiles, and leaves the nodes alone when two conflict', async () => {
    const extra = (config: object, rest = {}) => profile({ kubelet: { config }, ...rest }, 'extra');
    await apply(extra({ evictionHard: { 'nodefs.available': '7%' } }));
    expect((await configz('node2')).evictionHard).toMatchObject({
      'memory.available': '150Mi',
      'nodefs.available': '7%',
    });

    const before = await pids();
    expect((await tryApply(extra({ maxPods: 50 }))).stdout).toContain('disagree on kubelet.config.maxPods');
    await kubectl('apply -f -', extra({ maxPods: 50 }));
    expect((await awaitCondition('extra', 'Degraded', 'Conflict')).message).toContain('disagree');
    expect(await pids()).toEqual(before);

    await apply(extra({ maxPods: 50 }, { priority: 1 }));
    expect(await maxPods()).toEqual([50, 50]);
    expect(JSON.parse((await succeeds(cli('delete extra --yes -o json'))).stdout)).toMatchObject({
      result: 'complete',
      profiles: [],
    });
    expect(await maxPods()).toEqual([60, 60]);
  });

  it.runIf(FULL)(
    'finds a file that stands in the way before it drains, and takes a new target afterwards',
    async () => {
      await onNode('node1', 'mkdir -p /etc/example; touch /etc/example/tuning');
      await onNode('node2', 'mkdir -p /etc/example; touch /etc/example/tuning');
      const turnBefore = (await get('nodestate node1')).spec.turn;
      const files = [{ path: '/etc/example/tuning/extra.conf', content: 'x' }];
      const { status, all } = await tryApply(kubeletConfig(STATIC, { files }));
      expect(status).toEqual(1);
      expect(all).toEqual(expect.stringContaining('/etc/example/tuning is a file on this node'));
      expect((await get('nodestate node1')).spec.turn).toEqual(turnBefore);
      await apply(kubeletConfig(GOOD));
    },
  );

  it.runIf(FULL)('shows drift, repairs it only once unpaused, and looks again after a reboot', async () => {
    const files = [{ path: '/etc/example.conf', content: 'ours\n' }];
    await apply(kubeletConfig(GOOD, { files }));
    const pause = (paused: boolean) =>
      kubectl(`patch nodeprofile workers --type merge -p {"spec":{"rollout":{"paused":${paused}}}}`);
    await pause(true);
    await onNode('node1', 'echo theirs >/etc/example.conf');
    await onNode('node2', 'rm /etc/systemd/system/kubelet.service.d/zz-nodetailor.conf');
    await lab(['reboot', 'node2']);
    await eventually(async () => expect((await nodeStatus('node2')).drift).toContain('maxPods: 110 -> 60'));
    expect((await cli('status')).stdout).toMatch(/Drift on node1.*\/etc\/example\.conf/);
    expect(await onNode('node1', 'cat /etc/example.conf')).toBe('theirs\n');

    await pause(false);
    await succeeds(cli('status workers --wait'));
    expect(await onNode('node1', 'cat /etc/example.conf')).toEqual('ours\n');
    expect(await maxPods()).toEqual([60, 60]);
    // The copy is the user's to remove, and outlasts the profile.
    expect(await onNode('node1', 'cat /var/lib/nodetailor/copies/*/etc/example.conf')).toBe('theirs\n');
    await onNode('node1', 'rm -r /var/lib/nodetailor/copies');
  });

  it.runIf(FULL)("keeps its values when the distribution rewrites the kubelet's files", async () => {
    const rewrite =
      'echo "maxPods: 100" >>/var/lib/kubelet/config.yaml; echo KUBELET_EXTRA_ARGS=--max-pods=30 >/etc/default/kubelet';
    await onNode('node1', rewrite);
    await lab(['reboot', 'node1']);
    const { bootID } = (await get('node node1')).status.nodeInfo;
    await eventually(async () => (await get('nodestate node1')).status.bootID === bootID);
    await awaitPhase('node1', 'Updated');
    expect(await maxPods()).toEqual([60, 60]);
    await onNode(
      'node1',
      "sed -i '$d' /var/lib/kubelet/config.yaml; rm /etc/default/kubelet; systemctl restart kubelet",
    );
  });

  it.runIf(FULL)('restarts no kubelet for a newer nodetailor, also one whose scripts differ', async () => {
    const newer = scratch();
    cpSync(dirname(CLI), newer, { recursive: true });
    const agent = brotliDecompressSync(readFileSync(join(newer, 'agent.br'))).toString();
    writeFileSync(join(newer, 'agent.br'), brotliCompressSync(agent.replaceAll('#!/bin/sh', '#!/bin/sh -')));
    appendFileSync(join(newer, 'loader.cjs'), '// newer\n');
    const [before, codeBefore] = [await pids(), await kubectl('get configmaps -n nodetailor -o name')];

    const upgrade = await run('lab/lab.sh', ['run', process.execPath, join(newer, 'nodetailor.cjs'), 'install']);
    expect(upgrade.status, upgrade.stderr).toBe(0);
    for (const node of SELECTED) await eventually(() => onNode(node, 'grep -qx "#!/bin/sh -" /etc/nodetailor/wrap.sh'));
    await succeeds(cli('status workers --wait'));
    expect(await pids()).toEqual(before);
    const codeAfter = await kubectl('get configmaps -n nodetailor -o name');
    expect(codeAfter === codeBefore).toEqual(false);
    expect(codeAfter.length).toEqual(codeBefore.length);
  });

  it.runIf(FULL)('restores a node that stops matching, and then takes its agent away', async () => {
    await kubectl('label node node2 pool-');
    await eventually(async () => (await ownPods('agent')).length === 1);
    expect(await maxPods()).toEqual([60, 110]);
    expect(await traces('node2')).toEqual('');
    expect(await kubectl('get nodestates -o name')).toBe('nodestate.nodetailor.dev/node1\n');
  });

  it.runIf(FULL)(
    'keeps the changes of a deleted profile if told to, until a profile of that name takes them over',
    async () => {
      await apply(kubeletConfig(GOOD, { rollout: { deletionPolicy: 'Keep' } }));
      const before = await pids();
      await succeeds(cli('delete workers --yes'));
      await eventually(async () => (await ownPods('agent')).length === 0);
      expect((await nodeStatus('node1')).phase).toBe('Kept');
      await apply(kubeletConfig(GOOD));
      expect(await pids()).toEqual(before);
    },
  );

  it.runIf(FULL)('refuses to uninstall while a node is modified, and leaves nothing after a delete', async () => {
    const refused = await cli('uninstall');
    expect(refused.status).toEqual(1);
    expect(refused.stderr).toEqual(expect.stringContaining('1 node is still modified by workers'));
    await succeeds(cli('delete workers --yes'));
    expect(await maxPods()).toEqual([110, 110]);
    expect(await traces('node1')).toEqual('');
    await succeeds(cli('uninstall'));
    const kinds = (await kubectl('api-resources --verbs list -o name')).trim().split('\n');
    const everything = await kubectl(`get ${kinds.filter((kind) => kind !== 'nodes').join()} -A -o name --show-kind`);
    expect(everything).not.toMatch(/nodetailor|workers/);
    expect(JSON.stringify((await get('nodes')).items.map(({ metadata, spec }: any) => [metadata, spec]))).not.toContain(
      'nodetailor',
    );
  });

  it.runIf(FULL)('installs from printed manifests, and uninstalls with the changes kept', async () => {
    await kubectl('apply -f -', (await cli(`install --dry-run ${IMAGE.join(' ')}`)).stdout);
    await eventually(() => kubectl('apply -f -', kubeletConfig(GOOD)));
    await awaitCondition('workers', 'Ready', 'Complete');
    expect(JSON.parse((await succeeds(cli('uninstall --keep-changes -o json'))).stdout)).toEqual({
      uninstalled: true,
      keptNodes: ['node1'],
    });
    expect(await maxPods()).toEqual([60, 110]);
    expect(JSON.stringify((await get('node node1')).metadata)).not.toContain('nodetailor');
  });
});
