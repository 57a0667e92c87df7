// The guides' commands, in the lab.
import { readFileSync } from 'node:fs';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { output } from '../support/run.ts';
import { apply, kubeletConfig, showLogsOnFailure, tryApply, useFleetLab } from './support/fleet.ts';
import { follow } from './support/guide.ts';
import { describeReal, FULL } from './support/judges.ts';
import { configz, eventually, get, isReady, kubectl, onNode } from './support/lab.ts';
import { awaitKubelet, traces } from './support/updater.ts';

const FLAGS_ONLY = [
  '--kubeconfig=/etc/kubernetes/kubelet.conf --cgroup-driver=systemd --client-ca-file=/etc/kubernetes/pki/ca.crt',
  '--eviction-hard=memory.available<50Mi,nodefs.available<7%',
].join(' ');

const CONFIG_TOML = 'cat /etc/containerd/config.toml';
/** The label `pool` selects the nodes of the earlier guides' profiles. */
const POOL = { 'pool: web': 'tier: web', 'pool=web': 'tier=web' };
const MIRROR = '10.77.0.1:5000';
const [PASSWORD, NEW_PASSWORD] = ['lab-password', 'rotated-password'];

describeReal('the guides', 'cluster', () => {
  useFleetLab(2, 2, { LAB_GRACE: '20s' });
  beforeEach(showLogsOnFailure);

  it('find what an upgrade will break', async () => {
    await onNode(
      'node1',
      'echo KUBELET_EXTRA_ARGS=--pod-infra-container-image=x >/etc/default/kubelet; systemctl restart kubelet',
    );
    await awaitKubelet('node1');
    const { printed } = await follow('upgrade', { steps: [1] });
    for (const finding of ['--pod-infra-container-image was removed', '/etc/default/kubelet', 'cgroup v1']) {
      expect(printed).toContain(finding);
    }
  });

  it('get out of a halted rollout, and remove nodetailor', async () => {
    await apply(kubeletConfig({ maxPods: 60 }));
    expect((await tryApply(kubeletConfig({ authentication: { x509: { clientCAFile: '/no-such-ca' } } }))).status).toBe(
      1,
    );
    await onNode('node2', 'systemctl stop kubelet');
    await eventually(async () => !(await isReady('node2')));
    expect((await follow('halted-rollout')).printed).toMatch(/node2 +\w+,NotReady[^]*Failed node1: .*no-such-ca/);
    expect(await traces('node1')).toEqual('');
    expect(await traces('node2')).toEqual('');
    expect((await configz('node2')).maxPods).toEqual(110);
  });

  it('raise a threshold on a pool of flags-only kubelets', async () => {
    const unit =
      'mkdir -p /etc/systemd/system/kubelet.service.d; printf "[Service]\\nExecStart=\\nExecStart=/usr/bin/kubelet \\$KUBELET_FLAGS\\n" >/etc/systemd/system/kubelet.service.d/20-flags.conf';
    await onNode(
      'node1',
      `cat >/etc/default/kubelet; ${unit}; systemctl daemon-reload; systemctl restart kubelet`,
      `KUBELET_FLAGS=${FLAGS_ONLY}\n`,
    );
    await awaitKubelet('node1');
    await kubectl('label node node1 pool=batch canary=true --overwrite');
    const { printed, folder } = await follow('eviction-thresholds');
    expect(printed).toMatch(
      /evictionHard\.memory\.available +50Mi +500Mi +flag in \/etc\/default\/kubelet[^]*Verdict: /,
    );
    expect((await configz('node1')).evictionHard).toEqual({ 'memory.available': '500Mi', 'nodefs.available': '7%' });
    expect(readFileSync(`${folder}/user-data`, 'utf8')).toMatch(/^#cloud-config/);
  });

  describe('on containerd', () => {
    const pool = FULL ? ['node1', 'node2'] : ['node2'];
    let registry = '';
    const mirrorSteps = async (...steps: number[]): Promise<string> => {
      const files = {
        password: PASSWORD,
        'new-password': NEW_PASSWORD,
        'ca.crt': readFileSync(`${registry}/ca.crt`, 'utf8'),
      };
      const { printed } = await follow('registry-mirror', {
        steps,
        files,
        standIns: { ...POOL, 'mirror.example.com': MIRROR },
      });
      for (const password of [PASSWORD, NEW_PASSWORD]) expect(printed).not.toContain(password);
      return printed;
    };
    const handlerSteps = async (...steps: number[]): Promise<string> => {
      const standIns = { ...POOL, 'busybox:1.36': 'lab.local/busybox:1' };
      return (await follow('runtime-handler', { steps, standIns })).printed;
    };
    const daemons = () => Promise.all(pool.map((node) => onNode(node, 'systemctl show -P InvocationID containerd')));
    const logins = () =>
      Promise.all(pool.map((node) => onNode(node, 'cat /etc/containerd/certs.d/docker.io/hosts.toml')));
    let before = '';

    beforeAll(async () => {
      registry = (await output('lab/registry.sh', ['up'])).trim();
      await kubectl(`label node ${pool.join(' ')} tier=web`);
      // A pod of the guide names no node, and only the pool has the mirror.
      if (!FULL) await kubectl('cordon node1');
    });

    it('send pulls through a mirror that needs a login', async () => {
      const printed = await mirrorSteps(1, 2, 3, 4);
      expect(printed).toMatch(/config_path +(""|unset) +\/etc\/containerd\/certs\.d/);
      expect(printed).toContain(`Cost: ${pool.length} restart`);
      // The lab has no other way to Docker Hub, so the pod that succeeded has pulled through the mirror.
      expect(printed).toContain('pod/hello condition met');
    });

    it.runIf(FULL)('change the password with no restart, and halt at a wrong one', async () => {
      const started = await daemons();
      await output('lab/registry.sh', ['logins', `puller:${NEW_PASSWORD}`]);
      await mirrorSteps(5);
      for (const text of await logins()) expect(text).toContain(btoa(`puller:${NEW_PASSWORD}`));
      expect(await mirrorSteps(6)).toMatch(/Halted[^]*401[^]*authentication required/);
      for (const text of await logins()) expect(text).toContain(btoa(`puller:${NEW_PASSWORD}`));
      expect(await daemons()).toEqual(started);
    });

    it('add a runtime handler', async () => {
      before = await onNode('node2', CONFIG_TOML);
      const printed = await handlerSteps(1, 2, 3, 4);
      expect(printed).toMatch(/release +1\.6\.\d+[^]*cgroup driver +systemd[^]*sandbox image +lab\.local\/pause:1/);
      expect(printed).toMatch(/runtimes\.no-devices\.runtime_type +unset +io\.containerd\.runc\.v2/);
      expect(printed).toMatch(/^urandom$/m);
      expect(printed).not.toMatch(/^(kmsg|loop)/m);
      expect((await get('pod list-devices')).spec.runtimeClassName).toBe('no-devices');
    });

    it.runIf(FULL)('remove the handler', async () => {
      await handlerSteps(5);
      expect(await onNode('node2', CONFIG_TOML)).toBe(before);
    });
  });
});
