// Whether the containerd that runs in a trial has what the profiles ask of it.
import { withRelease } from '../core/change/containerd/containerd-files.ts';
import { keyChange } from '../core/change/containerd/containerd-keys.ts';
import { lacksOf, runningOn, runningValue } from '../core/change/containerd/containerd-running.ts';
import type { Assessment } from '../core/change/assess.ts';
import { discoverContainerd, filesOn, reportedBy } from './containerd.ts';
import type { Host } from './host.ts';
import type { Fault } from './transaction.ts';

/** The daemon decides: by its report or, where that lacks a key, by having started from the file as it now is. */
export async function containerdFault(host: Host, { containerd, after }: Assessment): Promise<Fault | undefined> {
  const { needs } = containerd;
  if (needs.settings.length + needs.registries.length === 0) return undefined;
  const fault = (reason: string): Fault => ({ code: 'step-failed', reason });
  const files = filesOn(host);
  const daemon = withRelease(discoverContainerd(host, after, files));
  if (!daemon) return fault('no running containerd was found that serves the kubelet');

  const running = runningOn(files, { ...daemon, reported: await reportedBy(host, after) });
  const faults = lacksOf(running, needs, files).map(({ path, isCertain }) => {
    const { name, after: value, isHidden } = keyChange(path, undefined, runningValue(running, path));
    if (!isCertain) return `${name} is in a file that was written after it started`;
    return isHidden ? `${name} has another value` : `${name} is ${JSON.stringify(value) ?? 'unset'}`;
  });
  if (faults.length === 0) return undefined;
  return fault(`containerd runs without the change, from ${daemon.configFile}: ${faults.slice(0, 5).join('; ')}`);
}
