// The flag node-labels, which is another spelling of a profile's `labels`.
import { redirect, type Located } from '../formats/located.ts';
import { syntaxOf } from '../kubelet/flag-values.ts';
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import type { Labels } from '../k8s/selector.ts';
import { normaliseFlag } from './fold-flags.ts';
import type { ProfileSpec } from './schema.ts';

export const LABELS_FLAG = 'node-labels';

/** The key under which `kubelet.flags` has this flag, in whichever spelling. */
export function flagKeyIn({ kubelet }: ProfileSpec, flag: string): string | undefined {
  return Object.keys(kubelet?.flags ?? {}).find((key) => normaliseFlag(key) === flag);
}

export function labelsInFlag(spec: ProfileSpec): Labels {
  const key = flagKeyIn(spec, LABELS_FLAG);
  const text = key === undefined ? undefined : spec.kubelet?.flags?.[key];
  if (text === undefined) return {};
  return (syntaxOf(LABELS_FLAG, 'map', releaseOf(DEFAULT_VERSION)).parse(text) ?? {}) as Labels;
}

/** Moves the flag's pairs into `labels`. One that cannot be read stays, for the kubelet's rules to report. */
export function withFlagAsLabels(spec: Located<ProfileSpec>): Located<ProfileSpec> {
  const key = flagKeyIn(spec.value, LABELS_FLAG);
  const fromFlag = labelsInFlag(spec.value);
  if (key === undefined || Object.keys(fromFlag).length === 0) return spec;
  const { kubelet, labels = {} } = spec.value;
  const { [key]: _moved, ...flags } = kubelet?.flags ?? {};
  const value = { ...spec.value, kubelet: { ...kubelet, flags }, labels: { ...fromFlag, ...labels } };
  return redirect(value, (path) => {
    const isMoved = path[0] === 'labels' && !Object.hasOwn(labels, path[1] ?? '');
    return [spec, isMoved ? ['kubelet', 'flags', key] : path];
  });
}

export function withoutLabelsFlag(spec: ProfileSpec): ProfileSpec {
  const key = flagKeyIn(spec, LABELS_FLAG);
  if (key === undefined) return spec;
  const { [key]: _labels, ...flags } = spec.kubelet?.flags ?? {};
  return { ...spec, kubelet: { ...spec.kubelet, flags } };
}
