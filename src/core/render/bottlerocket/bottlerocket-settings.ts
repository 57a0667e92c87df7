// A profile as the tree under Bottlerocket's `settings`, for user data of its own or inside an EC2NodeClass.
import { stringify } from 'smol-toml';
import { formatKey } from '../../containerd/names.ts';
import type { Gap } from '../../ensure/node-config.ts';
import { locatedAt, type Located } from '../../formats/located.ts';
import { RECENT_SETTINGS, RUNTIME_SETTINGS } from '../../platforms/bottlerocket/bottlerocket-settings.ts';
import { PLATFORM } from '../../platforms/bottlerocket/bottlerocket-tables.ts';
import { assemble, writeFields, type Placed } from '../../platforms/pool-fields.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { getAt, type Json, type JsonObject } from '../../values/json.ts';
import { listOf } from '../../values/wording.ts';
import { kernelSettings } from './bottlerocket-kernel.ts';
import { kubernetesSettings } from './bottlerocket-kubelet.ts';
import { registrySettings } from './bottlerocket-registries.ts';
import type { TargetRequest } from '../target.ts';

export interface BottlerocketSettings {
  /** With the profile's positions. */
  settings: Located<JsonObject>;
  gaps: Gap[];
  notes: string[];
  diagnostics: Diagnostic[];
}

export function bottlerocketSettings(request: TargetRequest): BottlerocketSettings {
  const { config, profile } = request;
  const gaps: Gap[] = [];
  const diagnostics: Diagnostic[] = [];
  const under = (table: string, placed: Placed[]): Placed[] => placed.map(([to, from]) => [[table, ...to], from]);
  const settings = assemble(profile.spec, [
    // This table is what marks a TOML file as Bottlerocket's.
    [['kubernetes'], locatedAt({}, profile.spec.at([]))],
    ...under('kubernetes', kubernetesSettings(request, gaps, diagnostics)),
    ...kernelSettings(config, gaps),
    ...under('container-runtime', runtimeSettings(request, gaps, diagnostics)),
    ...registrySettings(profile, gaps),
  ]);
  if (config.tuning) {
    const message = `${PLATFORM} runs no scripts, so a tuning gets only its kubelet settings, kernel arguments, sysctls and huge pages: nothing for interrupts, packet steering, power or offline CPUs.`;
    gaps.push({ name: 'tuning', message, origin: config.tuning.at() });
  }
  return { settings, gaps, notes: notesOn(settings.value), diagnostics };
}

export function bottlerocketToml(settings: JsonObject): string {
  return `${stringify({ settings }).trim()}\n`;
}

function runtimeSettings({ config, profile }: TargetRequest, gaps: Gap[], diagnostics: Diagnostic[]): Placed[] {
  return (config.containerd ?? []).flatMap(({ path, value, origin }) => {
    const key = assemble(profile.spec, [[path, locatedAt(value, origin)]]);
    const { placed, rest } = writeFields(key, RUNTIME_SETTINGS, PLATFORM, diagnostics);
    if (rest.length > 0) {
      const message = `${PLATFORM} has no setting for containerd's ${formatKey(path)}.`;
      gaps.push({ name: 'containerd.config', message, origin });
    }
    return placed;
  });
}

function notesOn(settings: JsonObject): string[] {
  const listAt = (...path: string[]): Json[] => [getAt(settings, path) ?? []].flat();
  const hasCapabilities = listAt('container-registry', 'mirrors').some((mirror) => getAt(mirror, ['capabilities']));
  const recent = [
    ...RECENT_SETTINGS.filter((path) => getAt(settings, path) !== undefined).map((path) => path.join('.')),
    ...(listAt('kubernetes', 'cpu-manager-policy-options') as string[]).filter((name) => name !== 'full-pcpus-only'),
    ...(hasCapabilities ? ["a mirror's capabilities"] : []),
  ];
  return [
    ...(recent.length > 0
      ? [`Make sure that your release of ${PLATFORM} knows ${listOf(recent)}. Older ones refuse such user data.`]
      : []),
    ...(settings.boot ? ['A new node reboots once, before it joins, to take its kernel arguments.'] : []),
    ...(settings.pki ? [`${PLATFORM} trusts a mirror's ca for every host, not only for that mirror.`] : []),
  ];
}
