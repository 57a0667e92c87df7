// Reaches the cluster that kubectl would, and says in one line why it could not.
import { CredentialError, KubeconfigError } from '../../kube/config/access-errors.ts';
import { PROXY_FAILED } from '../../kube/config/http-agents.ts';
import { ApiError, Client } from '../../kube/client.ts';
import { Unreachable } from '../../kube/http.ts';
import { connectionFor, type Connection } from '../../kube/config/kubeconfig.ts';
import { NeedsUpgrade } from '../../cluster/shared/revision-cache.ts';
import { EXIT, Failure } from './exit.ts';
import { showsProgress, withProgressIfNone } from './progress-bar.ts';
import { printable } from './terminal.ts';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
}

export interface Cluster {
  client: Client;
  /** The name of the kubeconfig's context. */
  context: string;
}

const REQUEST_TIMEOUT_MS = 30_000;
const LONGEST_LINE = 1000;

/** By the code of the error. The first match counts. */
const NETWORK_FAULTS: [code: RegExp, cause: string, advice: string][] = [
  [/^ECONNREFUSED$/, 'the connection was refused', 'check that the cluster is running and the context is right'],
  [/^(ENOTFOUND|EAI_)/, 'its name was not found in DNS', "check the server's address, and your network or VPN"],
  [/^ETIMEDOUT$/, 'it did not answer in time', 'check your network, VPN or proxy'],
  [/^E(HOST|NET)UNREACH$/, 'there is no route to it', 'check your network or VPN'],
  [/^(ECONNRESET|EPIPE)$/, 'the connection was cut', 'try again, or check what stands between you and the cluster'],
  [/^ERR_TLS_CERT_ALTNAME/, 'its TLS certificate is for another name', 'correct server or set tls-server-name'],
  [/^CERT_HAS_EXPIRED$/, 'its TLS certificate has expired', 'have it renewed, or check your clock'],
  [/^CERT_NOT_YET_VALID$/, 'its TLS certificate is not valid yet', 'check your clock'],
  [/^ERR_SSL_.*ALERT_.*(CERTIFICATE|_CA$)/, 'it wants a valid client certificate', 'get a new kubeconfig'],
  [
    /SELF_SIGNED|^UNABLE_TO_(VERIFY|GET_ISSUER)|^CERT_|^INVALID_CA$/,
    'its TLS certificate is not signed by a trusted authority',
    "check the kubeconfig's certificate-authority, or get a new kubeconfig",
  ],
  [/^(EPROTO$|ERR_SSL_)/, 'the TLS handshake failed', "check the server's scheme and port"],
  [/^HPE_/, 'its answer is not HTTP', "check the server's scheme and port"],
];

/** The ways in which a server that checks certificates in the handshake turns one down. */
const HANDSHAKE_REFUSALS = /^(ECONNRESET|EPIPE|ERR_SSL_.*ALERT.*)$/;

class WaitShowingClient extends Client {
  override text(...request: Parameters<Client['text']>): Promise<string> {
    return withProgressIfNone('Waiting for the cluster', () => super.text(...request));
  }
}

export async function withCluster<T>(flags: ClusterFlags, work: (cluster: Cluster) => Promise<T>): Promise<T> {
  let connection: Connection | undefined;
  try {
    connection = connectionFor(flags);
    // A credential plugin may ask for a login, which a progress bar would draw over.
    if (showsProgress()) await connection.endpoint.authorize();
    return await work({
      client: new WaitShowingClient(connection.endpoint, REQUEST_TIMEOUT_MS),
      context: connection.context,
    });
  } catch (error) {
    const line = describeClusterError(error, connection);
    if (line === undefined) throw error;
    throw new Failure(line, error instanceof KubeconfigError ? EXIT.usage : EXIT.failed);
  }
}

/** One line that is safe to print, or `undefined` if the error is not about the cluster. */
export function describeClusterError(error: unknown, connection?: Connection): string | undefined {
  if (error instanceof KubeconfigError || error instanceof CredentialError) return oneLine(error.message);
  if (error instanceof NeedsUpgrade) return error.message;
  if (error instanceof Unreachable) return oneLine(describeUnreachable(error, connection));
  if (error instanceof ApiError) return oneLine(describeAnswer(error, connection));
  return undefined;
}

function describeUnreachable({ code = '', message }: Unreachable, connection?: Connection): string {
  const proxy = connection?.proxy;
  const route = proxy ? ` through the proxy ${proxy.url.protocol}//${proxy.url.host}` : '';
  const start = `cannot reach ${nameOf(connection)}${route}`;
  if (code === PROXY_FAILED) return `${start}: the proxy failed: ${message}; check ${proxy?.setting ?? 'its address'}`;
  if (HANDSHAKE_REFUSALS.test(code) && connection?.expiry()?.of === 'client certificate') {
    return describeRejection(connection);
  }
  const known = NETWORK_FAULTS.find(([pattern]) => pattern.test(code));
  return known ? `${start}: ${known[1]}; ${known[2]}` : `${start}: ${message}; check the kubeconfig and your network`;
}

function describeAnswer({ status, message }: ApiError, connection?: Connection): string {
  if (status === 401) return describeRejection(connection);
  const detail = message.replace(/^HTTP \d+: /, '').trim() || 'no reason given';
  if (status === 403) return `permission denied: ${detail}; ask the cluster's administrator, or use another --context`;
  const advice = status === 429 || status >= 500 ? '; try again later' : '';
  return `${nameOf(connection)} answered HTTP ${status}: ${detail}${advice}`;
}

function describeRejection(connection?: Connection): string {
  const start = `${nameOf(connection)} did not accept your credentials`;
  if (connection?.endpoint.server.protocol === 'http:') {
    return `${start}: none are sent over plain HTTP; make the kubeconfig's server an https:// URL`;
  }
  const expiry = connection?.expiry();
  const cause = expiry
    ? `the ${expiry.of} expired at ${expiry.at.toISOString().replace('.000', '')}`
    : 'they are missing, wrong or expired (HTTP 401)';
  return `${start}: ${cause}; log in again or get a new kubeconfig`;
}

function nameOf(connection?: Connection): string {
  if (!connection) return 'the cluster';
  return `the cluster at ${connection.endpoint.server.origin} (context "${connection.context}")`;
}

function oneLine(text: string): string {
  const line = printable(text.replace(/\s+/g, ' ').trim());
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}
