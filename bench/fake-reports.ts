// The benchmark's profile, and what a fake agent reports about it. The content is invented, in a real report's size.
import { releaseOf } from '../src/core/kubelet/release.ts';
import type { NodePlan } from '../src/core/rollout/node-state.ts';
import type { JsonObject } from '../src/core/values/json.ts';

export const KUBELET_CONFIG = releaseOf(34).defaults;

const numbers = (count: number): number[] => Array.from({ length: count }, (_, n) => n);
const SYSCTLS = numbers(10).map((n) => `net.ipv4.conf.eth${n}.rp_filter`);
const FILES = numbers(5).map((n) => `/etc/example/settings-${n}.conf`);

export const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** It opened this hour and lasts six, so that the controller works with a real window and never waits for it. */
function openWindow(): { start: string; end: string; timeZone: string } {
  const timeZone = 'Europe/Berlin';
  const hour = Number(new Date().toLocaleString('en-GB', { timeZone, hour: 'numeric', hourCycle: 'h23' }));
  const at = (hours: number): string => `${String(hours % 24).padStart(2, '0')}:00`;
  return { start: at(hour), end: at(hour + 6), timeZone };
}

export const PROFILE = {
  apiVersion: 'nodetailor.dev/v1alpha1',
  kind: 'NodeProfile',
  metadata: { name: 'fake' },
  spec: {
    nodeSelector: { matchLabels: { pool: 'fake' } },
    kubelet: { config: { maxPods: 60 }, reserve: 'gke' },
    sysctls: Object.fromEntries(SYSCTLS.map((name) => [name, '2'])),
    files: FILES.map((path) => ({ path, content: 'enabled = true\n' })),
    rollout: { soak: '0s', topologyKey: ZONE_LABEL, windows: [openWindow()] },
  },
};

const SUBJECTS = [
  { kind: 'setting', name: 'maxPods' },
  ...SYSCTLS.map((name) => ({ kind: 'sysctl', name })),
  ...FILES.map((name) => ({ kind: 'file', name })),
];

/** Each line names the node, so that no two nodes' plans are alike. */
export function pendingPlan(node: string, hash: string): NodePlan {
  const summary = SUBJECTS.map(({ kind, name }) => `${kind} ${name}: the value of ${node} -> the profile's`);
  return { ...finishedPlan(hash), hasWork: true, changesHost: true, cost: 'restart', summary, subjects: SUBJECTS };
}

export function finishedPlan(hash: string): NodePlan {
  const nothing = { summary: [], subjects: [], drainReasons: [], diagnostics: [] };
  return { hash, hasWork: false, changesHost: false, cost: 'none', ...nothing };
}

export function fakeReport(node: string): JsonObject {
  const containerdKeys = numbers(200).map((n) => [`containerd_key_${n}`, 'its default']);
  return {
    kubelet: {
      files: { '/var/lib/kubelet/config.yaml': JSON.stringify(KUBELET_CONFIG) },
      base: { flags: numbers(10).map((n) => ({ name: `flag-${n}`, text: node, file: '/etc/default/kubelet' })) },
    },
    runningContainerd: JSON.stringify(Object.fromEntries(containerdKeys)),
    host: {
      sysctls: Object.fromEntries(SYSCTLS.map((name) => [name, { value: '2', written: '2', original: '0' }])),
      files: Object.fromEntries(FILES.map((path) => [path, { state: 'written', digest: '0'.repeat(12), mode: 0o644 }])),
    },
    values: SUBJECTS.map(({ name }) => ({
      setting: name,
      value: `sha256:${'0'.repeat(64)}`,
      original: `the value of ${node}`,
      changedAt: '2020-01-01T00:00:00Z',
    })),
  };
}
