// Karpenter predicts what a node can hold from spec.kubelet alone. These are the settings that it would miss.
import { withValue, type Located } from '../../formats/located.ts';
import { reservedCpu, sum } from '../../kubelet/reservations.ts';
import { cpusIn, parseCpuSet } from '../../values/cpu-set.ts';
import { asWarning, diagnose } from '../../values/diagnostic.ts';
import { clone, getAt, leaves, setAt, textIn, type JsonObject } from '../../values/json.ts';
import type { PoolParts } from './eks-nodes.ts';
import { SCHEDULED_BY } from './karpenter-fields.ts';

type Config = Located<JsonObject>;

export function warnOfUnseen(config: Config, kubelet: Config, parts: PoolParts): void {
  for (const path of SCHEDULED_BY) {
    if (getAt(config.value, path) === undefined || getAt(kubelet.value, path) !== undefined) continue;
    const at = config.at(path, 'key');
    const message = `Karpenter does not see ${at.path} in userData, so it chooses instances by the wrong size.`;
    const fix = `Set it in spec.kubelet.${path[0]} instead.`;
    parts.diagnostics.push(asWarning(diagnose('missing-setting', at, message, fix)));
  }
}

/** The reservations that tell Karpenter of `reservedSystemCPUs`. Beside that field the kubelet ignores them. */
export function cpuHintsFor(config: JsonObject): JsonObject | undefined {
  const count = cpusIn(parseCpuSet(textIn(config, ['reservedSystemCPUs'])) ?? 0n).length;
  return count === 0 ? undefined : { kubeReserved: { cpu: '0' }, systemReserved: { cpu: String(count) } };
}

/** Takes out of spec.kubelet the reservations that only speak for the `reservedSystemCPUs` of the user data. */
export function withoutCpuHints(kubelet: Config, userData: Config | undefined, parts: PoolParts): Config {
  const hints = userData && cpuHintsFor(userData.value);
  if (!userData || !hints) return kubelet;
  const total = (config: JsonObject): bigint => sum(reservedCpu(config) ?? []);
  // Without a value of its own, kubeReserved.cpu counts as Karpenter's default.
  const isTold = getAt(kubelet.value, ['kubeReserved', 'cpu']) !== undefined && total(kubelet.value) === total(hints);
  if (!isTold) {
    const at = userData.at(['reservedSystemCPUs'], 'key');
    const message = `Karpenter does not see ${at.path} in userData, so it chooses instances by the wrong size.`;
    const count = textIn(hints, ['systemReserved', 'cpu']);
    const fix = `In spec.kubelet, set systemReserved.cpu to "${count}" and kubeReserved.cpu to "0".`;
    parts.diagnostics.push(asWarning(diagnose('missing-setting', at, message, fix)));
    return kubelet;
  }
  const rest = clone(kubelet.value);
  for (const [path] of leaves(hints)) if (getAt(rest, path) !== undefined) setAt(rest, path, undefined);
  return withValue(kubelet, rest);
}
