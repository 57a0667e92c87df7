// One kubelet's effective values, each with its layer and with any reason to doubt it.
import { flagOfField } from '../kubelet/flag-fields.ts';
import { isGateOn } from '../kubelet/gates.ts';
import { layerConfig, type EffectiveConfig, type Origin } from '../kubelet/layers.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { getAt, own, type Json } from '../values/json.ts';
import type { SeenKubelet } from './audited-node.ts';

/** Where a value comes from. `unknown` stands for `/configz`, which shows no layers. */
export interface Source {
  layer: Origin['layer'] | 'profile' | 'platform' | 'unknown';
  /** A path, or for a default or a platform's value a few words. */
  file?: string | undefined;
  line?: number | undefined;
}

export interface Sighting {
  value: Json | undefined;
  source: Source;
  /** Why the kubelet may be running with another value. */
  doubt: string | undefined;
}

const PROFILE_FIELDS = /^spec\.(kubelet\.(config|flags)|bootstrap)\b/;

export class KubeletView {
  readonly release: Release;
  private readonly effective: EffectiveConfig;

  constructor(readonly kubelet: SeenKubelet) {
    this.release = releaseOf(kubelet.version);
    this.effective = layerConfig(kubelet.setup, this.release);
  }

  /** `name` is a field's path, with dots. */
  field(name: string): Sighting {
    const { setup, isFlattened, doubts } = this.kubelet;
    const path = name.split('.');
    const origin = this.effective.originOf(path);
    // Read as a file, a final value of 0s would turn into the default.
    const final = isFlattened && origin.layer === 'default' ? getAt(setup.file?.value, path) : undefined;
    const source = this.sourceOf(origin);
    const ofLayer = origin.layer === 'flag' ? this.doubtedFlag(flagOfField(path)) : doubts?.[origin.layer];
    const ofPlatform = source.layer === 'platform' ? doubts?.platform : undefined;
    const doubt = this.unreadFlag(flagOfField(path)) ?? ofLayer ?? ofPlatform;
    return { value: final ?? getAt(this.effective.config, path), source, doubt };
  }

  /** A gate that is not named follows the one for its whole stage. */
  gate(name: string): Sighting {
    const named = this.field(`featureGates.${name}`);
    const stage = own(this.release.gates, name)?.stage === 'beta' ? this.field('featureGates.AllBeta') : named;
    const deciding = named.value === undefined && stage.value !== undefined ? stage : named;
    const value = isGateOn(name, this.effective.config.featureGates, this.release);
    return { ...deciding, value, doubt: named.doubt ?? deciding.doubt };
  }

  flag(name: string): Sighting {
    const given = this.effective.flags.get(name);
    if (!given) return { value: undefined, source: { layer: 'default' }, doubt: this.kubelet.flagsUnseen };
    return {
      value: given.value,
      source: this.sourceOf({ layer: 'flag', at: given.at }),
      doubt: this.doubtedFlag(name),
    };
  }

  private doubtedFlag(name: string | undefined): string | undefined {
    return name === undefined ? undefined : this.kubelet.doubtedFlags?.get(name);
  }

  /** A platform may fill in a placeholder, and the flag then beats every file. */
  private unreadFlag(name: string | undefined): string | undefined {
    const isGiven = this.kubelet.setup.flags.some((use) => use.name === name);
    return name && isGiven && !this.effective.flags.has(name) ? `the value of --${name} could not be read` : undefined;
  }

  private sourceOf(origin: Origin): Source {
    const { setup, isFlattened, nameOfFile, profileFiles } = this.kubelet;
    if (origin.layer === 'default') {
      if (isFlattened) return { layer: 'unknown' };
      return { layer: 'default', file: setup.file ? undefined : 'a kubelet with no --config' };
    }
    const { layer, at } = origin;
    if (isFlattened && layer === 'file') return { layer: 'unknown' };
    if (isPlatforms(at)) return { layer: 'platform', file: at.file };
    const file = nameOfFile ? nameOfFile(at.file) : at.file;
    const line = file === at.file && at.line > 0 ? at.line : undefined;
    const isProfiles = PROFILE_FIELDS.test(at.path) && (profileFiles?.includes(at.file) ?? true);
    return { layer: isProfiles ? 'profile' : layer, file, line };
  }
}

export function isSet(value: Json | undefined): boolean {
  return value !== undefined && value !== null && value !== '';
}
