// Decides from a mirror's own answers whether it is a registry at that path, and whether it has an image.
import { arch } from 'node:os';
import {
  ABSENT_IMAGE,
  apiRoot,
  blobsOf,
  contentUrl,
  isDigest,
  manifestFor,
  type Image,
} from '../core/containerd/registry-api.ts';
import { isRegistryError, isWebPage } from '../core/containerd/registry-words.ts';
import { getAt, listAt, parseJson } from '../core/values/json.ts';
import { namespaceOf } from './mirror-checks.ts';
import { MirrorFault, type MirrorClient, type Reply } from './mirror-client.ts';

/** Where Go's name is not that of Node.js. */
const ARCHITECTURES: Readonly<Record<string, string>> = { x64: 'amd64', ia32: '386', ppc64: 'ppc64le' };
const MOST_INDEXES = 4;
const CATALOGUE_PAGE = 100;
const EMPTY_ADVICE = 'Its catalogue has no image under that path. If the path is right, prove it with a testImage';
const PATH_ADVICE = 'Check its url and overridePath';
const RIGHTS_ADVICE = "Check the path and the login's rights. If both are right, prove it with a testImage";

/** Throws a MirrorFault. Returns what only an image could show, if anything. */
export async function probeApi(client: MirrorClient): Promise<string | undefined> {
  const root = apiRoot(client.check.mirror);
  const atRoot = await client.get(new URL(`${root}/`));
  const isApiRoot = root.endsWith('/v2');
  if (isApiAnswer(atRoot)) return atRoot.isAnonymous ? 'serves images with no login' : undefined;
  if (isApiRoot && isDenied(atRoot) && !atRoot.cannotLogIn) throw client.fault(atRoot);
  // To the registry, a second /v2 is part of a repository's name, so it would only say that it has no such image.
  if (isApiRoot && new URL(root).pathname.startsWith('/v2/')) throw client.fault(atRoot, PATH_ADVICE);

  // A project's folder, as in Harbor or ECR, has no answer of its own. The images below it do.
  const below = await getContent(client, 'manifests', ABSENT_IMAGE);
  const isPlainApi = isApiRoot && atRoot.status === 200 && atRoot.body === '';
  if (below.status === 404 && (isRegistryError(below) || isPlainApi)) {
    if (isApiRoot) return undefined;
    await confirmLogin(client, root);
    const storesOnly = atRoot.status === 404 && !isRegistryError(atRoot) && below.body.includes('MANIFEST_UNKNOWN');
    if (storesOnly && (await listsNothingAt(client, root))) throw client.fault(below, EMPTY_ADVICE);
    return 'has images under that path';
  }
  if (!isDenied(below)) throw client.fault(isApiRoot ? atRoot : below, PATH_ADVICE);
  await confirmLogin(client, root);
  throw client.fault(below, RIGHTS_ADVICE);
}

/** A public project answers whatever the login, so that is tried at the registry's own root. */
async function confirmLogin(client: MirrorClient, root: string): Promise<void> {
  const base = registryRoot(root);
  if (!client.hasLogin || base === undefined) return;
  const reply = await client.get(new URL(base));
  if (reply.status === 401 && !reply.cannotLogIn) throw client.fault(reply);
}

/** A plain registry takes any path for part of a name, and only its catalogue tells that no image has it. */
async function listsNothingAt(client: MirrorClient, root: string): Promise<boolean> {
  const base = registryRoot(root);
  if (base === undefined) return false;
  const reply = await client.get(new URL(`${base}_catalog`)).catch(() => undefined);
  const names = listAt(parseJson(reply?.body ?? ''), ['repositories']).filter((name) => typeof name === 'string');
  const isWhole = names.length > 0 && names.length < CATALOGUE_PAGE;
  return isWhole && !names.some((name) => `${base}${name}`.startsWith(`${root}/`));
}

/** The part of a project's URL that ends in `/v2/`. */
function registryRoot(root: string): string | undefined {
  return /^https?:\/\/[^/]+.*?\/v2\//.exec(root)?.[0];
}

/** A redirect can lead to a login page, and a web server may answer 200 to anything. */
function isApiAnswer(reply: Reply): boolean {
  return reply.status === 200 && !isWebPage(reply) && (reply.isRegistry || reply.body.trim() === '{}');
}

function isDenied({ status }: Reply): boolean {
  return status === 401 || status === 403;
}

/** Fetches all of an image from this mirror alone, whatever the node has already. Throws a MirrorFault. */
export async function fetchImage(client: MirrorClient, image: Image): Promise<void> {
  const architecture = ARCHITECTURES[arch()] ?? arch();
  let { reference } = image;
  for (let depth = 0; depth < MOST_INDEXES; depth++) {
    const reply = await fetchWhole(client, 'manifests', { ...image, reference });
    const manifest = parseJson(reply.body) ?? null;
    if (getAt(manifest, ['manifests']) === undefined) {
      const blobs = blobsOf(manifest);
      if (blobs.length === 0) throw client.fault(reply, `That is not an image's manifest. ${PATH_ADVICE}`);
      for (const blob of blobs) await fetchWhole(client, 'blobs', { ...image, reference: blob });
      return;
    }
    const next = manifestFor(manifest, architecture);
    if (next === undefined) break;
    reference = next;
  }
  throw new MirrorFault(`has the test image, but not for linux/${architecture}`);
}

/** Some mirrors choose their upstream by the registry in an image's name, and have nothing for any other. */
export async function servesAs(client: MirrorClient, registry: string, image: Image): Promise<boolean> {
  const reply = await getContent(client, 'manifests', image, registry).catch(() => undefined);
  return reply?.status === 200;
}

async function fetchWhole(client: MirrorClient, kind: 'manifests' | 'blobs', image: Image): Promise<Reply> {
  const reply = await getContent(client, kind, image);
  if (reply.status !== 200) throw client.fault(reply, isDenied(reply) || isRegistryError(reply) ? '' : PATH_ADVICE);
  if (isDigest(image.reference) && reply.digest !== image.reference) {
    throw new MirrorFault(`sent other content than ${image.reference}, from ${client.quote(reply.url.origin)}`);
  }
  return reply;
}

function getContent(
  client: MirrorClient,
  kind: 'manifests' | 'blobs',
  image: Image,
  registry = namespaceOf(client.check),
): Promise<Reply> {
  const algorithm = isDigest(image.reference) ? image.reference.split(':')[0] : undefined;
  return client.get(contentUrl(apiRoot(client.check.mirror), registry, kind, image), image.repository, algorithm);
}
