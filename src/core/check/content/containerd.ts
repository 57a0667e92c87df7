// containerd's config.toml and hosts.toml, where a profile writes them as files.
import { readToml } from '../../formats/toml.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import type { Machine } from '../../values/machine.ts';
import { checkHosts } from '../hosts.ts';
import type { Embedded } from './embedded.ts';
import { OTHER_RUNTIME_FIX } from './node-services.ts';
import { tomlFaults } from './syntax.ts';

const CRI_PLUGIN = /^(cri|io\.containerd\.grpc\.v1\.cri|io\.containerd\.cri\.v1\.(runtime|images))$/;

export function* checkContainerdConfig(file: Embedded, { runtime }: Machine): Iterable<Diagnostic> {
  yield* tomlFaults(file, 'containerd');
  const config = readToml({ file: file.path, text: file.text }, []);
  const disabled = config?.value.disabled_plugins;
  if (!config || !Array.isArray(disabled) || runtime !== 'containerd') return;
  const index = disabled.findIndex((name) => typeof name === 'string' && CRI_PLUGIN.test(name));
  if (index < 0) return;
  const message = 'disabled_plugins switches off the CRI plugin, through which the kubelet runs every pod.';
  const fix = `Take it off the list. ${OTHER_RUNTIME_FIX}`;
  yield file.report({ code: 'stops-node-service', message, fix }, config.at(['disabled_plugins', index]));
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
