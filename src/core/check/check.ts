// Finds every fault in a set of inputs.
import { readFlagText, type Argument } from '../formats/flag-file.ts';
import type { InputFile } from '../formats/source.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import { selectorClashes } from '../platforms/openshift/performance-profile.ts';
import type { Pool, Skipped } from '../platforms/pool.ts';
import type { Profile } from '../profile/profile.ts';
import { asWarning, diagnose, hasErrors, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { addAll } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import type { Labels } from '../k8s/selector.ts';
import type { Minor } from '../values/version.ts';
import { readAssumptions, type Assumptions, type MachineOptions } from './assumptions.ts';
import { combinations, evaluate, machineFor } from './check-profile.ts';
import { checkLayers, fileLayer, kubeletDriver, readContainerdVersion, type Layer } from './containerd.ts';
import { checkContent } from './content/content.ts';
import { Coverage, formatOf, type CheckedItem, type SkippedItem } from './coverage.ts';
import { gather, inputsOf, type Group, type Part } from './gather.ts';
import { checkHosts } from './hosts.ts';
import { reportGaps, unseenValues, unsizedReservations, withOwnLossesAsErrors } from './losses.ts';
import { hostsWarnings } from './mirror-warnings.ts';
import { filesIn, layersAround, nodeLayers, possibleNodes, type OverPool } from './node-layers.ts';
import { overlapConflicts } from './overlap.ts';
import { explainPlaceholders } from './placeholders.ts';
import { assumptionsFor, checkPool, isJudged, withoutFilled, withoutValueFaults } from './pool-check.ts';
import { poolsIn, Relations } from './pool-relations.ts';
import { isProfilePart, profilesOf, repeatedNames } from './profiles.ts';
import { isKubeletPart, setupOf } from './setup.ts';
import { withoutUnreadFiles } from './unread-files.ts';
import { unseenSysctls } from './unseen-sysctls.ts';

export interface CheckOptions extends MachineOptions {
  /** The kubelet's command line, as one string. */
  flags?: string | undefined;
  /** Such as `1.7`. Without it, a configuration is checked against every release that reads its version. */
  containerdVersion?: string | undefined;
  /** Layer all the inputs as one kubelet would, instead of checking each alone. */
  asNode?: boolean | undefined;
  /** Check the merge of the profiles that select a node with these labels. */
  nodeLabels?: Labels | undefined;
}

interface CheckReport {
  diagnostics: Diagnostic[];
  /** The kubelet versions that were checked against. */
  versions: Minor[];
  /** Profiles that `nodeLabels` did not select, and that were only read. */
  unselected: string[];
  checked: CheckedItem[];
  /** What looked like node configuration, and was not judged. */
  skipped: SkippedItem[];
}

const NOTHING_OVER: OverPool = { parts: [], startsWithConfig: false };

/** Finds every fault in the inputs. */
export function checkInputs(sources: readonly (InputFile | InputFolder)[], options: CheckOptions): CheckReport {
  const checker = new Checker(options);
  if (options.asNode || options.nodeLabels) {
    const read = options.asNode ? withoutUnreadFiles(sources) : { sources, skipped: [] };
    checker.coverage.skip(read.skipped);
    checker.checkGroups(read.sources.flatMap(gather), filesIn(read.sources));
  } else {
    // One file at a time, so that a long list never has to be in memory at once.
    for (const source of sources) checker.checkGroups(gather(source), []);
  }
  checker.finish(sources.map((source) => ('folder' in source ? source.folder : source.file)));
  const performanceProfiles = checker.profiles.filter((profile) => profile.performanceProfile);
  const overlaps = options.asNode || options.nodeLabels ? [] : overlapConflicts(checker.profiles);
  const diagnostics = tidy([...checker.diagnostics, ...selectorClashes(performanceProfiles), ...overlaps]);
  const {
    unselected,
    coverage: { checked, skipped },
  } = checker;
  return { diagnostics, unselected, versions: [...checker.versions].sort((a, b) => a - b), checked, skipped };
}

function hasKubeletConfig(parts: readonly Part[]): boolean {
  return parts.some(({ kind }) => kind === 'kubelet-config');
}

/** A command line may be made of several files. */
function byFile(part: Part): Part[] {
  if (part.kind !== 'flags' || part.args.length === 0) return [part];
  return [...new Map(part.args.map((arg) => [arg.at.file, arg])).values()].map((arg) => ({ ...part, args: [arg] }));
}

function containerdLayers(parts: readonly Part[]): Layer[] {
  return parts.flatMap((part) =>
    part.kind === 'containerd' ? fileLayer(part.document.at([]).file, part.document, part.text) : [],
  );
}

class Checker {
  readonly diagnostics: Diagnostic[] = [];
  readonly versions = new Set<Minor>();
  readonly unselected: string[] = [];
  readonly profiles: Profile[] = [];
  readonly coverage = new Coverage();
  private readonly relations = new Relations();
  /** Pools that may belong with documents of files that have not been read yet. */
  private readonly waiting: Pool[] = [];
  private readonly formats = new WeakMap<Profile, string>();
  private readonly assumptions: Assumptions;
  private readonly extraFlags: Argument[];
  private readonly containerdVersion: string | undefined;

  constructor(private readonly options: CheckOptions) {
    this.assumptions = readAssumptions(options, this.diagnostics);
    this.extraFlags = readFlagText('--flags', options.flags ?? '', this.diagnostics);
    this.containerdVersion = readContainerdVersion(options.containerdVersion, this.diagnostics);
  }

  /** `files` are those of the groups, for `--as-node`. */
  checkGroups(groups: readonly Group[], files: readonly InputFile[]): void {
    const parts = groups.flatMap((group) => group.parts);
    const pools = poolsIn(parts);
    const skipped: Skipped[] = parts.filter((part) => part.kind === 'skipped');
    const found = withoutFilled(
      pools,
      groups.flatMap((group) => group.diagnostics),
      skipped,
    );
    this.coverage.skip(skipped);
    this.relations.add(parts);
    const profiles = profilesOf(parts, found);
    for (const [index, part] of parts.filter(isProfilePart).entries()) {
      const profile = profiles[index];
      if (profile) this.formats.set(profile, formatOf(part));
    }
    addAll(this.profiles, profiles);
    const { asNode, nodeLabels } = this.options;
    const sets = asNode && !nodeLabels && profiles.length > 0 ? [profiles] : combinations(profiles, nodeLabels, found);

    // Separate files may be for separate clusters, unless their profiles are merged.
    addAll(found, [
      ...repeatedNames(profiles, ({ spec }) => spec.at([]).file),
      ...sets.flatMap((set) => repeatedNames(set)),
    ]);
    if (nodeLabels) {
      addAll(
        this.unselected,
        profiles.filter((profile) => !sets[0]?.includes(profile)).map(({ name }) => name),
      );
    }
    for (const part of parts) this.checkStandalone(part, found);
    if (asNode && groups.length > 0) {
      this.checkAsNode(groups, files, sets[0] ?? [], found);
    } else {
      for (const set of sets) this.checkProfiles(set, [], found);
      for (const group of groups) this.checkGroupAlone(group, found);
      for (const pool of pools) {
        if (pool.relate) this.waiting.push(pool);
        else for (const each of this.resolve([pool])) this.checkPool(each);
      }
    }
    const flags = { kind: 'flags', args: this.extraFlags } as const;
    for (const diagnostic of explainPlaceholders([...inputsOf(parts), flags], found)) this.diagnostics.push(diagnostic);
  }

  /** `names` are those of the inputs. */
  finish(names: readonly string[]): void {
    for (const pool of this.resolve(this.waiting)) this.checkPool(pool);
    if (this.coverage.checked.length > 0) return;
    if (this.options.flags !== undefined) {
      const found: Diagnostic[] = [];
      this.checkKubeletParts([], '--flags', found);
      addAll(this.diagnostics, explainPlaceholders([{ kind: 'flags', args: this.extraFlags }], found));
      this.coverage.add('--flags', 'kubelet flags', [...this.versions][0]);
    } else if (!hasErrors(this.diagnostics)) {
      const message = 'Nothing was checked: no node configuration was found that nodetailor can judge.';
      const fix = 'Check the path. For a template, check what it renders.';
      this.diagnostics.push(diagnose('nothing-checked', startOf(names[0] ?? ''), message, fix));
    }
  }

  private resolve(pools: readonly Pool[]): Pool[] {
    const found: Diagnostic[] = [];
    const skipped: Skipped[] = [];
    const resolved = pools.flatMap((pool) => this.relations.resolve(pool, found));
    for (const diagnostic of withoutFilled(resolved, found, skipped)) this.diagnostics.push(diagnostic);
    this.coverage.skip(skipped);
    return resolved;
  }

  /** Parts that mean the same whatever lies beside them. */
  private checkStandalone(part: Part, found: Diagnostic[]): void {
    if (part.kind === 'hosts') addAll(found, [...checkHosts(part.document), ...hostsWarnings(part.document)]);
    if (part.kind === 'checked' && part.judge) {
      const { kubeletVersion } = this.machineFor([], found);
      addAll(found, part.judge(kubeletVersion));
      this.coverage.addPart(part, '', kubeletVersion);
    } else if (['hosts', 'containerd', 'lscpu', 'checked'].includes(part.kind)) {
      this.coverage.addPart(part, '');
    }
  }

  /** Each pool is a node of its own, with all the other inputs over it. */
  private checkAsNode(
    groups: readonly Group[],
    files: readonly InputFile[],
    profiles: Profile[],
    found: Diagnostic[],
  ): void {
    const pools = this.resolve(poolsIn(groups.flatMap(({ parts }) => parts))).filter(({ isPartial }) => !isPartial);
    for (const pool of pools) if (pool.layers.length === 0) this.checkPool(pool);
    const nodes = pools.filter(({ layers }) => layers.length > 0);
    const layers = nodeLayers(groups, files);
    const { args, unitFiles, diagnostics } = layers.flags;
    const faults = [...diagnostics];
    for (const node of possibleNodes(layers)) {
      if (nodes.length > 0) for (const pool of nodes) this.checkPool(pool, node, profiles, faults);
      else if (profiles.length > 0) this.checkProfiles(profiles, node.parts, faults);
      else this.checkKubeletParts(node.parts, groups[0]?.name ?? '--flags', faults);
    }
    // systemd fills a unit's variables, from files that may not be in sight.
    const ofUnit = { kind: 'flags', args: args.filter(({ at }) => unitFiles.includes(at.file)) } as const;
    const skipped = [...layers.flags.skipped];
    addAll(found, withoutValueFaults([ofUnit], faults, skipped));
    this.coverage.skip(skipped);
  }

  private checkPool(
    pool: Pool,
    node: OverPool = NOTHING_OVER,
    profiles: readonly Profile[] = [],
    found = this.diagnostics,
  ): void {
    const { assumptions, containerdVersion } = this;
    const { parts } = node;
    const flags = pool.layers.length > 0 ? [{ args: this.extraFlags }] : [];
    const layers = [...(parts.length > 0 ? layersAround(pool, node, this.releaseFor(pool, profiles)) : []), ...flags];
    const containerd = containerdLayers(parts);
    const verdict = checkPool(pool, { assumptions, layers, profiles, containerd, containerdVersion });
    addAll(found, verdict.diagnostics);
    this.coverage.skip([...(pool.skipped ?? []), ...verdict.skipped]);
    const { kubeletVersion } = verdict.machine;
    this.cover(parts, profiles, pool.at.file, kubeletVersion);
    if (!isJudged(pool, verdict)) return;
    this.versions.add(kubeletVersion);
    this.coverage.add(pool.at.file, pool.format, kubeletVersion);
  }

  private releaseFor(pool: Pool, profiles: readonly Profile[]): Release {
    return releaseOf(machineFor(profiles, assumptionsFor(pool, this.assumptions), []).kubeletVersion);
  }

  private cover(parts: readonly Part[], profiles: readonly Profile[], name: string, version: Minor): void {
    for (const part of parts.filter(isKubeletPart).flatMap(byFile)) this.coverage.addPart(part, name, version);
    for (const profile of profiles) {
      this.coverage.add(profile.spec.at([]).file, this.formats.get(profile) ?? 'NodeProfile', version);
      this.coverage.skip(unseenValues(profile));
    }
  }

  /** A kubeadm file's flags belong with its configuration, but the configurations of a list do not belong together. */
  private checkGroupAlone({ name, parts }: Group, found: Diagnostic[]): void {
    const configs = parts.filter((part) => part.kind === 'kubelet-config');
    if (configs.length > 1) for (const config of configs) this.checkKubeletParts([config], name, found);
    else if (parts.some(isKubeletPart)) this.checkKubeletParts(parts, name, found);
    else if (parts.some(({ kind }) => kind === 'containerd')) {
      const machine = machineFor([], this.assumptions, found);
      addAll(found, checkLayers(containerdLayers(parts), { machine, release: this.containerdVersion }));
    }
  }

  private checkProfiles(profiles: Profile[], baseParts: readonly Part[], found: Diagnostic[]): void {
    const machine = this.machineFor(profiles, found);
    this.cover(baseParts, profiles, '--flags', machine.kubeletVersion);
    const base = setupOf(baseParts, this.extraFlags, releaseOf(machine.kubeletVersion), profiles[0]!.spec.at([]));
    const outcome = evaluate(profiles, machine, base);
    this.coverage.skip(unsizedReservations(outcome));
    for (const diagnostic of withOwnLossesAsErrors(outcome, profiles.length)) found.push(diagnostic);
    const { containerdVersion } = this;
    const node = {
      layers: containerdLayers(baseParts),
      hasKubeletConfig: hasKubeletConfig(baseParts),
      containerdVersion,
    };
    addAll(found, [...reportGaps(outcome), ...checkContent(outcome, node)]);
  }

  private checkKubeletParts(parts: readonly Part[], name: string, found: Diagnostic[]): void {
    const machine = this.machineFor([], found);
    this.cover(parts, [], name, machine.kubeletVersion);
    const setup = setupOf(parts, this.extraFlags, releaseOf(machine.kubeletVersion), startOf(name));
    const { effective, diagnostics } = checkKubelet(setup, machine, startOf(name));
    for (const diagnostic of diagnostics) found.push(diagnostic);
    addAll(found, [...unseenSysctls(effective), ...oldDropIns(setup, machine)]);
    const layers = containerdLayers(parts);
    if (layers.length === 0) return;
    const kubelet = kubeletDriver(effective, machine, hasKubeletConfig(parts));
    addAll(found, checkLayers(layers, { machine, kubelet, release: this.containerdVersion }));
  }

  private machineFor(profiles: readonly Profile[], found: Diagnostic[]): Machine {
    const machine = machineFor(profiles, this.assumptions, found);
    this.versions.add(machine.kubeletVersion);
    return machine;
  }
}

function oldDropIns({ dropIns = [] }: KubeletSetup, machine: Machine): Diagnostic[] {
  if (releaseOf(machine.kubeletVersion).behaviours.dropInsMerge) return [];
  const message = 'Before 1.29 a drop-in may reset values of the main file that it does not mention.';
  return dropIns.map((dropIn) =>
    asWarning(diagnose('unusable-drop-in', dropIn.at([]), message, 'Use one complete file.')),
  );
}
