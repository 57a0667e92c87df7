// Finds the platform's own values that the user's settings cannot do without.
import { locatedAt } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import type { EffectiveConfig } from '../kubelet/layers.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import {
  clone,
  formatPath,
  getAt,
  isObject,
  leaves,
  setAt,
  type Json,
  type JsonObject,
  type Path,
} from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { show } from '../values/wording.ts';
import { poolSetup } from './pool-setup.ts';

type Kubelet = NonNullable<ProfileSpec['kubelet']>;
type Setting = [Path, Json];

/** A platform's reservation grows with the machine, and we know only the least: a copy of that could lower it. */
const RESERVATIONS = [
  ['kubeReserved', 'systemReserved'],
  ['systemReserved', 'kubeReserved'],
] as const;

/** A profile is judged without the platform, so it takes along, say, the gate that one of its fields needs. */
export function withNeededValues(
  kubelet: Kubelet,
  { effective, machine }: { effective: EffectiveConfig; machine: Machine },
  at: Position,
  diagnostics: Diagnostic[],
): Kubelet {
  const args = Object.entries(kubelet.flags ?? {}).map(([name, value]) => ({ text: `--${name}=${value}`, at }));
  const configWith = (settings: readonly Setting[]): JsonObject => {
    const config = clone(kubelet.config ?? {});
    for (const [path, value] of settings) setAt(config, path, value);
    return config;
  };
  const refusals = (settings: readonly Setting[]): number => {
    const config = locatedAt(configWith(settings), at);
    const setup = poolSetup([{ config }, { args }], releaseOf(machine.kubeletVersion), at);
    return checkKubelet(setup, machine, at).diagnostics.filter(({ effect }) => effect === 'refuses').length;
  };
  const isRefused = diagnostics.some(({ effect }) => effect === 'refuses');
  if (isRefused || refusals([]) === 0) return kubelet;

  let needed = leaves(effective.config).filter(([path, value]) => {
    const origin = effective.originOf(path);
    return origin.layer !== 'default' && isPlatforms(origin.at) && !isObject(value);
  });
  let fewest = refusals(needed);
  // Some platforms switch a gate on only along with the field that needs it.
  for (const gate of Object.keys(releaseOf(machine.kubeletVersion).gates)) {
    if (fewest === 0) break;
    const more: Setting[] = [...needed, [['featureGates', gate], true]];
    const left = gate === 'AllAlpha' || gate === 'AllBeta' ? fewest : refusals(more);
    if (left < fewest) [needed, fewest] = [more, left];
  }
  for (const setting of needed.toReversed()) {
    const rest = needed.filter((other) => other !== setting);
    if (refusals(rest) <= fewest) needed = rest;
  }
  const standIns: Setting[] = [];
  for (const [platforms, other] of RESERVATIONS) {
    const rest = needed.filter(([path]) => formatPath(path) !== `${platforms}.cpu`);
    if (rest.length === needed.length || getAt(effective.config, [other, 'cpu']) !== undefined) continue;
    needed = rest;
    standIns.push([[other, 'cpu'], '1m']);
    const message = `Your settings need reserved CPU. So as not to replace the platform's ${platforms}.cpu, the profile adds 1m as ${other}.cpu.`;
    diagnostics.push(
      diagnose('needs-attention', at, message, 'For nodes of another platform, write a real reservation.'),
    );
  }
  for (const [path, value] of needed) {
    const message = `Your settings need ${formatPath(path)}, which the platform sets. The profile has it as ${show(value)}.`;
    diagnostics.push(diagnose('needs-attention', at, message, 'Make sure that this value suits your nodes.'));
  }
  return { ...kubelet, config: configWith([...needed, ...standIns]) };
}
