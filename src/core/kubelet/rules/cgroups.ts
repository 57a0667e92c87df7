// Rules for the kubelet's cgroup settings.
import { chooseFrom, show } from '../../values/wording.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, needsGate, notOneOf, type Finding, type Rule } from './finding.ts';

const CGROUP_DRIVERS = ['systemd', 'cgroupfs'];
export const RESERVED_CGROUPS = { 'system-reserved': 'systemReservedCgroup', 'kube-reserved': 'kubeReservedCgroup' };
const MOVE_TO_V2 = 'Boot the machine with cgroup v2 (systemd.unified_cgroup_hierarchy=1)';

function* enforcements(settings: Settings): Iterable<Finding> {
  const field = 'enforceNodeAllocatable';
  const { enforcements: allowed, checksEachEnforcement } = settings.release.behaviours;
  const items = settings.items(field);
  const names = items.map(([, name]) => name);

  for (const [index, name] of items) {
    if (!allowed.includes(name)) yield notOneOf([field, index], name, allowed);
    else if (checksEachEnforcement && items.some(([earlier, other]) => earlier < index && other === name)) {
      yield finding('invalid-value', [[field, index]], `${field} lists ${name} twice.`, 'List it once.');
    }
  }
  if (names.includes('none') && names.length > 1) {
    yield finding(
      'conflicting-settings',
      [field],
      `${field} lists none beside other entries.`,
      'List none alone, or remove it.',
    );
  }
  const needingCgroups = checksEachEnforcement ? names.filter((name) => name !== 'none') : names;
  if (!settings.isOn('cgroupsPerQOS') && needingCgroups.length > 0) {
    const message = `With cgroupsPerQOS off nothing can be enforced, but ${field} is ${show(names)}.`;
    const fix = `Set ${field} to ${checksEachEnforcement ? '[none]' : '[]'}, or turn cgroupsPerQOS on.`;
    yield finding('conflicting-settings', ['cgroupsPerQOS', field], message, fix);
  }

  for (const [name, cgroupField] of Object.entries(RESERVED_CGROUPS)) {
    const used = [name, `${name}-compressible`].filter((form) => names.includes(form) && allowed.includes(form));
    if (used.length > 1) {
      yield finding('conflicting-settings', [field], `${field} lists both ${used.join(' and ')}.`, 'Keep one of them.');
    }
    if (used.length === 0 || settings.text(cgroupField) !== '') continue;
    if (settings.text('reservedSystemCPUs') !== '') {
      const message = `${field} lists ${used[0]}, which needs ${cgroupField}, and reservedSystemCPUs cannot be used together with that.`;
      yield finding(
        'conflicting-settings',
        ['reservedSystemCPUs', field],
        message,
        `Set ${field} to [pods], or do without reservedSystemCPUs.`,
      );
    } else {
      const fix = `Set ${cgroupField} to a cgroup that exists on the node, such as /system.slice, or remove ${used[0]}.`;
      yield finding('missing-setting', [field], `${cgroupField} is required when ${field} lists ${used[0]}.`, fix);
    }
  }
}

function* cgroupNames(settings: Settings): Iterable<Finding> {
  const systemCgroups = settings.text('systemCgroups');
  if (systemCgroups !== '' && settings.text('cgroupRoot') === '') {
    yield finding('missing-setting', ['systemCgroups'], 'systemCgroups needs cgroupRoot.', 'Set cgroupRoot: /.');
  }
  if (systemCgroups === '/') {
    yield invalid('systemCgroups', '/', 'but cannot be the root cgroup', 'Name a cgroup such as /system.slice.');
  }
  for (const field of Object.values(RESERVED_CGROUPS)) {
    if (settings.text('reservedSystemCPUs') === '' || settings.text(field) === '') continue;
    const message = `reservedSystemCPUs cannot be used together with ${field}.`;
    yield finding('conflicting-settings', [field, 'reservedSystemCPUs'], message, 'Remove one of the two.');
  }
  const driver = settings.text('cgroupDriver');
  if (!CGROUP_DRIVERS.includes(driver)) {
    const message = `cgroupDriver is ${show(driver)}, which the kubelet silently takes for cgroupfs.`;
    yield finding('ignored-value', ['cgroupDriver'], message, chooseFrom(driver, CGROUP_DRIVERS));
  }
}

function* cgroupV1(settings: Settings): Iterable<Finding> {
  if (settings.machine.cgroupVersion !== 1) return;
  const stopgap = `${MOVE_TO_V2}, or set failCgroupV1: false as a stopgap.`;
  if (settings.isOn('failCgroupV1')) {
    const message = 'The machine uses cgroup v1, and with failCgroupV1 on (the default from 1.35) the kubelet exits.';
    yield finding('cgroup-v1', ['failCgroupV1'], message, stopgap);
  } else if (settings.effective.originOf(['failCgroupV1']).layer === 'default') {
    const message = 'The machine uses cgroup v1, on which kubelet 1.35 and later do not start by default.';
    yield { ...finding('cgroup-v1', [], message, stopgap), warnOnly: true };
  }
  if (settings.get('singleProcessOOMKill') === false) {
    yield finding(
      'cgroup-v1',
      ['singleProcessOOMKill'],
      'singleProcessOOMKill: false needs cgroup v2.',
      `${MOVE_TO_V2}, or remove it.`,
    );
  }
  if (
    settings.text('memorySwap.swapBehavior') === 'LimitedSwap' &&
    settings.release.behaviours.limitedSwapNeedsCgroupV2
  ) {
    yield finding(
      'cgroup-v1',
      ['memorySwap.swapBehavior'],
      'LimitedSwap needs cgroup v2.',
      `${MOVE_TO_V2}, or use NoSwap.`,
    );
  }
}

function* memoryControls(settings: Settings): Iterable<Finding> {
  const { swapBehaviours, throttlingFactorNeedsGate } = settings.release.behaviours;
  const swap = settings.text('memorySwap.swapBehavior');
  if (swap !== '' && !swapBehaviours.includes(swap)) yield notOneOf('memorySwap.swapBehavior', swap, swapBehaviours);

  const factor = settings.get('memoryThrottlingFactor');
  if (typeof factor !== 'number') return;
  const formerDefault = 0.9;
  if (factor <= 0 || factor > 1) {
    yield invalid('memoryThrottlingFactor', factor, 'but must be above 0 and at most 1', 'Write a share such as 0.9.');
  } else if (throttlingFactorNeedsGate && factor !== formerDefault && !settings.gate('MemoryQoS')) {
    yield needsGate('memoryThrottlingFactor', 'MemoryQoS');
  }
}

export const cgroupRules: Rule[] = [enforcements, cgroupNames, cgroupV1, memoryControls];
