// Our own kubelet settings on a node, as its report carries them.
import * as z from 'zod';
import type { Owner } from '../../change/host-state.ts';
import { hasKubeletSettings } from '../../change/owners.ts';
import { redactConfig, redactFlag } from '../../change/kubelet/secrets.ts';
import { joinRemovals, type Removals } from '../../kubelet/removals.ts';
import { isObject, parseJson, sortKeys, type JsonObject } from '../../values/json.ts';

export type OverrideReport = Owner['kubelet'];

/** Configuration travels as text, because a patch or the API server's pruning would drop its nulls. */
export const configText = z.string().transform((text, context): JsonObject => {
  const value = parseJson(text);
  if (isObject(value)) return value;
  context.addIssue('not a JSON object');
  return z.NEVER;
});

export const overrideReportSchema = z.object({
  config: configText,
  flags: z.record(z.string(), z.string()),
  removeFlags: z.array(z.string()).optional(),
  removeFeatureGates: z.array(z.string()).optional(),
});

type Settings = Removals & { config?: JsonObject | undefined; flags?: Record<string, string> | undefined };

/** Without credentials. Absent if there are no settings. */
export function storeOverride({ config = {}, flags = {}, ...removals }: Settings = {}): object | undefined {
  if (!hasKubeletSettings({ kubelet: { config, flags, ...removals } })) return undefined;
  return {
    config: JSON.stringify(sortKeys(redactConfig(config))),
    flags: Object.fromEntries(Object.entries(flags).map(([name, text]) => [name, redactFlag(name, text)])),
    ...joinRemovals(removals),
  };
}
