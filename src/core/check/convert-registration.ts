// Turns what a converted kubelet registers with into `labels` and `taints`, which reach running nodes too.
import { keeperOfLabel, keeperOfTaint } from '../k8s/managed-keys.ts';
import { isTaintEffect, uniqueTaints, type Taint } from '../k8s/taint.ts';
import { formatPairs } from '../kubelet/flag-values.ts';
import { LABELS_FLAG, labelsInFlag } from '../profile/node-labels.ts';
import type { ProfileSpec } from '../profile/schema.ts';

/** Something lifts such a taint once the node is set up. Kept for good, it would lock every pod out. */
const STARTUP_KEY = /not-?ready|start-?up|starting|bootstrap|uninitialized|unregistered|cluster-autoscaler|cilium/i;

export function isStartupKey(key: string): boolean {
  return STARTUP_KEY.test(key);
}

export function withLabelsAndTaints(spec: ProfileSpec): ProfileSpec {
  const { [LABELS_FLAG]: _labels, ...flags } = spec.kubelet?.flags ?? {};
  const { registerWithTaints, ...config } = spec.kubelet?.config ?? {};

  const pairs = Object.entries(labelsInFlag(spec));
  const selected = spec.nodeSelector ? JSON.stringify(spec.nodeSelector) : '';
  // A label that the selector names must not be the profile's to keep.
  const labels = pairs.filter(([key]) => !keeperOfLabel(key) && !selected.includes(JSON.stringify(key)));
  const otherLabels = pairs.filter((pair) => !labels.includes(pair));

  const listed = (Array.isArray(registerWithTaints) ? registerWithTaints : []) as Taint[];
  const lasting = listed.filter(
    ({ key, effect }) => isTaintEffect(effect) && !keeperOfTaint(key) && !isStartupKey(key),
  );
  const otherTaints = listed.filter((taint) => !lasting.includes(taint));
  const taints = lasting.map(({ key, value, effect }) => ({ key, ...(value && { value }), effect }));
  // An empty list says that the image's taints are not wanted.
  const keepsField = otherTaints.length > 0 || (registerWithTaints !== undefined && listed.length === 0);

  return {
    ...spec,
    kubelet: {
      ...spec.kubelet,
      config: { ...config, ...(keepsField && { registerWithTaints: otherTaints }) },
      flags: {
        ...flags,
        ...(otherLabels.length > 0 && { [LABELS_FLAG]: formatPairs(Object.fromEntries(otherLabels)) }),
      },
    },
    ...(labels.length > 0 && { labels: { ...Object.fromEntries(labels), ...spec.labels } }),
    ...(taints.length > 0 && { taints: uniqueTaints([...taints, ...(spec.taints ?? [])]) as ProfileSpec['taints'] }),
  };
}
