// What `check` says of units and sysctls, beside what the real systemd and real kernels say.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { formOf } from '../../src/core/check/content/sysctl-names.ts';
import { knownSysctls, whyDropped } from '../../src/core/check/content/sysctl-table.ts';
import { misfitOf } from '../../src/core/check/content/sysctl-values.ts';
import { keysOf } from '../../src/core/check/content/unit-keys.ts';
import { normaliseSysctl } from '../../src/core/values/names.ts';
import { check } from '../../src/index.ts';
import { profile } from '../support/documents.ts';
import { output, run, scratch } from '../support/run.ts';
import { verdictsOn, withFile } from '../support/verdicts.ts';
import { describeInFull, describeReal, FULL } from './support/judges.ts';
import { bootAndProbe } from './support/vm.ts';

const choices = (text: string) => text.split(' | ');
const TIMES = '30 | 5s | 1min 30s | 1.5h | 2 weeks | 100ms | infinity | 5x | 5 mins | -1 | 1m30 | 5S | 10s # a';
const COMMANDS = `/bin/true | true | -/bin/true | +/bin/echo "a b" | /bin/echo 'a | bin/true | -bin/true | /bin/ | /bin/true ; /bin/true | /bin/echo \\; | /bin/date +%F | /bin/date +%%F %n | @/bin/true | "/bin/echo" a"b c" | `;
const LINES: Record<string, Record<string, string>> = {
  Unit: {
    After: 'network.target | a.service b.socket | docker | a.service,b.service | a@%i.service # b',
    StartLimitIntervalSec: TIMES,
    DefaultDependencies: 'no | False | 0 | nope',
    SuccessAction: 'none | reboot',
    Descripton: 'a',
    Restart: 'always',
    'X-Own': '1',
  },
  Service: {
    ExecStart: COMMANDS,
    ExecStop: COMMANDS,
    Type: 'simple | oneshot | oneshot | notify | dbus | Simple | one-shot',
    Restart: 'always | on-failure | on-success | yes | always ; a',
    RemainAfterExit: 'yes | TRUE | no | enabled',
    RestartSec: TIMES,
    TimeoutStopSec: TIMES,
    LimitNOFILE: '1048576 | infinity | 1024:4096 | unlimited | 1M | -1',
    LimitMEMLOCK: '64M | infinity | 1K:2M | 64Mi | 64MB',
    MemoryMax: '1G | 1.5G | 50% | infinity | 1Gi | 1g | 1024',
    TasksMax: '100 | infinity | 10% | unlimited',
    CPUQuota: '50% | 150% | 50 | 0.5',
    Nice: '-20 | 19 | 20 | low',
    OOMScoreAdjust: '-999 | +5 | -1001',
    KillMode: 'process | mixed | group',
    StandardOutput: 'journal | append:/a | journal+console | stdout | file:a',
    Environment: 'A=b | "A=b c" D=e | A=b c | A="b c" | A = b | 1A=b | "A=b',
    EnvironmentFile: '/a | -/a | a',
    WorkingDirectory: '/ | ~ | -/a | a | -a',
    DynamicUser: 'no | maybe',
    StartLimitIntervalSec: '0',
    StartLimitBurst: '5 | five',
    execstart: '/bin/true',
    WantedBy: 'multi-user.target',
  },
  Timer: { OnCalendar: 'daily', OnBootSec: '5min | 1h', Persistent: 'yes | sure' },
  Socket: { ListenStream: '8080 | /run/a', Accept: 'no | never', Listen: '80' },
  Path: { PathExists: '/a', MakeDirectory: 'yes', PathExist: '/a' },
  Mount: { What: 'tmpfs', Where: '/mnt/NAME | /mnt/NAME/ | /mnt-NAME | /NAME', Type: 'tmpfs' },
  Install: { WantedBy: 'multi-user.target', Wantedby: 'a.target', After: 'a.service' },
};

function linesOf(section: string) {
  const lines = Object.entries(LINES[section]!).map(([key, values]) =>
    fc.constantFrom(...choices(values).map((value) => `${key}=${value}`)),
  );
  return fc.array(fc.oneof(...lines), { maxLength: 3 });
}

const units = fc
  .constantFrom('Service', 'Service', 'Service', 'Service', 'Service', 'Timer', 'Socket', 'Path', 'Mount')
  .chain((section) => {
    const start =
      section === 'Service' ? fc.constantFrom(['ExecStart=/bin/true'], ['ExecStart=/bin/true'], []) : fc.constant([]);
    const header = fc.oneof({ weight: 20, arbitrary: fc.constant(section) }, fc.constant(section.toLowerCase()));
    return fc
      .tuple(linesOf('Unit'), header, start, linesOf(section), linesOf('Install'))
      .map(([unit, name, first, own, install]) => ({
        type: section.toLowerCase(),
        text: ['[Unit]', ...unit, `[${name}]`, ...first, ...own, '[Install]', ...install, ''].join('\n'),
      }));
  });

describeReal('the verdicts on units', 'tools', () => {
  it('know each key of the real systemd, in its section', async () => {
    const sections = (await output('/lib/systemd/systemd', ['--dump-configuration-items'])).split(/^\[/m).slice(1);
    const keys = sections.flatMap((text) =>
      text.match(/^\w+(?==)/gm)!.map((key) => [text.slice(0, text.indexOf(']')), key]),
    );
    expect(keys.length).toBeGreaterThan(1000);
    expect(keys.filter(([section, key]) => section !== 'Scope' && !keysOf(section!).has(key!))).toEqual([]);
  });

  it('are those of systemd-analyze verify: which units it refuses, and which lines it ignores', async () => {
    const samples = fc.sample(units, { seed: 14, numRuns: FULL ? 2000 : 200 }).map(({ type, text }, index) => ({
      name: `mnt-u${index}.${type}`,
      text: text.replaceAll('NAME', `u${index}`),
    }));
    const cwd = scratch(Object.fromEntries(samples.map(({ name, text }) => [name, text])));
    const { stderr } = await run('systemd-analyze', ['verify', '--man=no', ...samples.map(({ name }) => `./${name}`)], {
      cwd,
    });
    const said = stderr.split('\n');

    let refusals = 0;
    const differences = samples.flatMap(({ name, text }) => {
      const about = said.filter((line) => line.includes(name));
      const isRefused = about.some((line) => /bad unit file setting|failed to load/.test(line));
      const lines = new Set(about.flatMap((line) => /\.\w+:(\d+): /.exec(line)?.[1] ?? []));
      const { diagnostics } = check(JSON.stringify(profile({ units: [{ name, content: text }] })));
      const ours = new Set(diagnostics.flatMap(({ message }) => /, line (\d+): /.exec(message)?.[1] ?? []));
      if (isRefused) refusals++;
      // systemd stops reading at a fatal line.
      const sameLines = isRefused || [...lines].sort().join() === [...ours].sort().join();
      const agrees = sameLines && diagnostics.some(({ severity }) => severity === 'error') === isRefused;
      return agrees ? [] : [{ text, about, ours: diagnostics.map(({ message }) => message) }];
    });
    expect(differences.slice(0, 10)).toEqual([]);
    expect(refusals / samples.length).toSatisfy((share: number) => share > 0.2 && share < 0.8);
  });

  it("find nothing in this machine's own units and sysctl files", () => {
    const paths = ['/lib/systemd/system', '/lib/sysctl.d']
      .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
      .filter((entry) => entry.isFile())
      .map((entry) => `${entry.parentPath}/${entry.name}`);
    expect(paths.length).toBeGreaterThan(100);
    const faulty = paths.map((path) => [path, verdictsOn(withFile(path, readFileSync(path, 'utf8')))] as const);
    expect(faulty.filter(([, verdicts]) => verdicts.length > 0)).toEqual([]);
  });
});

/** Reads the values of the kernel that the tests run on, and writes none. */
function currentSysctls(): [name: string, value: string][] {
  return readdirSync('/proc/sys', { recursive: true, encoding: 'utf8' }).flatMap((path): [string, string][] => {
    const [name, file] = [normaliseSysctl(path), `/proc/sys/${path}`];
    const isReadable = existsSync(file) && statSync(file).isFile() && (statSync(file).mode & 0o600) === 0o600;
    return isReadable && (formOf(name) ?? 'text') !== 'text' ? [[name, readFileSync(file, 'utf8').trim()]] : [];
  });
}

describeReal('the verdicts on sysctls', 'tools', () => {
  it("take each value that this machine's kernel has", () => {
    const current = currentSysctls();
    expect(current.length).toBeGreaterThan(200);
    expect(current.filter(([name, value]) => misfitOf(formOf(name)!, value) || whyDropped(name))).toEqual([]);
  });
});

const WRONG_VALUES: Record<string, string[]> = {
  portRange: ['60000 40000', '40000 65536', '0 40000'],
  portList: ['32767-30000', '65536'],
  groupRange: ['-1 5'],
  buffers: ['4096,87380,16777216', '4k 87380 16M'],
};

function wrongValues(form: string): string[] {
  const [, low, high] = /^(-?\d+)\.\.(\d*)$/.exec(form) ?? [];
  const outside =
    low === undefined ? (WRONG_VALUES[form] ?? []) : [BigInt(low) - 1n, ...(high ? [BigInt(high) + 1n] : [])];
  return [...outside.map(String), 'true', '16M'].filter(
    (value) => misfitOf(form, value) && !misfitOf(form, value)?.isAccepted,
  );
}

describeInFull('a booted kernel', 'tools', () => {
  it('stores none of the values that check refuses', async () => {
    const attempts = [...knownSysctls()].flatMap(([folder, keys]) =>
      [...keys].flatMap(([key, form]) =>
        wrongValues(form).map((value) => `${folder.replace('*', 'default').replaceAll('.', '/')}/${key} ${value}\n`),
      ),
    );
    const script = `modprobe -a br_netfilter nf_conntrack
while read -r key value; do
  [ -e "/proc/sys/$key" ] || continue
  if echo "$value" 2>/dev/null >"/proc/sys/$key" && [ "$(xargs <"/proc/sys/$key")" = "$value" ]; then echo "stored $key $value"; else echo refused; fi
done </attempts >/answers`;
    const job = scratch({ 'root/attempts': `vm/swappiness 33\n${attempts.join('')}` });
    const seen = await bootAndProbe(job, {
      run: script,
      stored: 'grep stored /answers',
      refused: 'grep -c refused /answers',
      kernel: 'uname -r',
    });
    console.log(`Linux ${seen.kernel} refused ${seen.refused} values`);
    expect(seen.stored).toBe('stored vm/swappiness 33');
    expect(Number(seen.refused)).toBeGreaterThan(800);
  });
});
