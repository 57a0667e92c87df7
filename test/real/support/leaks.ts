// Looks for secrets wherever someone without the right to them could: as the `view` role, and as a user on a node.
import { createHash } from 'node:crypto';
import { get, kubectl, lab, onNode } from './lab.ts';

export const VIEWER = 'viewer';
/** Every marker begins so, and goes on with the name of its field. */
const STEM = 'hushhush4711';

/** The start of each plain hash of a secret. */
const HASHES = new Set<string>();

export function marker(field: string): string {
  return `${STEM}${field}`;
}

/** From now on, a plain hash of one of these counts as a leak too. */
export function watchHashesOf(...texts: string[]): void {
  for (const text of texts.flatMap((each) => [each, Buffer.from(each).toString('base64')])) {
    for (const algorithm of ['md5', 'sha1', 'sha256', 'sha512']) {
      const digest = createHash(algorithm).update(text).digest();
      HASHES.add(digest.toString('hex').slice(0, 10)).add(digest.toString('base64').slice(0, 10));
    }
  }
}

/** The stem as it is, and the part of its base64 that is the same whatever surrounds it, at each of three offsets. */
const SPELLINGS = [
  STEM,
  ...[0, 1, 2].map((offset) =>
    Buffer.from(' '.repeat(offset) + STEM)
      .toString('base64')
      .slice(offset === 0 ? 0 : 4, 16),
  ),
];

/** A line for each marker in a text, with its place. */
export function leaksIn(place: string, text: string): string[] {
  const found = text.match(new RegExp(`(${SPELLINGS.join('|')})[a-zA-Z]{0,20}`, 'g')) ?? [];
  const hashes = [...HASHES].filter((hash) => text.includes(hash)).map((hash) => `the hash ${hash}`);
  return [...new Set(found), ...hashes].map((each) => `${place}: ${each}`);
}

export async function addViewer(): Promise<void> {
  await kubectl(`create clusterrolebinding ${VIEWER} --clusterrole view --user ${VIEWER}`);
}

/** Every kind that the cluster serves and the role may read, Events among them, and every container's log. */
export async function leaksToViewer(): Promise<string[]> {
  const as = `--as ${VIEWER}`;
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectRulesReview',
    spec: { namespace: 'nodetailor' },
  };
  const rules = JSON.parse(await kubectl(`create -f - -o json --validate=false ${as}`, review)).status.resourceRules;
  const matches = (allowed: string[], ...wanted: string[]) => ['*', ...wanted].some((each) => allowed.includes(each));
  const kinds = (await kubectl('api-resources --verbs list -o name')).split('\n').filter((kind) => {
    const [resource = '', ...group] = kind.split('.');
    return rules.some(
      ({ verbs, apiGroups, resources }: any) =>
        matches(verbs, 'get', 'list') && matches(apiGroups, group.join('.')) && matches(resources, resource),
    );
  });
  const { items } = await get(`${kinds.join(',')} -A --show-managed-fields ${as}`);
  const leaks = items.flatMap((item: any) => leaksIn(`${item.kind} ${item.metadata.name}`, JSON.stringify(item)));
  for (const { metadata, status } of items.filter(({ kind }: any) => kind === 'Pod')) {
    const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
    for (const { name } of containers.filter(({ state }: any) => !state.waiting)) {
      const log = await kubectl(`logs -n ${metadata.namespace} ${metadata.name} -c ${name} ${as}`).catch((error) => {
        if (metadata.deletionTimestamp) return '';
        throw error;
      });
      leaks.push(...leaksIn(`the log of ${metadata.name}`, log));
    }
  }
  return leaks;
}

/** What an ordinary user finds in files, on command lines, and in systemd's units. `expected` are public files. */
export async function leaksOnNode(node: string, expected: string[]): Promise<string[]> {
  const script = `
    patterns=$(cat)
    find /etc /run /var /tmp /opt /home /root /srv /usr/local \\( -type d ! -executable -prune \\) -o -type f -readable -size -8M -print0 2>/dev/null |
      xargs -0 grep -alF "$patterns" 2>/dev/null || true`;
  const asUser = (command: string, input?: string) =>
    lab(['exec', node, 'setpriv', '--reuid=4711', '--regid=4711', '--clear-groups', 'sh', '-c', command], { input });
  const leaks = leaksIn('a command line', await asUser('cat /proc/[0-9]*/cmdline 2>/dev/null; true'));
  for (const file of (await asUser(script, [...SPELLINGS, ...HASHES].join('\n'))).split('\n')) {
    if (file !== '' && !expected.includes(file)) leaks.push(...leaksIn(file, await asUser(`cat '${file}'`)));
  }
  // systemd shows these to any user over D-Bus. The lab has none, so root asks.
  return [...leaks, ...leaksIn("a unit's properties", await onNode(node, "systemctl show --all '*'"))];
}
