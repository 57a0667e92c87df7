// Finds the faults in a profile's files, units, sysctls and containerd settings. They are apart from `evaluate`, which a node's agent also runs:
// a rule that is added here must not keep a node from being repaired to, or rolled back to, what it once had.
import { errorsIn, type Diagnostic } from '../../values/diagnostic.ts';
import type { Outcome } from '../check-profile.ts';
import { checkLayers, kubeletDriver, type Layer } from '../containerd.ts';
import { forbiddenInTuning } from '../kernel-arguments.ts';
import { registryWarnings } from '../mirror-warnings.ts';
import { layersOf } from './containerd.ts';
import { filesOf } from './embedded.ts';
import { checkFile } from './files.ts';
import { nodeServicesOf, stoppedServices } from './node-services.ts';
import { checkSysctls } from './sysctls.ts';
import { unitsOf } from './unit-files.ts';
import { checkUnit } from './units.ts';

/** Of errors, and of warnings. A large file of the wrong kind has a fault on every line. */
const MOST_REPORTED = 100;

/** What `check` was told of the node under the profile. */
export interface Base {
  layers: readonly Layer[];
  hasKubeletConfig: boolean;
  containerdVersion?: string | undefined;
}

export function checkContent(outcome: Outcome, base: Base = { layers: [], hasKubeletConfig: false }): Diagnostic[] {
  const { profile, machine, config, effective } = outcome;
  const { spec } = profile;
  const files = filesOf(spec);
  const units = unitsOf(spec, files);
  const services = nodeServicesOf(spec, machine);
  const paths = files.map(({ path }) => path);
  const layers = [...base.layers, ...layersOf(outcome, files)];
  const kubelet = layers.length > 0 ? kubeletDriver(effective, machine, base.hasKubeletConfig) : undefined;
  const found = [
    ...files.flatMap((file) => [...checkFile(file, { spec, paths })]),
    ...checkLayers(layers, { machine, kubelet, release: base.containerdVersion }),
    ...registryWarnings(spec, machine),
    ...units.flatMap((unit) => [...checkUnit(unit, services)]),
    ...stoppedServices(spec, files, units, services),
    ...checkSysctls(spec, files, units, config),
    ...forbiddenInTuning(spec, machine),
  ];
  const warnings = found.filter(({ severity }) => severity === 'warning');
  return [...errorsIn(found).slice(0, MOST_REPORTED), ...warnings.slice(0, MOST_REPORTED)];
}
