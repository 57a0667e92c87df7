// What the agent of one boot leaves for the agent of the next: the change, and what worked before it.
import { deserialize, serialize } from 'node:v8';
import type { Assessment } from '../core/change/assess.ts';
import { scrubberOf } from '../core/change/files/secret-files.ts';
import type { Staged, Transaction } from '../core/change/steps.ts';
import { HOME } from '../core/ensure/host-layout.ts';
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import type { Machine } from '../core/values/machine.ts';
import { own } from '../core/values/json.ts';
import type { Baseline } from './baseline.ts';
import type { Host } from './host.ts';
import type { MirrorCheck } from './mirror-checks.ts';
import { prepareVerify } from './verify-units.ts';

export interface BootTrial {
  assessment: Assessment;
  transaction: Transaction;
  isUndo: boolean;
  mirrors: MirrorCheck[];
  before: Baseline;
  kubeletVersion: Machine['kubeletVersion'];
  stableForMs: number;
}

export interface BootRecord {
  turn: string;
  /** The boot in which the change was staged. */
  from: string;
  /** Absent, as is the note, if this agent cannot read what another has stored. */
  trial?: BootTrial;
  note?: unknown;
}

/** Every name that the folder of such a change can have. */
const FOLDERS = ['pending', 'restoring', 'committing', 'waiting', 'fell-back'];
const FORMAT = 1;
const MODE = 0o600;

export function recordFiles({ turn, from, trial, note }: Required<BootRecord>): Staged {
  const { assessment, before } = trial;
  const values = ({ config, flags }: EffectiveConfig): object => ({ config, flags, diagnostics: [] });
  const functions = { scrub: undefined, upkeep: undefined };
  const data = {
    ...trial,
    assessment: { ...assessment, ...functions, before: values(assessment.before), after: values(assessment.after) },
    before: { ...before, verifyUnits: undefined },
  };
  return {
    turn: { content: `${turn}\n${from}\n`, mode: MODE },
    // Unlike JSON, this keeps maps, sets and exact quantities.
    record: { content: serialize({ format: FORMAT, data, note }).toString('base64'), mode: MODE },
  };
}

export function readBootRecord(host: Host): BootRecord | undefined {
  const folder = FOLDERS.map((name) => `${HOME}/${name}`).find((path) => host.stat(`${path}/turn`));
  if (!folder) return undefined;
  const [turn = '', from = ''] = (host.read(`${folder}/turn`) ?? '').split('\n');
  const stored = parse(host.read(`${folder}/record`) ?? '');
  if (stored?.format !== FORMAT) return { turn, from };
  return { turn, from, trial: withFunctions(host, stored.data), note: stored.note };
}

function parse(text: string): { format: number; data: BootTrial; note: unknown } | undefined {
  try {
    return deserialize(Buffer.from(text, 'base64')) as ReturnType<typeof parse>;
  } catch {
    return undefined;
  }
}

function withFunctions(host: Host, trial: BootTrial): BootTrial {
  const { assessment, transaction, before } = trial;
  const { files, state } = transaction;
  const written = files.flatMap(({ path, source }) =>
    source && 'content' in source ? [{ path, ...source, isSecret: own(state.files, path)?.isSecret === true }] : [],
  );
  // A trial compares values, and never says where one was written.
  const unplaced = (config: EffectiveConfig): EffectiveConfig => ({
    ...config,
    originOf: () => ({ layer: 'default' }),
  });
  return {
    ...trial,
    assessment: {
      ...assessment,
      before: unplaced(assessment.before),
      after: unplaced(assessment.after),
      scrub: scrubberOf(written, { state, entry: (path) => host.entry(path) }),
      upkeep: () => [],
    },
    before: { ...before, verifyUnits: prepareVerify(host, assessment.unitsToVerify, before.unitReport) },
  };
}
