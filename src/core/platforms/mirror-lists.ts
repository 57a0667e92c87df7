// Turns the mirror lists and TLS settings of k3s and Talos into a profile's registries.
import { withValue, type Located } from '../formats/located.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import type { Placed } from './pool-fields.ts';
import type { Unconverted } from './pool.ts';

export interface Endpoint {
  url: Located<string>;
  overridePath?: Located | undefined;
}

export interface MirrorList {
  /** `*` stands for all other registries. */
  host: Located<string>;
  endpoints: Endpoint[];
  /** Asked last, in place of the registry itself. */
  server?: Located<string> | undefined;
}

/** Fields of a profile's mirror, for every endpoint on one host. */
export interface HostSettings {
  host: Located<string>;
  fields: Partial<Record<'ca' | 'skipVerify', Located>>;
}

export interface Registries {
  mirrors: MirrorList[];
  settings: HostSettings[];
  unconverted: Unconverted[];
}

/** A map's key as a value. */
export function keyAt(map: Located, key: string): Located<string> {
  return { value: key, at: () => map.at([key], 'key'), spelling: () => undefined };
}

export function loginLeftOut(at: Position): Unconverted {
  return { name: 'registry-auth', at, message: "A registry's login is not copied: a profile takes it from a Secret." };
}

export function hostOf(url: string): string {
  return (
    withoutLogin(url)
      .replace(/^\w+:\/\//, '')
      .split('/')[0] ?? ''
  ).toLowerCase();
}

/** Settings are looked up by the host of the request, so a name with a scheme matches none. */
export function checkHostName(host: Located<string>, diagnostics: Diagnostic[]): boolean {
  if (!host.value.includes('://')) return true;
  const message = "A registry's name has no scheme, so these settings apply to none.";
  diagnostics.push(diagnose('ignored-value', host.at([]), message, `Write ${hostOf(host.value)}.`));
  return false;
}

/** Adds what a profile cannot hold to `unconverted`. */
export function placeRegistries({ mirrors, settings, unconverted }: Registries): Placed[] {
  const byHost = new Map(settings.map((each) => [each.host.value.toLowerCase(), each]));
  const unused = new Set(settings.filter(({ fields }) => Object.keys(fields).length > 0));
  const placeEndpoint = ({ url, overridePath }: Endpoint): Placed[] => {
    if (withoutLogin(url.value) !== url.value) unconverted.push(loginLeftOut(url.at([])));
    const own = byHost.get(hostOf(url.value)) ?? byHost.get('*');
    if (own) unused.delete(own);
    const fields = { url: withValue(url, fullUrl(url.value)), ...(overridePath && { overridePath }), ...own?.fields };
    return Object.entries(fields).map(([name, field]) => [[name], field]);
  };
  const placed = mirrors
    .filter(({ endpoints, server }) => endpoints.length > 0 || server)
    .flatMap(({ host, endpoints, server }, index): Placed[] => [
      [['registries', index, 'host'], withValue(host, host.value === '*' ? '_default' : host.value.toLowerCase())],
      ...(server ? [[['registries', index, 'server'], server] as const] : []),
      ...endpoints.flatMap((endpoint, order) =>
        placeEndpoint(endpoint).map(([to, from]): Placed => [['registries', index, 'mirrors', order, ...to], from]),
      ),
    ]);
  for (const { host } of unused) {
    const message = 'A profile has TLS settings only for mirrors, and this host is none.';
    unconverted.push({ name: 'registry-tls', at: host.at([]), message });
  }
  return placed;
}

function withoutLogin(url: string): string {
  return url.replace(/^(\w+:\/\/)?[^/]*@/, '$1');
}

/** containerd takes an endpoint with no scheme. */
export function fullUrl(written: string): string {
  const url = withoutLogin(written);
  if (url.includes('://')) return url;
  return `${/^(localhost|127\.0\.0\.1)(:|\/|$)/.test(url) ? 'http' : 'https'}://${url}`;
}
