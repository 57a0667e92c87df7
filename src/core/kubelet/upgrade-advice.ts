// What to do about a fault that an upgrade brings: settings for a profile, wherever some will do.
import { getAt, isObject, leaves, own, type Json } from '../values/json.ts';
import { formatVersion, type Minor } from '../values/version.ts';
import { costOfChanging } from './cost.ts';
import type { KubeletSpec, Remedy } from './remedies.ts';

export interface Advice {
  fix: string;
  /** The part of a profile's `spec` that clears the fault, where the running kubelet takes it. */
  spec?: { kubelet: KubeletSpec } | undefined;
}

interface Circumstances {
  /** The checker's own words, which are for whoever edits the file. */
  fix: string;
  /** The setting is in our own files. */
  isOurs: boolean;
  /** The part of those files that `render` or `cri modify-kubelet` wrote. */
  rendered: KubeletSpec | undefined;
  /** The name of the program that starts the kubelet, where it has no unit of its own. */
  supervisor: string | undefined;
  running: Minor;
  target: Minor;
}

/** What goes with a flag, for those that still did something when they were removed. */
const LOSSES: Readonly<Record<string, string>> = {
  'azure-container-registry-config': 'Pulls from Azure then need --image-credential-provider-config.',
  'cloud-config': 'Only a cloud provider that is built into the kubelet reads it.',
  'register-schedulable': 'To keep pods off new nodes, use spec.taints.',
};

export function adviceFor(remedy: Remedy | undefined, circumstances: Circumstances): Advice {
  const { fix, isOurs, rendered = {}, supervisor, running, target } = circumstances;
  if (supervisor) return { fix: `No profile reaches the kubelet of ${supervisor}. In its configuration: ${fix}` };
  if (!remedy) {
    return { fix: isOurs ? `In the profile that sets it: ${fix}` : `No profile can mend this. In the image: ${fix}` };
  }

  const { kubelet, from } = remedy;
  const settings = `kubelet: ${inFlowStyle(kubelet as Json)}`;
  const notes = (kubelet.removeFlags ?? []).flatMap((flag) => own(LOSSES, flag) ?? []);
  const sentences = (...all: string[]): string => [...all, ...notes].join(' ');
  // A profile's own settings win over removals and may win over other profiles. Those from `render` do neither.
  const first = isOurs && !isAbout(kubelet, rendered) ? ['Take it out of the profile that sets it.'] : [];
  const needsNewNode = Object.keys(kubelet.flags ?? {}).some((flag) => costOfChanging(`--${flag}`).cost === 'new node');
  if (needsNewNode || (from !== running && from === target)) {
    const how = `A running node cannot take this fix. Render new nodes from a profile with ${settings}.`;
    return { fix: sentences(...first, how) };
  }
  if (from !== running) {
    const how = `Upgrade to ${formatVersion(from)} first, and then apply a profile with ${settings}.`;
    return { fix: sentences(...first, how) };
  }
  return { fix: sentences(...first, `Apply a profile with ${settings}.`), spec: { kubelet } };
}

/** Whether the remedy names one of these settings. */
function isAbout(remedy: KubeletSpec, settings: KubeletSpec): boolean {
  const { config = {}, removeFlags = [], removeFeatureGates = [] } = remedy;
  const paths = [...leaves(config).map(([path]) => path), ...removeFeatureGates.map((gate) => ['featureGates', gate])];
  return (
    paths.some((path) => getAt(settings.config, path) !== undefined) ||
    removeFlags.some((flag) => Object.hasOwn(settings.flags ?? {}, flag))
  );
}

/** YAML on one line, to be pasted under `spec`. */
function inFlowStyle(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(inFlowStyle).join(', ')}]`;
  if (isObject(value)) {
    const members = Object.entries(value).map(([key, member]) => `${key}: ${inFlowStyle(member)}`);
    return `{${members.join(', ')}}`;
  }
  return typeof value === 'string' && /^[a-z][\w-]{5,}$/i.test(value) ? value : JSON.stringify(value);
}
