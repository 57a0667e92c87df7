// The labels and taints that a new node registers with.
import { locatedAt, overlay } from '../formats/located.ts';
import { formatPairs } from '../kubelet/flag-values.ts';
import { mayRegisterWith } from '../kubelet/rules/flags.ts';
import { LABELS_FLAG, labelsInFlag } from '../profile/node-labels.ts';
import { dedicationTaint } from '../profile/node-marks.ts';
import { ensureItems, type Ensurer, type Gap } from './node-config.ts';

/** A kubelet exits at once if its flag has a label that it may not give itself. */
export const ensureLabels: Ensurer = (config, { spec }) => {
  const labels = Object.entries(spec.value.labels ?? {});
  const gaps = labels
    .filter(([key]) => !mayRegisterWith(key))
    .map(([key]): Gap => ({
      name: 'labels',
      message: `A kubelet may not register with the label ${key}, so only nodetailor apply can set it.`,
      origin: spec.at(['labels', key], 'key'),
      dependsOnTarget: true,
    }));
  const allowed = labels.filter(([key]) => mayRegisterWith(key));
  const [first] = allowed;
  if (!first) return ensureItems(config, { gaps });

  const text = formatPairs({ ...labelsInFlag(spec.value), ...Object.fromEntries(allowed) });
  const flags = overlay(config.kubelet.flags, locatedAt({ [LABELS_FLAG]: text }, spec.at(['labels', first[0]], 'key')));
  return ensureItems({ ...config, kubelet: { ...config.kubelet, flags } }, { gaps });
};

export const ensureTaints: Ensurer = (config, { spec }) => {
  const { dedicatedTo = [], taints = [] } = spec.value;
  return ensureItems(config, {
    taints: [
      ...dedicatedTo.map((key, index) => ({ taint: dedicationTaint(key), origin: spec.at(['dedicatedTo', index]) })),
      ...taints.map(({ key, value, effect }, index) => ({
        taint: { key, ...(value && { value }), effect },
        origin: spec.at(['taints', index]),
      })),
    ],
  });
};
