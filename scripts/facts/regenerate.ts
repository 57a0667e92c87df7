// Rewrites src/core/kubelet/data/facts.json from real kubelets. Needs root, and lab/tools.sh run once.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { compareText, type Json } from '../../src/core/values/json.ts';
import { parseVersion, type Minor } from '../../src/core/values/version.ts';
import { applyChanges, type Changes } from './later-releases.ts';
import { probeKubelet } from './probe.ts';
import type { Snapshot } from './snapshot.ts';

const OUTPUT = 'src/core/kubelet/data/facts.json';
const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
const kubelets = join(process.env.LAB_DIR ?? join(cache, 'nodetailor-lab'), 'kubelets');

const snapshots = new Map<Minor, Snapshot>();
for (const version of readdirSync(kubelets).sort(compareText)) {
  console.error(`Asking kubelet ${version}`);
  snapshots.set(parseVersion(version)!, probeKubelet(join(kubelets, version, 'bin/kubelet')));
}
const newestFromBinary = Math.max(...snapshots.keys());

const later = JSON.parse(readFileSync('scripts/facts/after-1.34.json', 'utf8')) as Record<string, Changes>;
for (const [version, changes] of Object.entries(later)) {
  const minor = parseVersion(version)!;
  if (!snapshots.has(minor)) snapshots.set(minor, applyChanges(snapshots.get(minor - 1)!, changes));
}

/** The versions at which a name's value changed. `null` marks its removal. */
function timeline(table: keyof Snapshot, name: string): Record<Minor, Json> {
  const changes: Record<Minor, Json> = {};
  let previous = 'null';
  for (const [minor, snapshot] of snapshots) {
    const value = (snapshot[table][name] ?? null) as Json;
    if (JSON.stringify(value) !== previous) changes[minor] = value;
    previous = JSON.stringify(value);
  }
  return changes;
}

/** One name a line, so that a new release makes a readable diff. */
function tableText(table: keyof Snapshot): string {
  const names = new Set([...snapshots.values()].flatMap((snapshot) => Object.keys(snapshot[table])));
  const lines = [...names].sort(compareText).map((name) => `    "${name}": ${JSON.stringify(timeline(table, name))}`);
  return `  "${table}": {\n${lines.join(',\n')}\n  }`;
}

const range = { oldest: Math.min(...snapshots.keys()), newestFromBinary, newest: Math.max(...snapshots.keys()) };
const tables = (['fields', 'defaults', 'flags', 'gates', 'gateDependencies', 'cipherSuites'] as const).map(tableText);
writeFileSync(OUTPUT, `{\n  "range": ${JSON.stringify(range)},\n${tables.join(',\n')}\n}\n`);
console.error(`Wrote ${OUTPUT}`);
