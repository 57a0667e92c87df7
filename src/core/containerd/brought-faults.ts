// The faults that a change brings into containerd's merged configuration. The node's old ones do not count.
import type { LoadedConfig } from './load.ts';
import { fromNeutral, toNeutral, withOneCniFolder, type Key } from './names.ts';
import { judgeConfig, type Finding } from './rules.ts';
import {
  formatContainerdVersion,
  loaderOf,
  newestConfigVersion,
  type ConfigVersion,
  type ContainerdVersion,
} from './versions.ts';
import { CODES } from '../values/codes.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { setAt, startsWithPath, type JsonObject, type Path } from '../values/json.ts';

interface Judging {
  release: ContainerdVersion;
  running: LoadedConfig;
  present: LoadedConfig;
  after: LoadedConfig;
  wanted: readonly Key[];
  hidesNames: boolean;
  originOf: (path: Path) => Position;
}

export function broughtFaults({
  release,
  running,
  present,
  after,
  wanted,
  hidesNames,
  originOf,
}: Judging): Diagnostic[] {
  const version = newestConfigVersion(release) === 2 ? 2 : 3;
  const judge = (loaded: LoadedConfig): Finding[] =>
    judgeConfig(asOneFile(loaded, version, release), { release: formatContainerdVersion(release), hidesNames });
  const identify = ({ code, path, message }: Finding): string => JSON.stringify([code, path, message]);
  const isFatal = ({ code }: Finding): boolean => CODES[code].outcome === 'refuses';
  // What somebody has edited since the start is theirs, unless our restart would fail on it.
  const known = new Set([...judge(running), ...judge(present).filter((each) => !isFatal(each))].map(identify));

  return judge(after).flatMap((finding) => {
    const { code, message, fix, warnOnly } = finding;
    const { path } = toNeutral({ path: finding.path, value: '' }, version);
    const hidesOurs = CODES[code].outcome === 'ignores' && wanted.some((key) => startsWithPath(key.path, path));
    if (known.has(identify(finding)) && !hidesOurs) return [];
    const found = diagnose(code, originOf(path), message, fix);
    return [warnOnly ? asWarning(found) : found];
  });
}

function asOneFile({ keys }: LoadedConfig, version: ConfigVersion, release: ContainerdVersion): JsonObject {
  const config: JsonObject = { version };
  for (const key of keys) {
    const named = fromNeutral(key, version) ?? key;
    const { path, value } = (loaderOf(release).hasCniBinDirs ? named : withOneCniFolder(named)) ?? named;
    setAt(config, path, value);
  }
  return config;
}
