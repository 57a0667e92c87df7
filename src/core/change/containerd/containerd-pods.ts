// Which changes to containerd's configuration would strand the pods that run on a node.
import { cgroupDriverOf, defaultHandler, handlerType, textOr, type Lookup } from '../../containerd/handlers.ts';
import { CRI_IMAGES, CRI_RUNTIME } from '../../containerd/names.ts';
import { isRunning, leavesInDrain, somePods, type Pod } from '../../k8s/pods.ts';
import { getAt, isObject, sameJson, type Json, type JsonObject, type Path } from '../../values/json.ts';
import { keyName } from './containerd-keys.ts';
import { reportedValue, runningValue, type Running } from './containerd-running.ts';

const CONTAINERD = ['plugins', CRI_RUNTIME, 'containerd'];
const RUNTIMES = [...CONTAINERD, 'runtimes'];
const SNAPSHOTTER = ['plugins', CRI_IMAGES, 'snapshotter'];
const SOCKET = '/run/containerd/containerd.sock';
const LOSES_TRACK = 'containerd would lose track of the running containers';
const LOSES_SOCKET = 'the kubelet and the running containers would still call the old socket';

/** A drain does not help with these: the node's own pods stay, and the agent is one of them. */
const FIXED: readonly { path: Path; usual: string; harm: string }[] = [
  { path: ['root'], usual: '/var/lib/containerd', harm: LOSES_TRACK },
  { path: ['state'], usual: '/run/containerd', harm: LOSES_TRACK },
  { path: ['grpc', 'address'], usual: SOCKET, harm: LOSES_SOCKET },
  { path: ['ttrpc', 'address'], usual: `${SOCKET}.ttrpc`, harm: LOSES_SOCKET },
  {
    path: ['plugins', 'io.containerd.snapshotter.v1.overlayfs', 'root_path'],
    usual: '',
    harm: "containerd would lose the running containers' file systems",
  },
];
/** A pod's new containers would not fit the sandbox that it has. Each with its default. */
const OF_A_HANDLER: readonly [path: Path, usual: Json][] = [
  [['snapshotter'], ''],
  [['sandboxer'], 'podsandbox'],
  [['options', 'Root'], ''],
  [['options', 'SystemdCgroup'], false],
];

export interface Stranding {
  /** What no running node can do. */
  refusals: { path: Path; reason: string }[];
  drainReasons: string[];
  /** What a drain would not mend. */
  beyondDrain: string[];
}

/** `kubeletDriver` is absent for a kubelet that takes its cgroup driver from containerd. */
export function strandingOf(
  running: Running,
  config: JsonObject,
  kubeletDriver: Json | undefined,
  pods: readonly Pod[],
): Stranding {
  // The report holds defaults and derived values too, so it counts only where the files cannot be trusted.
  const before: Lookup = (path) =>
    running.isUnsure ? runningValue(running, path) : getAt(running.loaded.config, path);
  const after: Lookup = (path) => getAt(config, path);
  const stranding: Stranding = { refusals: [], drainReasons: [], beyondDrain: [] };
  for (const { path, usual, harm } of FIXED) {
    const [from, to] = [before, after].map((read) => textOr(read(path), usual).replace(/\/+$/, ''));
    if (from !== to) stranding.refusals.push({ path, reason: `With another ${keyName(path)}, ${harm}` });
  }
  const [from, to] = [before, after].map(cgroupDriverOf);
  const movesCgroups = from !== undefined && to !== undefined && from !== to;
  if (movesCgroups && to === kubeletDriver) {
    stranding.drainReasons.push(
      `containerd's cgroup driver becomes the kubelet's, ${to}: running pods keep the old one`,
    );
  } else if (movesCgroups) {
    const reason = `containerd's cgroup driver would change from ${from} to ${to}, while the kubelet and the running pods keep theirs`;
    stranding.refusals.push({ path: [...RUNTIMES, defaultHandler(after), 'options', 'SystemdCgroup'], reason });
  }
  if (textOr(before(SNAPSHOTTER), 'overlayfs') !== textOr(after(SNAPSHOTTER), 'overlayfs')) {
    stranding.drainReasons.push("containerd's snapshotter changes: running containers keep their files in the old one");
  }

  const live = pods.filter(isRunning);
  const handlers = [getAt(running.config, RUNTIMES), reportedValue(running.daemon.reported, RUNTIMES)];
  for (const name of new Set(['runc', ...handlers.filter(isObject).flatMap((table) => Object.keys(table))])) {
    const fate = fateOf(name, before, after);
    if (fate === undefined) continue;
    // A RuntimeClass may have another name than its handler, so any pod that names one may use this.
    const users = live.filter(({ spec }) => spec.runtimeClassName !== undefined || name === defaultHandler(before));
    const staying = live.filter((pod) => pod.spec.runtimeClassName === name && !leavesInDrain(pod));
    const leaving = users.filter(leavesInDrain);
    const what = `the runtime handler ${name} ${fate}`;
    if (leaving.length > 0) stranding.drainReasons.push(`${what}, and ${somePods(leaving)} may use it`);
    if (staying.length > 0) stranding.beyondDrain.push(`${what}, and a drain leaves ${somePods(staying)} on it`);
  }
  return stranding;
}

function fateOf(name: string, before: Lookup, after: Lookup): string | undefined {
  const [from, to] = [handlerType(name, before), handlerType(name, after)];
  if (from === '') return undefined;
  if (from !== to) return to === '' ? 'is removed' : 'gets another runtime_type';
  const changed = OF_A_HANDLER.find(([path, usual]) => {
    const key = [...RUNTIMES, name, ...path];
    return !sameJson(before(key) || usual, after(key) || usual);
  });
  return changed && `gets another ${changed[0].join('.')}`;
}
