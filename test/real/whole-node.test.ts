// What a trial checks on the host, against a real systemd, containerd and kubelet.
import { beforeAll, expect, it } from 'vitest';
import { installEngine, runEngine } from './support/engine.ts';
import { nodeStatus, profile, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { onNode } from './support/lab.ts';

const CONFIG = '/etc/containerd/config.toml';
const on = (script: string) => onNode('node1', script);
const file = (path: string, content: string) => ({ files: [{ path, content }] });
const unit = (name: string, text: string) => ({
  name,
  enabled: true,
  content: `${text}\n[Install]\nWantedBy=multi-user.target\n`,
});
const service = (text: string) => ({ units: [unit('mine.service', text)] });
const SLEEPS = '[Service]\nExecStart=/bin/sleep infinity';
const ONCE = '[Service]\nType=oneshot\nExecStart=/bin/true';
const SAME_DRIVER = '[plugins.cri.containerd.runtimes.runc.options]\nSystemdCgroup = true\n';
const state = () =>
  on(
    `systemctl is-active containerd kubelet kube-proxy; systemctl --failed --plain --no-legend; systemctl is-enabled containerd kubelet; cat ${CONFIG} /etc/cni/net.d/*`,
  );
const runtimePid = () => on('systemctl show --value -p MainPID containerd');

describeInFull('the whole node', 'cluster', () => {
  let found: string;
  useFleetLab(1, 1);
  beforeAll(async () => {
    await installEngine();
    found = await state();
  });

  it.each<[string, object]>([
    ['containerd.service\\) did not start: .*TOML', file(CONFIG, 'version = 2\n[plugins\n')],
    ['unknown service runtime.v1', file(CONFIG, `disabled_plugins = ["cri"]\n${SAME_DRIVER}`)],
    ['has no pod network', file('/etc/cni/net.d/10-lab.conflist', '')],
    [
      'the container runtime \\(containerd.service\\) exited',
      service(`[Unit]\nConflicts=containerd.service\n${SLEEPS}`),
    ],
    ['mine.service failed \\(exit status 203', service('[Service]\nExecStart=/usr/bin/absent')],
    ['mine.service did not keep running', service('[Service]\nExecStart=/bin/sleep 1\nRestart=always')],
    ["Unknown key.*'Restat'", service(`${SLEEPS}\nRestat=always`)],
    ['mine.service failed', service('[Unit]\nConflicts=kube-proxy.service\n[Service]\nExecStart=/bin/false')],
    [
      'a condition in its unit',
      file('/etc/systemd/system/kubelet.service.d/a.conf', '[Unit]\nConditionPathExists=/absent\n'),
    ],
    ['ordering cycle', service(`[Unit]\nAfter=kubelet.service\nBefore=containerd.service\n${ONCE}`)],
    ['mine.service was still starting', service('[Service]\nType=oneshot\nExecStart=/bin/sleep infinity')],
    [
      'the kubelet exited: .*signal|code=killed',
      service(
        `${SLEEPS}\nExecStartPost=-/usr/bin/systemd-run --on-active=2 --timer-property=AccuracySec=1ms systemctl kill -s KILL kubelet`,
      ),
    ],
  ])('is restored: %s', async (reason, spec) => {
    const outcome = await runEngine(spec, reason.includes('still starting') ? 4000 : undefined);
    expect(outcome).toMatchObject({ result: 'restored', reason: expect.stringMatching(reason) });
    expect(await state()).toBe(found);
  });

  it('takes harmless changes, and restore.sh brings a dead runtime back', async () => {
    const [config, pid] = [await on(`cat ${CONFIG}`), await runtimePid()];
    const spec = {
      files: [
        { path: CONFIG, content: `${config}# ours\n` },
        { path: '/etc/sysctl.d/70-mine.conf', content: 'net.ipv4.tcp_syn_retries = 3\n' },
      ],
      units: [
        unit('job.service', ONCE),
        unit('skipped.service', `[Unit]\nX-Owner=us\nConditionPathExists=/absent\n${SLEEPS}`),
        { name: 'each@.service', content: '[Service]\nExecStart=/bin/echo %i\n' },
        unit('job.timer', '[Timer]\nOnCalendar=daily'),
        {
          name: 'kubelet.service',
          dropIns: [{ name: 'v.conf', content: '[Service]\nEnvironment=KUBELET_EXTRA_ARGS=--v=3\n' }],
        },
      ],
    };
    const retries = await on('cat /proc/sys/net/ipv4/tcp_syn_retries');
    expect(await runEngine(spec)).toEqual({
      result: 'committed',
      unchecked: ['Not running, with no failure: job.service and skipped.service.'],
    });
    expect(await runtimePid()).not.toBe(pid);
    expect(await on('cat /proc/sys/net/ipv4/tcp_syn_retries')).toBe(retries);
    expect(await runEngine(spec)).toEqual({ result: 'unchanged' });

    await on('systemctl stop containerd; sh /var/lib/nodetailor/restore.sh');
    expect(await state()).toBe(found);
  });

  it('finishes a deletion on a node whose runtime is down', async () => {
    expect(await runEngine(file(CONFIG, `${await on(`cat ${CONFIG}`)}# ours\n`))).toEqual({ result: 'committed' });
    await on('systemctl stop containerd');
    expect(await runEngine(null)).toEqual({ result: 'committed' });
    expect(await state()).toBe(found);
  });

  it("verifies the units and the runtime from the agent's pod too", async () => {
    const config = await on(`cat ${CONFIG}`);
    const good = await tryApply(profile({ ...service(SLEEPS), ...file(CONFIG, `${config}# ours\n`) }));
    expect(good.status, good.all).toBe(0);
    expect(JSON.stringify(await nodeStatus('node1'))).not.toContain('Not verified');
    const bad = await tryApply(profile(service(`[Unit]\nAfter=kubelet.service\nBefore=containerd.service\n${ONCE}`)));
    expect(bad.all).toContain('ordering cycle');
    expect(bad.status).toBe(1);
  });
});
