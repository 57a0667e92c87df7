// The units of a node's container runtime, which a change may restart but never stop.
import type { NodeUnit } from '../ensure/node-config.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import type { Runtime } from '../values/machine.ts';
import type { UnitEdit } from './edits.ts';

export const RUNTIME_UNITS: Readonly<Record<Runtime, readonly string[]>> = {
  containerd: ['containerd.service'],
  'cri-o': ['crio.service'],
  docker: ['cri-docker.service', 'cri-docker.socket', 'docker.service', 'docker.socket', 'containerd.service'],
};

/** Those that run now and that the edits interrupt, even for a moment. */
export function restartedRuntimeUnits(edits: readonly UnitEdit[], runtime: Runtime): string[] {
  return edits
    .filter(({ name }) => RUNTIME_UNITS[runtime].includes(name))
    .filter(({ from, to, isRewritten }) => from.active && (isRewritten || !to.active))
    .map(({ name }) => name);
}

export function stoppedRuntime(units: readonly NodeUnit[], runtime: Runtime): Diagnostic[] {
  return units
    .filter(({ name, enabled }) => enabled === false && RUNTIME_UNITS[runtime].includes(name))
    .map(({ name, origin }) => {
      const message = `${name} belongs to this node's container runtime. With it stopped or disabled, the node could start no pod.`;
      return diagnose('not-on-this-node', origin, message, 'Remove enabled: false from that unit.');
    });
}
