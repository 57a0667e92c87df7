// A node's containerd as its report shows it or, where there is none, as most nodes have it.
import { contentOf } from '../change/files/merged-files.ts';
import type { Entry, RunningContainerd, Services } from '../change/facts.ts';
import { CONTAINERD_UNIT } from '../change/units/runtime-units.ts';
import { usualInputsOf } from '../change/units/service-inputs.ts';
import { CRI, MAIN_FILE } from '../containerd/names.ts';
import { DEFAULT_MODE } from '../ensure/node-config.ts';
import { entriesOf, runningIn } from '../inspect/containerd.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { Profile } from '../profile/profile.ts';
import { redactFile, textsOf, type ContainerdReport } from '../rollout/report/containerd-report.ts';
import type { Report } from '../rollout/report/report.ts';
import { own, sameJson } from '../values/json.ts';

export type Entries = Map<string, Entry | undefined>;

export interface SimulatedContainerd {
  /** As it was before any profile. */
  asFound: { daemon: RunningContainerd; entries: Entries };
  services?: Services | undefined;
  /** As it is now, given the entries that the applied profiles would have left. */
  present(replayed: Entries): { daemon: RunningContainerd; entries: Entries };
}

/** For a Node that does not name its runtime's release. */
const USUAL_RELEASE = '2.1.0';

export function needsContainerd({ spec: { value } }: Profile): boolean {
  return value.containerd !== undefined || (value.registries ?? []).length > 0;
}

export function reportedContainerd(report: ContainerdReport): SimulatedContainerd {
  const { version, configFile, unit, inputs, hosts, withheld } = report;
  const folders = hosts.map((path): [string, Entry] => [path, { kind: 'folder' }]);
  const inputsOf: Services['inputsOf'] = (name) =>
    name === CONTAINERD_UNIT ? inputs : { names: [name], patterns: [...usualInputsOf(name)] };
  const asFound = textsOf(report, report.asFound);
  return {
    asFound: {
      daemon: { version, configFile, unit, changedSinceStart: [] },
      entries: new Map([...folders, ...entriesOf(asFound)]),
    },
    services: inputs && { inputsOf },
    present(replayed) {
      // The replayed text has what the report hides, so it is the better one wherever the two agree.
      const unredacted = (texts: Record<string, string>): Record<string, string> => {
        const paths = [...Object.keys(texts), ...withheld];
        const pairs = paths.flatMap((path): [string, string][] => {
          const [reported, predicted] = [own(texts, path), contentOf(replayed.get(path))];
          const agrees = reported === undefined || sameJson(redactFile(reported), redactFile(predicted));
          const text = agrees ? predicted : reported;
          return text === undefined ? [] : [[path, text]];
        });
        return Object.fromEntries(pairs);
      };
      const daemon = runningIn(report);
      const gone = [configFile, ...Object.keys(asFound)].map((path): [string, undefined] => [path, undefined]);
      const files = Object.entries(unredacted(textsOf(report))).map(([path, content]): [string, Entry] => [
        path,
        { kind: 'file', content, mode: replayed.get(path)?.mode ?? DEFAULT_MODE },
      ]);
      return {
        daemon: { ...daemon, startedWith: daemon.startedWith && unredacted(daemon.startedWith) },
        entries: new Map([...replayed, ...gone, ...files]),
      };
    },
  };
}

/** It has the kubelet's cgroup driver and nothing else, so every key and mirror is taken to need a restart. */
export function assumedContainerd({ kubelet, machine }: Report, version = USUAL_RELEASE): SimulatedContainerd {
  const { cgroupDriver } = layerConfig(kubelet.running, releaseOf(machine.kubeletVersion)).config;
  const lines = [
    'version = 2',
    `[plugins."${CRI}".containerd.runtimes.runc]`,
    'runtime_type = "io.containerd.runc.v2"',
    `options.SystemdCgroup = ${cgroupDriver === 'systemd'}`,
  ];
  const daemon = { version, configFile: MAIN_FILE, unit: CONTAINERD_UNIT, changedSinceStart: [] };
  return {
    asFound: { daemon, entries: new Map(entriesOf({ [MAIN_FILE]: `${lines.join('\n')}\n` })) },
    present: (entries) => ({ daemon, entries }),
  };
}
