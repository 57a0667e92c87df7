// k3s and RKE2 start the kubelet and containerd themselves. A profile may change everything else on such a node.
import type { NodeConfig } from '../../ensure/node-config.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { leaves } from '../../values/json.ts';
import type { Wanted } from '../edits.ts';
import type { HostFacts, Supervisor } from '../facts.ts';

const UNIT_NAME = String.raw`(k3s(-[^/]+)?|rke2-(server|agent)|kubelet)`;
export const SUPERVISOR_UNIT = new RegExp(String.raw`^${UNIT_NAME}\.service$`);
/** What they read only as they start, or write anew at each start. */
const OWN_FILES = [
  /^\/etc\/rancher\/(k3s|rke2)\/(config\.yaml|registries\.yaml)/,
  /^\/var\/lib\/rancher\/(k3s|rke2)\/agent\/etc\/(containerd|kubelet\.conf\.d)\//,
  new RegExp(String.raw`/systemd/system/${UNIT_NAME}\.(service|env)`),
  new RegExp(String.raw`^/etc/(default|sysconfig)/${UNIT_NAME}$`),
];

/** As far as the kubelet's version tells. Only the node knows the unit's real name. */
export function supervisorOfBuild(kubeletBuild: string): Supervisor | undefined {
  if (kubeletBuild.includes('+k3s')) return { name: 'k3s', unit: 'k3s.service' };
  return kubeletBuild.includes('+rke2') ? { name: 'RKE2', unit: 'rke2-agent.service' } : undefined;
}

/** Empty if the profile leaves the kubelet and its runtime alone, or if they have units of their own. */
export function touchesSupervisor(
  { spec }: Profile,
  { kubelet, containerd = [] }: NodeConfig,
  { files, units }: Pick<Wanted, 'files' | 'units'>,
  host: HostFacts,
): Diagnostic[] {
  const { supervisor } = host.kubelet;
  if (!supervisor) return [];
  const { name } = supervisor;
  const fix = `Write ${name}'s own files with nodetailor render --to ${name.toLowerCase()} --out DIR, copy them to the node, and restart ${name}.`;
  const refuse = (at: Position, what: string): Diagnostic =>
    diagnose(
      'not-on-this-node',
      at,
      `This is ${name}, which starts the kubelet and containerd itself, so ${what}.`,
      fix,
    );

  const [field] = leaves(kubelet.config.value).filter(([path]) => path.length > 0);
  const [flag] = Object.keys(kubelet.flags.value);
  const named = field ? kubelet.config.at(field[0]) : flag !== undefined && kubelet.flags.at([flag]);
  const setting = named || kubelet.removals?.at([]);
  if (setting) return [refuse(setting, 'no kubelet setting can reach it')];
  if (spec.value.registries?.length) {
    return [refuse(spec.at(['registries']), 'it would not read the mirrors')];
  }
  const [key] = containerd;
  if (key) return [refuse(key.origin, "it writes containerd's config.toml anew at each start")];

  const ownUnits = units.filter((unit) => SUPERVISOR_UNIT.test(unit.name));
  if (ownUnits.length > 0) {
    return ownUnits.map((unit) => refuse(unit.origin, `a change to ${unit.name} cannot be tried safely`));
  }
  return files
    .filter(({ path }) => host.kubelet.sources.includes(path) || OWN_FILES.some((pattern) => pattern.test(path)))
    .map(({ path, origin }) => refuse(origin, `a change to ${path} cannot be tried safely`));
}
