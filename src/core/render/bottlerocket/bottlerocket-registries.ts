// A profile's registries as Bottlerocket's `settings.container-registry` and `settings.pki`.
import type { Gap } from '../../ensure/node-config.ts';
import { defaultServer } from '../../ensure/registries.ts';
import { toBase64 } from '../../formats/base64.ts';
import { locatedAt } from '../../formats/located.ts';
import { PLATFORM } from '../../platforms/bottlerocket/bottlerocket-tables.ts';
import { bundleNameOf } from '../../platforms/bottlerocket/bottlerocket.ts';
import { hostOf } from '../../platforms/mirror-lists.ts';
import type { Placed } from '../../platforms/pool-fields.ts';
import type { Profile } from '../../profile/profile.ts';
import type { MirrorSpec } from '../../profile/schema.ts';
import type { Position } from '../../values/diagnostic.ts';
import { groupBy } from '../../values/group-by.ts';
import type { Path } from '../../values/json.ts';

interface Mirror extends MirrorSpec {
  at(...path: Path): Position;
}

const USUAL_CAPABILITIES = 'pull,resolve';

export function registrySettings({ spec }: Profile, gaps: Gap[]): Placed[] {
  const placed: Placed[] = [];
  const all: Mirror[] = [];
  for (const [index, { host, server, mirrors: given = [] }] of (spec.value.registries ?? []).entries()) {
    const at = (...path: Path): Position => spec.at(['registries', index, ...path]);
    if (server !== undefined && server.replace(/\/$/, '') !== defaultServer(host)) {
      const message = `After the mirrors, ${PLATFORM} always asks the registry itself.`;
      gaps.push({ name: 'registries.server', message, origin: at('server') });
    }
    const mirrors = given.map((mirror, order): Mirror => ({
      ...mirror,
      at: (...path) => at('mirrors', order, ...path),
    }));
    if (mirrors.length === 0) continue;
    gaps.push(...mirrors.flatMap(gapsOf));
    const entry = { registry: host === '_default' ? '*' : host, endpoint: mirrors.map(endpointOf) };
    const capabilities = sharedCapabilities(mirrors, gaps);
    placed.push([
      ['container-registry', 'mirrors', placed.length],
      locatedAt({ ...entry, ...(capabilities && { capabilities }) }, at('host')),
    ]);
    all.push(...mirrors);
  }
  return [...placed, ...credentials(all, gaps), ...authorities(all)];
}

/** containerd takes an endpoint's path, if it has one, for the root of the API. */
function endpointOf({ url, overridePath }: Mirror): string {
  const base = url.replace(/\/+$/, '');
  return !hasPath(url) || overridePath || base.endsWith('/v2') ? base : `${base}/v2`;
}

function hasPath(url: string): boolean {
  return /[^/]/.test(new URL(url).pathname);
}

function gapsOf(mirror: Mirror): Gap[] {
  const { url, skipVerify, overridePath, auth, headers = {} } = mirror;
  const gap = (field: string, what: string): Gap => ({
    name: `registries.mirrors.${field}`,
    message: `${PLATFORM} has no way to ${what}.`,
    origin: mirror.at(field),
  });
  const hasHeaders = Object.keys(headers).some((name) => !auth || name !== 'Authorization');
  return [
    ...(skipVerify ? [{ ...gap('skipVerify', 'accept any certificate'), fix: 'Give the mirror a ca instead' }] : []),
    ...(hasHeaders ? [gap('headers', 'send headers to a mirror')] : []),
    ...(overridePath && !hasPath(url) ? [gap('overridePath', 'leave out /v2 for a mirror with no path')] : []),
  ];
}

/** One list serves all the mirrors of a registry. Where they differ, none is trusted with more than it was given. */
function sharedCapabilities(mirrors: readonly Mirror[], gaps: Gap[]): string[] | undefined {
  const lists = mirrors.map(({ capabilities }) => new Set(capabilities ?? USUAL_CAPABILITIES.split(',')));
  const shared = [...lists[0]!].filter((name) => lists.every((list) => list.has(name)));
  if (lists.some((list) => list.size > shared.length)) {
    gaps.push({
      name: 'registries.mirrors.capabilities',
      message: `${PLATFORM} has one list of capabilities for all the mirrors of a registry, so they get only those that they share.`,
      origin: mirrors.find(({ capabilities }) => capabilities)!.at('capabilities'),
      fix: 'Give them the same capabilities',
    });
  }
  return shared.toSorted().join() === USUAL_CAPABILITIES ? undefined : shared;
}

/** A login belongs to a host. `auth` is used, since Bottlerocket does not escape a password that it copies. */
function credentials(mirrors: readonly Mirror[], gaps: Gap[]): Placed[] {
  const loginOf = ({ auth, headers }: Mirror): string | undefined => auth && headers?.Authorization;
  const byHost = groupBy(mirrors.filter(loginOf), ({ url }) => hostOf(url));
  return [...byHost].map(([registry, [first, ...others]], index) => {
    const login = loginOf(first!)!;
    for (const other of others.filter((mirror) => loginOf(mirror) !== login)) {
      const message = `${PLATFORM} has one login for each host, and an earlier mirror gives ${registry} another.`;
      gaps.push({ name: 'registries.mirrors.auth', message, origin: other.at('auth'), fix: 'Use one Secret for both' });
    }
    const entry = { registry, auth: login.replace(/^Basic /, '') };
    return [['container-registry', 'credentials', index], locatedAt(entry, first!.at('auth'))];
  });
}

function authorities(mirrors: readonly Mirror[]): Placed[] {
  const bundles = groupBy(
    mirrors.filter(({ ca }) => ca),
    ({ url }) => bundleNameOf(url),
  );
  return [...bundles].map(([name, users]) => {
    const data = toBase64([...new Set(users.map(({ ca }) => ca))].join('\n'));
    return [['pki', name], locatedAt({ data, trusted: true }, users[0]!.at('ca'))];
  });
}
