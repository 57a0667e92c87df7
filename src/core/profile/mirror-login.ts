// Takes a mirror's login out of a Secret. Nothing of the Secret's content is ever quoted.
import { fromBase64, toBase64 } from '../formats/base64.ts';
import { getAt, isObject, parseJson, type Json } from '../values/json.ts';
import { hasControlCharacter } from '../values/names.ts';
import type { SourceObject } from './sources.ts';

/** Why a value cannot be used. `problem` completes "The Secret example ...". */
export interface Unusable {
  problem: string;
  fix: string;
}

const BASIC_AUTH = 'kubernetes.io/basic-auth';
const DOCKER_CONFIG = 'kubernetes.io/dockerconfigjson';
const DOCKER_HUB = ['docker.io', 'index.docker.io', 'registry-1.docker.io'];

/** The value of an Authorization header. */
export function loginFor(url: string, { type, data }: SourceObject): string | Unusable {
  if (type === BASIC_AUTH) return headerOf(data.username, data.password);
  if (type === DOCKER_CONFIG) return fromDockerConfig(new URL(url), data['.dockerconfigjson'] ?? '');
  return {
    problem: `is not of the type ${BASIC_AUTH} or ${DOCKER_CONFIG}`,
    fix: `Create it again, with kubectl create secret docker-registry, or with --type ${BASIC_AUTH}.`,
  };
}

function fromDockerConfig(mirror: URL, text: string): string | Unusable {
  const auths = getAt(parseJson(text.replace(/^\uFEFF/, '')), ['auths']);
  const fix = `Create it with: kubectl create secret docker-registry --docker-server ${mirror.host}`;
  if (!isObject(auths)) return { problem: 'has no JSON with auths under the key .dockerconfigjson', fix };
  const [best] = Object.entries(auths)
    .map(([server, entry]) => ({ entry, fit: fitOf(server, mirror) }))
    .filter(({ fit }) => fit > 0)
    .sort((a, b) => b.fit - a.fit);
  if (!best) return { problem: `has no login for ${mirror.host}${repositoryOf(mirror)}`, fix };

  // As in the kubelet, `auth` wins over the other two.
  const auth = getAt(best.entry, ['auth']);
  if (typeof auth !== 'string' || auth === '') {
    return headerOf(getAt(best.entry, ['username']), getAt(best.entry, ['password']));
  }
  const pair = fromBase64(auth.trim().padEnd(Math.ceil(auth.trim().length / 4) * 4, '=')) ?? '';
  const colon = pair.indexOf(':');
  if (colon < 0) return { problem: `has an auth for ${mirror.host} that is not base64 of user:password`, fix };
  return headerOf(pair.slice(0, colon), pair.slice(colon + 1));
}

/** Zero if the entry is for another server. A longer path fits better, and a name better than a `*`. */
function fitOf(server: string, mirror: URL): number {
  const address = `${mirror.protocol}//${server.replace(/^https?:\/\//, '')}`;
  if (!URL.canParse(address)) return 0;
  const entry = new URL(address);
  const repository = repositoryOf(entry);
  if (entry.port !== mirror.port || !`${repositoryOf(mirror)}/`.startsWith(`${repository}/`)) return 0;

  const isDockerHub = [entry, mirror].every(({ hostname }) => DOCKER_HUB.includes(hostname));
  if (entry.hostname === mirror.hostname || isDockerHub) return 2 + 2 * repository.length;
  const [wanted, labels] = [mirror.hostname.split('.'), entry.hostname.split('.')];
  const matches = labels.length === wanted.length && labels.every((label, i) => label === '*' || label === wanted[i]);
  return matches ? 1 + 2 * repository.length : 0;
}

function repositoryOf({ pathname }: URL): string {
  return pathname.replace(/^\/v[12](?=\/|$)/, '').replace(/\/$/, '');
}

function headerOf(username: Json | undefined, password: Json | undefined): string | Unusable {
  const fix = 'Put a username and a password in it, each as one line of UTF-8 text.';
  if (typeof username !== 'string') return { problem: 'has no username', fix };
  if (typeof password !== 'string') return { problem: 'has no password', fix };
  const [user, secret] = [asTyped(username), asTyped(password)];
  if (secret === '') return { problem: 'has an empty password', fix };
  if (hasControlCharacter(user + secret)) return { problem: 'has a control character in its login', fix };
  if (user.includes(':')) return { problem: 'has a colon in its username, which HTTP cannot send', fix };
  return `Basic ${toBase64(`${user}:${secret}`)}`;
}

/** `echo` and editors add these, and no login holds them. */
function asTyped(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/\r?\n$/, '');
}
