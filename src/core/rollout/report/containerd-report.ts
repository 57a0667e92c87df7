// What a node's report says of its containerd: its files as data, with nothing in them that may be a credential.
import * as z from 'zod';
import {
  daemonOf,
  filesAsFound,
  placeOf,
  presentFiles,
  type Daemon,
} from '../../change/containerd/containerd-files.ts';
import { hostFolders } from '../../change/containerd/containerd-hosts.ts';
import { runningOn } from '../../change/containerd/containerd-running.ts';
import type { HostFacts } from '../../change/facts.ts';
import { CONTAINERD_UNIT } from '../../change/units/runtime-units.ts';
import { loadConfig } from '../../containerd/load.ts';
import { FLOAT_KEYS, isSecretKey } from '../../containerd/names.ts';
import { CONTAINERD_HOSTS } from '../../ensure/registries.ts';
import { tomlPair } from '../../formats/toml-write.ts';
import { readToml } from '../../formats/toml.ts';
import { clone, isObject, leaves, own, parseJson, sameJson, setAt, sortKeys } from '../../values/json.ts';
import type { Json, JsonObject, Path } from '../../values/json.ts';
import { withoutCredentials } from '../../values/redact.ts';

const REDACTED = 'redacted';
/** Several times what `containerd config default` comes to. */
const LARGEST_REPORT = 32 * 1024;
/** Other people's plugins and shims name their keys as they like, so this is wider than `isSecretKey`. */
const MAY_BE_SECRET = /secret|token|passw|credential|auth|key$|keyid|env|header|args$|endpoint/i;
const NOT_TOML = 'this is not TOML';

const table = z.custom<JsonObject>(isObject);
const file = z.union([table, z.literal(['absent', 'unreadable'])]);
/** The keys that differ from the present file, where one with no value is not there; or else the whole file. */
const variant = z.union([z.array(z.object({ path: z.array(z.string()), value: z.custom<Json>().optional() })), file]);
type File = z.infer<typeof file>;
type Variant = z.infer<typeof variant>;
type Texts = Readonly<Record<string, string>>;

const schema = z.object({
  version: z.string(),
  configFile: z.string(),
  unit: z.string().optional(),
  changedSinceStart: z.array(z.string()),
  isReplaced: z.boolean().optional(),
  reported: table.optional(),
  inputs: z
    .object({ names: z.array(z.string()), patterns: z.array(z.string()), killsContainers: z.string().optional() })
    .optional(),
  files: z.record(z.string(), file),
  /** The files that would differ without our changes. */
  asFound: z.record(z.string(), variant),
  /** Those that differed as the daemon started. Absent if the node has no record of that. */
  started: z.record(z.string(), variant).optional(),
  /** Files that came from a Secret, and so are in none of the above. */
  withheld: z.array(z.string()),
  /** The folders of registries that are not ours, where they bear on `config_path`. */
  hosts: z.array(z.string()),
});

export type ContainerdReport = z.infer<typeof schema>;

/** It travels as text, like the kubelet's files. */
export const containerdReportSchema = z.string().transform((text) => schema.safeParse(parseJson(text)).data);

/** Absent if no containerd was found, or its configuration is too large for a report. */
export function containerdReportOf(facts: HostFacts): string | undefined {
  const daemon = daemonOf(facts);
  if (!daemon) return undefined;
  const { version, configFile, unit, changedSinceStart, isReplaced, reported, startedWith } = daemon;
  const isSecret = (path: string): boolean =>
    [path, placeOf(path, facts)].some((each) => own(facts.state.files, each)?.isSecret);
  const { texts } = presentFiles(facts, daemon);
  const withheld = Object.keys(texts).filter(isSecret);
  const shown = (all: Texts): Texts => Object.fromEntries(Object.entries(all).filter(([path]) => !isSecret(path)));
  const files = Object.fromEntries(Object.entries(shown(texts)).map(([path, text]) => [path, redactFile(text)]));
  // What somebody has edited is not taken back, so it may still hold the Secret's content.
  const asFound = Object.entries(filesAsFound(facts, daemon).texts).filter(
    ([path, text]) => !isSecret(path) || text !== own(texts, path),
  );
  const report: ContainerdReport = {
    version,
    configFile,
    unit,
    changedSinceStart,
    isReplaced,
    // The daemon would repeat what a Secret's file has told it.
    reported: reported && withheld.length === 0 ? withoutHidden(reported) : undefined,
    inputs: facts.services?.inputsOf(CONTAINERD_UNIT),
    files,
    asFound: variantsOf(Object.fromEntries(asFound), files),
    started: startedWith && variantsOf(shown(startedWith), files),
    withheld,
    hosts: withheld.length === 0 ? othersHosts(facts, daemon) : [],
  };
  const text = JSON.stringify(sortKeys(clone(report as JsonObject)));
  return text.length <= LARGEST_REPORT ? text : undefined;
}

/** The files as TOML again: as they are, or with the report's `asFound` or `started`. */
export function textsOf({ files }: ContainerdReport, variants: Record<string, Variant> = {}): Record<string, string> {
  const texts: Record<string, string> = {};
  for (const path of Object.keys({ ...files, ...variants })) {
    const content = withVariant(own(files, path) ?? 'absent', own(variants, path) ?? []);
    if (content === 'absent') continue;
    const lines = content === 'unreadable' ? [NOT_TOML] : leaves(content).map((key) => tomlPair(...key, FLOAT_KEYS));
    texts[path] = lines.map((line) => `${line}\n`).join('');
  }
  return texts;
}

export function redactFile(text: string | undefined): File {
  if (text === undefined) return 'absent';
  const value = readToml({ file: '', text: text.replace(/^\uFEFF/, '') }, [])?.value;
  return value ? (redact(clone(value), []) as JsonObject) : 'unreadable';
}

/** One key's value, as a report would have it. */
export function redactKey(path: Path, value: Json): Json {
  return redact(value, path);
}

function isHidden(path: Path): boolean {
  return isSecretKey(path) || MAY_BE_SECRET.test(String(path.at(-1) ?? ''));
}

/** Names and shapes stay, since they decide how containerd loads the rest. */
function redact(value: Json, path: Path): Json {
  if (Array.isArray(value)) return value.map((item) => redact(item, path));
  if (isObject(value)) {
    const entries = Object.entries(value);
    return Object.fromEntries(entries.map(([key, child]) => [withoutCredentials(key), redact(child, [...path, key])]));
  }
  if (typeof value === 'number') return isSecretKey(path) ? 0 : value;
  if (typeof value !== 'string' || value === '') return value;
  return isHidden(path) ? REDACTED : withoutCredentials(value);
}

/** A redacted value would look like one that the daemon has in place of the profile's. */
function withoutHidden(reported: JsonObject): JsonObject {
  const kept: JsonObject = {};
  for (const [path, value] of leaves(reported)) {
    const isPlain =
      sameJson(value, redact(value, path)) && path.every((key) => withoutCredentials(String(key)) === key);
    if (value !== null && isPlain && !isSecretKey(path)) setAt(kept, path, value);
  }
  return kept;
}

function variantsOf(texts: Texts, files: Record<string, File>): Record<string, Variant> {
  const variants: Record<string, Variant> = {};
  for (const path of Object.keys({ ...files, ...texts })) {
    const [present, other] = [own(files, path) ?? 'absent', redactFile(own(texts, path))];
    if (sameJson(present, other)) continue;
    variants[path] = isObject(present) && isObject(other) ? differences(present, other, []) : other;
  }
  return variants;
}

function differences(present: JsonObject, other: JsonObject, prefix: string[]): Extract<Variant, { path: string[] }[]> {
  return Object.keys({ ...present, ...other }).flatMap((key) => {
    const [path, now, value] = [[...prefix, key], own(present, key), own(other, key)];
    if (isObject(now) && isObject(value)) return differences(now, value, path);
    return sameJson(now, value) ? [] : [{ path, value }];
  });
}

function withVariant(present: File, other: Variant): File {
  if (!Array.isArray(other)) return other;
  if (!isObject(present)) return present;
  const changed = clone(present);
  for (const { path, value } of other) setAt(changed, path, value);
  return changed;
}

/** While containerd looks only in our folder, what else stands there changes nothing. */
function othersHosts(facts: HostFacts, daemon: Daemon): string[] {
  const configs = [runningOn(facts, daemon).config, loadConfig(filesAsFound(facts, daemon), daemon.release).config];
  const folders = new Set(configs.flatMap((config) => hostFolders(config, daemon.release).configPath.split(':')));
  const hostsIn = (folder: string): string[] =>
    (facts.list?.(folder) ?? [])
      .map((name) => `${folder}/${name}`)
      .filter((path) => facts.entry(path)?.kind === 'folder' && !own(facts.state.files, `${path}/hosts.toml`));
  const elsewhere = [...folders]
    .map((folder) => folder.replace(/\/+/g, '/').replace(/\/$/, ''))
    .filter((folder) => folder.startsWith('/') && folder !== CONTAINERD_HOSTS)
    .flatMap(hostsIn);
  return elsewhere.length > 0 ? [...elsewhere, ...hostsIn(CONTAINERD_HOSTS)].sort() : [];
}
