// The node scripts, run against a fake root with fake system commands. test/real runs them for real.
import fc from 'fast-check';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { splitFlags } from '../../../src/core/kubelet/command-line.ts';
import { formatRules, wrapSetup, type WrapperRule } from '../../../src/core/kubelet/override.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { HOSTILE, profile, rendered } from '../../support/documents.ts';
import { run, scratch, writeFiles } from '../../support/run.ts';
import { sweep } from '../../support/sweep.ts';

const ECHO_ARGUMENTS = '#!/bin/sh\nfor word; do printf "%s\\0" "$word"; done\n';
const envOf = (root: string) => ({ NODETAILOR_ROOT: root, PATH: `${root}/bin:${process.env.PATH}` });
const read = (root: string, path: string) => readFileSync(`${root}/${path}`, 'utf8');

function wrap(root: string, args: string[]): string[] {
  const options = { env: envOf(root), cwd: root, encoding: 'utf8' } as const;
  return execFileSync('/bin/sh', [`${root}/etc/nodetailor/wrap.sh`, `${root}/bin/kubelet`, ...args], options)
    .split('\0')
    .slice(0, -1);
}

describe('wrap.sh', () => {
  const rootFor = (spec: object, files = {}) =>
    scratch({ ...rendered(profile(spec)), 'bin/kubelet': ECHO_ARGUMENTS, ...files });

  it('does what the model of it does, for any command line', () => {
    const at = startOf('test');
    const release = releaseOf(34);
    const rule = (action: WrapperRule['action'], flag: string, text?: string): WrapperRule => ({
      action,
      flag,
      text,
      at,
    });
    const rules = [
      rule('drop', 'max-pods'),
      rule('drop', 'v'),
      rule('drop', 'oom-score-adj'),
      rule('drop-switch', 'fail-swap-on'),
      rule('extend', 'eviction-hard', 'memory.available<1Gi'),
      rule('join', 'register-with-taints', 'a.io/b:NoSchedule'),
      rule('join', 'register-with-taints', 'c=d:NoExecute'),
      rule('add', 'root-dir', ` ${HOSTILE} `),
    ];
    const pieces = [
      ['--max-pods=1'],
      ['--max-pods', '2'],
      ['--max_pods=3'],
      ['-v', '4'],
      ['-v5'],
      ['-v=6'],
      ['--v=7'],
      ['--vmodule=a=1'],
      ['--oom-score-adj', '-900'],
      ['--fail-swap-on'],
      ['--fail-swap-on=false'],
      ['--register-node'],
      ['--node-ip', ''],
      ['--eviction-hard=nodefs.available<5%'],
      ['--eviction_hard', ''],
      ['--provider-id', HOSTILE],
      [`--cert-dir=a\n${HOSTILE}`],
      ['--register-with-taints=x=y:NoSchedule'],
      ['--register-with-taints', 'a.io/b=1:NoSchedule'],
      ['--register-with-taints='],
    ];
    const root = rootFor({ kubelet: { flags: { 'root-dir': '/a' } } });
    const uses = (words: string[]) =>
      splitFlags(
        words.map((text) => ({ text, at })),
        release,
      );
    const plain = (flags: readonly { name: string; text?: string }[]) => flags.map(({ name, text }) => [name, text]);

    fc.assert(
      fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 8 }), fc.subarray(rules), (line, chosen) => {
        writeFiles(root, { 'etc/nodetailor/flags': formatRules(chosen) });
        const expected = wrapSetup({ flags: uses(line.flat()) }, { dropIn: undefined, rules: chosen }).flags;
        expect(plain(uses(wrap(root, line.flat())))).toEqual(plain(expected));
      }),
      { seed: 1, numRuns: sweep(20, 150) },
    );
    expect(existsSync(`${root}/ran`)).toBe(false);
  });

  it('passes on untouched any words that no rule names', () => {
    const root = rootFor({ kubelet: { flags: { 'root-dir': '/a' } } });
    const pieces = [...' \t\n"\'\\*?[]$`;%=_é'.split(''), '-', '--', '-v', '-n', '$(touch ran)', 'drop', 'a'];
    const word = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 5 });
    const property = fc.property(fc.array(word, { maxLength: 12 }), (words) => {
      expect(wrap(root, words)).toEqual([...words, '--root-dir=/a']);
    });
    const long = [`--a=${'*'.repeat(5000)}`, ...Array.from({ length: 300 }, (_, index) => `--b${index}`)];
    fc.assert(property, { seed: 1, numRuns: sweep(8, 40), examples: [[long]] });
    expect(existsSync(`${root}/ran`)).toBe(false);
  });

  it("shows the image's drop-ins before ours, without writing to their folder", () => {
    const root = rootFor(
      { kubelet: { config: { maxPods: 5 } } },
      { 'theirs/zzz.conf': 'theirs', 'theirs/sub/a.conf': 'nested' },
    );
    expect(wrap(root, ['--config-dir', `${root}/theirs`])).toEqual([`--config-dir=${root}/run/nodetailor/conf.d`]);
    expect(readdirSync(`${root}/run/nodetailor/conf.d`)).toEqual(['image', 'zz-nodetailor.conf']);
    expect(read(root, 'run/nodetailor/conf.d/image/sub/a.conf')).toBe('nested');
    expect(readdirSync(`${root}/theirs`)).toEqual(['sub', 'zzz.conf']);
  });
});

describe('refresh.sh', () => {
  const SYSTEMCTL = `#!/bin/sh
case "$*" in
  *FragmentPath*) echo "$NODETAILOR_ROOT/unit" ;;
  *DropInPaths*) echo "$NODETAILOR_ROOT/drop-in $NODETAILOR_ROOT/run/systemd/system/kubelet.service.d/zz-nodetailor-exec.conf" ;;
  *) echo "$*" >>"$NODETAILOR_ROOT/calls" ;;
esac
`;
  const rootFor = (unit: string, dropIn = '') =>
    scratch({
      ...rendered(profile({ kubelet: { config: { maxPods: 5 } } })),
      'bin/systemctl': SYSTEMCTL,
      'bin/systemd-run': SYSTEMCTL,
      unit,
      'drop-in': dropIn,
    });
  const refresh = (root: string) => run('/bin/sh', [`${root}/etc/nodetailor/refresh.sh`], { env: envOf(root) });
  const EXEC = 'run/systemd/system/kubelet.service.d/zz-nodetailor-exec.conf';
  const command = (root: string) => /wrap\.sh (.*)/.exec(read(root, EXEC))![1];

  it.each([
    ['[Service]\nExecStart=/bin/kubelet $A "b c" 100%%', '', '/bin/kubelet $A "b c" 100%%'],
    ['[Service]\r\nExecStart = /bin/kubelet \\\r\n# note\r\n--a\r\n', '', '/bin/kubelet  --a'],
    [
      '[Service]\nExecStart=/bin/kubelet',
      '[Service]\nExecStart=\nExecStart=/opt/kubelet --b\n[X]\nExecStart=/no',
      '/opt/kubelet --b',
    ],
    ['[Service]\nExecStart=/bin/kubelet --a \\\n\n[Install]\nWantedBy=x', '', '/bin/kubelet --a'],
  ])('copies the command of %j', async (unit, dropIn, expected) => {
    const root = rootFor(unit, dropIn);
    expect((await refresh(root)).status).toBe(0);
    expect(command(root)).toBe(expected);
  });

  it('reloads systemd only when the command has changed', async () => {
    const root = rootFor('[Service]\nExecStart=/bin/kubelet');
    await refresh(root);
    await refresh(root);
    expect(read(root, 'calls')).toBe('daemon-reload\n');
    writeFiles(root, { unit: '[Service]\nExecStart=/bin/kubelet --new' });
    await refresh(root);
    expect(command(root)).toBe('/bin/kubelet --new');
  });

  const execStart = (root: string) =>
    /ExecStart=(.+)/.exec(read(root, EXEC))![1]!.replace(`/bin/sh ${root}/run/nodetailor/wrap.sh`, 'WRAP');

  it.each([
    ['-/bin/kubelet  --a', '-WRAP /bin/kubelet  --a'],
    ['@-/bin/kubelet name --a', '-WRAP /bin/kubelet --a'],
    ["/bin/sh -c 'kubelet $A'", "/bin/sh -c 'WRAP kubelet $A'"],
    [
      '/bin/bash -ec "mkdir /a/kubelet && exec /opt/kubelet --b"',
      '/bin/bash -ec "mkdir /a/kubelet && exec WRAP /opt/kubelet --b"',
    ],
    [
      '/usr/bin/env A=/kubelet /bin/kubelet --root-dir /a/kubelet',
      '/usr/bin/env A=/kubelet WRAP /bin/kubelet --root-dir /a/kubelet',
    ],
  ])('finds the kubelet in %s', async (line, expected) => {
    const root = rootFor(`[Service]\nExecStart=${line}`);
    expect((await refresh(root)).status).toBe(0);
    expect(execStart(root)).toBe(expected);
  });

  it('says so if the kubelet is out of reach, and holds one that would run unprotected', async () => {
    const root = rootFor('[Service]\nExecStart=/opt/start.sh --manifest-url=https://me:MARK@a.test');
    const { status, stderr } = await refresh(root);
    expect(status).toEqual(1);
    expect(stderr.includes('MARK')).toEqual(false);
    expect(existsSync(`${root}/${EXEC}`)).toEqual(false);
    expect(read(root, 'run/nodetailor/set-aside')).toContain('cannot reach it');
    writeFiles(root, rendered(profile({ kubelet: { config: { readOnlyPort: 0 } } })));
    expect((await refresh(root)).stderr).toContain('stays down');
    expect(execStart(root)).toBe('/bin/false');
  });

  it('leaves a failed unit for as long as the kubelet is out of reach', async () => {
    const root = rootFor('[Service]\nExecStart=/opt/start.sh');
    await refresh(root);
    expect(read(root, 'calls')).toMatch(/--unit=nodetailor-not-applied.service .* \/bin\/false\n$/);
    writeFiles(root, { unit: '[Service]\nExecStart=/bin/kubelet' });
    await refresh(root);
    expect(read(root, 'calls')).toContain('reset-failed nodetailor-not-applied.service');
  });

  it('keeps a copy of a login for root', async () => {
    const root = rootFor('[Service]\nExecStart=/bin/kubelet --manifest-url=https://me:MARK@a.test');
    await refresh(root);
    expect(statSync(`${root}/${EXEC}`).mode & 0o777).toBe(0o600);
  });
});

describe('the scripts of a new kubelet service', () => {
  const logging = (name: string, rest = '') => `#!/bin/sh\necho "${name} $*" >>"$NODETAILOR_ROOT/calls"\n${rest}\n`;
  const start = async (script: string, args: string[], files: Record<string, string>, bootstrap = {}) => {
    const root = scratch({ ...rendered(profile({ bootstrap })), ...files });
    return { root, ...(await run('/bin/bash', [`${root}/${script}`, ...args], { env: envOf(root) })) };
  };

  it('removes only swap from fstab, and keeps the first copy', async () => {
    const kept = '# swap is here\n/dev/a /mnt/swap ext4 defaults 0 0\n';
    const { root } = await start('opt/disable-swap.sh', [], {
      'etc/fstab': `${kept}/swapfile none swap sw 0 0\n`,
      'etc/fstab.orig': 'first',
      'bin/swapoff': logging('swapoff'),
    });
    expect(read(root, 'etc/fstab')).toEqual(kept);
    expect(read(root, 'etc/fstab.orig')).toEqual('first');
    expect(read(root, 'calls')).toEqual('swapoff -a\n');
  });

  it.each([
    ['IPv4', true, '10.0.0.5'],
    ['IPv6', true, 'fd00::5'],
    ['IPv6+IPv4', true, 'fd00::5,10.0.0.5'],
    ['IPv4+IPv6', false, undefined],
  ])('finds the %s address (IPv6 route: %s)', async (ipFamily, hasIpv6, address) => {
    const ip = `#!/bin/sh\ncase $2 in -4) echo "1.0.0.0 dev a src 10.0.0.5 uid 0" ;; *) ${hasIpv6} && echo "1:: from :: dev a src fd00::5 metric 1" ;; esac\n`;
    const { root, status } = await start('opt/bin/setup_net_env.sh', [], { 'bin/ip': ip }, { ipFamily });
    expect(status).toBe(address ? 0 : 1);
    if (address) expect(read(root, 'etc/kubernetes/nodeip.conf')).toContain(`KUBELET_NODE_IP=${address}\n`);
  });

  // The fake `sleep` ends the monitor at the pause that follows a kill.
  const fakes = {
    'bin/sleep': logging('sleep', '[ "$(grep -c kill "$NODETAILOR_ROOT/calls")" = 0 ] || kill $PPID'),
    'bin/systemctl': logging('systemctl'),
    'bin/journalctl': '#!/bin/sh\necho "write: use of closed network connection"\n',
    'bin/crictl': '#!/bin/sh\nexit 1\n',
  };
  it.each([
    ['kubelet', 'sleep 120|systemctl kill kubelet.service|sleep 60'],
    [
      'container-runtime',
      'sleep 2|sleep 4|sleep 8|sleep 16|systemctl kill --kill-who=main containerd.service|sleep 120',
    ],
  ])('kills an unhealthy %s', async (component, calls) => {
    const { root } = await start('opt/bin/health-monitor.sh', [component], fakes);
    expect(read(root, 'calls').trim().split('\n')).toEqual(calls.split('|'));
  });
});
