// Sends a request from the agent's pod as containerd would from the host: by its proxy, names and authorities.
import { lookup } from 'node:dns/promises';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { text } from 'node:stream/consumers';
import type { MirrorSpec } from '../core/profile/schema.ts';
import { createAgent } from '../kube/config/http-agents.ts';
import { bareHost, proxyFor } from '../kube/config/proxy.ts';
import { open } from '../kube/http.ts';
import type { Host } from './host.ts';

/** Go reads the first of these files that exists, and every file in these folders. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const GETENT_NOT_FOUND = 2;

export class DaemonNetwork {
  private readonly env: Record<string, string>;
  private readonly authorities: string[];
  private readonly addresses = new Map<string, string[]>();

  constructor(private readonly host: Host) {
    const { MainPID } = host.show('containerd.service', 'MainPID');
    const variables = (host.read(`/proc/${MainPID}/environ`) ?? '').split('\0');
    this.env = Object.fromEntries(variables.map((variable) => variable.split(/=(.*)/s, 2) as [string, string]));
    this.authorities = systemAuthorities(host, this.env);
  }

  async get(
    url: URL,
    headers: Readonly<Record<string, string>>,
    { ca = '', skipVerify = false }: MirrorSpec,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    const proxy = proxyFor(url, '', this.env)?.url;
    // Go opens no tunnel for plain HTTP, and most proxies would refuse one.
    const forwarder = url.protocol === 'http:' && proxy?.protocol.startsWith('http') ? proxy : undefined;
    const peer = forwarder ?? url;
    const tunnel = proxy && !forwarder ? await this.byAddress(proxy, signal) : undefined;
    const addresses = tunnel ? [] : await this.resolve(bareHost(peer), signal);
    const found = addresses.map((address) => ({ address, family: isIP(address) }));
    // The last line break keeps Node.js from taking an empty list for its own.
    const trusted = `${[...(ca.match(CERTIFICATE) ?? []), ...this.authorities].join('\n')}\n`;
    const path = url.pathname + url.search;
    return open({
      method: 'GET',
      protocol: peer.protocol,
      host: bareHost(peer),
      port: peer.port,
      path: forwarder ? url.origin + path : path,
      headers: { host: url.host, connection: 'close', ...proxyLogin(forwarder), ...headers },
      agent: createAgent(peer, tunnel, { ca: trusted, isInsecure: skipVerify }),
      lookup: (_name, { all }, done) => done(null, all ? found : (addresses[0] ?? ''), found[0]?.family),
      signal,
    });
  }

  /** A proxy with TLS keeps its name, for its certificate. */
  private async byAddress(proxy: URL, signal: AbortSignal): Promise<URL> {
    if (proxy.protocol === 'https:') return proxy;
    const addresses = await this.resolve(bareHost(proxy), signal);
    const address = addresses.find((each) => isIP(each) === 4) ?? `[${addresses[0]}]`;
    return Object.assign(new URL(proxy), { hostname: address });
  }

  /** The pod's /etc/hosts is a copy from when it started, and its resolver is the kubelet's choice. */
  private async resolve(name: string, signal: AbortSignal): Promise<string[]> {
    if (isIP(name)) return [name];
    const known = this.addresses.get(name);
    if (known) return known;
    signal.throwIfAborted();
    const getent = this.host.start('getent', 'ahosts', '--', name);
    const stop = (): boolean => getent.kill();
    signal.addEventListener('abort', stop);
    const ended = new Promise((resolve) => getent.on('close', resolve).on('error', resolve));
    const [lines, status] = await Promise.all([text(getent.stdout), ended]);
    signal.removeEventListener('abort', stop);
    signal.throwIfAborted();
    const hasGetent = status === 0 || status === GETENT_NOT_FOUND;
    const words = hasGetent ? lines.split(/\s+/) : (await lookup(name, { all: true })).map(({ address }) => address);
    const addresses = [...new Set(words.filter((word) => isIP(word)))];
    if (addresses.length === 0) throw new Error(`the node finds no address for ${name}`);
    this.addresses.set(name, addresses);
    return addresses;
  }
}

function systemAuthorities(host: Host, { SSL_CERT_FILE, SSL_CERT_DIR }: Record<string, string>): string[] {
  const isFile = (path: string): boolean => host.stat(path)?.isFile() === true;
  const bundle = (SSL_CERT_FILE ? [SSL_CERT_FILE] : BUNDLES).filter(isFile).slice(0, 1);
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(':') : FOLDERS;
  const files = folders.flatMap((folder) => host.list(folder).map((name) => `${folder}/${name}`)).filter(isFile);
  return [...new Set([...bundle, ...files].flatMap((path) => host.read(path)?.match(CERTIFICATE) ?? []))];
}

function proxyLogin(proxy: URL | undefined): Record<string, string> {
  if (!proxy?.username) return {};
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
  return { 'proxy-authorization': `Basic ${login}` };
}
