// containerd's config.toml, or a file that it imports.
import { encodingWarning, type Source } from '../../formats/source.ts';
import { readToml } from '../../formats/toml.ts';
import { closest } from '../../values/wording.ts';
import type { FileReader } from '../reader.ts';

/** Not a shell's `NAME=value`, and not the start of JSON. */
const TOML_LINE = /^\s*(\[\s*["']?[a-z_]+["']?\s*[.\]]|[a-z_][\w."'-]*\s*=|\w+\s+=|```toml)/i;
/** No other program's file has these. */
const TELLING_LINE =
  /^[ \t]*(\[?[ \t]*(plugins?[ \t]*\.[ \t]*["']?(io\.containerd|cri\b)|proxy_plugins|stream_processors)|(disabled|required)_plugins[ \t]*=)/im;
const FILE_NAME = /(^|[\\/])containerd[\\/]([^\\/]+\.d[\\/][^\\/]+|config)\.toml$/;
const TOP_LEVEL = ['version', 'root', 'state', 'temp', 'oom_score', 'imports', 'plugins', 'timeouts'];
const LISTENERS = ['grpc', 'ttrpc', 'debug', 'metrics', 'cgroup'];

/** Many programs have a `version` or a `root`, so most of the file's keys must be containerd's. */
function hasItsKeys(source: Source): boolean {
  const config = readToml(source, [])?.value ?? {};
  const keys = Object.keys(config);
  const known = keys.filter((key) => closest(key, [...TOP_LEVEL, ...LISTENERS]));
  if (/(^|[\\/])config\.toml$/.test(source.file) && typeof config.version === 'number') return true;
  return known.length > keys.length / 2 && !('plugins' in config) && config.root !== true;
}

export const containerdTomlReader: FileReader = {
  recognise(firstLine, source) {
    if (FILE_NAME.test(source.file)) return true;
    return TOML_LINE.test(firstLine) && (TELLING_LINE.test(source.text) || hasItsKeys(source));
  },
  read(source, diagnostics) {
    diagnostics.push(...encodingWarning(source, 'containerd'));
    const document = readToml(source, diagnostics);
    return document ? [{ kind: 'containerd', document, text: source.text }] : [];
  },
};
