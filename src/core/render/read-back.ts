// Reads an output as `check` would, and makes sure that each setting of the profile is in it.
import type { Assumptions } from '../check/assumptions.ts';
import { evaluate, machineFor } from '../check/check-profile.ts';
import { gather } from '../check/gather.ts';
import { checkPool, withoutFilled, type PoolVerdict } from '../check/pool-check.ts';
import { poolsIn, Relations } from '../check/pool-relations.ts';
import { profilesOf } from '../check/profiles.ts';
import { defaultSetup } from '../check/setup.ts';
import type { Gap } from '../ensure/node-config.ts';
import { withValue } from '../formats/located.ts';
import type { InputFile } from '../formats/source.ts';
import type { Pool } from '../platforms/pool.ts';
import type { Profile } from '../profile/profile.ts';
import { describePosition, diagnose, errorsIn, type Diagnostic, type Position } from '../values/diagnostic.ts';
import type { JsonObject } from '../values/json.ts';
import { isWithin } from './claims.ts';
import type { OutputFile, RenderTarget, TargetRequest } from './target.ts';
import { wantedSettings, type Reading, type Wanted } from './wanted-settings.ts';

const FOLDER = 'output';
const FIX = 'Nothing was written. Take the setting out for now, and report this as a fault of nodetailor.';
const INTO_FIX = 'Look in the file of --into for a value that overrules it.';

export interface Written {
  target: RenderTarget;
  request: TargetRequest;
  assumptions: Assumptions;
  files: readonly OutputFile[];
  /** What was left out, and said so. */
  gaps: readonly Gap[];
}

export function readBack({ target, request, assumptions, files, gaps }: Written): Diagnostic[] {
  const { profile, into } = request;
  const texts = files.flatMap((file) => ('content' in file ? [file] : []));
  const named = texts.map(({ path, content }) => ({ file: `${FOLDER}/${path}`, content }));
  const assumed = assumptionsFor(profile, assumptions);
  const { nodes, errors } = read(named, target.output === 'tree', assumed);
  const reading: Reading = { nodes, files: texts };

  const lost = wantedSettings(request, target, reading)
    .filter((wanted) => !wanted.isFound && !gaps.some((gap) => excuses(gap, wanted)))
    .map(({ shown, origin }) => {
      const message = `${shown} is missing or has another value when the output is read back.`;
      return diagnose('read-back', origin, message, into ? INTO_FIX : FIX);
    });

  // What a target writes as plain files has passed the profile's own checks, and the user's document is not ours to mend.
  const earlier = into ? read([{ file: into.file, content: into.text }], false, assumed).errors : [];
  const faults = (target.traits.ownsKubelet ? errors : [])
    .filter(({ code, path }) => !earlier.some((known) => known.code === code && known.path === path))
    .map(({ message, fix }) =>
      diagnose('read-back', profile.spec.at([], 'key'), `The output would fail check: ${message}`, fix),
    );
  return [...faults, ...lost];
}

/** A version in the user's document is the one that the nodes will run, so it beats the profile's, but not an option. */
function assumptionsFor({ spec }: Profile, assumptions: Assumptions): (pool: Pool) => Assumptions {
  const { kubeletVersion: _version, ...others } = assumptions.value;
  const isProfiles =
    describePosition(assumptions.at(['kubeletVersion'])) === describePosition(spec.at(['machine', 'kubeletVersion']));
  return (pool) => (pool.version && isProfiles ? withValue(assumptions, others) : assumptions);
}

function excuses(gap: Gap, { parts, origin, entry }: Wanted): boolean {
  const isInEntry = entry !== undefined && liesIn(gap.origin, entry);
  return isInEntry || liesIn(origin, gap.origin) || parts.some((part) => isWithin(part, gap.name));
}

function liesIn(inner: Position, outer: Position): boolean {
  const dotted = ({ path }: Position): string => path.replaceAll('[', '.');
  return inner.file === outer.file && isWithin(dotted(inner), dotted(outer));
}

function read(
  files: InputFile[],
  isTree: boolean,
  assumed: (pool: Pool) => Assumptions,
): Omit<Reading, 'files'> & { errors: Diagnostic[] } {
  const groups = isTree ? gather({ folder: FOLDER, files }) : files.flatMap(gather);
  const parts = groups.flatMap((group) => group.parts);
  const found = groups.flatMap((group) => group.diagnostics);
  const relations = new Relations();
  relations.add(parts);
  const pools = poolsIn(parts).flatMap((pool) => relations.resolve(pool, found));
  for (const part of parts) {
    if (part.kind !== 'kubelet-config') continue;
    pools.push({ format: 'KubeletConfiguration', at: part.document.at([]), layers: [{ config: part.document }] });
  }
  const judge = (pool: Pool): PoolVerdict =>
    checkPool(pool, { assumptions: assumed(pool), layers: [], profiles: [], containerd: [] });
  const nodes = pools.map((pool) => ({ pool, ...judge(pool) }));
  for (const profile of profilesOf(parts, found)) {
    const pool: Pool = { format: 'PerformanceProfile', at: profile.spec.at([]), layers: [] };
    const machine = machineFor([profile], assumed(pool), found);
    const { effective, diagnostics } = evaluate([profile], machine, defaultSetup(pool.at));
    const spec = withValue(profile.spec, profile.spec.value as JsonObject);
    nodes.push({ ...judge(pool), pool: { ...pool, spec }, effective, diagnostics });
  }
  // A profile that asks for nothing gives a document that no reader knows.
  const ofReaders = withoutFilled(pools, found, []).filter(({ code }) => code !== 'unrecognised-input');
  return { nodes, errors: errorsIn([...ofReaders, ...nodes.flatMap((node) => node.diagnostics)]) };
}
