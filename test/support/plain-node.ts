// A fake node whose files are a map, with a containerd. It takes a change by writing the change's files there.
import type { Entry, HostFacts, RunningContainerd } from '../../src/core/change/facts.ts';
import { emptyState } from '../../src/core/change/host-state.ts';
import type { Transaction } from '../../src/core/change/steps.ts';
import { entriesOf, viewOf } from '../../src/core/inspect/containerd.ts';
import { reportOf } from '../../src/core/rollout/report/report.ts';
import { discover } from '../../src/host/discover.ts';
import { fakeHostWith } from './survey.ts';

export const MAIN = '/etc/containerd/config.toml';
export const MIRROR = { registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com' }] }] };
export const cri = (table: string, lines: string) => `[plugins."io.containerd.grpc.v1.cri"${table}]\n${lines}\n`;
export const handler = (name: string, type = 'io.containerd.runc.v2') =>
  cri(`.containerd.runtimes.${name}`, `runtime_type = "${type}"`);
export const keys = (text: string) => ({ containerd: { config: `version = 2\n${text}` } });

const { machine, kubelet } = discover(fakeHostWith(['--cgroup-driver=systemd']).host);

export interface Start extends Partial<RunningContainerd> {
  /** The main file, after its version. */
  text?: string;
  files?: Record<string, string>;
  folders?: string[];
  killsContainers?: string;
}

export class PlainNode {
  state = emptyState();
  private readonly entries: Map<string, Entry | undefined>;
  private daemon: RunningContainerd;
  private readonly killsContainers: string | undefined;

  constructor({ text = '', files = {}, folders = [], killsContainers, ...daemon }: Start) {
    this.entries = new Map(entriesOf({ [MAIN]: `version = 2\n${text}`, ...files }));
    for (const path of folders) this.entries.set(path, { kind: 'folder' });
    this.daemon = { version: '1.7.24', configFile: MAIN, unit: 'containerd.service', changedSinceStart: [], ...daemon };
    this.killsContainers = killsContainers;
  }

  facts(): HostFacts {
    const { killsContainers } = this;
    return {
      machine,
      kubelet,
      state: this.state,
      kernelArguments: [],
      ...viewOf(this.entries),
      services: {
        inputsOf: (unit) => ({ names: [unit], patterns: unit === this.daemon.unit ? [MAIN] : [], killsContainers }),
      },
      sysctl: () => undefined,
      unit: () => ({ enabled: true, active: true }),
      isModuleLoaded: () => true,
      supply: () => undefined,
      podMemory: () => 0n,
      containerd: () => this.daemon,
    };
  }

  report() {
    return JSON.parse(JSON.stringify(reportOf(this.facts())));
  }

  commit(transaction: Transaction | undefined): void {
    if (!transaction) return;
    const before = new Map(this.entries);
    for (const { path, source } of transaction.files) {
      this.entries.set(path, source && ('copyOf' in source ? before.get(source.copyOf) : { kind: 'file', ...source }));
    }
    this.state = transaction.state;
    if (transaction.restartsRuntime.length === 0) return;
    this.daemon = { ...this.daemon, changedSinceStart: [], startedWith: undefined, reported: undefined };
  }

  /** Another program replaces the main file, and restarts containerd. */
  rewrite(content: string): void {
    this.entries.set(MAIN, { kind: 'file', content, mode: 0o644 });
  }
}
