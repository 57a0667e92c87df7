// Asks the container runtime for its status, as the kubelet does. A daemon without its CRI plugin is still "active".
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import { isObject, parseJson, type JsonObject } from '../core/values/json.ts';
import { encodeField, field, numberAt, textAt } from './cri-protobuf.ts';
import { RuntimeSocket } from './cri-socket.ts';
import type { Host } from './host.ts';

/** The fields' numbers in this file are those of CRI's api.proto. */
const SERVICE = 'runtime.v1.RuntimeService';

type Kubelet = Pick<EffectiveConfig, 'config'>;

export interface RuntimeStatus {
  /** Why the runtime does not answer, or is not RuntimeReady. */
  runtimeFault?: string | undefined;
  /** Why it is not NetworkReady. */
  networkFault?: string | undefined;
}

/** Never throws. */
export async function runtimeStatus(host: Host, kubelet: Kubelet): Promise<RuntimeStatus> {
  const socket = new RuntimeSocket(host, kubelet);
  try {
    const conditions = conditionsIn(await socket.call(`${SERVICE}/Status`));
    const faultOf = (type: string): string | undefined =>
      conditions.has(type) ? conditions.get(type) : `it does not report ${type}`;
    return { runtimeFault: faultOf('RuntimeReady'), networkFault: faultOf('NetworkReady') };
  } catch (error) {
    const { code, message, cause } = error as NodeJS.ErrnoException;
    const fault = `${socket.endpoint}: ${(cause as NodeJS.ErrnoException | undefined)?.code ?? code ?? message}`;
    return { runtimeFault: fault, networkFault: fault };
  }
}

/** What the daemon has loaded, if it says. That of containerd 1 holds registries' passwords, so never log it. */
export async function runtimeConfig(host: Host, kubelet: Kubelet): Promise<JsonObject | undefined> {
  const verbose = encodeField(1, 1);
  const response = await new RuntimeSocket(host, kubelet).call(`${SERVICE}/Status`, verbose);
  const entry = field(response, 2).find((info) => textAt(info, 1) === 'config');
  const config = entry && parseJson(textAt(entry, 2));
  return isObject(config) ? config : undefined;
}

/** Such as `containerd` and `v1.7.24`. */
export async function runtimeVersion(host: Host, kubelet: Kubelet): Promise<{ name: string; version: string }> {
  const response = await new RuntimeSocket(host, kubelet).call(`${SERVICE}/Version`);
  return { name: textAt(response, 2), version: textAt(response, 3) };
}

/** Each condition's type, with what is wrong if it is false. */
function conditionsIn(response: Buffer): Map<string, string | undefined> {
  const conditions = field(response, 1).flatMap((status) => field(status, 1));
  return new Map(
    conditions.map((condition) => {
      const [type, reason, message] = [textAt(condition, 1), textAt(condition, 3), textAt(condition, 4)];
      return [type, numberAt(condition, 2) ? undefined : message || reason || `${type} is false`];
    }),
  );
}
