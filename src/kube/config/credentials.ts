// What a kubeconfig's user presents to the server.
import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { KubeconfigError, readNamedFile } from './access-errors.ts';
import type { UserEntry } from './kubeconfig-schema.ts';

export interface KeyPair {
  cert: string;
  key: string;
}

export interface Credentials {
  /** The value of the Authorization header. */
  authorization?: string;
  keyPair?: KeyPair;
}

export interface CredentialSource {
  get(): Promise<Credentials>;
  /** Absent if asking again cannot give anything new. */
  forget?: () => void;
}

export interface Expiry {
  of: 'client certificate' | 'token';
  at: Date;
}

/** The credentials that stand in the kubeconfig, or in files that it names. `undefined` if there are none. */
export function storedCredentials(name: string, user: UserEntry): CredentialSource | undefined {
  const keyPair = keyPairOf(name, user);
  const authorization = authorizationOf(name, user);
  if (!user.tokenFile) {
    if (!keyPair && !authorization) return undefined;
    return { get: () => Promise.resolve({ authorization, keyPair }) };
  }

  let lastGood = authorization;
  const get = async (): Promise<Credentials> => {
    try {
      lastGood = bearer(readNamedFile('tokenFile', user.tokenFile), `the tokenFile ${user.tokenFile}`);
    } catch (error) {
      // The file may be in the middle of being replaced.
      if (!lastGood) throw error;
    }
    return { authorization: lastGood, keyPair };
  };
  // Every request reads the file, so there is nothing to drop, but a second try may find a new token.
  return { get, forget: () => undefined };
}

/** The text of a field that comes in two forms, `FIELD` for a file and `FIELD-data`. */
export function fileOrData(owner: string, field: string, path: string, data: string): string {
  if (path && data) throw new KubeconfigError(`${owner} has both ${field} and ${field}-data; remove one of them`);
  if (!path) return data;
  const content = readNamedFile(field, path);
  if (content === '') throw new KubeconfigError(`the ${field} ${path} is empty; correct it in the kubeconfig`);
  return content;
}

export function isUsableKeyPair(keyPair: KeyPair): boolean {
  try {
    // Without a passphrase, OpenSSL could prompt for one.
    createSecureContext({ ...keyPair, passphrase: '' });
    return keyPair.cert !== '' && keyPair.key !== '';
  } catch {
    return false;
  }
}

export function isUsableToken(token: string): boolean {
  return /^[ -~]+$/.test(token);
}

/** The server never says that credentials have expired, so we read the dates ourselves. */
export function expiryOf({ keyPair, authorization = '' }: Credentials): Expiry | undefined {
  const dates: Expiry[] = [{ of: 'token', at: jwtExpiry(authorization) }];
  if (keyPair) dates.unshift({ of: 'client certificate', at: new Date(new X509Certificate(keyPair.cert).validTo) });
  return dates.find(({ at }) => at.getTime() < Date.now());
}

/** An invalid date for a token that is not a JWT or does not expire. */
function jwtExpiry(authorization: string): Date {
  try {
    const claims = Buffer.from(authorization.split('.')[1] ?? '', 'base64url').toString();
    const { exp } = JSON.parse(claims) as { exp?: unknown };
    return new Date(typeof exp === 'number' ? exp * 1000 : NaN);
  } catch {
    return new Date(NaN);
  }
}

function keyPairOf(name: string, user: UserEntry): KeyPair | undefined {
  const owner = `the user "${name}"`;
  const cert = fileOrData(owner, 'client-certificate', user['client-certificate'], user['client-certificate-data']);
  if (!cert) return undefined;
  const key = fileOrData(owner, 'client-key', user['client-key'], user['client-key-data']);
  if (!key) {
    throw new KubeconfigError(`${owner} has a client certificate but no key; add client-key or client-key-data`);
  }
  if (isUsableKeyPair({ cert, key })) return { cert, key };
  throw new KubeconfigError(
    `the client certificate and key of ${owner} are not a matching, unencrypted PEM pair; get a new kubeconfig`,
  );
}

function authorizationOf(name: string, user: UserEntry): string | undefined {
  const providerToken = user['auth-provider'] ? authProviderToken(name, user['auth-provider']) : undefined;
  if (user.username || user.password) {
    if (user.token || user.tokenFile) {
      throw new KubeconfigError(`the user "${name}" has both a token and a username or password; remove one of them`);
    }
    if (user.username) return `Basic ${Buffer.from(`${user.username}:${user.password}`).toString('base64')}`;
  }
  if (user.token) return bearer(user.token, `the user "${name}"`);
  return providerToken && bearer(providerToken, `the user "${name}"`);
}

function authProviderToken(name: string, provider: NonNullable<UserEntry['auth-provider']>): string {
  if (provider.name !== 'oidc') {
    throw new KubeconfigError(
      `the user "${name}" has the auth-provider "${provider.name}", which kubectl no longer supports either; ` +
        'switch to its credential plugin, such as gke-gcloud-auth-plugin or kubelogin',
    );
  }
  const token = provider.config['id-token'];
  if (token) return token;
  throw new KubeconfigError(`the user "${name}" has no oidc id-token yet; run any kubectl command to fetch one`);
}

function bearer(text: string, holder: string): string {
  const token = text.trim();
  if (isUsableToken(token)) return `Bearer ${token}`;
  throw new KubeconfigError(`the token of ${holder} is empty or is not one line of ASCII; get a new one`);
}
