// Which proxy, if any, leads to a server. The rules are those of Go's standard library.
import { BlockList, isIP } from 'node:net';
import { KubeconfigError } from './access-errors.ts';

const SCHEMES = ['http:', 'https:', 'socks5:', 'socks5h:'];
const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

export interface ProxyChoice {
  /** It may hold a password, so show only its host. */
  url: URL;
  /** The field or variable that names it. */
  setting: string;
}

export function proxyFor(server: URL, proxyUrl: string, env: NodeJS.ProcessEnv): ProxyChoice | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, 'proxy-url');
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const setting = env[variable] ? variable : variable.toLowerCase();
  const address = env[setting];
  if (!address || isExempt(server, env.NO_PROXY || env.no_proxy || '')) return undefined;
  return parseProxy(address.includes('://') ? address : `http://${address}`, setting);
}

/** A URL's host, without the brackets of an IPv6 address. */
export function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

function parseProxy(address: string, setting: string): ProxyChoice {
  try {
    const url = new URL(address);
    // The agents decode these later, and a stray % would throw there.
    decodeURIComponent(`${url.username}:${url.password}`);
    if (SCHEMES.includes(url.protocol) && url.hostname) return { url, setting };
  } catch {
    // The error would quote the address, password and all.
  }
  throw new KubeconfigError(`${setting} is not a valid proxy address; use an http://, https:// or socks5:// URL`);
}

function isExempt(server: URL, noProxy: string): boolean {
  const host = bareHost(server);
  const port = server.port || (server.protocol === 'https:' ? '443' : '80');
  const entries = [...NEVER_PROXIED, ...noProxy.toLowerCase().split(',')];
  return host === 'localhost' || entries.some((entry) => matches(entry.trim(), host, port));
}

function matches(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const range = /^(.+)\/(\d+)$/.exec(entry);
  if (range) return isInRange(host, range[1]!, Number(range[2]));

  const withPort = /^\[(.+)\]:(\d*)$/.exec(entry) ?? /^([^:]+):(\d*)$/.exec(entry);
  const name = withPort?.[1] ?? entry;
  if (name === '' || (withPort?.[2] && withPort[2] !== port)) return false;
  if (isIP(host)) return isInRange(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function isInRange(host: string, network: string, prefix?: number): boolean {
  const bits = isIP(network) === 4 ? 32 : 128;
  if (!isIP(host) || !isIP(network) || (prefix ?? 0) > bits) return false;
  const range = new BlockList();
  range.addSubnet(network, prefix ?? bits, familyOf(network));
  return range.check(host, familyOf(host));
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 4 ? 'ipv4' : 'ipv6';
}
