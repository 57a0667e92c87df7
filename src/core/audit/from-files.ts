// The nodes that files and profiles describe, layered as `check --as-node` does.
import { readAssumptions, type Assumptions } from '../check/assumptions.ts';
import { combinations, evaluate, machineFor } from '../check/check-profile.ts';
import { checkInputs, type CheckOptions } from '../check/check.ts';
import type { SkippedItem } from '../check/coverage.ts';
import { gather, type Group, type Part } from '../check/gather.ts';
import { filesIn, layersAround, nodeLayers, type NodeLayers } from '../check/node-layers.ts';
import { assumptionsFor } from '../check/pool-check.ts';
import { poolsIn, Relations } from '../check/pool-relations.ts';
import { configLayers, layersFor, poolSetup, userConfigs } from '../check/pool-setup.ts';
import { profilesOf } from '../check/profiles.ts';
import { isKubeletPart, setupOf } from '../check/setup.ts';
import { withoutUnreadFiles } from '../check/unread-files.ts';
import { resultingSetup } from '../ensure/kubelet-files.ts';
import { readFlagText, type Argument } from '../formats/flag-file.ts';
import { formatSelector } from '../k8s/selector.ts';
import { splitFlags } from '../kubelet/command-line.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import { placeholderIn } from '../platforms/pool-placeholders.ts';
import type { Pool } from '../platforms/pool.ts';
import { priorityOf } from '../profile/priority.ts';
import type { Profile } from '../profile/profile.ts';
import { diagnose, errorsIn, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';
import { fewOf } from '../values/wording.ts';
import type { AuditedNode, SeenKubelet } from './audited-node.ts';
import { profilesByCluster, profileSets } from './profile-sets.ts';
import { isNumberedDropIn, separateKubelets, type Separated, type Source } from './separate-kubelets.ts';

export interface DescribedNodes {
  nodes: AuditedNode[];
  /** The errors that `check` finds. */
  diagnostics: Diagnostic[];
  skipped: SkippedItem[];
}

interface Inputs extends NodeLayers {
  profiles: Profile[];
  extraFlags: Argument[];
  assumptions: Assumptions;
}

const NO_MAIN_FILE = "the kubelet's main file was not given";
const NO_DROP_INS = 'the drop-ins of --config-dir were not given';
const NO_COMMAND_LINE = "the kubelet's command line was not given";
const notNamedBy = (flag: string): string => `the unit has no --${flag}, so the kubelet may not read what was given`;
const SKIPPED_FILE = 'a file that could not be read may set it';
const PLATFORMS_OWN = 'the platform may set it on the node';
const UNUSED_VARIABLE = 'the unit does not pass on the variable that holds its flag';

export function nodesOfFiles(sources: readonly Source[], options: CheckOptions): DescribedNodes {
  const read = withoutUnreadFiles(sources);
  const described = separateKubelets(read.sources).map((each) => describe(each, options));
  const skipped = [
    ...read.skipped.map(({ at, reason }) => ({ file: at.file, reason })),
    ...described.flatMap((each) => each.skipped),
  ];
  return {
    nodes: described.flatMap(({ nodes }) => nodes),
    diagnostics: tidy(described.flatMap(({ diagnostics }) => diagnostics)),
    skipped: [...new Map(skipped.map((item) => [JSON.stringify(item), item])).values()],
  };
}

function describe({ name, sources, tangled }: Separated, options: CheckOptions): DescribedNodes {
  const unread = (unseen: string): AuditedNode[] => [{ name, kubelet: { unseen } }];
  if (tangled) {
    const message = `Nothing was audited: ${fewOf(tangled)} are for different nodes, and it is not clear which files go with which.`;
    const fix = "Name one node's files: its main file, then its drop-ins, flags and profiles.";
    const diagnostics = [diagnose('nothing-checked', startOf(name), message, fix)];
    return { nodes: unread('the input is for several nodes'), diagnostics, skipped: [] };
  }
  const checked = checkInputs(sources, { ...options, asNode: true });
  const diagnostics = errorsIn(checked.diagnostics);
  if (diagnostics.some(({ effect }) => effect !== 'ignores')) {
    return { nodes: unread('the input has errors'), diagnostics, skipped: checked.skipped };
  }

  const { pools, inputs } = readInputs(sources, options);
  const { parts, profiles } = inputs;
  const { skipped } = checked;
  if (pools.length > 0 || parts.some(isKubeletPart) || profiles.length > 0 || options.flags !== undefined) {
    const clusters = profilesByCluster(
      profiles,
      sources.flatMap((each) => ('file' in each ? [each.file] : [])),
    );
    const nodes = clusters.flatMap(({ cluster, profiles: ofCluster }) => {
      const sets = options.nodeLabels ? [{ profiles: ofCluster }] : profileSets(ofCluster);
      return sets.flatMap(({ profiles: own, selector }) => {
        const marks = [clusters.length > 1 && cluster, sets.length > 1 && selector && formatSelector(selector)];
        const suffix = marks.flatMap((mark) => (mark ? ` (${mark})` : [])).join('');
        const alike = nodesOfInputs(pools, { ...inputs, profiles: own }, name);
        return alike.map((node) => ({ ...node, name: node.name + suffix, selector }));
      });
    });
    return { nodes, diagnostics, skipped };
  }
  const message = 'Nothing was audited: the input does not configure a kubelet.';
  const nothing = diagnose('nothing-checked', startOf(name), message, "Name the kubelet's files, or a profile.");
  return { nodes: unread('the input does not configure a kubelet'), diagnostics: [...diagnostics, nothing], skipped };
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
  const groups = sources.flatMap(gather).map(withNumberedDropIn);
  const all = groups.flatMap(({ parts }) => parts);
  const relations = new Relations();
  relations.add(all);
  const pools = poolsIn(all)
    .flatMap((pool) => relations.resolve(pool, []))
    .filter(({ isPartial, layers }) => !isPartial && layers.length > 0);
  const { flags, ...layers } = nodeLayers(groups, filesIn(sources));
  const profiles = profilesOf(all, []);
  const inputs: Inputs = {
    ...layers,
    profiles: options.nodeLabels ? (combinations(profiles, options.nodeLabels, [])[0] ?? []) : profiles,
    extraFlags: readFlagText('--flags', options.flags ?? '', []),
    assumptions: readAssumptions(options, []),
    flags: { ...flags, isWhole: flags.isWhole || options.flags !== undefined },
  };
  return { pools, inputs };
}

/** Even where it is named first. Taken for a main file, it would let defaults pass that the real one may change. */
function withNumberedDropIn(group: Group): Group {
  if (!isNumberedDropIn(group.name)) return group;
  const asDropIn = (part: Part): Part =>
    part.kind === 'kubelet-config' && !part.isConfigz ? { kind: 'drop-ins', documents: [part.document] } : part;
  return { ...group, parts: group.parts.map(asDropIn) };
}

function nameOf(pool: Pool, all: readonly Pool[]): string {
  const isUnique = pool.name !== undefined && all.filter(({ name }) => name === pool.name).length === 1;
  if (isUnique) return pool.name!;
  const place = all.length === 1 ? pool.at.file : `${pool.at.file}:${pool.at.line}`;
  return pool.name === undefined ? place : `${pool.name} (${place})`;
}

function kubeletOfParts(inputs: Inputs, name: string): SeenKubelet {
  const { parts, profiles, extraFlags, assumptions, flags } = inputs;
  const { isWhole, isStartedByUnit } = flags;
  const machine = machineFor(profiles, assumptions, []);
  const version = machine.kubeletVersion;
  const setup = setupOf(parts, extraFlags, releaseOf(version), startOf(name));
  const configs = parts.filter((part) => part.kind === 'kubelet-config');
  const names = (flag: string): boolean => Boolean(setup.flags.findLast((use) => use.name === flag)?.text);

  const hasMainFile = configs.length > 0;
  const hasDropIns = configs.length > 1 || parts.some(({ kind }) => kind === 'drop-ins');
  const isFlagsOnly = !hasMainFile && (!hasDropIns || isStartedByUnit) && isWhole && !names('config');
  const doubts: SeenKubelet['doubts'] = {};
  if (names('config-dir') && !hasDropIns) doubts.default = doubts.file = NO_DROP_INS;
  if (parts.some(({ kind }) => kind === 'skipped')) doubts.default = doubts.file = doubts['drop-in'] = SKIPPED_FILE;
  if (isStartedByUnit && hasMainFile && !names('config')) doubts.default = doubts.file = notNamedBy('config');
  if (isStartedByUnit && hasDropIns && !names('config-dir')) doubts['drop-in'] = notNamedBy('config-dir');
  if (!hasMainFile && !isFlagsOnly) doubts.default = NO_MAIN_FILE;

  const base: SeenKubelet = {
    version,
    setup: isFlagsOnly ? { ...setup, file: undefined } : setup,
    doubts,
    doubtedFlags: doubtedFlags(flags, releaseOf(version)),
    flagsUnseen: isWhole ? undefined : NO_COMMAND_LINE,
    isFlattened: configs[0]?.isConfigz,
  };
  return withProfiles(base, profiles, machine);
}

function doubtedFlags({ args, unused }: Inputs['flags'], release: Release): Map<string, string> {
  const lastUses = new Map(splitFlags(args, release).map(({ name, text }) => [name, text ?? '']));
  const unfilled = [...lastUses].filter(([, text]) => placeholderIn(text) !== undefined);
  return new Map([
    ...unfilled.map(([name]) => [name, `the value of --${name} is filled in on the node`] as const),
    ...splitFlags(unused, release).map(({ name }) => [name, UNUSED_VARIABLE] as const),
  ]);
}

function kubeletOfPool(pool: Pool, inputs: Inputs): SeenKubelet {
  const { profiles, extraFlags, assumptions, flags } = inputs;
  const machine = machineFor(profiles, assumptionsFor(pool, assumptions), []);
  const release = releaseOf(machine.kubeletVersion);
  const given = layersAround(pool, inputs, release);
  const layers = [...layersFor(pool, release), ...given, { args: extraFlags }];
  // nodetailor knows some of what each platform sets, but all of it only for kubeadm.
  const hasWholeFile =
    configLayers(layers).some(({ as }) => as === 'file') ||
    (pool.format === 'kubeadm configuration' && userConfigs(layers).length > 0);
  const isComplete = hasWholeFile && (pool.skipped ?? []).length === 0;
  const setup: KubeletSetup = poolSetup(layers, release, pool.at);
  const doubts: SeenKubelet['doubts'] = isComplete ? {} : { default: PLATFORMS_OWN };
  const folder = setup.flags.findLast(({ name }) => name === 'config-dir');
  // The user's own folder replaces the platform's, so the pool's drop-ins say nothing of what it holds.
  const hasDropIns = configLayers(given).some(({ as }) => as === 'drop-in');
  if (folder?.text && !isPlatforms(folder.at) && !hasDropIns) {
    doubts.default = doubts.file = doubts['drop-in'] = NO_DROP_INS;
  }
  const script = pool.skipped?.find(({ isScript }) => isScript);
  if (script) doubts.platform = `${script.reason}, which may change the platform's value`;
  const override = pool.skipped?.find(({ overridesKubelet }) => overridesKubelet);
  if (override) doubts.default = doubts.file = override.reason;
  return withProfiles(
    {
      version: machine.kubeletVersion,
      setup,
      doubts,
      doubtedFlags: doubtedFlags(flags, release),
      flagsUnseen: PLATFORMS_OWN,
      profileFiles: profiles.map(({ spec }) => spec.at([]).file),
    },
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
