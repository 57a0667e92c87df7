// What the node registers with, and what its pods get.
import { SECOND } from '../../values/duration.ts';
import { parseIp } from '../../values/ip.ts';
import { isLabelValue, isQualifiedName, LABEL_KEY_FIX, LABEL_VALUE_FIX, normaliseSysctl } from '../../values/names.ts';
import { isTaintEffect, TAINT_EFFECTS } from '../../k8s/taint.ts';
import { show } from '../../values/wording.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, notOneOf, type Finding, type Rule } from './finding.ts';

const SYSCTL_PART = '[a-z0-9]([-_a-z0-9]*[a-z0-9])?';
const SYSCTL_NAME = new RegExp(`^(${SYSCTL_PART}[./])*${SYSCTL_PART}$`);
const SYSCTL_PREFIX = new RegExp(`^(${SYSCTL_PART}[./])*([a-z0-9][-_a-z0-9]*)?\\*$`);
const NAMESPACED = /^(kernel\.(sem|shm(all|max|mni|_rmid_forced)?|msg(max|mnb|mni)?)$|net\.|fs\.mqueue\.)/;
const ALSO_NAMESPACED_FOR_DEFAULTS = /^(kernel\.domainname$|user\.)/;
const NAMESPACED_FIX =
  'Pods can have only kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* and net.*. Set others on the node.';

type TaintField = { key?: string; value?: string; effect?: string; timeAdded?: string };

function* taints(settings: Settings): Iterable<Finding> {
  for (const [index, taint] of settings.items<TaintField>('registerWithTaints')) {
    const { key = '', value = '', effect = '' } = taint;
    const at = (member: string): (string | number)[] => ['registerWithTaints', index, member];
    if (!isQualifiedName(key)) yield invalid(at('key'), key, 'which is not a valid taint key', LABEL_KEY_FIX);
    if (!isLabelValue(value)) yield invalid(at('value'), value, 'which is not a valid taint value', LABEL_VALUE_FIX);
    if (effect === '') {
      const message = `The taint ${show(key)} has no effect, so the API server will refuse to register the node.`;
      yield finding('ignored-value', [at('effect')], message, 'Add effect: NoSchedule, PreferNoSchedule or NoExecute.');
    } else if (!isTaintEffect(effect)) {
      yield notOneOf(at('effect'), effect, TAINT_EFFECTS);
    }
    if (taint.timeAdded !== undefined) {
      yield invalid(at('timeAdded'), taint.timeAdded, 'but may not be set', 'Remove it.');
    }
  }
}

function* unsafeSysctls(settings: Settings): Iterable<Finding> {
  for (const [index, pattern] of settings.items('allowedUnsafeSysctls')) {
    const path = ['allowedUnsafeSysctls', index];
    if (pattern.length > 253 || !(SYSCTL_NAME.test(pattern) || SYSCTL_PREFIX.test(pattern))) {
      yield invalid(
        path,
        pattern,
        'which is not a sysctl name or prefix',
        'Write a name such as net.core.somaxconn, or net.*.',
      );
    } else if (!NAMESPACED.test(normaliseSysctl(pattern).replace('*', ''))) {
      yield invalid(path, pattern, 'which pods cannot have their own value for', NAMESPACED_FIX);
    }
  }
}

function* defaultSysctls(settings: Settings): Iterable<Finding> {
  const seen = new Set<string>();
  for (const key of Object.keys(settings.map('defaultPodSysctls'))) {
    const about = [['defaultPodSysctls', key]];
    const name = normaliseSysctl(key);
    if (key.length > 253 || !SYSCTL_NAME.test(key)) {
      yield finding('invalid-value', about, `${show(key)} is not a sysctl name.`, 'Write a full name, with no "*".');
    } else if (!NAMESPACED.test(name) && !ALSO_NAMESPACED_FOR_DEFAULTS.test(name)) {
      yield finding('invalid-value', about, `Pods cannot have their own value for ${key}.`, NAMESPACED_FIX);
    } else if (seen.has(name)) {
      yield finding('invalid-value', about, `defaultPodSysctls sets ${name} twice.`, 'Keep one spelling.');
    }
    seen.add(name);
  }
}

function* nameServers(settings: Settings): Iterable<Finding> {
  for (const [index, server] of settings.items('clusterDNS')) {
    if (parseIp(server)) continue;
    const message = `${show(server)} is not an IP address, so the kubelet leaves it out of pods' name servers.`;
    yield finding(
      'ignored-value',
      [['clusterDNS', index]],
      message,
      "Give the DNS service's address, such as 10.96.0.10.",
    );
  }
}

function* userNamespaces(settings: Settings): Iterable<Finding> {
  const field = 'userNamespaces.idsPerPod';
  const ids = settings.get(field);
  const unit = 65536;
  if (typeof ids !== 'number' || (ids >= unit && ids % unit === 0 && ids < 2 ** 32)) return;
  yield invalid(field, ids, `but must be a multiple of ${unit} below 2^32`, `Write ${unit}, ${2 * unit} and so on.`);
}

function* shutdown(settings: Settings): Iterable<Finding> {
  const [total, critical, byPriority] = [
    'shutdownGracePeriod',
    'shutdownGracePeriodCriticalPods',
    'shutdownGracePeriodByPodPriority',
  ];
  if (!settings.gate('GracefulNodeShutdown')) return;
  for (const field of [total, critical]) {
    const period = settings.duration(field);
    if (period !== 0n && period < SECOND) {
      yield invalid(field, settings.text(field), 'but must be 0s or at least 1s', 'Write a duration such as 30s.');
    }
  }
  if (settings.duration(critical) > settings.duration(total)) {
    const message = `${critical} (${settings.text(critical)}) is part of ${total} (${settings.text(total)}), and cannot be longer.`;
    yield finding('conflicting-settings', [critical, total], message, `Raise ${total}.`);
  }
  if (settings.items(byPriority).length > 0 && settings.duration(total) > 0n) {
    yield finding(
      'conflicting-settings',
      [byPriority],
      `${byPriority} cannot be used together with ${total}.`,
      'Keep one of the two.',
    );
  }
}

function* staticPods(settings: Settings): Iterable<Finding> {
  if (settings.text('staticPodPath') !== '' && settings.duration('fileCheckFrequency') <= 0n) {
    const problem = 'but must be above zero while staticPodPath is set';
    yield invalid('fileCheckFrequency', settings.text('fileCheckFrequency'), problem, 'Write a duration such as 20s.');
  }
  if (!settings.isOn('runOnce')) return;
  const { allowsRunOnce } = settings.release.behaviours;
  const outcome = allowsRunOnce ? 'starts its static pods and exits' : 'refuses to start';
  yield finding('invalid-value', ['runOnce'], `With runOnce the kubelet ${outcome}.`, 'Remove it.');
}

export const podRules: Rule[] = [
  taints,
  unsafeSysctls,
  defaultSysctls,
  nameServers,
  userNamespaces,
  shutdown,
  staticPods,
];
