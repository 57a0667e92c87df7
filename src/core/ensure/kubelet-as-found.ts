// What the override that a node already has means for a change to it. `wrapper` is the text of its wrap.sh.
import { locatedAt } from '../formats/located.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import type { Profile } from '../profile/profile.ts';
import { startOf } from '../values/diagnostic.ts';
import { cut } from '../values/go-syntax.ts';
import { getAt, sameJson, setAt, type JsonObject } from '../values/json.ts';
import { fitToImage } from './kubelet-files.ts';
import type { NodeConfig } from './node-config.ts';
import { RESERVED_CGROUP_FIELDS } from './reserved-cgroups.ts';
import { OWN_FOLDER, RUN_CONFIG_FILE } from './host-layout.ts';

/**
 * 0.1.0 put our defaults over the image's higher values. Raising them takes a restart, and perhaps a drain, which an
 * upgrade must not cause. So this profile holds them where they are, until the kubelet's settings next change.
 */
export function heldDefaults(
  config: NodeConfig,
  wrapper: string,
  { base, running }: { base: KubeletSetup; running: KubeletSetup },
): Profile | undefined {
  const fields = config.kubelet.fitted?.fields ?? [];
  const ours = config.kubelet.config.value;
  const inEffect = running.dropIns?.findLast((file) => file.at([]).file === RUN_CONFIG_FILE)?.value;
  if (fields.length === 0 || fieldsFittedBy(wrapper).length > 0 || !inEffect) return undefined;

  // These never stand in the drop-in as the profile has them: one becomes a flag, and reports hide the others.
  const comparable = (settings: JsonObject): JsonObject => {
    const {
      apiVersion: _version,
      kind: _kind,
      resolvConf: _flag,
      staticPodURL: _url,
      staticPodURLHeader: _headers,
      ...rest
    } = settings;
    // A cgroup is cleared only as the drop-in is written.
    return Object.fromEntries(
      Object.entries(rest).filter(([field, value]) => value !== '' || !RESERVED_CGROUP_FIELDS.includes(field)),
    );
  };
  if (!sameJson(comparable(inEffect as JsonObject), comparable(ours))) return undefined;
  if (sameJson(fitToImage(config, base).kubelet.config.value, ours)) return undefined;

  const held: JsonObject = {};
  for (const path of fields.map(pathOfFitted)) setAt(held, path, getAt(ours, path));
  const spec = { priority: Number.MIN_SAFE_INTEGER, kubelet: { config: held } };
  return { name: 'held-defaults', spec: locatedAt(spec, startOf(OWN_FOLDER)) };
}

export function fieldsFittedBy(wrapper: string): string[] {
  return /^FITTED='(.+)'$/m.exec(wrapper)?.[1]?.split(' ') ?? [];
}

/** Only the first dot separates: `evictionHard.memory.available` is one key of one map. */
export function pathOfFitted(field: string): string[] {
  return cut(field, '.') ?? [field];
}
