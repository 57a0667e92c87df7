// The record, on a Node, of the labels and taints that are ours, and of what each of them replaced.
import * as z from 'zod';
import type { Labels } from '../../k8s/selector.ts';
import { taintIdentity, type Taint } from '../../k8s/taint.ts';
import { own, parseJson } from '../../values/json.ts';
import { MARKS_ANNOTATION } from '../names.ts';

const notes = z.record(z.string(), z.object({ value: z.string(), was: z.string().optional() }));
const record = z.object({ version: z.literal(1), labels: notes, taints: notes });

/** By a label's key, or a taint's `key:Effect`: the value that we wrote, and any that was there before. */
export type Notes = Readonly<z.infer<typeof notes>>;

export interface OwnedMarks {
  labels: Notes;
  taints: Notes;
}

export interface MarkedNode {
  labels: Labels;
  taints: readonly Taint[];
  owned: OwnedMarks;
  /** The keys of `dedicatedTo` that we added. They have an annotation of their own, as in 0.1.0. */
  ourTaints: readonly string[];
}

export const NOTHING_OWNED: OwnedMarks = { labels: {}, taints: {} };

/** A record that cannot be read owns nothing, so nothing is removed on its word. */
export function ownedMarksIn(annotations: Labels): OwnedMarks {
  const text = own(annotations, MARKS_ANNOTATION);
  return (text === undefined ? undefined : record.safeParse(parseJson(text)).data) ?? NOTHING_OWNED;
}

/** The annotation's value, or `null` to remove it. */
export function formatOwnedMarks({ labels, taints }: OwnedMarks): string | null {
  const isEmpty = Object.keys(labels).length + Object.keys(taints).length === 0;
  return isEmpty ? null : JSON.stringify({ version: 1, labels, taints });
}

export function taintValues(taints: readonly Taint[]): Labels {
  return Object.fromEntries(taints.map((taint) => [taintIdentity(taint), taint.value ?? '']));
}

export function taintFrom(identity: string, value: string): Taint {
  const [key = '', effect = ''] = identity.split(':');
  return { key, ...(value && { value }), effect };
}

/** The notes of both annotations. */
export function taintNotesOf({ taints, owned, ourTaints }: MarkedNode): Notes {
  const present = taintValues(taints);
  const dedications = ourTaints.map((key) => taintIdentity({ key, effect: 'NoSchedule' }));
  return { ...Object.fromEntries(dedications.map((id) => [id, { value: own(present, id) ?? '' }])), ...owned.taints };
}

/** What the label was before a profile set it. */
export function labelAsFound({ labels, owned }: MarkedNode, key: string): string | undefined {
  const note = own(owned.labels, key);
  return note ? note.was : own(labels, key);
}

export function taintAsFound(node: MarkedNode, key: string, effect: string): Taint | undefined {
  const identity = taintIdentity({ key, effect });
  const note = own(taintNotesOf(node), identity);
  const value = note ? note.was : own(taintValues(node.taints), identity);
  return value === undefined ? undefined : taintFrom(identity, value);
}
