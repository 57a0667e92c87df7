// A profile's files and containerd settings, as Talos's `machine.files`.
import { holdsLogin } from '../../containerd/logins.ts';
import { CONFIG_PATH_KEY, FLOAT_KEYS, formatKey, fromNeutral } from '../../containerd/names.ts';
import { CONFIG_FIELD, type Setting } from '../../containerd/settings.ts';
import { DEFAULT_MODE, emptyConfig, type Gap, type NodeFile } from '../../ensure/node-config.ts';
import { ensureFiles } from '../../ensure/plain-parts.ts';
import { tomlKey, tomlPair } from '../../formats/toml-write.ts';
import { CONTAINERD_PART, mayCreate } from '../../platforms/talos/talos-tables.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { startsWithPath, type Path } from '../../values/json.ts';
import type { TargetRequest } from '../target.ts';

/** Talos merges its parts key by key without translating them, and its own have this version. */
const CONFIG_VERSION = 3;
const REGISTRY_KEY = CONFIG_PATH_KEY.slice(0, -1);

export function talosFiles(
  { profile, config, machine }: TargetRequest,
  gaps: Gap[],
  diagnostics: Diagnostic[],
): NodeFile[] {
  const { spec } = profile;
  const files = ensureFiles(emptyConfig(spec.at([])), profile, machine).files.filter((file) => isWritable(file, gaps));
  const content = containerdPart(config.containerd ?? [], gaps);
  if (content === undefined) return files;
  for (const { origin } of files.filter(({ path }) => path === CONTAINERD_PART)) {
    const message = `containerd.config goes into ${CONTAINERD_PART} too, and Talos takes that file only once.`;
    diagnostics.push(diagnose('file-conflict', origin, message, "Move this file's keys into containerd.config."));
  }
  const mode = holdsLogin(content) ? 0o600 : DEFAULT_MODE;
  return [...files, { path: CONTAINERD_PART, mode, content, origin: spec.at(CONFIG_FIELD) }];
}

/** `overwrite` is no way out: Talos stops booting if the file is not there, which cannot be known here. */
function isWritable({ path, keepExisting, origin }: NodeFile, gaps: Gap[]): boolean {
  if (!mayCreate(path)) {
    const message = `Talos can create a file only under /var, and does not finish booting with ${path}.`;
    gaps.push({ name: 'files', message, origin, fix: 'Move it under /var' });
    return false;
  }
  if (keepExisting) {
    gaps.push({ name: 'files.ifExists', message: `Talos writes ${path} at every boot, whatever is there.`, origin });
  }
  return !keepExisting;
}

function containerdPart(settings: readonly Setting[], gaps: Gap[]): string | undefined {
  const tables = new Map<string, string[]>([['', [`version = ${CONFIG_VERSION}`]]]);
  let isEmpty = true;
  for (const setting of settings) {
    const key = fromNeutral(setting, CONFIG_VERSION);
    const problem = key ? problemWith(setting) : `has no name in config version ${CONFIG_VERSION}, which Talos uses`;
    if (!key || problem !== undefined) {
      gaps.push({
        name: 'containerd.config',
        message: `${formatKey(setting.path)} ${problem}.`,
        origin: setting.origin,
      });
      continue;
    }
    const table = tomlKey(key.path.slice(0, -1));
    tables.set(table, [...(tables.get(table) ?? [`[${table}]`]), tomlPair(key.path.slice(-1), key.value, FLOAT_KEYS)]);
    isEmpty = false;
  }
  return isEmpty ? undefined : [...tables.values()].map((lines) => `${lines.join('\n')}\n`).join('\n');
}

function problemWith({ path, value }: Setting): string | undefined {
  const isBelow = (...steps: Path): boolean => startsWithPath(path, [...REGISTRY_KEY, ...steps]);
  if (isBelow('config_path')) return 'would hide the mirrors that Talos writes';
  if (isBelow('mirrors') || (isBelow('configs') && path[REGISTRY_KEY.length + 2] === 'tls')) {
    return "cannot stand beside Talos's config_path; a profile's registries can";
  }
  return path.at(-1) === 'SystemdCgroup' && value === true ? 'needs systemd, which Talos does not have' : undefined;
}
