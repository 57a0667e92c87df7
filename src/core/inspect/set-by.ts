// Which layer gives a running kubelet a value.
import { OWN_FOLDER } from '../ensure/host-layout.ts';
import { COMMAND_LINE, type Report } from '../rollout/report/report.ts';
import { redactConfig, redactFlag } from '../change/kubelet/secrets.ts';
import { layerConfig, type EffectiveConfig, type Origin } from '../kubelet/layers.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { getAt, sameJson, setAt, type Json, type JsonObject, type Path } from '../values/json.ts';
import { describeProfileRef, type Claims, type ProfileRef } from './applied.ts';
import type { Facts } from './reading.ts';

/** `profile` is present only if the value in effect is the one that this profile asks for. */
export interface SetBy extends Partial<ProfileRef> {
  layer: Origin['layer'] | 'nodetailor' | 'unknown';
  file?: string | undefined;
}

/** A field by its path, or `--flag` with an empty path. */
export interface Setting {
  name: string;
  path: Path;
}

const WRAPPER_FOLDER = '/run/nodetailor/conf.d/';
/** The wrapper links to the image's own drop-ins from here. */
const IMAGE_LINKS = `${WRAPPER_FOLDER}image/`;
/** The wrapper's copy of the image's main file, without the feature gates that the kubelet has dropped. */
const IMAGE_COPY = '/run/nodetailor/image.yaml';

export function layerFinder({ source, report }: Facts): (setting: Setting) => SetBy {
  if (source === 'configz') return () => ({ layer: 'unknown' });
  const release = releaseOf(report.machine.kubeletVersion);
  const [running, base] = [layerConfig(report.kubelet.running, release), layerConfig(report.kubelet.base, release)];
  return (setting) => {
    const [now, asFound] = [lookUp(setting, running, report), lookUp(setting, base, report)];
    // The wrapper repeats a map flag to add one key, which does not make the other keys ours.
    const isStillTheirs = now.setBy.layer === 'nodetailor' && sameJson(now.value, asFound.value);
    return isStillTheirs && asFound.setBy.layer === 'flag' ? asFound.setBy : now.setBy;
  };
}

/** Names the profile too. Files may have changed since the kubelet read them, so the value in effect has to agree. */
export function setterFinder(
  facts: Facts,
  claims: Claims | undefined,
): (setting: Setting, value: Json | undefined) => SetBy {
  const layerOf = layerFinder(facts);
  const release = releaseOf(facts.report.machine.kubeletVersion);
  return (setting, value) => {
    const setBy = layerOf(setting);
    const claim = claims?.kubelet.get(setting.name);
    if (!claim) return setBy;
    const isOurs = setBy.layer === 'nodetailor';
    const isAsAsked = claim.value === undefined ? isOurs : agrees(setting, claim.value, value, release);
    if (!isAsAsked || facts.report.kubelet.setAsideBecause !== undefined) return setBy;
    return { layer: 'nodetailor', file: isOurs ? setBy.file : undefined, ...claim.by };
  };
}

/** What is in effect has been redacted, so what is asked for must be too. */
function agrees({ name, path }: Setting, asked: Json, value: Json | undefined, release: Release): boolean {
  if (path.length === 0) {
    const textOf = (flag: Json | undefined): string => (typeof flag === 'string' ? flag : JSON.stringify(flag));
    const text = Array.isArray(value) ? value.map(textOf).join(',') : textOf(value);
    return redactFlag(name.slice(2), textOf(asked)) === text;
  }
  const config: JsonObject = {};
  setAt(config, path, asked);
  return sameSetting(path, getAt(redactConfig(config), path), value, release);
}

function lookUp(
  setting: Setting,
  effective: EffectiveConfig,
  report: Report,
): { value: Json | undefined; setBy: SetBy } {
  const { name, path } = setting;
  if (path.length > 0) {
    return { value: getAt(effective.config, path), setBy: setByOf(effective.originOf(path), report) };
  }
  const flag = effective.flags.get(name.slice(2));
  return { value: flag?.value, setBy: setByOf(flag ? { layer: 'flag', at: flag.at } : { layer: 'default' }, report) };
}

function setByOf(origin: Origin, report: Report): SetBy {
  if (origin.layer === 'default') return origin;
  const file = ownersPath(origin.at.file, report);
  if (file.startsWith(`${OWN_FOLDER}/`)) return { layer: 'nodetailor', file };
  return { layer: origin.layer, file: file === COMMAND_LINE ? undefined : file };
}

/** The file to edit, where the kubelet reads the wrapper's copy of it. */
export function ownersPath(file: string, { kubelet }: Report): string {
  if (file === IMAGE_COPY) return kubelet.base.file?.at([]).file ?? file;
  if (file.startsWith(IMAGE_LINKS)) {
    const name = file.slice(IMAGE_LINKS.length - 1);
    return kubelet.sources.find((path) => path.endsWith(name)) ?? file;
  }
  return file.startsWith(WRAPPER_FOLDER) ? `${OWN_FOLDER}/kubelet.conf` : file;
}

export function describeSetBy({ layer, file, profile, revision }: SetBy): string {
  if (profile !== undefined) return describeProfileRef({ profile, revision });
  if (layer === 'flag') return file === undefined ? 'a flag' : `flag in ${file}`;
  if (layer === 'file' || layer === 'drop-in') return file ?? layer;
  return layer === 'unknown' ? '?' : layer;
}
