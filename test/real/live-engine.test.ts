// The parts of a profile that flags cannot reach, on a real systemd, containerd and kubelet.
import { beforeAll, expect, it } from 'vitest';
import { installEngine, runEngine as apply } from './support/engine.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, onNode, useLab } from './support/lab.ts';
import { kubeletPid, traces } from './support/updater.ts';

const on = (script: string, input?: string | Uint8Array) => onNode('node1', script, input);
const service = (command: string) =>
  `[Service]\nType=exec\nExecStart=${command}\n[Install]\nWantedBy=multi-user.target\n`;

const SPEC = {
  sysctls: { 'net.ipv4.tcp_keepalive_time': '77' },
  files: [{ path: '/etc/debian_version', content: 'ours\n' }],
  units: [
    { name: 'example.service', enabled: true, content: service('/bin/sleep 9999') },
    { name: 'kube-proxy.service', dropIns: [{ name: 'more.conf', content: '[Service]\nEnvironment=A=1\n' }] },
  ],
};
const STATE = `cat /etc/debian_version /proc/sys/net/ipv4/tcp_keepalive_time
  systemctl is-active example kube-proxy || true
  tr '\\0' '\\n' </proc/$(systemctl show --value -p MainPID kube-proxy)/environ | grep ^A= || true
  find /etc/systemd/system -name 'example*' -o -name 'kube-proxy*' | sort`;

describeInFull('the engine on a real host', 'cluster', () => {
  useLab(1);
  beforeAll(installEngine);

  it('changes files, sysctls and units with no restart, undoes a unit that fails, and reverts', async () => {
    const [found, pid] = [await on(STATE), await kubeletPid('node1')];
    const broken = { name: 'failing.service', enabled: true, content: service('/bin/absent') };
    expect(await apply({ ...SPEC, units: [...SPEC.units, broken] })).toMatchObject({
      result: 'restored',
      cause: 'host-fault',
      reason: expect.stringContaining('failing.service'),
    });
    expect(await on(STATE)).toBe(found);

    expect(await apply(SPEC)).toEqual({ result: 'committed' });
    expect(await on(STATE)).toMatch(/^ours\n77\nactive\nactive\nA=1\n.*wants\/example.service/s);
    expect(await apply(SPEC)).toEqual({ result: 'unchanged' });
    expect(await apply(null)).toEqual({ result: 'committed' });
    expect(await on(STATE)).toEqual(found);
    expect(await kubeletPid('node1')).toEqual(pid);
    expect(await traces('node1')).toEqual('');
  });

  it("moves the CPU manager's checkpoint, on the way there, on a restore and on the way back", async () => {
    const policy = async () => [
      (await eventually(() => configz('node1'))).cpuManagerPolicy,
      JSON.parse(await on('cat /var/lib/kubelet/cpu_manager_state')).policyName,
    ];
    const config = { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' };
    expect(await apply({ kubelet: { config } })).toEqual({ result: 'committed' });
    expect(await policy()).toEqual(['static', 'static']);
    expect((await apply({ kubelet: { flags: { 'client-ca-file': '/absent' } } })).result).toBe('restored');
    expect(await policy()).toEqual(['static', 'static']);
    expect(await apply(null)).toEqual({ result: 'committed' });
    expect(await policy()).toEqual(['none', 'none']);
  });
});
