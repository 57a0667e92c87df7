// The `diff` command: shows what changed between two revisions of a profile.
import { DEFAULT_VERSION, releaseOf } from '../../core/kubelet/release.ts';
import { valueText } from '../../core/profile/shown-value.ts';
import type { ChangedLine } from '../../core/rollout/revisions/changed-lines.ts';
import { historyEntries, type HistoryEntry } from '../../core/rollout/revisions/history.ts';
import type { Revision } from '../../core/rollout/objects.ts';
import { diffRevisions, type Difference } from '../../core/rollout/revisions/revision-diff.ts';
import { historyOf, specHash } from '../../core/rollout/revisions/revisions.ts';
import type { Json } from '../../core/values/json.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { formatTable } from '../common/table.ts';
import { printable, printJson, say } from '../common/terminal.ts';
import { numberedRevision } from './numbered-revision.ts';
import { describeRevision } from './print-history.ts';
import { profileNamed } from './rolling-out.ts';

interface Diff {
  profile: string;
  /** Null if `to` is the profile's only revision. */
  from: HistoryEntry | null;
  to: HistoryEntry | null;
  changes: Difference[];
}

const MARKS = { added: '+', removed: '-', changed: '~', rewritten: '~', unknown: '?' };

export function run(
  name: string,
  fromNumber: number | undefined,
  toNumber: number | undefined,
  options: ClusterFlags & OutputOption,
): Promise<ExitCode> {
  return withCluster(options, async ({ client }) => {
    const cache = new FleetCache(client);
    if (!(await cache.load())) throw new Failure('nodetailor is not installed in this cluster');
    const profile = profileNamed(name, cache.fleet);
    const history = historyOf(profile, cache.fleet);
    const newest = history.at(-1);
    if (!newest) throw new Failure(`${name} has no revision yet. To see why: nodetailor status ${name}`);
    const from = fromNumber === undefined ? history.at(-2) : numberedRevision(name, fromNumber, history);
    const to = toNumber === undefined ? newest : numberedRevision(name, toNumber, history);
    if (toNumber === undefined && specHash(newest.data.spec) !== specHash(profile.spec ?? {})) {
      say(`Warning: the present spec of ${name} is not a revision yet. To see why: nodetailor status ${name}`);
    }

    // The profile may no longer refer to anything, though these revisions did.
    if (from?.data.values && to.data.values && !cache.fleet.sources) await cache.sourceCache.loadIfAllowed();
    const { sources, revisions } = cache.fleet;
    const stored = [...revisions.values()].map(({ data }) => data);
    const changes = diffRevisions(from?.data ?? { spec: {} }, to.data, releaseOf(DEFAULT_VERSION), sources, stored);
    const entries = historyEntries(profile, cache.fleet);
    const entryOf = (wanted: Revision | undefined): HistoryEntry | null =>
      entries.find(({ revision }) => revision === wanted?.revision) ?? null;
    const diff = { profile: name, from: entryOf(from), to: entryOf(to), changes };
    if (options.output === 'json') printJson(diff);
    else process.stdout.write(formatDiff(diff, Date.now()));
    return EXIT.ok;
  });
}

export function formatDiff({ profile, from, to, changes }: Diff, now: number): string {
  const describe = (entry: HistoryEntry | null): string =>
    entry ? `revision ${entry.revision}, ${describeRevision(entry, now)}` : 'nothing: no earlier revision is stored';
  const header = formatTable([
    ['Profile', profile],
    ['From', describe(from)],
    ['To', describe(to)],
  ]);
  const rows = changes.map((each) => [`${MARKS[each.change]} ${each.setting}`, describeChange(each)]);
  // The lines stand under their row, and must not widen the columns.
  const table = formatTable(rows, '  ').split('\n');
  const body = changes.flatMap(({ lines = [] }, index) => [table[index], ...lines.map(formatLine)]);
  return `${header}\n${body.join('\n') || 'No differences.'}\n`;
}

function formatLine({ change, line, text }: ChangedLine): string {
  return `    ${String(line).padStart(4)} ${MARKS[change]} ${printable(text ?? '(not shown: it may hold a secret)')}`;
}

function describeChange({ change, from, to, lines }: Difference): string {
  if (change === 'rewritten') return 'written differently';
  if (change === 'unknown') return 'may have changed; telling needs the right to list Secrets in nodetailor';
  const [before, after] = [textOf(from), textOf(to)];
  if (change !== 'changed') return before + after;
  if (before !== after || lines) return `${before} -> ${after}`;
  return from === null ? 'changed (not shown)' : `changed, in a part that is not shown: ${after}`;
}

function textOf(value: Json): string {
  return value === null ? '' : valueText(value);
}
