// What the engine asks of a node's API server and kubelet.
import type { Observation } from '../core/change/facts.ts';
import type { PodTestStage, PodVerdict } from '../core/change/pods/pod-verdict.ts';
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import type { JsonObject } from '../core/values/json.ts';
import type { ConfigSource } from './examine.ts';

/** Everything that is asked over a network. Any of it may throw. */
export interface NodeObserver extends ConfigSource {
  /** A `cached` answer may be a moment old, and is far cheaper for a large cluster. */
  observe(freshness?: 'cached'): Promise<Observation>;
  /** When the kubelet last renewed its lease, in milliseconds by the node's own clock. */
  heartbeat(): Promise<number>;
  isHealthy(kubelet: EffectiveConfig): Promise<boolean>;
  /** Whether the API server gets an answer from the kubelet, as `kubectl logs` needs. */
  isReachable(): Promise<boolean>;
  /** The kubelet's `/configz`, or why it will not show it. */
  readConfigz(kubelet: EffectiveConfig): Promise<JsonObject | string>;
  /** Sets the trial's pod going, so that `testPod` need not wait as long. */
  startTestPod?(): Promise<void>;
  /** Whether a new pod gets as far as it did before the change. */
  testPod(stage: PodTestStage): Promise<PodVerdict>;
}
