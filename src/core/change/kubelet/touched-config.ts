// Whether configuration files that were written after a kubelet started still say what its /configz shows.
import { checkKubelet } from '../../kubelet/check-kubelet.ts';
import { releaseOf, type Release } from '../../kubelet/release.ts';
import { sameSetting } from '../../kubelet/same-setting.ts';
import { startOf } from '../../values/diagnostic.ts';
import { isObject, type Json, type JsonObject } from '../../values/json.ts';
import type { HostFacts } from '../facts.ts';
import { isSecretField } from './secrets.ts';
import { isUnder } from '../files/storage.ts';

/** The kubelet fills these in where its files leave them out. */
const FILLED_IN = ['tlsCertFile', 'tlsPrivateKeyFile'];
/** It may take the first from its runtime, and /configz leaves the second out. */
const NOT_SHOWN = ['cgroupDriver', 'seccompDefault'];

/** None is secret, since they may pass through a NodeState. */
export function fieldsToCompare({ fields }: Release): string[] {
  return Object.keys(fields).filter((field) => !isSecretField(field) && !['apiVersion', 'kind'].includes(field));
}

export function runsWithItsFiles(
  { kubelet, machine }: HostFacts,
  written: readonly string[],
  configz: JsonObject,
): boolean {
  const release = releaseOf(machine.kubeletVersion);
  const { file, dropIns = [] } = kubelet.base;
  const layers = [...(file ? [file] : []), ...dropIns];
  const isConfig = (path: string): boolean => layers.some((layer) => isUnder(layer.at([]).file, path));
  const isFolder = (path: string): boolean => !kubelet.sources.includes(path);
  if (!written.every((path) => isConfig(path) || isFolder(path))) return false;

  // A value that the kubelet would exit on is left out of the effective configuration, so it would compare as equal.
  const { effective, diagnostics } = checkKubelet(kubelet.running, machine, startOf('the kubelet'));
  if (diagnostics.some(({ effect }) => effect === 'refuses')) return false;
  const { config } = effective;
  if (Object.keys(config).some((field) => isSecretField(field) && config[field])) return false;

  const comparable = (field: string, value: Json | undefined): Json | undefined => {
    // With reservedSystemCPUs the kubelet rewrites both CPU reservations.
    if (!config.reservedSystemCPUs || !field.endsWith('Reserved') || !isObject(value)) return value;
    const { cpu: _cpu, ...others } = value;
    return others;
  };
  return fieldsToCompare(release)
    .filter((field) => !NOT_SHOWN.includes(field) && (config[field] || !FILLED_IN.includes(field)))
    .every((field) =>
      sameSetting([field], comparable(field, config[field]), comparable(field, configz[field]), release),
    );
}
