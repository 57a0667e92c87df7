// Reads a kubelet's running configuration from its /configz endpoint.
import { getAt, isObject, parseJson, type JsonObject } from '../core/values/json.ts';
import { ApiError, type Client } from './client.ts';

export const CONFIGZ_IS_OFF = "the kubelet's debugging handlers are off";

/** The configuration in the body of an answer from /configz, by either route, or the reason that there is none. */
export function parseConfigz(body: string): JsonObject | string {
  const answer = parseJson(body);
  if (answer === undefined) return '/configz did not answer with JSON';
  const config = getAt(answer, ['kubeletconfig']);
  return isObject(config) ? config : '/configz holds no kubelet configuration';
}

/** Through the API server's proxy. It throws if the request fails. */
export async function fetchConfigz(client: Client, node: string): Promise<JsonObject | string> {
  return parseConfigz(await client.text('GET', `/api/v1/nodes/${node}/proxy/configz`));
}

/** Like `fetchConfigz`, but a refusal by the API server or the kubelet is returned as the reason too. */
export async function readConfigz(client: Client, node: string): Promise<JsonObject | string> {
  try {
    return await fetchConfigz(client, node);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.status === 405 ? CONFIGZ_IS_OFF : error.message;
  }
}
