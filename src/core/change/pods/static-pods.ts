// The static pods that a change starts, alters or stops. To admit one, the kubelet kills other pods.
import { isRunning, leavesInDrain, podName, requestOf, somePods, staticSourceOf, type Pod } from '../../k8s/pods.ts';
import { hostPortsOf, portsClash, readStaticPod, requestedResources } from './static-pod-manifest.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { own } from '../../values/json.ts';
import { formatCount, formatMebibytes, parseQuantity, type Nanos } from '../../values/quantity.ts';
import { plural } from '../../values/wording.ts';
import type { ChangeItem } from '../describe-change.ts';
import type { Edits } from '../edits.ts';
import type { HostFacts } from '../facts.ts';
import type { FileEdit } from '../files/file-edits.ts';
import { allocatable, podLimit, RESOURCES, type Drain, type Restart } from './pod-safety.ts';
import { textOf } from '../files/shared-files.ts';

export interface PlatformVerdict {
  diagnostics: Diagnostic[];
  drainReasons: string[];
  items: ChangeItem[];
}

interface ManifestChange {
  path: string;
  before: Pod | undefined;
  after: Pod | undefined;
  /** The mirror pods of what the file starts now. */
  mirrors: Pod[];
}

export function checkStaticPods(restart: Restart, { files, state }: Edits, drain: Drain): PlatformVerdict {
  const changes = files.filter(({ path }) => isManifest(path, restart)).flatMap((edit) => changeBy(edit, restart));
  const replaced = changes.flatMap(({ mirrors }) => mirrors);
  const others = restart.seen.pods.filter((pod) => isRunning(pod) && !replaced.includes(pod));
  const drainReasons = misfits(changes, others, restart);

  const staying = drain === 'possible' ? others.filter((pod) => !leavesInDrain(pod)) : others;
  // A file that only goes back to how it was found may need a drain, but there must be a way back.
  const asked = changes.find(({ path, after }) => after && own(state.files, path));
  const reasons = asked ? misfits(changes, staying, restart) : [];
  const lead = drain === 'impossible' ? 'This change needs a drain' : 'Even drained, the node has no room';
  const fix = "Lower the static pod's requests, give it other host ports, or make room on the node.";
  const refusal =
    asked && diagnose('static-pod-does-not-fit', startOf(asked.path), `${lead}: ${reasons.join('; ')}.`, fix);
  return { diagnostics: refusal && reasons.length > 0 ? [refusal] : [], drainReasons, items: changes.flatMap(itemsOf) };
}

/** The setting names one file, or a folder of which the kubelet reads all files but the hidden ones. */
function isManifest(path: string, { host, after: { staticPodPath } }: Restart): boolean {
  if (typeof staticPodPath !== 'string' || !staticPodPath.startsWith('/')) return false;
  const canonical = (place: string): string => host.canonical?.(place) ?? place;
  const source = staticPodPath.replace(/\/+/g, '/').replace(/\/$/, '');
  const name = path.slice(path.lastIndexOf('/') + 1);
  if (canonical(path) === canonical(source)) return true;
  return !name.startsWith('.') && canonical(path) === canonical(`${source}/${name}`);
}

function changeBy({ path, source }: FileEdit, { host, seen }: Restart): ManifestChange[] {
  const [oldText, newText] = [textOf(host.entry(path)), contentOf(source, host)];
  const [before, after] = [readStaticPod(oldText), readStaticPod(newText)];
  if (oldText === newText || (!before && !after)) return [];
  // The new name counts too, since `plan` cannot read the file that is there.
  const mirrors = seen.pods.filter((pod) => [before, after].some((each) => each && isMirrorOf(each, pod)));
  return [{ path, before: before ?? mirrors[0], after, mirrors }];
}

function contentOf(source: FileEdit['source'], host: HostFacts): string {
  if (!source) return '';
  return 'copyOf' in source ? textOf(host.entry(source.copyOf)) : source.content;
}

function isMirrorOf(manifest: Pod, pod: Pod): boolean {
  return staticSourceOf(pod) === 'file' && podName(pod) === `${podName(manifest)}-${pod.spec.nodeName}`;
}

/** Only what grows counts: a node that is over its limits today is not this change's doing. */
function misfits(changes: readonly ManifestChange[], others: readonly Pod[], restart: Restart): string[] {
  const old = changes.flatMap(({ before }) => before ?? []);
  const wanted = changes.flatMap(({ after }) => after ?? []);
  const subject = `with the static ${wanted.length === 1 ? 'pod' : 'pods'} ${somePods(wanted)}`;
  const total = (pods: readonly Pod[], resource: string): Nanos =>
    pods.reduce((sum, pod) => sum + requestOf(pod, resource), 0n);

  const reasons = [...new Set(wanted.flatMap(requestedResources))].flatMap((resource) => {
    const [requested, room] = [total([...others, ...wanted], resource), roomFor(resource, restart)];
    if (total(wanted, resource) <= total(old, resource) || room === undefined || requested <= room) return [];
    const format = /memory|storage|hugepages/.test(resource) ? formatMebibytes : formatCount;
    return [
      `${subject}, pods would request ${format(requested)} of ${resource}, and only ${format(room)} is allocatable`,
    ];
  });
  const [count, limit] = [others.length + wanted.length, podLimit(restart)];
  if (wanted.length > old.length && count > limit) {
    reasons.push(`${subject}, the node would run ${plural(count, 'pod')}, and admits only ${limit}`);
  }
  return [...reasons, ...takenPorts(wanted, old, others)];
}

/** The kubelet passes over an extended resource that its node does not have. */
function roomFor(resource: string, restart: Restart): Nanos | undefined {
  const reservable = RESOURCES.find((each) => each === resource);
  const listed = own(restart.seen.allocatable, resource);
  if (listed === undefined) return resource.startsWith('hugepages-') ? 0n : undefined;
  return reservable ? allocatable(reservable, restart).after : parseQuantity(listed);
}

function takenPorts(wanted: readonly Pod[], old: readonly Pod[], others: readonly Pod[]): string[] {
  const held = old.flatMap(hostPortsOf);
  return wanted.flatMap((pod, index) =>
    hostPortsOf(pod).flatMap((port) => {
      const rivals = [...(held.some((each) => portsClash(each, port)) ? [] : others), ...wanted.slice(0, index)];
      const users = rivals.filter((rival) => hostPortsOf(rival).some((each) => portsClash(each, port)));
      const need = `the static pod ${podName(pod)} needs the host port ${port.number}/${port.protocol}`;
      return users.length > 0 ? [`${need}, which ${somePods(users)} uses`] : [];
    }),
  );
}

function itemsOf({ before, after, mirrors }: ManifestChange): ChangeItem[] {
  const item = (pod: Pod, action: 'start' | 'restart' | 'stop'): ChangeItem => {
    return { kind: 'static-pod', name: podName(pod), action };
  };
  if (before && after && (podName(before) === podName(after) || mirrors.includes(before))) {
    return [item(after, 'restart')];
  }
  return [...(before ? [item(before, 'stop')] : []), ...(after ? [item(after, 'start')] : [])];
}
