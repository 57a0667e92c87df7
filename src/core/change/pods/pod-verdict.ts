// What a test pod says about a node after a change, or after its undo.

/** `trial` waits while the host keeps the trial open. `undone` has a time limit of its own. */
export type PodTestStage = 'trial' | 'undone';

export type PodVerdict =
  | { result: 'works' }
  /** A new pod gets less far than before the change. `reason` is a clause that can follow "because". */
  | { result: 'broken'; reason: string }
  /** Nothing speaks against the node, and nothing was proved. `caveat` is a sentence that says what and why. */
  | { result: 'unverified'; caveat: string };
