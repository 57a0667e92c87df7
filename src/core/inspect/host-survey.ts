// The sysctls and files that `inspect` asks a probe for, so that nodes with and without a profile can be compared.
import * as z from 'zod';
import type { HostFacts } from '../change/facts.ts';
import { shownSysctl } from '../profile/shown-value.ts';
import { publicDigest } from '../rollout/report/host-report.ts';
import type { Claims } from './applied.ts';

/** Often set by hand, and not sized by the kernel to the machine's memory, which would make like nodes differ. */
const COMMON_SYSCTLS = [
  'fs.aio-max-nr',
  'fs.inotify.max_user_instances',
  'fs.nr_open',
  'kernel.dmesg_restrict',
  'kernel.kptr_restrict',
  'kernel.numa_balancing',
  'kernel.panic',
  'kernel.panic_on_oops',
  'kernel.perf_event_paranoid',
  'kernel.pid_max',
  'kernel.shmmax',
  'kernel.unprivileged_bpf_disabled',
  'net.bridge.bridge-nf-call-iptables',
  'net.core.netdev_max_backlog',
  'net.core.rmem_max',
  'net.core.somaxconn',
  'net.core.wmem_max',
  'net.ipv4.conf.all.rp_filter',
  'net.ipv4.ip_forward',
  'net.ipv4.ip_local_port_range',
  'net.ipv4.neigh.default.gc_thresh3',
  'net.ipv4.tcp_congestion_control',
  'net.ipv4.tcp_fin_timeout',
  'net.ipv4.tcp_keepalive_time',
  'net.ipv4.tcp_tw_reuse',
  'net.ipv6.conf.all.disable_ipv6',
  'net.ipv6.conf.all.forwarding',
  'vm.dirty_background_ratio',
  'vm.dirty_ratio',
  'vm.max_map_count',
  'vm.nr_hugepages',
  'vm.overcommit_memory',
  'vm.panic_on_oom',
  'vm.swappiness',
  'vm.zone_reclaim_mode',
];
/** The questions travel in one variable, which Linux limits to 128 KiB. What does not fit stays unknown. */
const MOST_BYTES_OF_NAMES = 30_000;

export interface Questions {
  sysctls: string[];
  files: string[];
  /** Paths that a Secret fills, or that are private, on some node. Another node's file there may hold the same, so it gets no digest. */
  secretFiles: string[];
}

export const hostSurveySchema = z.object({
  /** Null if the kernel has no such key. */
  sysctls: z.record(z.string(), z.string().nullable()),
  /** Null if nothing is there. */
  files: z.record(z.string(), z.object({ digest: z.string().optional(), mode: z.int().optional() }).nullable()),
});

export type HostSurvey = z.infer<typeof hostSurveySchema>;

/** For the claims of the nodes that are inspected. `secretPaths` are those of any stored revision. */
export function questionsFor(allClaims: Iterable<Claims>, secretPaths: readonly string[]): Questions {
  const [sysctls, files, secret] = [new Set(COMMON_SYSCTLS), new Set<string>(), new Set(secretPaths)];
  for (const claims of allClaims) {
    for (const name of claims.sysctls.keys()) sysctls.add(name);
    for (const [path, { value }] of claims.files) {
      files.add(path);
      if (value.isSecret) secret.add(path);
    }
  }
  return {
    sysctls: thoseThatFit([...sysctls]),
    files: thoseThatFit([...files].filter((path) => !secret.has(path))),
    secretFiles: thoseThatFit([...files].filter((path) => secret.has(path))),
  };
}

function thoseThatFit(names: readonly string[]): string[] {
  let bytes = 0;
  return names.filter((name) => {
    bytes += new TextEncoder().encode(JSON.stringify(name)).length;
    return bytes <= MOST_BYTES_OF_NAMES;
  });
}

export function surveyHost(facts: HostFacts, { sysctls, files, secretFiles }: Questions): HostSurvey {
  const survey: HostSurvey = { sysctls: {}, files: {} };
  for (const name of sysctls) {
    const value = facts.sysctl(name);
    survey.sysctls[name] = value === undefined ? null : shownSysctl(name, value);
  }
  for (const path of [...files, ...secretFiles]) {
    const entry = facts.entry(path);
    // Also what a path in a folder that the probe may not enter looks like.
    if (entry?.kind === 'special') continue;
    const isSecret = secretFiles.includes(path) || facts.state.files[path]?.isSecret;
    survey.files[path] = entry ? { digest: isSecret ? undefined : publicDigest(path, entry), mode: entry.mode } : null;
  }
  return survey;
}
