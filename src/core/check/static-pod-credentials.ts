// Finds credentials that a kubelet would send unencrypted when it fetches static pods.
import type { EffectiveConfig } from '../kubelet/layers.ts';
import { cleartextCredentials } from '../values/cleartext.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { isObject } from '../values/json.ts';

export function staticPodCredentials(effective: EffectiveConfig): Diagnostic[] {
  const { staticPodURL: url, staticPodURLHeader: headers } = effective.config;
  const origin = effective.originOf(['staticPodURL']);
  if (typeof url !== 'string' || origin.layer === 'default') return [];
  return cleartextCredentials(url, isObject(headers) ? headers : {}, () => origin.at);
}
