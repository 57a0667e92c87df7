// A Node as it is once it has the labels and taints of its profiles, and no longer those that they have dropped.
import type { Labels } from '../../k8s/selector.ts';
import { taintIdentity, type Taint } from '../../k8s/taint.ts';
import type { Marks } from '../../profile/node-marks.ts';
import { own } from '../../values/json.ts';
import { taintAsFound, taintFrom, taintNotesOf, taintValues, type MarkedNode, type Notes } from './owned-marks.ts';

/** It is `node` itself if that is right already, which the controller finds of most nodes on every pass. */
export function withMarks(node: MarkedNode, marks: Marks): MarkedNode {
  if (isSettled(node, marks)) return node;
  const labels = settle(node.labels, node.owned.labels, marks.labels);
  const taints = settle(taintValues(node.taints), taintNotesOf(node), wantedTaints(node, marks));

  const dedicated = marks.dedications.filter((key) => {
    const note = own(taints.notes, taintIdentity({ key, effect: 'NoSchedule' }));
    return note?.value === '' && note.was === undefined;
  });
  const identities = dedicated.map((key) => taintIdentity({ key, effect: 'NoSchedule' }));
  const others = Object.entries(taints.notes).filter(([identity]) => !identities.includes(identity));
  return {
    labels: labels.values,
    taints: Object.entries(taints.values).map(([identity, value]) => {
      // One that stays keeps its timeAdded.
      const same = node.taints.find((taint) => taintIdentity(taint) === identity && (taint.value ?? '') === value);
      return same ?? taintFrom(identity, value);
    }),
    owned: { labels: labels.notes, taints: Object.fromEntries(others) },
    ourTaints: dedicated,
  };
}

function isSettled({ labels, taints, owned, ourTaints }: MarkedNode, marks: Marks): boolean {
  const wantedOf = (identity: string): Taint | undefined =>
    marks.taints.find((taint) => taintIdentity(taint) === identity);
  const has = ({ key, value = '', effect }: Taint): boolean =>
    taints.some((taint) => taint.key === key && taint.effect === effect && (taint.value ?? '') === value);
  return (
    Object.entries(marks.labels).every(([key, value]) => own(labels, key) === value) &&
    marks.taints.every(has) &&
    ourTaints.every((key) => marks.dedications.includes(key)) &&
    Object.entries(owned.labels).every(([key, { value }]) => own(marks.labels, key) === value) &&
    Object.entries(owned.taints).every(([identity, { value }]) => {
      const wanted = wantedOf(identity);
      return wanted !== undefined && (wanted.value ?? '') === value && !marks.dedications.includes(wanted.key);
    })
  );
}

/** For `dedicatedTo`, a taint that somebody else has set will do whatever its value. */
function wantedTaints(node: MarkedNode, { taints, dedications }: Marks): Labels {
  return taintValues(
    taints.map((taint) => {
      const isDedication = !taint.value && taint.effect === 'NoSchedule' && dedications.includes(taint.key);
      return (isDedication ? taintAsFound(node, taint.key, taint.effect) : undefined) ?? taint;
    }),
  );
}

function settle(present: Labels, notes: Notes, wanted: Labels): { values: Labels; notes: Notes } {
  const values = new Map(Object.entries(present));
  for (const [name, { value, was }] of Object.entries(notes)) {
    // A value that somebody has changed since is theirs now.
    if (Object.hasOwn(wanted, name) || values.get(name) !== value) continue;
    if (was === undefined) values.delete(name);
    else values.set(name, was);
  }
  const kept = new Map<string, Notes[string]>();
  for (const [name, value] of Object.entries(wanted)) {
    const note = own(notes, name);
    const was = note ? note.was : values.get(name);
    values.set(name, value);
    if (was !== value) kept.set(name, { value, ...(was !== undefined && { was }) });
  }
  return { values: Object.fromEntries(values), notes: Object.fromEntries(kept) };
}
