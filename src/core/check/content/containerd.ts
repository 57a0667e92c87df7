// containerd's config.toml and hosts.toml, where a profile writes them as files.
import { readToml } from '../../formats/toml.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { isObject, type JsonObject, type Path } from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';
import { checkHosts } from '../hosts.ts';
import type { Embedded } from './embedded.ts';
import { OTHER_RUNTIME_FIX } from './node-services.ts';
import { tomlFaults } from './syntax.ts';

const CRI_PLUGIN = /^(cri|io\.containerd\.grpc\.v1\.cri|io\.containerd\.cri\.v1\.(runtime|images))$/;

export function* checkContainerdConfig(file: Embedded, { runtime }: Machine): Iterable<Diagnostic> {
  yield* tomlFaults(file, 'containerd');
  const config = readToml({ file: file.path, text: file.text }, []);
  if (!config) return;
  for (const [path, message, fix] of headerFaults(config.value)) {
    yield file.report({ code: 'invalid-file', message, fix }, config.at(path));
  }
  const disabled = config.value.disabled_plugins;
  if (!Array.isArray(disabled) || runtime !== 'containerd') return;
  const index = disabled.findIndex((name) => typeof name === 'string' && CRI_PLUGIN.test(name));
  if (index < 0) return;
  const message = 'disabled_plugins switches off the CRI plugin, through which the kubelet runs every pod.';
  const fix = `Take it off the list. ${OTHER_RUNTIME_FIX}`;
  yield file.report({ code: 'stops-node-service', message, fix }, config.at(['disabled_plugins', index]));
}

function* headerFaults(config: JsonObject): Iterable<[path: Path, message: string, fix: string]> {
  const { version = 1, plugins } = config;
  if (typeof version !== 'number') yield [['version'], 'version must be a number.', 'Write it without quotes.'];
  for (const key of ['disabled_plugins', 'required_plugins', 'imports']) {
    if (!Array.isArray(config[key] ?? [])) yield [[key], `${key} must be a list.`, `Write ${key} = ["..."].`];
  }
  if (typeof version !== 'number' || version < 2) return;
  for (const name of Object.keys(isObject(plugins) ? plugins : {}).filter((each) => each.split('.').length < 4)) {
    const fix = 'Write the whole name in quotes, as in [plugins."io.containerd.grpc.v1.cri"].';
    yield [['plugins', name], 'With version 2 or later, containerd exits on a short plugin name, or ignores it.', fix];
  }
}

/** The messages of `checkHosts` quote the file, and its fixes do not. */
export function* checkHostsFile(file: Embedded): Iterable<Diagnostic> {
  yield* tomlFaults(file, 'containerd');
  const hosts = readToml({ file: file.path, text: file.text }, []);
  for (const found of hosts ? checkHosts(hosts) : []) {
    const { code, severity, fix } = found;
    if (code === 'invalid-hosts-file' && severity === 'error') {
      yield file.report(
        { code, message: 'containerd cannot use this value, so it ignores the whole file.', fix },
        found,
      );
    } else if (code === 'unknown-field') {
      const message = 'containerd has no such setting here, and ignores it.';
      yield file.report({ code: 'invalid-file', message, fix, warnOnly: true }, found);
    }
  }
}
