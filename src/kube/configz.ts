import type { JsonObject } from '../core/values/json.ts';
import { ApiError, type Client } from './client.ts';

export const CONFIGZ_IS_OFF = "the kubelet's debugging handlers are off";

/** A kubelet's configuration, read through the API server, or the reason that it gave for not showing it. */
export async function readConfigz(client: Client, node: string): Promise<JsonObject | string> {
  try {
    return (await client.get<{ kubeletconfig: JsonObject }>(`/api/v1/nodes/${node}/proxy/configz`)).kubeletconfig;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.status === 405 ? CONFIGZ_IS_OFF : error.message;
  }
}
