// Rules for settings that need a feature gate.
import { MILLISECOND } from '../../values/duration.ts';
import type { Settings } from '../settings.ts';
import { finding, needsGate, type Finding, type Rule } from './finding.ts';
import { parseQuantity } from '../../values/quantity.ts';

type InUse = (settings: Settings, name: string) => boolean;

const present: InUse = (settings, name) => settings.has(name);
const switchedOn: InUse = (settings, name) => settings.isOn(name);
const notBlank: InUse = (settings, name) => settings.text(name) !== '';
const positive: InUse = (settings, name) => settings.duration(name) > 0n;
const hasItems: InUse = (settings, name) => settings.items(name).length > 0;
const hasKeys: InUse = (settings, name) => Object.keys(settings.map(name)).length > 0;
const hasSize: InUse = (settings, name) => (parseQuantity(settings.text(name)) ?? 0n) !== 0n;

function equalTo(value: string): InUse {
  return (settings, name) => settings.text(name) === value;
}

/** Settings that the kubelet refuses while a gate is off, and when each counts as used. */
export const GATED_SETTINGS: readonly [name: string, gate: string, inUse: InUse][] = [
  ['cpuCFSQuotaPeriod', 'CustomCPUCFSQuotaPeriod', (settings, name) => settings.duration(name) !== 100n * MILLISECOND],
  ['cpuManagerPolicyOptions', 'CPUManagerPolicyOptions', present],
  ['crashLoopBackOff.maxContainerRestartPeriod', 'KubeletCrashLoopBackOffMax', present],
  ['defaultPodSysctls', 'DefaultPodSysctls', hasKeys],
  ['enableSystemLogQuery', 'NodeLogQuery', switchedOn],
  ['imageMaximumGCAge', 'ImageMaximumGCAge', positive],
  ['imagePullCredentialsVerificationPolicy', 'KubeletEnsureSecretPulledImages', notBlank],
  ['logging.format', 'LoggingBetaOptions', equalTo('json')],
  ['logging.options.json.infoBufferSize', 'LoggingAlphaOptions', hasSize],
  ['logging.options.json.splitStream', 'LoggingAlphaOptions', switchedOn],
  ['logging.options.text.infoBufferSize', 'LoggingAlphaOptions', hasSize],
  ['logging.options.text.splitStream', 'LoggingAlphaOptions', switchedOn],
  ['memoryReservationPolicy', 'MemoryQoS', equalTo('TieredReservation')],
  ['memorySwap.swapBehavior', 'NodeSwap', notBlank],
  ['preloadedImagesVerificationAllowlist', 'KubeletEnsureSecretPulledImages', hasItems],
  ['serverTLSBootstrap', 'RotateKubeletServerCertificate', switchedOn],
  ['shutdownGracePeriod', 'GracefulNodeShutdown', positive],
  ['shutdownGracePeriodByPodPriority', 'GracefulNodeShutdownBasedOnPodPriority', hasItems],
  ['shutdownGracePeriodCriticalPods', 'GracefulNodeShutdown', positive],
  ['topologyManagerPolicyOptions', 'TopologyManagerPolicyOptions', present],
  ['tracing', 'KubeletTracing', present],
];

function* gatedSettings(settings: Settings): Iterable<Finding> {
  for (const [name, gate, inUse] of GATED_SETTINGS) {
    if (!settings.gate(gate) && inUse(settings, name)) yield needsGate(name, gate);
  }
}

/** A gate that only a flag switches on comes too late for the defaults of a kubelet with no file. */
function* settingsThatGatesNeed(settings: Settings): Iterable<Finding> {
  for (const [name, gate, example] of [
    ['crashLoopBackOff.maxContainerRestartPeriod', 'KubeletCrashLoopBackOffMax', '5m'],
    ['imagePullCredentialsVerificationPolicy', 'KubeletEnsureSecretPulledImages', 'NeverVerifyPreloadedImages'],
  ] as const) {
    if (!(gate in settings.release.gates) || !settings.gate(gate) || notBlank(settings, name)) continue;
    const message = `The feature gate ${gate} is on, so ${name} must be set.`;
    yield finding(
      'missing-setting',
      [['featureGates', gate], 'featureGates'],
      message,
      `Set ${name}: ${example} in a file.`,
    );
  }
}

function* dependencies(settings: Settings): Iterable<Finding> {
  if (!settings.has('featureGates')) return;
  for (const [gate, needed] of Object.entries(settings.release.gateDependencies)) {
    if (!settings.gate(gate)) continue;
    for (const dependency of needed.filter((name) => !settings.gate(name))) {
      yield finding(
        'gate-dependency',
        [['featureGates', dependency], ['featureGates', gate], 'featureGates'],
        `The feature gate ${gate} is on, but depends on ${dependency}, which is off.`,
        `Set ${gate} to false, or ${dependency} to true.`,
      );
    }
  }
}

export const gateRules: Rule[] = [gatedSettings, settingsThatGatesNeed, dependencies];
