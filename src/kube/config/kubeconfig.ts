// From kubectl's flags and environment to an endpoint.
import { readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { KubeconfigError } from './access-errors.ts';
import { createAgent, type Trust } from './http-agents.ts';
import type { Endpoint } from '../client.ts';
import { expiryOf, fileOrData, storedCredentials } from './credentials.ts';
import type { Credentials, CredentialSource, Expiry } from './credentials.ts';
import { clusterInfo, ExecPlugin, type Unattended } from './exec-plugin.ts';
import { impersonationHeaders } from './impersonation.ts';
import { accountHeaders, inClusterEndpoint } from '../in-cluster.ts';
import { loadKubeconfig, type Kubeconfig } from './kubeconfig-files.ts';
import { anonymousUser, type ClusterEntry, type UserEntry } from './kubeconfig-schema.ts';
import { proxyFor, type ProxyChoice } from './proxy.ts';

/** Where Debian, Red Hat and SUSE keep the system's authorities, which Node.js does not read by itself. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
];
const MOST_NAMES_SHOWN = 8;
const NO_CREDENTIALS: CredentialSource = { get: () => Promise.resolve({}) };

interface Selection {
  kubeconfig?: string;
  context?: string;
}

export interface Connection {
  endpoint: Endpoint;
  /** The context's name, or `in-cluster`. */
  context: string;
  proxy?: ProxyChoice;
  /** Whether the credentials last presented have expired. */
  expiry(): Expiry | undefined;
}

interface Context {
  name: string;
  clusterName: string;
  cluster: ClusterEntry;
  userName: string;
  /** Absent if the kubeconfig has no user of that name. */
  user: UserEntry | undefined;
}

export function connectionFor(selection: Selection, env: NodeJS.ProcessEnv = process.env): Connection {
  const config = loadKubeconfig(selection.kubeconfig, env);
  const name = selection.context || config.currentContext;
  if (name) return connectionTo(contextOf(config, name), env);

  const inCluster = inClusterConnection(env);
  if (inCluster) return inCluster;
  if (config.found.length === 0) throw noKubeconfig(config);
  const files = config.found.join(', ');
  throw new KubeconfigError(`no current context is set in ${files}; ${contextAdvice(config)}`);
}

/** The current context of a kubeconfig that another program uses. */
export function connectionIn(config: Kubeconfig, env: NodeJS.ProcessEnv, unattended: Unattended): Connection {
  return connectionTo(contextOf(config, config.currentContext), env, unattended);
}

function noKubeconfig({ searched }: Kubeconfig): KubeconfigError {
  const places = searched.join(', ') || 'any path in KUBECONFIG';
  return new KubeconfigError(`there is no kubeconfig at ${places}; name one with --kubeconfig or KUBECONFIG`);
}

function contextAdvice(config: Kubeconfig): string {
  const names = [...config.contexts.keys()].sort();
  if (names.length === 0) return 'name a kubeconfig that has contexts with --kubeconfig or KUBECONFIG';
  if (names.length > MOST_NAMES_SHOWN) return 'pass --context with a name from "kubectl config get-contexts"';
  return `pass --context with one of: ${names.join(', ')}`;
}

function contextOf(config: Kubeconfig, name: string): Context {
  if (config.found.length === 0) throw noKubeconfig(config);
  const context = config.contexts.get(name);
  if (!context) {
    throw new KubeconfigError(`there is no context "${name}" in ${config.found.join(', ')}; ${contextAdvice(config)}`);
  }
  const cluster = config.clusters.get(context.cluster);
  if (!cluster) throw missingEntry(name, 'cluster', context.cluster);
  return { name, clusterName: context.cluster, cluster, userName: context.user, user: config.users.get(context.user) };
}

function missingEntry(context: string, kind: string, name: string): KubeconfigError {
  return new KubeconfigError(
    `the context "${context}" names the ${kind} "${name}", which the kubeconfig lacks; add it`,
  );
}

function inClusterConnection(env: NodeJS.ProcessEnv): Connection | undefined {
  if (!env.KUBERNETES_SERVICE_HOST || !env.KUBERNETES_SERVICE_PORT) return undefined;
  try {
    accountHeaders();
    return { endpoint: inClusterEndpoint(), context: 'in-cluster', expiry: () => undefined };
  } catch {
    // A pod need not have a service account's token.
    return undefined;
  }
}

function connectionTo(context: Context, env: NodeJS.ProcessEnv, unattended?: Unattended): Connection {
  const server = serverOf(context);
  const proxy = proxyFor(server, context.cluster['proxy-url'], env);
  const impersonation = impersonationHeaders(context.userName, context.user ?? anonymousUser());
  const isSecure = server.protocol === 'https:';
  const authority = isSecure ? authorityOf(context) : '';
  const source = isSecure ? credentialSource(context, authority, env, unattended) : NO_CREDENTIALS;
  const trust: Trust = {
    ca: authority || systemAuthorities(env),
    isInsecure: isSecure && context.cluster['insecure-skip-tls-verify'],
    serverName: (isSecure && context.cluster['tls-server-name']) || undefined,
  };

  let presented: Credentials = {};
  let agent: Agent | undefined;
  const authorize = async (): Promise<RequestOptions> => {
    const credentials = await source.get();
    // Open connections are bound to the certificate that they were made with.
    if (!agent || credentials.keyPair?.cert !== presented.keyPair?.cert) {
      agent = createAgent(server, proxy?.url, trust, credentials.keyPair);
    }
    presented = credentials;
    const { authorization } = credentials;
    return { agent, headers: authorization ? { ...impersonation, authorization } : impersonation };
  };
  return {
    endpoint: { server, authorize, forget: source.forget },
    context: context.name,
    proxy,
    expiry: () => expiryOf(presented),
  };
}

function serverOf({ cluster, clusterName }: Context): URL {
  // kubectl takes a bare host as plain HTTP, whatever certificates stand beside it.
  const hasScheme = cluster.server.includes('://');
  const address = hasScheme ? cluster.server : `http://${cluster.server}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && ['http:', 'https:'].includes(url.protocol) && (hasScheme || url.pathname === '/')) return url;
  throw new KubeconfigError(`the cluster "${clusterName}" has no valid server; set it to a URL like https://HOST:6443`);
}

function authorityOf({ cluster, clusterName }: Context): string {
  const owner = `the cluster "${clusterName}"`;
  const field = 'certificate-authority';
  const authority = fileOrData(owner, field, cluster[field], cluster[`${field}-data`]);
  if (authority && cluster['insecure-skip-tls-verify']) {
    throw new KubeconfigError(`${owner} has both a ${field} and insecure-skip-tls-verify; remove one of them`);
  }
  if (authority && !authority.includes('-----BEGIN CERTIFICATE-----')) {
    throw new KubeconfigError(`the ${field} of ${owner} is not a PEM certificate; get a new kubeconfig`);
  }
  return authority;
}

function systemAuthorities(env: NodeJS.ProcessEnv): string | undefined {
  for (const path of env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : SYSTEM_BUNDLES) {
    try {
      return readFileSync(path, 'utf8');
    } catch {
      // Each system has only some of them.
    }
  }
  return undefined;
}

function credentialSource(
  context: Context,
  authority: string,
  env: NodeJS.ProcessEnv,
  unattended?: Unattended,
): CredentialSource {
  const { user, userName, cluster } = context;
  if (!user && userName) throw missingEntry(context.name, 'user', userName);
  if (!user) return NO_CREDENTIALS;
  if (user.exec && user['auth-provider']) {
    throw new KubeconfigError(`the user "${userName}" has both exec and auth-provider; remove one of them`);
  }
  const plugin = user.exec && new ExecPlugin(userName, user.exec, clusterInfo(cluster, authority), env, unattended);
  return storedCredentials(userName, user) ?? plugin ?? NO_CREDENTIALS;
}
