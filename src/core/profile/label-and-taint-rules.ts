// Rules about a profile's labels and taints.
import type { Located } from '../formats/located.ts';
import { keeperOfLabel, keeperOfTaint } from '../k8s/managed-keys.ts';
import { matchesLabels, requirementsOf } from '../k8s/selector.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import { labelsInFlag } from './node-labels.ts';
import type { ProfileSpec } from './schema.ts';

export function* checkLabels(spec: Located<ProfileSpec>): Iterable<Diagnostic> {
  const inFlag = labelsInFlag(spec.value);
  const requirements = requirementsOf(spec.value.nodeSelector ?? {});
  for (const [key, value] of Object.entries(spec.value.labels ?? {})) {
    const at = spec.at(['labels', key], 'key');
    const keeper = keeperOfLabel(key);
    if (keeper) yield diagnose('invalid-value', at, `The label ${key} is kept by ${keeper}.`, 'Use a key of your own.');
    if ((own(inFlag, key) ?? value) !== value) {
      const message = `The flag node-labels gives the label ${key} another value.`;
      yield diagnose('conflicting-settings', at, message, 'Set it in one place.');
    }
    const matchExpressions = requirements.filter((requirement) => requirement.key === key);
    if (!matchesLabels({ matchExpressions }, { [key]: value })) {
      const message = `With the label ${key}=${value}, this profile would no longer select its own nodes.`;
      yield diagnose(
        'conflicting-settings',
        at,
        message,
        'Set a label that the nodeSelector names with kubectl label.',
      );
    }
  }
}

export function* checkTaints(spec: Located<ProfileSpec>): Iterable<Diagnostic> {
  for (const [index, { key }] of (spec.value.taints ?? []).entries()) {
    const at = spec.at(['taints', index, 'key']);
    const keeper = keeperOfTaint(key);
    if (keeper) {
      yield diagnose(
        'invalid-value',
        at,
        `The taint ${key} is set and removed by ${keeper}.`,
        'Use a key of your own.',
      );
    }
    if (key === spec.value.rollout?.startupTaint) {
      const message = `The taint ${key} would be kept on the nodes, but rollout.startupTaint is to lift it.`;
      yield diagnose('conflicting-settings', at, message, 'Move it to kubelet.config.registerWithTaints.');
    }
  }
}
