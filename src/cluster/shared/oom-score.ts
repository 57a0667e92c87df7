// Keeps the kernel from killing a program that changes a host, when memory runs out.
import { writeFileSync } from 'node:fs';

/** What the kubelet gives a node-critical pod. One with no requests would otherwise be killed first. */
const AS_CRITICAL_POD = '-997';

/** Child processes inherit it. It takes a privileged container. */
export function lowerOomScore(): void {
  try {
    writeFileSync('/proc/self/oom_score_adj', AS_CRITICAL_POD);
  } catch (error) {
    console.log(`Cannot lower the OOM score: ${(error as Error).message}`);
  }
}
