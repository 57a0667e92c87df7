// One node's facts, from whichever source has them, in one form.
import type { NodeState } from '../rollout/objects.ts';
import { readReport, type Report } from '../rollout/report/report.ts';
import { isApproved, openTurn } from '../rollout/turn/turn-state.ts';
import { locatedAt } from '../formats/located.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import { platformOfNode } from '../change/refused-platforms.ts';
import { redactConfig } from '../change/kubelet/secrets.ts';
import { supervisorOfBuild } from '../change/kubelet/supervised-kubelet.ts';
import { isObject, type Json, type JsonObject } from '../values/json.ts';
import type { HostSurvey } from './host-survey.ts';
import { machineOf, type SurveyedNode } from './node.ts';

export type FactSource = 'agent' | 'probe' | 'configz';

export interface Facts {
  source: FactSource;
  report: Report;
  /** A probe's answers to the questions of `inspect`. */
  survey?: HostSurvey | undefined;
}

export interface Unread {
  /** The cause, in words. */
  unread: string;
  /** The node was reached, and is of a kind that cannot be changed. */
  isRefusal?: boolean;
}

export type Reading = Facts | Unread;

export const CONFIGZ = '/configz';

/** These tell nodes apart, and say nothing of how they are configured. */
export const IDENTITY_FLAGS = ['hostname-override', 'node-ip', 'node-labels', 'provider-id', 'pod-cidr'];
const IDENTITY_FIELDS = ['providerID', 'podCIDR'];
const FIELDS_THAT_NAME_THE_NODE = ['address', 'healthzBindAddress', 'tlsCertFile', 'tlsPrivateKeyFile'];

/** An agent writes only when something changes, so a report's age says nothing. Its boot and its kubelet do. */
export function freshFacts(node: SurveyedNode, state: NodeState | undefined, hasAgent: boolean): Facts | undefined {
  const status = state?.status;
  if (!status || !hasAgent || !node.isReady || status.trouble !== undefined || status.bootID !== node.bootID) {
    return undefined;
  }
  const report = readReport(status.report);
  return report && report.machine.kubeletVersion === node.kubeletVersion ? { source: 'agent', report } : undefined;
}

export function isChanging(state: NodeState | undefined): boolean {
  return state !== undefined && isApproved(state) && openTurn(state) !== undefined;
}

/** During a change, the report still shows the node as it was before. */
export function settledFacts(node: SurveyedNode, state: NodeState | undefined, hasAgent: boolean): Facts | undefined {
  return isChanging(state) ? undefined : freshFacts(node, state, hasAgent);
}

/** `/configz` has no layers, so it stands in for the main file of a kubelet with no flags. */
export function readingOfConfigz(node: SurveyedNode, config: JsonObject): Reading {
  if (node.kubeletVersion === undefined) {
    return { unread: `its kubelet has the unknown version "${node.kubeletBuild}"` };
  }
  // The thresholds are final here, but in a file their absence, or that switch, would bring in the defaults.
  const { mergeDefaultEvictionSettings: _merges, ...fields } = redactConfig(config);
  const value = { evictionHard: {}, ...fields, ...CONFIG_HEADER };
  const setup = { file: locatedAt<Json>(value, { file: CONFIGZ, line: 0, column: 0, path: '' }), flags: [] };
  const kubelet = {
    base: setup,
    running: setup,
    supervisor: supervisorOfBuild(node.kubeletBuild),
    // Our own flags may overrule what it shows, as they may any of the distribution's files.
    sources: [CONFIGZ],
    changedSinceStart: [],
    isWrapped: false,
    setAsideBecause: undefined,
  };
  const machine = machineOf(node, node.kubeletVersion);
  return { source: 'configz', report: { machine, kernelArguments: [], kubelet, platform: platformOfNode(node) } };
}

export function withoutIdentity(config: JsonObject, { name, addresses }: SurveyedNode): JsonObject {
  const result = { ...config };
  for (const field of IDENTITY_FIELDS) delete result[field];
  for (const field of FIELDS_THAT_NAME_THE_NODE) {
    const value = result[field];
    if (typeof value !== 'string') continue;
    if (addresses.includes(value)) result[field] = '<node>';
    else if (field.startsWith('tls')) result[field] = value.replaceAll(name, '<node>');
  }
  return result;
}

export function namesIdentity(text: string): boolean {
  return [...IDENTITY_FLAGS, ...IDENTITY_FIELDS, ...FIELDS_THAT_NAME_THE_NODE].some((name) => text.includes(name));
}

/** Equal for nodes whose facts differ only in who they are. */
export function factsKey({ source, report }: Facts, node: SurveyedNode): string {
  const keyOf = ({ file, dropIns, flags }: KubeletSetup): unknown => [
    [file, ...(dropIns ?? [undefined])].map((layer) =>
      layer && isObject(layer.value) ? [layer.at([]).file, withoutIdentity(layer.value, node)] : null,
    ),
    flags.map(({ name, text, at }) => [name, IDENTITY_FLAGS.includes(name) ? '' : text, at.file]),
  ];
  const { base, running, ...kubelet } = report.kubelet;
  const machine = JSON.stringify(report.machine, (_, value: unknown) =>
    typeof value === 'bigint' ? String(value) : value,
  );
  const { rendered, containerd } = report;
  // The boot loader's arguments name the node's own disks.
  const platform = report.platform && { ...report.platform, boot: { ...report.platform.boot, base: undefined } };
  return JSON.stringify([source, machine, keyOf(base), keyOf(running), kubelet, platform, rendered, containerd]);
}
