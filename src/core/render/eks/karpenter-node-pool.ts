// Puts a profile's labels and taints into the NodePool. Karpenter schedules by those, and replaces any other taints.
import { isStartupKey } from '../../check/convert-registration.ts';
import type { Gap } from '../../ensure/node-config.ts';
import { itemsAt, type Located } from '../../formats/located.ts';
import { formatTaint, taintIdentity, type Taint } from '../../k8s/taint.ts';
import { formatPairs } from '../../kubelet/flag-values.ts';
import { mayRegisterWith } from '../../kubelet/rules/flags.ts';
import { RESTRICTED_LABEL } from '../../platforms/eks/karpenter-fields.ts';
import { nodeClassOf, POOL_LABELS, POOL_STARTUP_TAINTS, POOL_TAINTS } from '../../platforms/eks/karpenter-node-pool.ts';
import { withFlagAsLabels } from '../../profile/node-labels.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import {
  clone,
  formatPath,
  getAt,
  isObject,
  listAt,
  setAt,
  textIn,
  type Json,
  type JsonObject,
} from '../../values/json.ts';
import { listOf } from '../../values/wording.ts';
import type { TargetRequest } from '../target.ts';

export interface Marks {
  labels: { key: string; value: string; origin: Position }[];
  /** `field` is the part of the profile that asks for the taint, and `list` its place in the NodePool. */
  taints: { taint: Taint; origin: Position; field: string; list: string[] }[];
}

const POOL_NAME_LABEL = 'karpenter.sh/nodepool';

export function marksOf({ profile, config }: TargetRequest, diagnostics: Diagnostic[]): Marks {
  const spec = withFlagAsLabels(profile.spec);
  // The others are a gap for every target.
  const labels = Object.entries(spec.value.labels ?? {})
    .filter(([key]) => mayRegisterWith(key))
    .map(([key, value]) => ({ key, value, origin: spec.at(['labels', key], 'key') }));
  for (const { key, origin } of labels.filter((label) => RESTRICTED_LABEL.test(label.key))) {
    const message = `Karpenter keeps the domain of the label ${key} for itself.`;
    diagnostics.push(diagnose('platform-refuses', origin, message, 'Use a key of your own.'));
  }

  const registered = listAt(config.kubelet.config.value, ['registerWithTaints']).flatMap((item, index) => {
    if (!isObject(item)) return [];
    const taint = item as Taint;
    const isLifted = taint.key === spec.value.rollout?.startupTaint || isStartupKey(taint.key);
    const origin = config.kubelet.config.at(['registerWithTaints', index]);
    return {
      taint,
      origin,
      field: 'kubelet.config.registerWithTaints',
      list: isLifted ? POOL_STARTUP_TAINTS : POOL_TAINTS,
    };
  });
  const kept = config.taints.map(({ taint, origin }) => {
    const field = spec.value.taints?.some(({ key }) => key === taint.key) ? 'taints' : 'dedicatedTo';
    return { taint, origin, field, list: POOL_TAINTS };
  });
  return { labels, taints: [...registered, ...kept] };
}

/** The NodePools among the documents, or among the items of a List, that use this EC2NodeClass. */
export function poolsUsing(nodeClass: string, documents: readonly Located[]): Located[] {
  return poolsAmong(documents).filter(({ value }) => nodeClassOf(value) === nodeClass);
}

function poolsAmong(documents: readonly Located[]): Located[] {
  return documents
    .flatMap((each) => [each, ...itemsAt(each, ['items'])])
    .filter(({ value }) => nodeClassOf(value) !== '');
}

function selectedPool({ spec }: Profile): string {
  return textIn(spec.value as Json, ['nodeSelector', 'matchLabels', POOL_NAME_LABEL]);
}

/** Merging into another pool's class would replace that pool's nodes, and leave the selected ones as they are. */
export function checkSelectedPool(nodeClass: string, documents: readonly Located[], profile: Profile): Diagnostic[] {
  const name = selectedPool(profile);
  const selected = poolsAmong(documents).find((pool) => nameOf(pool) === name);
  const users = poolsUsing(nodeClass, documents);
  if (name === '' || (selected ? nodeClassOf(selected.value) === nodeClass : users.length === 0)) return [];

  const at = profile.spec.at(['nodeSelector', 'matchLabels', POOL_NAME_LABEL]);
  if (selected) {
    const used = nodeClassOf(selected.value);
    const message = `The profile selects the NodePool ${name}, which uses the EC2NodeClass ${used} and not ${nodeClass}.`;
    return [diagnose('choose-pool', at, message, `Give --into a file whose only EC2NodeClass is ${used}.`)];
  }
  const message = `The profile selects the NodePool ${name}, but in this file the EC2NodeClass ${nodeClass} serves ${listOf(users.map(nameOf))}.`;
  return [diagnose('choose-pool', at, message, `Give --into a file with the NodePool ${name} and its EC2NodeClass.`)];
}

export function nameOf({ value }: Located): string {
  return textIn(value, ['metadata', 'name']);
}

/** A taint on the wrong NodePool would leave its pods without nodes, so of several only a named one is taken. */
export function choosePool(pools: readonly Located[], profile: Profile): Located | undefined {
  const selected = selectedPool(profile);
  if (selected === '' && pools.length === 1) return pools[0];
  return pools.find((pool) => nameOf(pool) === (selected || profile.name));
}

export function withMarks(pool: JsonObject, { labels, taints }: Marks): JsonObject {
  const after = clone(pool);
  for (const { key, value } of labels) setAt(after, [...POOL_LABELS, key], value);
  for (const { taint, list } of taints) {
    const isSame = (other: Json): boolean => isObject(other) && taintIdentity(other as Taint) === taintIdentity(taint);
    // Karpenter refuses a taint that is in both lists.
    const home = [POOL_TAINTS, POOL_STARTUP_TAINTS].find((path) => listAt(after, path).some(isSame)) ?? list;
    const present = listAt(after, home);
    const index = present.findIndex(isSame);
    if (index < 0) setAt(after, home, [...present, taint]);
    else if (textIn(getAt(present, [index]), ['value']) !== (taint.value ?? '')) present[index] = taint;
  }
  return after;
}

/** For when there is no NodePool to put them in. */
export function gapsFor({ labels, taints }: Marks, poolCount: number): Gap[] {
  const how =
    poolCount === 0
      ? 'Give --into a file with the EC2NodeClass and its NodePool'
      : `Select one of the file's NodePools by the label ${POOL_NAME_LABEL} in nodeSelector.matchLabels`;
  const gap = (name: string, what: string, path: string[], origin: Position): Gap => ({
    name,
    message: `Karpenter takes ${what} from the NodePool, and not from the EC2NodeClass.`,
    origin,
    fix: `${how}, or add it to the NodePool's ${formatPath(path)} yourself`,
  });
  return [
    ...labels.map(({ key, value, origin }) =>
      gap('labels', `the label ${formatPairs({ [key]: value })}`, POOL_LABELS, origin),
    ),
    ...taints.map(({ taint, field, list, origin }) => gap(field, `the taint ${formatTaint(taint)}`, list, origin)),
  ];
}
