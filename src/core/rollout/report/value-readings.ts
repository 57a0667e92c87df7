// Reads each setting of a node's profiles off the node: whether it is in effect, and what the node had without it.
import { daemonOf, filesAsFound, placeOf, presentFiles } from '../../change/containerd/containerd-files.ts';
import { lacksOf, reportedValue, runningOn, runningValue } from '../../change/containerd/containerd-running.ts';
import { digestOf, digestOfEntry } from '../../change/digest.ts';
import type { HostFacts } from '../../change/facts.ts';
import { attributesFor, type WantedFile } from '../../change/files/file-edits.ts';
import { goalOf, type Goal } from '../../change/goal.ts';
import { originalOf } from '../../change/host-state.ts';
import { withBaseAfter } from '../../change/kubelet/kubelet-base.ts';
import { kubeletChanges } from '../../change/kubelet/kubelet-changes.ts';
import { poolIn } from '../../change/kernel/page-pools.ts';
import { redactField, redactFlag } from '../../change/kubelet/secrets.ts';
import { sysctlText } from '../../change/files/shared-files.ts';
import { loadConfig } from '../../containerd/load.ts';
import { OWN_FOLDER, RUN_CONFIG_FILE, UNIT_FOLDER } from '../../ensure/host-layout.ts';
import { PAGE_KILOBYTES } from '../../ensure/tuning/plan.ts';
import { layerConfig, type EffectiveConfig } from '../../kubelet/layers.ts';
import { releaseOf, type Release } from '../../kubelet/release.ts';
import { sameSetting } from '../../kubelet/same-setting.ts';
import { pagePoolName } from '../../profile/merge.ts';
import type { Profile } from '../../profile/profile.ts';
import type { Setting } from '../../profile/provenance.ts';
import { FIGURES, type ReserveFormula } from '../../profile/reserve.ts';
import { NOT_SHOWN, shownValue } from '../../profile/shown-value.ts';
import type { Position } from '../../values/diagnostic.ts';
import { formatMode } from '../../values/file-mode.ts';
import { getAt, own, sameJson, textIn, type Json } from '../../values/json.ts';
import { endsWithArguments, splitArguments, wordsOfSetting } from '../../values/kernel-arguments.ts';
import { redactKey } from './containerd-report.ts';
import type { ValueReading } from './value-record.ts';

/** These are on the Node object, where the commands read them. */
const NODE_FIELDS = ['labels', 'taints', 'dedicatedTo'];
/** Content that no profile wrote may be anybody's secret, so not even its size is told. */
const OTHER_CONTENT = 'other content';

/** It remembers nothing of the kernel or of systemd, so it has to be asked before these change. */
export class ValueReader {
  private readonly release: Release;
  private readonly goal: Goal;
  private readonly running: EffectiveConfig;
  private readonly asFound: EffectiveConfig;

  constructor(
    private readonly profiles: readonly Profile[],
    private readonly facts: HostFacts,
  ) {
    this.release = releaseOf(facts.machine.kubeletVersion);
    this.goal = goalOf(profiles, withBaseAfter(profiles, facts));
    this.running = layerConfig(facts.kubelet.running, this.release);
    this.asFound = goalOf([], withBaseAfter([], facts)).effective;
  }

  /** The files that the profiles ask for, other than those that carry every owner's settings. */
  get files(): WantedFile[] {
    return this.goal.wanted.files.filter(({ source }) => source !== 'shared');
  }

  /** What it returns is fit to show. */
  read(setting: Setting): ValueReading {
    const [field = '', name = '', part = '', dropIn = ''] = setting.path.map(String);
    if (NODE_FIELDS.includes(field)) return { state: 'unknown' };
    switch (field) {
      case 'kubelet':
        if (name === 'config') return this.kubeletField(setting);
        if (name === 'reserve') return this.reservation(setting);
        if (name === 'flags') return this.flag(part, setting);
        if (name === 'removeFlags') return this.removal(({ flags }) => flags.has(part));
        if (name !== 'removeFeatureGates') return { state: 'unknown' };
        return this.removal(({ config }) => getAt(config, ['featureGates', part]) !== undefined);
      case 'containerd':
        return this.containerdKey(setting);
      case 'sysctls':
        return this.sysctl(name, setting);
      case 'kernelModules':
        return this.modules();
      case 'kernelArguments':
        return this.kernelArgument(name, setting);
      case 'hugepages':
        return this.hugePages(name, setting);
      case 'files':
        return part === 'content' ? this.content(name) : this.fileAttribute(name, part, setting);
      case 'units':
        if (part === 'enabled') return this.enablement(name, setting);
        return this.content(`${UNIT_FOLDER}/${part === 'dropIns' ? `${name}.d/${dropIn}` : name}`);
      case 'registries':
        return this.registry(name);
      default:
        return this.derived(field);
    }
  }

  private kubeletField({ path: full, winner }: Setting): ValueReading {
    const path = full.slice(2);
    const shown = (value: Json | undefined): Json =>
      value === undefined ? null : shownValue(full, redactField(String(path[0]), value));
    const [value, original] = [getAt(this.running.config, path), shown(getAt(this.asFound.config, path))];
    const isOverruledByCpuSet = path.join('.').endsWith('Reserved.cpu') && this.running.config.reservedSystemCPUs;
    if (path[0] === 'registerWithTaints' || isOverruledByCpuSet) return { state: 'no-effect', value: null, original };

    // The command line, and our copy under /run, are what the kubelet started with. Other files may no longer be.
    const origin = this.running.originOf(path);
    const isOurs = 'at' in origin && (origin.at.file === RUN_CONFIG_FILE || origin.at.file.startsWith(OWN_FOLDER));
    if (this.facts.kubelet.changedSinceStart.length > 0 && origin.layer !== 'flag' && !isOurs) {
      return { state: 'unknown', original };
    }
    if (sameSetting(path, value, winner.raw, this.release)) return { state: 'in-effect', original };
    const isAsPlanned = sameSetting(path, value, getAt(this.goal.effective.config, path), this.release);
    return { state: isAsPlanned ? 'no-effect' : this.kubeletLack(), value: shown(value), original };
  }

  /** Its value is the node's own figures, whether or not they are still the right ones. */
  private reservation({ winner }: Setting): ValueReading {
    const paths = FIGURES[winner.raw as ReserveFormula].map(({ path }) => path);
    const figuresIn = ({ config }: EffectiveConfig): Json => {
      const present = paths.filter((path) => getAt(config, path) !== undefined);
      return present.map((path) => `${path[1]}=${textIn(config, path)}`).join(',') || null;
    };
    const isAsPlanned = paths.every((path) =>
      sameSetting(path, getAt(this.running.config, path), getAt(this.goal.effective.config, path), this.release),
    );
    const state = isAsPlanned ? 'in-effect' : this.kubeletLack();
    return { state, value: figuresIn(this.running), original: figuresIn(this.asFound) };
  }

  private flag(name: string, { path }: Setting): ValueReading {
    const valueIn = ({ flags }: EffectiveConfig): Json | undefined => flags.get(name)?.value;
    const shown = (value: Json | undefined = null): Json =>
      shownValue(path, typeof value === 'string' ? redactFlag(name, value) : value);
    const [value, wanted] = [valueIn(this.running), valueIn(this.goal.effective)];
    const original = shown(valueIn(this.asFound));
    if (wanted === undefined || name === 'register-with-taints') return { state: 'no-effect', value: null, original };
    return sameJson(value, wanted)
      ? { state: 'in-effect', original }
      : { state: this.kubeletLack(), value: shown(value), original };
  }

  private removal(isIn: (kubelet: EffectiveConfig) => boolean): ValueReading {
    const original = !isIn(this.asFound);
    if (!isIn(this.running)) return { state: 'in-effect', original };
    return { state: isIn(this.goal.effective) ? 'no-effect' : this.kubeletLack(), value: false, original };
  }

  private kubeletLack(): ValueReading['state'] {
    return this.facts.kubelet.setAsideBecause === undefined ? 'drifted' : 'set-aside';
  }

  private containerdKey({ path: full, winner }: Setting): ValueReading {
    const { facts } = this;
    const daemon = daemonOf(facts);
    if (!daemon) return { state: 'unknown' };
    const path = full.slice(2);
    const isFromSecret = Object.keys(presentFiles(facts, daemon).texts).some((file) =>
      [file, placeOf(file, facts)].some((each) => own(facts.state.files, each)?.isSecret),
    );
    const shown = (value: Json | undefined): Json => {
      if (value === undefined) return null;
      return isFromSecret ? NOT_SHOWN : shownValue(full, redactKey(path, value));
    };
    const original = shown(getAt(loadConfig(filesAsFound(facts, daemon), daemon.release).config, path));
    const running = runningOn(facts, daemon);
    const value = running.isUnsure ? reportedValue(daemon.reported, path) : runningValue(running, path);
    if (value === undefined && running.isUnsure) return { state: 'unknown', original };
    return compared(sameJson(value, winner.raw), shown(value), original);
  }

  private sysctl(name: string, { path, winner }: Setting): ValueReading {
    const [value = null, known] = [this.facts.sysctl(name), own(this.facts.state.sysctls, name)];
    const original = known && shownValue(path, known.found);
    return compared(value === sysctlText(textIn(winner.raw, [])), shownValue(path, value), original);
  }

  private kernelArgument(name: string, { path, winner }: Setting): ValueReading {
    const wordsIn = (commandLine: readonly string[]): string[] => wordsOfSetting(commandLine, name);
    const shown = (words: readonly string[]): Json => (words.length > 0 ? shownValue(path, words.join(' ')) : null);
    const [wanted, running] = [textIn(winner.raw, []), wordsIn(this.facts.kernelArguments)];
    const boot = this.facts.platform?.boot;
    const original = boot && shown(wordsIn([...boot.base, ...boot.found]));
    return compared(endsWithArguments(running, wanted), shown(running), original);
  }

  private hugePages(name: string, { winner }: Setting): ValueReading {
    const pages = this.profiles.flatMap(({ spec }) => spec.value.hugepages ?? []);
    const page = pages.find((each) => pagePoolName(each) === name);
    const [pools, kilobytes] = [this.facts.platform?.pagePools, own(PAGE_KILOBYTES, page?.size ?? '')];
    if (!page || !pools || kilobytes === undefined) return { state: 'unknown' };
    const pool = { kilobytes, node: page.node };
    const count = poolIn(pools, pool)?.count ?? 0;
    const original = poolIn(this.facts.state.pages?.found ?? [], pool)?.count;
    // A count for one NUMA node replaces that node's share, so the total is another.
    const isShared =
      page.node === undefined && pages.some(({ size, node }) => size === page.size && node !== undefined);
    if (isShared && count !== winner.raw) return { state: 'no-effect', value: count, original };
    return compared(count === winner.raw, count, original);
  }

  /** The host does not record which modules it had. */
  private modules(): ValueReading {
    const { modules } = this.goal.wanted;
    const loaded = modules.filter((name) => this.facts.isModuleLoaded(name));
    return compared(loaded.length === modules.length, loaded, undefined);
  }

  private content(path: string): ValueReading {
    const wanted = this.files.find((file) => file.path === path);
    if (!wanted) return { state: 'unknown' };
    const [entry, known] = [this.facts.entry(path), own(this.facts.state.files, path)];
    const isWanted = digestOfEntry(entry) === digestOf(wanted.content);
    const value = entry ? OTHER_CONTENT : null;
    if (!known && isWanted) return { state: 'in-effect', isAsFound: true };
    const original = known && !known.hadOriginal ? null : (known && OTHER_CONTENT) || value;
    if (entry && !isWanted && wanted.keepExisting) return { state: 'no-effect', value, original };
    return compared(isWanted, value, original);
  }

  private fileAttribute(path: string, attribute: string, { winner }: Setting): ValueReading {
    const [entry, known] = [this.facts.entry(path), own(this.facts.state.files, path)];
    if (attribute !== 'mode') return compared(entry !== undefined, null, null);
    const shown = (mode: number | undefined): Json => (mode === undefined ? null : formatMode(mode));
    const original = shown(known ? (known.originalMode ?? this.facts.entry(originalOf(path))?.mode) : entry?.mode);
    const isWanted = entry?.mode === parseInt(textIn(winner.raw, []).slice(-3), 8);
    const isKept = entry && this.files.find((file) => file.path === path)?.keepExisting;
    if (!isWanted && isKept) return { state: 'no-effect', value: shown(entry.mode), original };
    return compared(isWanted, shown(entry?.mode), original);
  }

  /** A static unit counts as enabled whatever we do, so switching it off means stopping it. */
  private enablement(name: string, { winner }: Setting): ValueReading {
    const { enabled, active, isStatic } = this.facts.unit(name);
    const isOn = winner.raw === true ? enabled : active || (enabled && !isStatic);
    return compared(isOn === winner.raw, isOn, own(this.facts.state.units, name)?.enabled);
  }

  /** A registry's fields share its files, which count only if the runtime reads them. */
  private registry(host: string): ValueReading {
    const origins = this.profiles.map(({ spec }) => {
      const index = spec.value.registries?.findIndex((registry) => registry.host === host) ?? -1;
      return index < 0 ? undefined : spec.at(['registries', index, 'host']);
    });
    const isItsOwn = ({ origin }: WantedFile): boolean =>
      origins.some((each) => each?.file === origin.file && each.path === origin.path);
    const readings = this.files.filter(isItsOwn).map(({ path }) => this.content(path));
    const [first] = readings;
    if (!first) return { state: 'unknown' };
    const lacking = readings.find(({ state }) => state !== 'in-effect');
    if (lacking) return { ...lacking, original: first.original };

    const daemon = daemonOf(this.facts);
    const needs = { settings: [], registries: [host] };
    const [lack] = daemon ? lacksOf(runningOn(this.facts, daemon), needs, this.facts) : [];
    if (!lack) return first;
    const { original } = first;
    return lack.isCertain ? { state: 'no-effect', value: null, original } : { state: 'unknown', original };
  }

  /** Those of `kernelArguments` have readings of their own. */
  private isWritten(word: string): boolean {
    return this.profiles.some(({ spec }) => spec.value.kernelArguments?.flatMap(splitArguments).includes(word));
  }

  /** A field such as `tuning` turns into many settings, files and units. Which of its keys a fault hits is not known. */
  private derived(field: string): ValueReading {
    const { facts, goal } = this;
    const isFromField = ({ path }: Position): boolean => path.split(/[.[]/).slice(0, 2).includes(field);
    const partsOf = <T extends { origin: Position }>(items: readonly T[]): T[] =>
      items.filter(({ origin }) => isFromField(origin));
    const lacks = [
      goal.diagnostics.some((each) => each.severity === 'error' && isFromField(each)),
      kubeletChanges(this.running, goal.effective, this.release).some(({ at }) => isFromField(at)),
      partsOf(this.files).some(
        (file) =>
          this.content(file.path).state !== 'in-effect' ||
          facts.entry(file.path)?.mode !== attributesFor(file, facts).mode,
      ),
      partsOf(goal.wanted.sysctls).some(
        ({ name, value }) => ![undefined, sysctlText(value)].includes(facts.sysctl(name)),
      ),
      partsOf(goal.wanted.units).some(({ name, enabled }) => enabled === true && !facts.unit(name).enabled),
      field === 'tuning' &&
        (goal.kernelArguments?.words ?? []).some(
          (word) => !facts.kernelArguments.includes(word) && !this.isWritten(word),
        ),
      field === 'tuning' && (facts.platform?.failedTuning.length ?? 0) > 0,
    ];
    return lacks.includes(true) ? { state: 'drifted', value: 'in part' } : { state: 'in-effect' };
  }
}

function compared(isWanted: boolean, value: Json, original: Json | undefined): ValueReading {
  return isWanted ? { state: 'in-effect', original } : { state: 'drifted', value, original };
}
