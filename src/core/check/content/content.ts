// Finds the faults in a profile's files, units and sysctls. They are apart from `evaluate`, which a node's agent also runs:
// a rule that is added here must not keep a node from being repaired to, or rolled back to, what it once had.
import { errorsIn, type Diagnostic } from '../../values/diagnostic.ts';
import type { Outcome } from '../check-profile.ts';
import { filesOf } from './embedded.ts';
import { checkFile } from './files.ts';
import { nodeServicesOf, stoppedServices } from './node-services.ts';
import { offlineCpus } from './offline-cpus.ts';
import { checkSysctls } from './sysctls.ts';
import { unitsOf } from './unit-files.ts';
import { checkUnit } from './units.ts';

/** Of errors, and of warnings. A large file of the wrong kind has a fault on every line. */
const MOST_REPORTED = 100;

export function checkContent({ profile: { spec }, machine, config }: Outcome): Diagnostic[] {
  const files = filesOf(spec);
  const units = unitsOf(spec, files);
  const services = nodeServicesOf(spec, machine);
  const paths = files.map(({ path }) => path);
  const found = [
    ...files.flatMap((file) => [...checkFile(file, { spec, machine, paths })]),
    ...units.flatMap((unit) => [...checkUnit(unit, services)]),
    ...stoppedServices(spec, files, units, services),
    ...checkSysctls(spec, files, units, config),
    ...offlineCpus(config, machine),
  ];
  const warnings = found.filter(({ severity }) => severity === 'warning');
  return [...errorsIn(found).slice(0, MOST_REPORTED), ...warnings.slice(0, MOST_REPORTED)];
}
