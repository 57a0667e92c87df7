import { expect, it } from 'vitest';
import { knownSysctls } from '../../../../src/core/check/content/sysctl-table.ts';
import { misfitOf } from '../../../../src/core/check/content/sysctl-values.ts';
import { verdictsOn, withFile, wordingOn } from '../../../support/verdicts.ts';

const FILE = '/etc/sysctl.d/90-a.conf';
const [INVALID, DOUBTFUL] = [['error invalid-value'], ['warning invalid-value']];
const [HARMFUL, RISKY] = [['error harmful-sysctl'], ['warning harmful-sysctl']];
const UNKNOWN = ['warning unknown-sysctl'];

it.each<[string, string, string[]]>([
  ['vm.swappiness', '200', []],
  ['vm.swappiness', '0x10', []],
  ['vm.swappiness', '201', INVALID],
  ['vm.swappiness', '-1', INVALID],
  ['vm.swappiness', '08', INVALID],
  ['vm.swappiness', '1 2', INVALID],
  ['vm.max_map_count', '262,144', INVALID],
  ['vm.max_map_count', '4294967296', INVALID],
  ['net.core.rmem_max', '16M', INVALID],
  ['kernel.shmmax', '18446744073692774399', []],
  ['net.ipv4.ip_forward', 'true', INVALID],
  ['net.ipv4.conf.eth0/100.rp_filter', '3', DOUBTFUL],
  ['net.ipv4.tcp_rmem', '4096\t87380  16777216', []],
  ['net.ipv4.tcp_rmem', '16777216', INVALID],
  ['net.ipv4.tcp_rmem', '4096,87380,16777216', INVALID],
  ['net.ipv4.tcp_rmem', '16777216 87380 4096', DOUBTFUL],
  ['net.ipv4.ip_local_port_range', '32768 65535', []],
  ['net.ipv4.ip_local_port_range', '60000 40000', INVALID],
  ['net.ipv4.ip_local_port_range', '40000-60000', INVALID],
  ['net.ipv4.ip_local_port_range', '40000 65536', INVALID],
  ['net.ipv4.ip_local_port_range', '1024 65535', RISKY],
  ['net.ipv4.ip_local_reserved_ports', '80,30000-32767', []],
  ['net.ipv4.ip_local_reserved_ports', '32767-30000', INVALID],
  ['net.ipv4.ping_group_range', '1 0', []],
  ['net.ipv4.tcp_congestion_control', '"bbr"', INVALID],
  ['kernel.printk', '3', []],
  ['kernel.sem', '250 32000 100', INVALID],
  ['kernel.core_pattern', '|/bin/a %p # b', []],
  ['net.ipv4.tcp_tw_recycle', '0', UNKNOWN],
  ['kernel.sched_migration_cost_ns', '5000000', UNKNOWN],
  ['net.sctp.sctp_mem', '1 2 3', []],
  ['net.netfilter.nf_conntrack_dccp_loose', '1', []],
  ['dev.tty.ldisc_autoload', '0', []],
  ['net.ipv4.ip_forward', '1', []],
  ['net.ipv4.ip_forward', '0', HARMFUL],
  ['net/ipv4/ip_forward', '00', HARMFUL],
  ['net.ipv4.conf.all.forwarding', '0x0', HARMFUL],
  ['net.ipv4.conf.*.forwarding', '0', HARMFUL],
  ['net.ipv4.conf.default.forwarding', '0', RISKY],
  ['net/ipv4/conf/eth0.100/forwarding', '0', RISKY],
  ['net.ipv6.conf.all.forwarding', '0', RISKY],
  ['user.max_net_namespaces', '0', HARMFUL],
  ['user.max_user_namespaces', '0', []],
  ['net.bridge.bridge-nf-call-ip6tables', '1', ['warning missing-setting']],
])('%s = %s gives %j, under sysctls and in a file', (name, value, expected) => {
  expect(verdictsOn({ sysctls: { [name]: value } })).toEqual(expected);
  expect(verdictsOn(withFile(FILE, `# a\r\n\r\n  ${name}=${value} \r\n`))).toEqual(expected);
});

it.each([
  ['vm.swapiness', 'vm.swappiness'],
  ['fs.file_max', 'fs.file-max'],
  ['net.ipv4.ip_forwarding', 'net.ipv4.ip_forward'],
  ['net.ipv4.somaxconn', 'net.core.somaxconn'],
  ['fs.inotfy.max_user_watches', 'fs.inotify.max_user_watches'],
  ['fs.inotify_max_user_watches', 'fs.inotify.max_user_watches'],
  ['net.ipv4.conf.eth0.rp_fitler', 'net.ipv4.conf.eth0.rp_filter'],
  ['net.bridge.bridge_nf_call_iptables', 'net.bridge.bridge-nf-call-iptables'],
])('takes %s for %s', (name, meant) => {
  expect(wordingOn({ sysctls: { [name]: '1' } })).toContain(`Did you mean ${meant}?`);
});

it.each<[string, string[]]>([
  ['vm.swappiness 10', ['error invalid-file']],
  ['sysctl -w vm.swappiness=10', ['error invalid-file']],
  ['vm.swappiness = 10 # low', []],
  ['vm.swappiness =', INVALID],
  ['net.ipv4.ip_forward = 0\nnet/ipv4/ip_forward = 1', []],
  ['net.ipv4.ip_forward = 1\nnet.ipv4.ip_forward = 0', HARMFUL],
  ['# a\rnet.ipv4.ip_forward = 0\r', HARMFUL],
  ['net.ipv4.ip_forward = 0 # hardening', HARMFUL],
  ['-net.ipv4.ip_forward = 0', HARMFUL],
  ['-net.ipv4.tcp_tw_recycle = 0\n-net.ipv4.conf.all.rp_filter\n; a', []],
  ['vm.overcommit_memory = 0', ['warning kernel-defaults']],
])('a file with %j gives %j', (content, expected) => {
  expect(verdictsOn(withFile(FILE, content))).toEqual(expected);
});

it.each([
  { kernelModules: ['br-netfilter'] },
  withFile('/etc/modules-load.d/k8s.conf', 'overlay\nbr_netfilter\n'),
  { units: [{ name: 'a.service', content: '[Service]\nExecStart=/sbin/modprobe br_netfilter\n' }] },
  { bootstrap: { clusterDNS: ['10.96.0.10'] } },
])('a bridge sysctl has its module with %j', (rest) => {
  expect(wordingOn({ ...rest, sysctls: { 'net.bridge.bridge-nf-call-iptables': '1' } })).not.toContain('br_netfilter');
});

it.each([
  ['30000-32767', []],
  ['31000-40000,29000-30999', []],
  ['30000-32000', RISKY],
])('a wide port range with %s reserved gives %j', (reserved, expected) => {
  const sysctls = { 'net.ipv4.ip_local_port_range': '1024 65535', 'net.ipv4.ip_local_reserved_ports': reserved };
  expect(verdictsOn({ sysctls })).toEqual(expected);
});

it.each([
  ['10-a.conf', []],
  ['99-a.conf', HARMFUL],
])('forwarding that %s switches off, and 90-a.conf on, gives %j', (name, expected) => {
  const off = { path: `/etc/sysctl.d/${name}`, content: 'net.ipv4.ip_forward = 0' };
  expect(verdictsOn({ files: [{ path: FILE, content: 'net.ipv4.ip_forward = 1' }, off] })).toEqual(expected);
});

it('is sure about IPv6 forwarding where the profile names that family', () => {
  const spec = { bootstrap: { ipFamily: 'IPv4+IPv6' }, sysctls: { 'net.ipv6.conf.all.forwarding': '0' } };
  expect(verdictsOn(spec)).toContain(HARMFUL[0]);
});

it('has a rule for each form in the table', () => {
  const forms = new Set([...knownSysctls().values()].flatMap((keys) => [...keys.values()]));
  expect([...forms].filter((form) => !misfitOf(form, '?'))).toEqual(['text']);
});

it.each([
  ['nosmt', '0,4', ['error not-on-machine']],
  ['mitigations=auto,nosmt', '0,4', ['warning not-on-machine']],
  ['nr_cpus=4', '0,4', ['error not-on-machine']],
  ['nosmt', '0', []],
])('the kernel argument %s with the CPUs %s reserved gives %j', (argument, reserved, expected) => {
  const machine = { cpus: 8, siblings: ['0,4', '1,5', '2,6', '3,7'] };
  const tuning = { cpu: { reserved, isolated: '1-3,5-7' }, additionalKernelArgs: [argument] };
  expect(verdictsOn({ machine, tuning }).filter((verdict) => verdict.endsWith('not-on-machine'))).toEqual(expected);
});
