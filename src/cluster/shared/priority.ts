// The priority of the pods that nodetailor keeps running.
import type { PriorityClass } from 'kubernetes-types/scheduling/v1.js';

/** The most that Kubernetes allows. The system's classes preempt workloads, even for a pod with no requests. */
export const HIGH_PRIORITY: Pick<PriorityClass, 'value' | 'preemptionPolicy' | 'description'> = {
  value: 1_000_000_000,
  preemptionPolicy: 'Never',
  description: "For nodetailor's own pods, which go ahead of workloads but never take one's place.",
};
