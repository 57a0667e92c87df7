// Kubelet settings that `/configz` shows although something else decides the matter.
import { asksForDriver } from '../containerd/cgroup-driver.ts';
import { parseContainerdVersion } from '../containerd/versions.ts';
import { getAt, own, type JsonObject } from '../values/json.ts';
import type { SurveyedNode } from './node.ts';
import type { Facts } from './reading.ts';

interface Kubelet {
  node: SurveyedNode;
  config: JsonObject;
  facts: Facts;
}

type Caveat = (kubelet: Kubelet) => string | undefined;

const FIRST_CONTAINERD_TO_TELL_ITS_DRIVER = 2;

const CAVEATS: Readonly<Record<string, Caveat>> = {
  registerWithTaints: () => 'used only when the node registers',
  cgroupDriver: cgroupDriverCaveat,
  maxPods: maxPodsCaveat,
  'kubeReserved.cpu': reservedCpuCaveat,
  'systemReserved.cpu': reservedCpuCaveat,
};

export function caveatOf(name: string, members: readonly Kubelet[]): string | undefined {
  const caveat = own(CAVEATS, name);
  return caveat && members.map(caveat).find((text) => text !== undefined);
}

/** Older kubelets fill in `/configz` before they ask the runtime. */
function cgroupDriverCaveat({ node, config, facts }: Kubelet): string | undefined {
  const { kubeletVersion, runtime } = facts.report.machine;
  if (!asksForDriver(config, kubeletVersion)) return undefined;
  const containerd = runtime === 'containerd' ? parseContainerdVersion(node.runtimeVersion) : undefined;
  const tells = runtime === 'cri-o' || (containerd?.major ?? 0) >= FIRST_CONTAINERD_TO_TELL_ITS_DRIVER;
  return tells ? "the runtime's own driver counts instead" : undefined;
}

function maxPodsCaveat({ node, config }: Kubelet): string | undefined {
  const isLower = Boolean(config.podsPerCore) && Number(node.capacity.pods) < Number(config.maxPods);
  return isLower ? 'podsPerCore allows fewer' : undefined;
}

function reservedCpuCaveat({ config }: Kubelet): string | undefined {
  return getAt(config, ['reservedSystemCPUs']) ? 'reservedSystemCPUs counts instead' : undefined;
}
