import { expect, it } from 'vitest';
import { render } from '../../../../src/index.ts';
import { profile } from '../../../support/documents.ts';
import { verdictsOn, withFile, wordingOn } from '../../../support/verdicts.ts';

const [REFUSED, DOUBTFUL] = [['error invalid-unit'], ['warning invalid-unit']];
const IGNORED = ['warning ignored-unit-setting'];
const [STOPS, MAY_STOP] = [['error stops-node-service'], ['warning stops-node-service']];
const SERVICE = '[Service]\nExecStart=/bin/a\n';
const INSTALL = '[Install]\nWantedBy=multi-user.target\n';
const dropIn = (name: string, content: string) => ({ units: [{ name, dropIns: [{ name: 'a.conf', content }] }] });
const enabled = (content: string) => ({ units: [{ name: 'a.service', enabled: true, content: content + INSTALL }] });

it.each<[string, string, string[]]>([
  ['a.service', SERVICE, []],
  ['a.service', '[Unit]\nDescription=a\n', REFUSED],
  ['a.service', '[Service]\nExecStop=/bin/a\n', REFUSED],
  ['a.service', '[Service]\nExecStop=/bin/a\nRemainAfterExit=yes\n', []],
  ['a.service', '[Unit]\nSuccessAction=reboot\n', []],
  ['a.service', '[Service]\nExecstart=/bin/a\n', [...REFUSED, ...IGNORED]],
  ['a.service', `${SERVICE}ExecStart=/bin/b\n`, REFUSED],
  ['a.service', `${SERVICE}ExecStart=/bin/b\nType=oneshot\n`, []],
  ['a.service', `${SERVICE}ExecStart=\nExecStart=b \\\r\n # c\r\n  --d\r\n`, []],
  ['a.service', '[Service]\nExecStart=/bin/a ; /bin/b\n', REFUSED],
  ['a.service', '[Service]\nExecStart=/bin/a \\; ";" %%F %i\n', []],
  ['a.service', '[Service]\nExecStart=bin/a\n', REFUSED],
  ['a.service', '[Service]\nExecStart=/bin/date +%F\n', REFUSED],
  ['a.service', '[Service]\nExecStart=/bin/echo 1 > /a\n', ['warning needs-attention']],
  ['a.service', '[Service]\nExecStart=/bin/sh -c "echo 1 > /a"\n', []],
  ['a.service', `${SERVICE}Type=oneshot\nRestart=always\n`, REFUSED],
  ['a.service', `${SERVICE}Restart=always # a\n`, IGNORED],
  ['a.service', `${SERVICE}MemoryMax=1Gi\n`, IGNORED],
  ['a.service', `${SERVICE}After=b.service\n`, IGNORED],
  ['a.service', `${SERVICE}[Unit]\nAfter=docker\n`, IGNORED],
  ['a.service', `${SERVICE}[Timer]\nOnBootSec=1\nA=1\n`, IGNORED],
  ['a.service', `\uFEFF${SERVICE}X-A=1\nRestartSteps=3\nPrivateTmp=disconnected\nStartLimitBurst=1\n[X-B]\nc=1\n`, []],
  ['a.timer', '[Timer]\nPersistent=yes\n', REFUSED],
  ['a.socket', '[Socket]\nListenStream=80\n', []],
  ['mnt-a\\x2db.mount', '[Mount]\nWhat=tmpfs\nWhere=/mnt/a-b/\n', []],
  ['mnt-a-b.mount', '[Mount]\nWhat=tmpfs\nWhere=/mnt/a-b\n', REFUSED],
  ['a.target', '[Unit]\nDescription=a\n', []],
])('%s with %j gives %j, as a unit and as a file', (name, content, expected) => {
  expect(verdictsOn({ units: [{ name, content }] })).toEqual(expected);
  expect(verdictsOn(withFile(`/etc/systemd/system/${name}`, content))).toEqual(expected);
});

it.each<[string, string, string[]]>([
  ['containerd.service', SERVICE, REFUSED],
  ['kubelet.service', '[Service]\nExecStart=\n', REFUSED],
  ['containerd.service', '[Service]\nExecStart=\nExecStart=/bin/a\n', []],
  ['other.service', SERVICE, DOUBTFUL],
  ['other.service', `${SERVICE}Type=oneshot\n`, []],
  ['other.timer', '[Timer]\nPersistent=yes\n', []],
  ['kubelet.service', '[Service]\nExecStart=\nExecStart=/bin/true\n', STOPS],
  ['containerd.service', '[Unit]\nConflicts=crio.service\n', []],
])('a drop-in of %s with %j gives %j, under units and under files', (name, content, expected) => {
  expect(verdictsOn(dropIn(name, content))).toEqual(expected);
  expect(verdictsOn(withFile(`/etc/systemd/system/${name}.d/a.conf`, content))).toEqual(expected);
});

it('reads a unit together with its drop-ins, in the order of their names', () => {
  const units = [{ name: 'a.service', content: '[Unit]\n', dropIns: [{ name: '20.conf', content: SERVICE }] }];
  const reset = (name: string) => withFile(`/etc/systemd/system/a.service.d/${name}`, '[Service]\nExecStart=\n');
  expect(verdictsOn({ units, ...reset('10.conf') })).toEqual([]);
  expect(verdictsOn({ units, ...reset('30.conf') })).toEqual(REFUSED);
});

it.each([
  ['Restartsec=1', 'Did you mean RestartSec?'],
  ['WantedBy=a.target', 'Move it to [Install].'],
  ['Requries=a.service', 'Did you mean Requires, in [Unit]?'],
  ['[install]', 'Did you mean [Install]?'],
])('advises on %s', (line, fix) => {
  expect(wordingOn(dropIn('a.service', `[Service]\n${line}\n`))).toContain(fix);
});

it.each<[object, string[]]>([
  [{ units: [{ name: 'kubelet.service', enabled: false }] }, STOPS],
  [{ units: [{ name: 'containerd.service', enabled: false }] }, STOPS],
  [{ units: [{ name: 'containerd.service', enabled: false }], machine: { runtime: 'cri-o' } }, []],
  [{ units: [{ name: 'crio.service', enabled: false }], machine: { runtime: 'cri-o' } }, STOPS],
  [{ units: [{ name: 'crio.service', enabled: false }] }, MAY_STOP],
  [{ units: [{ name: 'docker.service', enabled: false }] }, []],
  [{ units: [{ name: 'k3s-agent.service', enabled: false }] }, MAY_STOP],
  [withFile('/etc/systemd/system/containerd.service', ''), STOPS],
  [withFile('/etc/systemd/system/other.service', ''), []],
  [withFile('/etc/systemd/system/multi-user.target.wants/kubelet.service', ''), STOPS],
  [withFile('/etc/systemd/system-preset/10-a.preset', 'enable a.service\ndisable kubelet.*\n'), STOPS],
  [{ tuning: { cpu: { reserved: '0', isolated: '1' }, additionalKernelArgs: ['a systemd.mask=kubelet'] } }, STOPS],
  [enabled(`[Unit]\nConflicts=shutdown.target kubelet.service\n${SERVICE}`), STOPS],
  [enabled('[Service]\nExecStart=/bin/systemctl mask --now containerd\n'), STOPS],
  [enabled('[Service]\nExecStart=/bin/systemctl stop kubelet\n'), MAY_STOP],
  [enabled('[Service]\nExecStart=/bin/sh -c "systemctl stop kubelet; a; systemctl start kubelet.service"\n'), []],
  [enabled(`${SERVICE}ExecStop=/bin/systemctl stop kubelet\n`), []],
])('%j gives %j, and renders only without an error', (spec, expected) => {
  expect(verdictsOn(spec)).toEqual(expected);
  const { outputs } = render(JSON.stringify(profile(spec)), { to: 'cloud-init' });
  expect(outputs).toHaveLength(expected === STOPS ? 0 : 1);
});

it.each<[string, string[]]>([
  ['Environment="HTTP_PROXY=http://a:b%40c@proxy"', IGNORED],
  ['Environment="HTTP_PROXY=http://a:b%%40c@proxy" HOST=%H SHARE=5%', []],
  ["ExecStartPre=/bin/sh -c 'touch /a/$(date -u +%Y%m%d)'", ['warning needs-attention']],
  ["ExecStartPre=/bin/sh -c 'touch /a/%H-$(date +%%Y)'", []],
  ['ExecStartPre=/sbin/lvcreate -l 100%VG a', ['warning needs-attention']],
  ['ExecStartPre=/sbin/lvcreate -l 100%%VG a', []],
])('the percent sign in %s gives %j', (line, expected) => {
  expect(verdictsOn(dropIn('a.service', `[Service]\n${line}\n`))).toEqual(expected);
});

const timer = (lines: string) => ({ units: [{ name: 'a.timer', content: `[Timer]\n${lines}\n` }] });

it.each([
  'Daily',
  'weekly Pacific/Auckland',
  'Mon..Fri *-*-* 02:00:00 UTC',
  'Wed, 17:48',
  '*:0/15',
  '*-02~03',
  '@1700000000',
  '%i',
])('a timer may run at %s', (event) => expect(verdictsOn(timer(`OnCalendar=${event}`))).toEqual([]));

it.each([
  'OnCalendar=0 2 * * *',
  'OnCalendar=@daily',
  'OnCalendar=nightly',
  'OnCalendar=daily 02:00',
  'OnCalendar=Mon Fri',
  'OnCalendar=*:*/5',
  'OnBootSec=daily',
])('%s is ignored, and a timer with no other time is refused', (line) => {
  expect(verdictsOn(timer(`${line}\nOnActiveSec=1h`))).toEqual(IGNORED);
  expect(verdictsOn(timer(line))).toEqual([...REFUSED, ...IGNORED]);
});
