// How containerd asks a registry for an image: the paths, the token service, and where a login may go.
import { getAt, isObject, listAt, type Json } from '../values/json.ts';
import { parseContainerdVersion } from './versions.ts';

/** From this release, a mirror's headers also go to the token service that it names. */
export const HEADERS_REACH_TOKEN_SERVICE = { major: 2, minor: 1 };

export const MANIFEST_TYPES = [
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  '*/*',
].join(', ');

export interface Image {
  repository: string;
  /** A tag or a digest. */
  reference: string;
}

/** No content has this digest, so nobody can publish an image under it. */
export const ABSENT_IMAGE: Image = { repository: 'nodetailor/probe', reference: `sha256:${'0'.repeat(64)}` };

/** The URL that a repository's name is added to. It has no slash at its end. */
export function apiRoot({ url, overridePath }: { url: string; overridePath?: boolean | undefined }): string {
  const { origin, pathname } = new URL(url);
  const path = pathname.replace(/\/+/g, '/').replace(/\/$/, '');
  return `${origin}${path}${overridePath || path.endsWith('/v2') ? '' : '/v2'}`;
}

/** `name` has no registry in it. */
export function imageIn(registry: string, name: string): Image {
  const [tagged = '', digest] = name.split('@');
  const [path = '', tag = 'latest'] = tagged.split(':');
  const isOfficial = registry === 'docker.io' && !path.includes('/');
  return { repository: isOfficial ? `library/${path}` : path, reference: digest ?? tag };
}

export function isDigest(reference: string): boolean {
  return /^sha(256|384|512):[\da-f]+$/.test(reference);
}

export function imageName(registry: string, { repository, reference }: Image): string {
  return `${registry}/${repository}${isDigest(reference) ? '@' : ':'}${reference}`;
}

/** A mirror is told by `ns` which registry the image's name has. */
export function contentUrl(root: string, registry: string, kind: 'manifests' | 'blobs', image: Image): URL {
  const url = new URL(`${root}/${image.repository}/${kind}/${image.reference}`);
  const isItself = url.host === registry || (registry === 'docker.io' && url.host === 'registry-1.docker.io');
  if (!isItself) url.searchParams.set('ns', registry);
  return url;
}

/** Where to get a token, if that is what a WWW-Authenticate header asks for. */
export function tokenUrl(challenge: string, repository: string | undefined): URL | undefined {
  const bearer = /(?:^|,)\s*bearer\s(.*)/i.exec(challenge)?.[1] ?? '';
  const pairs = [...bearer.matchAll(/\b(\w+)=(?:"([^"]*)"|([^\s,]*))/g)];
  const parameter = (name: string): string | undefined => {
    const [, , quoted, plain] = pairs.find(([, key]) => key?.toLowerCase() === name) ?? [];
    return quoted ?? plain;
  };
  const [realm = '', service] = [parameter('realm'), parameter('service')];
  if (!/^https?:/i.test(realm) || !URL.canParse(realm)) return undefined;
  const url = new URL(realm);
  if (service) url.searchParams.append('service', service);
  const scopes = [...(parameter('scope')?.split(' ') ?? []), ...(repository ? [`repository:${repository}:pull`] : [])];
  for (const scope of new Set(scopes)) url.searchParams.append('scope', scope);
  return url;
}

export function headersReachTokenService(version: string): boolean {
  const { major = 0, minor = 0 } = parseContainerdVersion(version) ?? {};
  return (major - HEADERS_REACH_TOKEN_SERVICE.major || minor - HEADERS_REACH_TOKEN_SERVICE.minor) >= 0;
}

/** Go's rule: after a redirect, a login and cookies go only to the same host or one below it. Other headers go anywhere. */
export function headersAfterRedirect(
  headers: Readonly<Record<string, string>>,
  first: URL,
  next: URL,
): Record<string, string> {
  const isSameSite = `.${next.hostname}`.endsWith(`.${first.hostname}`);
  const kept = Object.entries(headers).filter(([name]) => isSameSite || !/^(authorization|cookie2?)$/i.test(name));
  return Object.fromEntries(kept);
}

/** Whether a token service is that of the mirrored registry, as when a mirror passes on its upstream's challenge. */
export function isUpstream(service: URL, registry: string, mirror: URL): boolean {
  const domain = `.${registry.replace(/:\d+$/, '')}`;
  return `.${service.hostname}`.endsWith(domain) && !`.${mirror.hostname}`.endsWith(domain);
}

/** The digest of the manifest that an index has for this kind of machine. */
export function manifestFor(index: Json, architecture: string): string | undefined {
  const entries = listAt(index, ['manifests']);
  const isForMachine = (entry: Json): boolean =>
    getAt(entry, ['platform', 'os']) === 'linux' && getAt(entry, ['platform', 'architecture']) === architecture;
  return digestOf(entries.find(isForMachine) ?? entries.find((entry) => getAt(entry, ['platform']) === undefined));
}

/** The digests of a manifest's configuration and layers, or none if it is no manifest. */
export function blobsOf(manifest: Json): string[] {
  const config = digestOf(getAt(manifest, ['config']));
  // A layer with `urls` comes from those, and never from a mirror.
  const layers = listAt(manifest, ['layers']).filter((layer) => listAt(layer, ['urls']).length === 0);
  return config === undefined ? [] : [...new Set([config, ...layers.flatMap((layer) => digestOf(layer) ?? [])])];
}

function digestOf(descriptor: Json | undefined): string | undefined {
  const digest = isObject(descriptor) ? descriptor.digest : undefined;
  return typeof digest === 'string' && isDigest(digest) ? digest : undefined;
}
