// A fake host: a folder, a fake systemd and a fake API server. It is for fault injection; test/real is the judge.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { locatedAt } from '../../../src/core/formats/located.ts';
import { layerConfig } from '../../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { inWords } from '../../../src/core/change/describe-change.ts';
import type { Observation } from '../../../src/core/change/facts.ts';
import { SOLE_ACTOR } from '../../../src/core/change/owners.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { reconcile, type ApplyRequest, type Plan } from '../../../src/host/engine.ts';
import { Host } from '../../../src/host/host.ts';
import { discoverKubelet } from '../../../src/host/kubelet.ts';
import type { NodeObserver } from '../../../src/host/trial.ts';
import { scratch } from '../run.ts';
import { FakeRuntime } from './runtime.ts';
import faulty from './faulty.sh';
import systemctl from './systemctl.sh';
import systemdRun from './systemd-run.sh';

export const KUBELET_FILE = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n';
const KUBELET = `#!/bin/sh\n[ "$1" != --version ] || exec echo Kubernetes v1.34.3\nprintf '%s\\0' kubelet "$@"\n`;
const FILES = {
  'bin/systemctl': systemctl,
  'bin/systemd-run': systemdRun,
  'bin/kubelet': KUBELET,
  'bin/journalctl': `#!/bin/sh\n[ "$1" = --sync ] || printf '%s\\n' Starting '"command failed" err="a fatal value"' Done\n`,
  'bin/modprobe': '#!/bin/sh\n/bin/mkdir -p "$NODETAILOR_ROOT/sys/module/$2"\n',
  'bin/systemd-analyze':
    '#!/bin/sh\n[ "$1" != verify ] || find "$NODETAILOR_ROOT/etc" -type f -exec sed -n "s/^#says //p" {} + >&2\n',
  'bin/sync': '#!/bin/sh\n',
  ...Object.fromEntries(['cp', 'ln', 'mkdir', 'mv', 'rm', 'systemctl'].map((name) => [`faulty/${name}`, faulty])),
  'fake/calls': '0\n',
  'fake/launcher': '/usr/bin/kubelet',
  'fake/units/.keep': '',
  'etc/systemd/system/multi-user.target.wants/.keep': '',
  'run/systemd/system/.keep': '',
  'var/lib/kubelet/config.yaml': KUBELET_FILE,
  'var/lib/kubelet/cpu_manager_state': 'as found',
  'proc/meminfo': 'MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n',
  'proc/cmdline': 'root=/dev/vda',
  'proc/sys/vm/swappiness': '60\n',
  [`proc/${process.pid}/cmdline`]: '',
  'sys/devices/system/cpu/online': '0-3\n',
};

export const profileOf = (spec: object) => ({ name: 'test', spec: locatedAt(spec, startOf('test.yaml')) });

export class FakeHost {
  readonly env: NodeJS.ProcessEnv;
  readonly host: Host;
  readonly runtime = new FakeRuntime();
  readonly reported: string[] = [];
  readonly seen: Observation = {
    labels: {},
    allocatable: { cpu: '4', memory: '8092Mi' },
    isReady: true,
    pressures: [],
    pods: [],
  };
  readonly observer: NodeObserver = {
    observe: async () => structuredClone(this.seen),
    heartbeat: async () => Date.now(),
    isHealthy: async () => this.read('fake/pid') !== '0\n',
    isReachable: async () => true,
    readConfigz: async ({ config }) => config,
    testPod: async () => ({ result: 'works' }),
  };

  constructor(readonly root: string) {
    this.env = { PATH: `${root}/bin:/usr/bin:/bin`, NODETAILOR_ROOT: root, FAKE_PID: String(process.pid) };
    this.host = new Host(root, [], this.env);
  }

  static create(files: Record<string, string> = {}, flags = ['--config=/var/lib/kubelet/config.yaml']): FakeHost {
    const command = `${['kubelet', ...flags].join('\n')}\n`;
    const fake = new FakeHost(scratch({ ...FILES, 'fake/command': command, ...files }));
    fake.startKubelet();
    return fake;
  }

  copy(): FakeHost {
    const root = scratch();
    execFileSync('cp', ['-a', `${this.root}/.`, root]);
    return new FakeHost(root);
  }

  startKubelet(): void {
    const command = this.read('fake/command')!.replace(/^.*/, `${this.root}/bin/kubelet`);
    execFileSync('sh', ['-c', 'cat >fake/command; systemctl restart kubelet.service'], {
      env: this.env,
      cwd: this.root,
      input: command,
    });
  }

  read(path: string): string | undefined {
    return this.host.read(`/${path}`);
  }

  get starts(): number {
    return this.read('fake/kubelet-starts')!.split('\n').length - 1;
  }

  /** With no spec, a revert. */
  apply(spec: object | undefined, order: Partial<ApplyRequest> = {}) {
    const request: ApplyRequest = {
      actor: SOLE_ACTOR,
      profiles: () => (spec ? [profileOf(spec)] : []),
      stableForMs: 0,
      verifyTimeoutMs: 20_000,
      drain: 'impossible',
      mayChange: () => true,
      report: (line) => this.reported.push(line),
      ...order,
    };
    return this.runtime.serving(this.root, () => reconcile(this.host, this.observer, request));
  }

  /** Also returns what the plan showed. */
  async applyWithPlan(spec: object | undefined, order: Partial<ApplyRequest> = {}) {
    const plans: Plan[] = [];
    const outcome = await this.apply(spec, { ...order, mayChange: (plan) => plans.push(plan) > 0 });
    const { items, cost } = plans[0].assessment;
    return { outcome, summary: items.map(inWords), cost };
  }

  /** What the running kubelet was started with. */
  kubeletConfig(): Record<string, unknown> {
    const { running, version } = discoverKubelet(this.host);
    return layerConfig(running, releaseOf(version)).config;
  }

  /** The content of each copy that the host has kept. */
  copies(): string[] {
    const folder = `${this.root}/var/lib/nodetailor/copies`;
    const entries = existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
    return entries
      .filter((each) => each.isFile())
      .map((each) => readFileSync(`${each.parentPath}/${each.name}`, 'utf8'));
  }

  /** Runs shell text in a process group of its own, with `restore` standing for the script. */
  async shell(text: string, env: NodeJS.ProcessEnv = {}): Promise<void> {
    const script = `restore() { sh "$NODETAILOR_ROOT/var/lib/nodetailor/restore.sh" "$@"; }\n${text}`;
    await once(
      spawn('sh', ['-c', script], { env: { ...this.env, ...env }, cwd: this.root, detached: true, stdio: 'ignore' }),
      'exit',
    );
  }

  /** All that makes the node what it is: files with their modes, units, sysctls and the kubelet's command line. */
  snapshot(): Record<string, string> {
    const folders = ['etc', 'var/lib', 'fake/units', 'proc'];
    const paths = folders.flatMap((folder) =>
      readdirSync(`${this.root}/${folder}`, { recursive: true, encoding: 'utf8' }).map((name) => `${folder}/${name}`),
    );
    const isOwnWorkings = (path: string) => /^var\/lib\/nodetailor(?!\/state\.json|\/originals\/.*\.conf$)/.test(path);
    const describe = (path: string) => {
      const stats = lstatSync(path);
      if (stats.isSymbolicLink()) return `-> ${readlinkSync(path)}`;
      return stats.isFile() ? `${stats.mode.toString(8)} ${readFileSync(path, 'utf8')}` : 'folder';
    };
    const entries = paths
      .filter((path) => !isOwnWorkings(path))
      .map((path) => [path, describe(`${this.root}/${path}`)]);
    return { ...Object.fromEntries(entries), kubelet: this.read('fake/pid') === '0\n' ? 'down' : 'running' };
  }
}
