// Keep-alive connections to a server, direct or through a proxy. Node.js does not wait for idle ones at exit.
import { Agent as HttpAgent, type ClientRequest } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { checkServerIdentity, createSecureContext, type ConnectionOptions } from 'node:tls';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import type { KeyPair } from './credentials.ts';
import { bareHost } from './proxy.ts';

/** The `code` of an error that arose before the proxy had opened a tunnel. */
export const PROXY_FAILED = 'EPROXY';
const TUNNEL_TIMEOUT_MS = 15_000;

export interface Trust {
  /** Absent for the authorities that come with Node.js. */
  ca?: string;
  isInsecure: boolean;
  /** The name to expect in certificates, if not that of the host. */
  serverName?: string;
}

type TlsFor = (peer: URL) => ConnectionOptions;
type Target = Parameters<SocksProxyAgent['connect']>[1];

export function createAgent(server: URL, proxy: URL | undefined, trust: Trust, keyPair?: KeyPair): HttpAgent {
  // Go accepts any certificate in `ca` as an anchor, even one that is not self-signed.
  const secureContext = createSecureContext({ ca: trust.ca, ...keyPair, allowPartialTrustChain: true });
  const tlsFor: TlsFor = (peer) => {
    const name = trust.serverName ?? bareHost(peer);
    return {
      secureContext,
      rejectUnauthorized: !trust.isInsecure,
      servername: isIP(name) ? '' : name,
      // In a tunnel, Node.js would otherwise check a server that has only an address against the proxy's name.
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
    };
  };
  if (proxy?.protocol.startsWith('socks')) return new SocksTunnelAgent(proxy, tlsFor(server));
  // As in kubectl, the cluster's TLS settings also apply to an https:// proxy.
  if (proxy) return new HttpTunnelAgent(proxy, tlsFor(proxy), tlsFor(server));
  if (server.protocol === 'http:') return new HttpAgent({ keepAlive: true });
  return new HttpsAgent({ keepAlive: true, ...tlsFor(server) });
}

class HttpTunnelAgent extends HttpsProxyAgent<string> {
  constructor(
    proxy: URL,
    private readonly proxyTls: ConnectionOptions,
    private readonly serverTls: ConnectionOptions,
  ) {
    super(proxy, { keepAlive: true });
  }

  override async connect(request: ClientRequest, target: Target): Promise<Socket> {
    // A request cannot be aborted until it has a socket, so each tunnel gets its own deadline and dialler.
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), TUNNEL_TIMEOUT_MS);
    const dialler = new HttpsProxyAgent<string>(this.proxy, {
      ...this.proxyTls,
      keepAlive: true,
      signal: deadline.signal,
    });
    let status = 0;
    request.once('proxyConnect', (answer: { statusCode: number }) => (status = answer.statusCode));
    try {
      const socket = await dialler.connect(request, { ...target, ...this.serverTls } as Target);
      // Left alone, the proxy's refusal would pass for the API server's answer.
      if (status === 407) throw new Error('it wants a valid user name and password (HTTP 407)');
      if (status !== 200) throw new Error(`it refused the tunnel (HTTP ${status})`);
      return socket;
    } catch (error) {
      throw proxyFault(deadline.signal.aborted ? new Error('it did not answer in time') : error);
    } finally {
      clearTimeout(timer);
    }
  }
}

class SocksTunnelAgent extends SocksProxyAgent {
  constructor(
    proxy: URL,
    private readonly serverTls: ConnectionOptions,
  ) {
    // Go always leaves the server's name for the proxy to resolve.
    super(proxy.href.replace(/^socks5:/, 'socks5h:'), { keepAlive: true });
  }

  override async connect(request: ClientRequest, target: Target): Promise<Socket> {
    try {
      return await super.connect(request, { ...target, ...this.serverTls } as Target);
    } catch (error) {
      throw proxyFault(error);
    }
  }
}

/** A new error, since the original may carry the proxy's password in its fields. */
function proxyFault(error: unknown): Error {
  const { message, code } = error as NodeJS.ErrnoException;
  return Object.assign(new Error(message || code), { code: PROXY_FAILED });
}
