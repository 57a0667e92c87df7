// The nodes that files and profiles describe, layered as `check --as-node` does.
import { readAssumptions, type Assumptions } from '../check/assumptions.ts';
import { combinations, evaluate, machineFor } from '../check/check-profile.ts';
import { checkInputs, type CheckOptions } from '../check/check.ts';
import type { SkippedItem } from '../check/coverage.ts';
import { gather, type Part } from '../check/gather.ts';
import { assumptionsFor } from '../check/pool-check.ts';
import { Relations } from '../check/pool-relations.ts';
import { configLayers, flagPartsOf, layersFor, layersOver, poolSetup, userConfigs } from '../check/pool-setup.ts';
import { profilesOf } from '../check/profiles.ts';
import { isKubeletPart, setupOf } from '../check/setup.ts';
import { resultingSetup } from '../ensure/kubelet-files.ts';
import { readFlagText, type Argument } from '../formats/flag-file.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import { formatSelector } from '../k8s/selector.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import type { Pool } from '../platforms/pool.ts';
import { priorityOf } from '../profile/priority.ts';
import type { Profile } from '../profile/profile.ts';
import { diagnose, errorsIn, startOf, type Diagnostic } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';
import type { AuditedNode, SeenKubelet } from './audited-node.ts';
import { profileSets } from './profile-sets.ts';

type Source = InputFile | InputFolder;

export interface DescribedNodes {
  nodes: AuditedNode[];
  /** The errors that `check` finds. */
  diagnostics: Diagnostic[];
  skipped: SkippedItem[];
}

/** What lies over a pool, or makes up the one node where there is none. */
interface Inputs {
  parts: Part[];
  profiles: Profile[];
  extraFlags: Argument[];
  assumptions: Assumptions;
  /** How much of the kubelet's command line is among them. */
  commandLine: 'none' | 'additions' | 'whole';
  /** Set if a unit starts the kubelet with just these flags, so that a file which they do not name is not read. */
  isStartedByUnit: boolean;
}

const NO_MAIN_FILE = "the kubelet's main file was not given";
const NO_DROP_INS = 'the drop-ins of --config-dir were not given';
const NO_COMMAND_LINE = "the kubelet's command line was not given";
const notNamedBy = (flag: string): string => `the unit has no --${flag}, so the kubelet may not read what was given`;
const SKIPPED_FILE = 'a file that could not be read may set it';
const PLATFORMS_OWN = 'the platform may set it on the node';

/** Variables that packages add to a command line which is written elsewhere. */
const ADDED_FLAGS = /KUBELET_(EXTRA|KUBEADM)_ARGS\s*=/;
const DROP_IN_NAME = /(^|[\\/])\d+-[^\\/]*\.conf$/;

export function nodesOfFiles(sources: readonly Source[], options: CheckOptions): DescribedNodes {
  const { diagnostics: found, skipped } = checkInputs(sources, { ...options, asNode: true });
  const diagnostics = errorsIn(found);
  const name = sources.map((source) => ('folder' in source ? source.folder : source.file))[0] ?? '--flags';
  if (diagnostics.some(({ effect }) => effect !== 'ignores')) {
    return { nodes: [{ name, kubelet: { unseen: 'the input has errors' } }], diagnostics, skipped };
  }

  const { pools, inputs } = readInputs(sources, options);
  const { parts, profiles } = inputs;
  if (pools.length > 0 || parts.some(isKubeletPart) || profiles.length > 0 || options.flags !== undefined) {
    const sets = options.nodeLabels ? [{ profiles }] : profileSets(profiles);
    const nodes = sets.flatMap(({ profiles: own, selector }) => {
      const suffix = selector && sets.length > 1 ? ` (${formatSelector(selector)})` : '';
      const alike = nodesOfInputs(pools, { ...inputs, profiles: own }, name);
      return alike.map((node) => ({ ...node, name: node.name + suffix, selector }));
    });
    return { nodes, diagnostics, skipped };
  }
  const message = 'Nothing was audited: the input does not configure a kubelet.';
  const nothing = diagnose('nothing-checked', startOf(name), message, "Name the kubelet's files, or a profile.");
  const nodes = [{ name, kubelet: { unseen: 'the input does not configure a kubelet' } }];
  return { nodes, diagnostics: [...diagnostics, nothing], skipped };
}

function nodesOfInputs(pools: readonly Pool[], inputs: Inputs, name: string): AuditedNode[] {
  if (pools.length > 0) {
    return pools.map((pool) => ({ name: nameOf(pool, pools), kubelet: kubeletOfPool(pool, inputs) }));
  }
  const answers = inputs.parts.filter((part) => part.kind === 'kubelet-config').filter(({ isConfigz }) => isConfigz);
  if (answers.length <= 1) return [{ name, kubelet: kubeletOfParts(inputs, name) }];
  // Each answer of /configz is a whole kubelet. As a drop-in, the last would hide all the others.
  const shared = inputs.parts.filter((part) => part.kind !== 'kubelet-config' || !part.isConfigz);
  const files = answers.map(({ document }) => document.at([]).file);
  return answers.map((answer, index) => {
    const { file, line } = answer.document.at([]);
    const isAloneInFile = files.indexOf(file) === index && files.lastIndexOf(file) === index;
    const kubelet = kubeletOfParts({ ...inputs, parts: [answer, ...shared] }, file);
    return { name: isAloneInFile ? file : `${file}:${line}`, kubelet };
  });
}

/** `check` has reported every fault by now, so none is kept here. */
function readInputs(sources: readonly Source[], options: CheckOptions): { pools: Pool[]; inputs: Inputs } {
  const all = sources.flatMap(gather).flatMap(({ parts }) => parts);
  const relations = new Relations();
  relations.add(all);
  const pools: Pool[] = [];
  const units: Pool[] = [];
  const parts = all.flatMap((part) => {
    if (part.kind !== 'pool') return [part];
    const resolved = relations.resolve(part.pool, []);
    const partial = resolved.filter(({ isPartial }) => isPartial);
    pools.push(...resolved.filter(({ isPartial, layers }) => !isPartial && layers.length > 0));
    units.push(...partial);
    return partial.flatMap(flagPartsOf);
  });
  const profiles = profilesOf(all, []);
  const commandLine = options.flags === undefined ? commandLineIn(parts, units, sources) : 'whole';
  const inputs: Inputs = {
    parts,
    profiles: options.nodeLabels ? (combinations(profiles, options.nodeLabels, [])[0] ?? []) : profiles,
    extraFlags: readFlagText('--flags', options.flags ?? '', []),
    assumptions: readAssumptions(options, []),
    commandLine,
    isStartedByUnit: commandLine === 'whole' && units.some(({ format }) => format === 'kubelet unit'),
  };
  return { pools, inputs };
}

function commandLineIn(
  parts: readonly Part[],
  units: readonly Pool[],
  sources: readonly Source[],
): Inputs['commandLine'] {
  const flagParts = parts.filter((part) => part.kind === 'flags');
  if (flagParts.length === 0 || units.some(({ skipped = [] }) => skipped.length > 0)) return 'none';
  const holders = new Set(flagParts.flatMap(({ args }) => args.map(({ at }) => at.file)));
  const files = sources.flatMap((source) => ('folder' in source ? source.files : [source]));
  const hasWhole = files.some((each) => holders.has(each.file) && !ADDED_FLAGS.test(readSource(each, [])?.text ?? ''));
  const hasOnlyUnitDropIns = units.length > 0 && units.every(({ format }) => format !== 'kubelet unit');
  return hasWhole && !hasOnlyUnitDropIns ? 'whole' : 'additions';
}

function nameOf(pool: Pool, all: readonly Pool[]): string {
  const isUnique = pool.name !== undefined && all.filter(({ name }) => name === pool.name).length === 1;
  if (isUnique) return pool.name!;
  const place = all.length === 1 ? pool.at.file : `${pool.at.file}:${pool.at.line}`;
  return pool.name === undefined ? place : `${pool.name} (${place})`;
}

function kubeletOfParts(inputs: Inputs, name: string): SeenKubelet {
  const { parts, profiles, extraFlags, assumptions, commandLine, isStartedByUnit } = inputs;
  const machine = machineFor(profiles, assumptions, []);
  const version = machine.kubeletVersion;
  const setup = setupOf(parts, extraFlags, releaseOf(version), startOf(name));
  const configs = parts.filter((part) => part.kind === 'kubelet-config');
  const names = (flag: string): boolean => Boolean(setup.flags.findLast((use) => use.name === flag)?.text);

  const isFlagsOnly = configs.length === 0 && commandLine === 'whole' && !names('config');
  const hasMainFile = configs[0] !== undefined && !DROP_IN_NAME.test(configs[0].document.at([]).file);
  const hasDropIns = configs.length > 1 || parts.some(({ kind }) => kind === 'drop-ins');
  const doubts: SeenKubelet['doubts'] = {};
  if (names('config-dir') && !hasDropIns) doubts.default = doubts.file = NO_DROP_INS;
  if (parts.some(({ kind }) => kind === 'skipped')) doubts.default = doubts.file = SKIPPED_FILE;
  if (isStartedByUnit && hasMainFile && !names('config')) doubts.default = doubts.file = notNamedBy('config');
  if (isStartedByUnit && hasDropIns && !names('config-dir')) doubts['drop-in'] = notNamedBy('config-dir');
  if (!hasMainFile && !isFlagsOnly) doubts.default = NO_MAIN_FILE;

  const base: SeenKubelet = {
    version,
    setup: isFlagsOnly ? { ...setup, file: undefined } : setup,
    doubts,
    flagsUnseen: commandLine === 'whole' ? undefined : NO_COMMAND_LINE,
    isFlattened: configs[0]?.isConfigz,
  };
  return withProfiles(base, profiles, machine);
}

function kubeletOfPool(pool: Pool, { parts, profiles, extraFlags, assumptions }: Inputs): SeenKubelet {
  const machine = machineFor(profiles, assumptionsFor(pool, assumptions), []);
  const release = releaseOf(machine.kubeletVersion);
  const layers = [...layersFor(pool, release), ...layersOver(pool, parts), { args: extraFlags }];
  // nodetailor knows some of what each platform sets, but all of it only for kubeadm.
  const hasWholeFile =
    configLayers(layers).some(({ as }) => as === 'file') ||
    (pool.format === 'kubeadm configuration' && userConfigs(layers).length > 0);
  const isComplete = hasWholeFile && (pool.skipped ?? []).length === 0;
  const setup: KubeletSetup = poolSetup(layers, release, pool.at);
  const doubts: SeenKubelet['doubts'] = isComplete ? {} : { default: PLATFORMS_OWN };
  const folder = setup.flags.findLast(({ name }) => name === 'config-dir');
  // The user's own folder replaces the platform's, so the pool's drop-ins say nothing of what it holds.
  const hasDropIns = configLayers(layersOver(pool, parts)).length > 0;
  if (folder?.text && !isPlatforms(folder.at) && !hasDropIns) {
    doubts.default = doubts.file = doubts['drop-in'] = NO_DROP_INS;
  }
  const override = pool.skipped?.find(({ overridesKubelet }) => overridesKubelet);
  if (override) doubts.default = doubts.file = override.reason;
  return withProfiles(
    { version: machine.kubeletVersion, setup, doubts, flagsUnseen: PLATFORMS_OWN },
    profiles,
    machine,
  );
}

function withProfiles(base: SeenKubelet, profiles: readonly Profile[], machine: Machine): SeenKubelet {
  if (profiles.length === 0) return base;
  const { config } = evaluate(profiles, machine, base.setup);
  const setup = resultingSetup(config, base.setup, releaseOf(base.version));
  const highestPriority = Math.max(...profiles.map(priorityOf));
  // A profile with `bootstrap` writes the whole file and the whole command line.
  return config.kubeletService
    ? { version: base.version, setup, highestPriority }
    : { ...base, setup, highestPriority };
}
