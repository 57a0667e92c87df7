// containerd's configuration in a profile: under `containerd.config`, and as config.toml and hosts.toml under `files`.
import { CONFIG_FIELD, readEmbeddedToml } from '../../containerd/settings.ts';
import { configVersionOf } from '../../containerd/versions.ts';
import { readToml } from '../../formats/toml.ts';
import { CONTAINERD_HOSTS } from '../../platforms/from-hosts.ts';
import type { Code } from '../../values/codes.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { compareText } from '../../values/json.ts';
import type { Outcome } from '../check-profile.ts';
import { fileLayer, type Layer } from '../containerd.ts';
import { checkHosts } from '../hosts.ts';
import { hostsWarnings } from '../mirror-warnings.ts';
import { reportAt, type Embedded, type Spec } from './embedded.ts';
import { tomlFaults } from './syntax.ts';

export const CONTAINERD_CONFIG = /^\/etc\/containerd\/(config|(conf|config)\.d\/[^/]+)\.toml$/;

/** In the order in which they take effect. Text that does not parse is reported elsewhere. */
export function layersOf({ profile, merged }: Outcome, files: readonly Embedded[]): Layer[] {
  const depth = ({ path }: Embedded): number => path.split('/').length;
  const configs = files.filter(({ path }) => CONTAINERD_CONFIG.test(path));
  const hostsFolder = profile.spec.value.registries?.length ? CONTAINERD_HOSTS : undefined;
  return [
    ...configs.toSorted((a, b) => depth(a) - depth(b) || compareText(a.path, b.path)).flatMap(embeddedLayer),
    ...merged.flatMap(({ spec }) => settingsLayer(spec, hostsFolder)),
  ];
}

function embeddedLayer(file: Embedded): Layer[] {
  const faults: Diagnostic[] = [];
  const document = readToml({ file: file.path, text: file.text }, faults);
  if (!document || faults.length > 0) return [];
  const layer = fileLayer(file.path, document, file.text);
  const report: Layer['report'] = (fault, path) => file.report(fault, document.at(path));
  return [{ ...layer, options: { ...layer.options, hidesNames: true }, report }];
}

function settingsLayer(spec: Spec, hostsFolder: string | undefined): Layer[] {
  const text = spec.value.containerd?.config;
  const document = text === undefined ? undefined : readEmbeddedToml(spec, CONFIG_FIELD, []);
  if (text === undefined || !document || configVersionOf(document.value) === 1) return [];
  const report: Layer['report'] = (fault, path) => reportAt(document.at(path), fault);
  return [{ config: document.value, text, options: { isPartial: true, isMerged: true, hostsFolder }, report }];
}

/** The messages of `checkHosts` quote the file, and its fixes do not. */
export function* checkHostsFile(file: Embedded): Iterable<Diagnostic> {
  yield* tomlFaults(file, 'containerd');
  const hosts = readToml({ file: file.path, text: file.text }, []);
  for (const found of hosts ? hostsWarnings(hosts) : []) {
    yield file.report({ code: found.code as Code, message: found.message, fix: found.fix }, found);
  }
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
