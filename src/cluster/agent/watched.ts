// The files and kernel values that the idle agent watches for drift.
import { KUBELET_UNIT, SET_ASIDE_PATH, STATE_PATH } from '../../core/ensure/host-layout.ts';
import { containerdPaths } from '../../core/change/containerd/containerd-files.ts';
import type { HostFacts } from '../../core/change/facts.ts';
import { sysctlPath } from '../../core/change/steps.ts';
import type { Host } from '../../host/host.ts';
import type { Requeue } from './protocol.ts';

/** What shows drift early and costs nothing to look at. A unit that was switched off shows at the next full look. */
export function watchedOn(host: Host, facts: HostFacts | undefined): Pick<Requeue, 'files' | 'values'> {
  if (!facts) return { files: [], values: [] };
  const units = [facts.kubelet.supervisor?.unit ?? KUBELET_UNIT, facts.containerd()?.unit ?? []].flat();
  const processes = units.map((unit) => `/proc/${host.show(unit, 'MainPID').MainPID}/comm`);
  const exposure = facts.exposure?.();
  if (exposure?.proxyPid) processes.push(`/proc/${exposure.proxyPid}/comm`);
  const files = [
    STATE_PATH,
    SET_ASIDE_PATH,
    ...Object.keys(facts.state.files),
    ...facts.kubelet.sources,
    ...containerdPaths(facts),
    ...(exposure?.files ?? []),
  ];
  const values = [...processes, ...Object.keys(facts.state.sysctls).map(sysctlPath)];
  return { files: files.map((path) => host.locate(path)), values: values.map((path) => host.locate(path)) };
}
