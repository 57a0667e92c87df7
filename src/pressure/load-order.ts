// What a load pod is told to consume.
import type { LoadKind } from '../core/pressure/result.ts';

/** What one load pod is to do. It reaches the pod as JSON in the variable LOAD. */
export interface LoadOrder {
  kind: LoadKind;
  amount: number;
  rampMs: number;
  holdMs: number;
}
