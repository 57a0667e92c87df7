// What the kind of machine rules out: a read-only path, an /etc that a reboot empties, a kernel that others share.
import { CONFIG_FILE, KUBELET_DROP_IN } from '../ensure/host-layout.ts';
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import { diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { own, sortedEntries } from '../values/json.ts';
import { fewOf, listOf } from '../values/wording.ts';
import type { Edits } from './edits.ts';
import type { HostFacts } from './facts.ts';
import { kubeletChanges, staleCheckpoints } from './kubelet/kubelet-changes.ts';
import { describePool } from './kernel/page-pools.ts';
import type { Drain, Restart } from './pods/pod-safety.ts';
import { checkStaticPods, type PlatformVerdict } from './pods/static-pods.ts';
import { sysctlPath } from './steps.ts';
import { storageOf } from './files/storage.ts';

/** On a Node, with the value `allow`. */
const SHARED_KERNEL_LABEL = 'nodetailor.dev/shared-kernel';
/** Those of the network, IPC and UTS namespaces. */
const NAMESPACED_SYSCTL = /^(net[./]|fs[./]mqueue[./]|kernel[./](shm|msg|sem$|sem_|hostname$|domainname$))/;

/** For every change, whether or not it restarts the kubelet. */
export function checkPlatform(restart: Restart, edits: Edits, drain: Drain): PlatformVerdict {
  const staticPods = checkStaticPods(restart, edits, drain);
  const shared = sharedKernel(restart, edits);
  return {
    ...staticPods,
    diagnostics: [
      ...staticPods.diagnostics,
      ...checkpointsOutliveSettings(restart),
      ...shared,
      ...readOnlyFiles(restart.host, edits),
      ...(shared.length > 0 ? [] : readOnlySysctls(restart.host, edits)),
    ],
  };
}

/** After a reboot the kubelet would have the image's settings and our checkpoint, and exit before any pod could help. */
function checkpointsOutliveSettings({ host, changes, after, rootDir }: Restart): Diagnostic[] {
  const causes = changes.filter((change) => staleCheckpoints([change], rootDir).length > 0);
  const [first] = causes;
  const losesSettings = [CONFIG_FILE, KUBELET_DROP_IN].some((path) => storageOf(host, path).isVolatile);
  if (!first || !losesSettings || storageOf(host, `${rootDir}/cpu_manager_state`).isVolatile) return [];

  // The way back to the image's own settings is what makes such a node safe again.
  const release = releaseOf(host.machine.kubeletVersion);
  const asFound = layerConfig(host.kubelet.base, release);
  const wanted = { config: after, flags: asFound.flags, originOf: asFound.originOf.bind(asFound), diagnostics: [] };
  const differing = staleCheckpoints(kubeletChanges(asFound, wanted, release), rootDir);
  if (!staleCheckpoints(causes, rootDir).some((path) => differing.includes(path))) return [];

  const names = listOf(causes.map(({ name }) => name));
  const message = `This node loses /etc at a reboot, but keeps the kubelet's checkpoints in ${rootDir}. After a change to ${names}, the kubelet would not start at the next boot.`;
  const fix =
    "Set it in the node pool's own kubelet configuration. For GKE's node system configuration, use nodetailor render --to gke.";
  return [diagnose('volatile-etc', first.at, message, fix)];
}

/** Only what is new counts, so that a node keeps, and can give back, what it already has. */
function sharedKernel({ host, seen, pages = [] }: Restart, { state, modules }: Edits): Diagnostic[] {
  const container = host.platform?.container;
  if (container === undefined || own(seen.labels, SHARED_KERNEL_LABEL) === 'allow') return [];
  const sysctls = sortedEntries(state.sysctls)
    .filter(([name, { written }]) => written !== own(host.state.sysctls, name)?.written)
    .filter(([name]) => !NAMESPACED_SYSCTL.test(name))
    // Every kubelet sets these values anyway.
    .filter(([name, { written }]) => written !== own(KERNEL_DEFAULTS, name));
  const known = host.state.owners.flatMap((owner) => owner.modules);
  const parts = [
    ...sysctls.map(([name]) => `the sysctl ${name}`),
    ...modules.filter((name) => !known.includes(name)).map((name) => `the module ${name}`),
    ...pages.filter(({ before, after }) => after > before).map((total) => `the ${describePool(total)}`),
  ];
  if (parts.length === 0) return [];
  const message = `This node is a container (${container}), so ${fewOf(parts)} would change the machine that it runs on, and every other node there.`;
  const fix = `Set that on the machine itself, or allow it with: kubectl label node NODE ${SHARED_KERNEL_LABEL}=allow`;
  return [diagnose('shared-kernel', startOf('the node'), message, fix)];
}

function readOnlyFiles(host: HostFacts, { files }: Edits): Diagnostic[] {
  const paths = files.filter(({ path, source }) => source && storageOf(host, path).isReadOnly).map(({ path }) => path);
  const [first] = paths;
  if (first === undefined) return [];
  const message = `${fewOf(paths)} cannot be written: ${storageOf(host, first).path} is read-only on this node.`;
  return [diagnose('read-only-path', startOf(first), message, "Choose another path, or put it in the node's image.")];
}

function readOnlySysctls(host: HostFacts, { sysctls }: Edits): Diagnostic[] {
  return sysctls
    .filter(({ name, mayFail }) => !mayFail && storageOf(host, sysctlPath(name)).isReadOnly)
    .map(({ name }) => {
      const message = `The sysctl ${name} is read-only on this node.`;
      return diagnose('read-only-path', startOf(sysctlPath(name)), message, 'Remove it from the profile.');
    });
}
