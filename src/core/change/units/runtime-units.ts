// The units of a node's container runtime, which a change may restart but never stop.
import { KUBELET_UNIT, UNIT_FOLDER } from '../../ensure/host-layout.ts';
import { RUNTIME_UNITS } from '../../values/machine.ts';
import type { UnitEdit } from '../edits.ts';
import type { HostFacts } from '../facts.ts';
import { readBy } from './service-inputs.ts';
import type { VitalUnit } from '../steps.ts';

export const CONTAINERD_UNIT = 'containerd.service';

/** In the order in which they start. k3s and RKE2 run a containerd of their own, which has no unit. */
export function runtimeUnitsOf({ machine, kubelet }: HostFacts): readonly string[] {
  return kubelet.supervisor && machine.runtime === 'containerd' ? [] : RUNTIME_UNITS[machine.runtime].toReversed();
}

export function vitalUnitsOf(restartsRuntime: readonly string[], host: HostFacts): VitalUnit[] {
  const describe = (role: VitalUnit['role'], name: string): VitalUnit[] => {
    const { active, enabled, isStatic } = host.unit(name);
    const runs = role === 'kubelet' || active || restartsRuntime.includes(name);
    return runs ? [{ role, name, isEnabled: enabled && !isStatic }] : [];
  };
  const services = runtimeUnitsOf(host).filter((name) => name.endsWith('.service'));
  const kubelet = host.kubelet.supervisor?.unit ?? KUBELET_UNIT;
  return [...services.flatMap((name) => describe('runtime', name)), ...describe('kubelet', kubelet)];
}

/** Those that read one of the paths, or that the unit edits would start or stop. */
export function restartedRuntimeUnits(paths: readonly string[], edits: readonly UnitEdit[], host: HostFacts): string[] {
  return runtimeUnitsOf(host).filter((unit) => {
    const isSwitched = edits.some(({ name, from, to }) => name === unit && from.active !== to.active);
    return isSwitched || (readBy(unit, paths, host).length > 0 && isInUse(unit, host));
  });
}

/** One that an earlier change has broken or masked is not active, and has to come back with its old files. */
function isInUse(unit: string, host: HostFacts): boolean {
  const { active, enabled } = host.unit(unit);
  return active || enabled || Object.hasOwn(host.state.files, `${UNIT_FOLDER}/${unit}`);
}
