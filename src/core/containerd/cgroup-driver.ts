// The cgroup driver that containerd's configuration chooses, and whether it is the kubelet's.
import { isGateOn } from '../kubelet/gates.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { JsonObject, Path } from '../values/json.ts';
import type { Minor } from '../values/version.ts';
import { criAt, defaultRuntimeName } from './cri-rules.ts';
import { RUNC_TYPE } from './decode.ts';
import { readAt, textOf, type Context, type Finding, type Read } from './finding.ts';

export interface KubeletDriver {
  /** `systemd` or `cgroupfs`. */
  name: string;
  /** Whether its configuration says so, or it is only the default. */
  isWritten: boolean;
  /** It takes the driver from a runtime that can tell it, as containerd 2 can. */
  asksRuntime: boolean;
}

/** Whether a kubelet with this effective configuration asks its runtime for the cgroup driver. */
export function asksForDriver({ featureGates }: JsonObject, kubeletVersion: Minor): boolean {
  return isGateOn('KubeletCgroupDriverFromCRI', featureGates, releaseOf(kubeletVersion));
}

export function driverOf(root: Read, { isPartial }: Context): { name: string; path: Path } | undefined {
  const name = defaultRuntimeName(root);
  const runtime = criAt(root, 'containerd', 'runtimes', name);
  const type = textOf(readAt(runtime, 'runtime_type')) ?? (name === 'runc' ? 'io.containerd.runc.v2' : '');
  if (!RUNC_TYPE.test(type)) return undefined;
  const written = readAt(runtime, 'options', 'SystemdCgroup');
  if (written) return { name: written.value ? 'systemd' : 'cgroupfs', path: written.path };
  return isPartial ? undefined : { name: 'cgroupfs', path: (readAt(runtime, 'options') ?? runtime)?.path ?? [] };
}

export function* cgroupDriverFaults(root: Read, context: Context, kubelet: KubeletDriver): Iterable<Finding> {
  const driver = driverOf(root, context);
  if (!driver || driver.name === kubelet.name) return;
  const follows = kubelet.asksRuntime && context.release.isSecondGeneration;
  if (follows && !kubelet.isWritten) return;
  const harm = follows
    ? "The kubelet takes containerd's, and ignores its own."
    : 'Pods fail to start, or keep restarting.';
  yield {
    code: follows ? 'ignored-value' : 'cgroup-driver-mismatch',
    path: driver.path,
    message: `containerd's cgroup driver is ${driver.name} (SystemdCgroup), but the kubelet's cgroupDriver is ${kubelet.name}. ${harm}`,
    fix: `Write SystemdCgroup = ${kubelet.name === 'systemd'} in the default runtime's options, or give the kubelet cgroupDriver: ${driver.name}.`,
  };
}
