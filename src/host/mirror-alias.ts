// A made-up registry whose only host is one mirror, so that a pull by containerd has nothing to fall back on.
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { RUN } from '../core/ensure/host-layout.ts';
import { CONTAINERD_HOSTS, hostTable } from '../core/ensure/registries.ts';
import { tomlString } from '../core/formats/toml.ts';
import { listImageNames, removeImageName, type ImageName } from './cri-images.ts';
import type { RuntimeSocket } from './cri-socket.ts';
import type { Host } from './host.ts';
import type { MirrorCheck } from './mirror-checks.ts';

/** The files hold logins, so they stay off the disk. containerd's folder gets only links. */
const FOLDER = `${RUN}/mirror-tests`;
const ALIAS = /^nodetailor-test-\d+\.invalid(\/|$)/;

/** Returns the registry's name. */
export function addAlias(host: Host, { mirror, caPath }: MirrorCheck, number: number): string {
  const alias = `nodetailor-test-${number}.invalid`;
  // containerd always asks a server last. This one is the mirror again, and not for pulls.
  const server = `server = ${tomlString(mirror.url)}\ncapabilities = ["push"]\n`;
  const table = hostTable({ ...mirror, capabilities: ['pull', 'resolve'] }, caPath);
  const folder = host.locate(`${FOLDER}/${alias}`);
  mkdirSync(host.locate(RUN), { recursive: true });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(`${folder}/hosts.toml`, `${server}\n${table}`, { mode: 0o600 });
  symlinkSync(`${FOLDER}/${alias}`, host.locate(`${CONTAINERD_HOSTS}/${alias}`, false));
  return alias;
}

export function removeAliases(host: Host): void {
  for (const name of host.list(CONTAINERD_HOSTS).filter((each) => ALIAS.test(each))) {
    rmSync(host.locate(`${CONTAINERD_HOSTS}/${name}`, false), { force: true });
  }
  rmSync(host.locate(FOLDER, false), { recursive: true, force: true });
}

export async function removeAliasImages(socket: RuntimeSocket): Promise<void> {
  for (const name of namesFromAliases(await listImageNames(socket))) await removeImageName(socket, name);
}

/**
 * A pull also names an image by its ID. That name is ours only if it is newer than the alias's, and no other name has
 * the image. It comes first, so that work which is cut off can be finished later.
 */
export function namesFromAliases(images: readonly ImageName[]): string[] {
  const ours = images.filter(({ name }) => ALIAS.test(name));
  const isId = ({ name }: ImageName): boolean => name.startsWith('sha256:');
  const wanted = new Set(images.filter((image) => !isId(image) && !ALIAS.test(image.name)).map(({ target }) => target));
  const ids = images.filter(
    (image) =>
      isId(image) &&
      !wanted.has(image.target) &&
      ours.some(({ target, createdMs }) => target === image.target && createdMs <= image.createdMs),
  );
  return [...ids, ...ours].map(({ name }) => name);
}
