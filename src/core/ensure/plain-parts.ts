// The parts of a profile that reach a node just as they are written.
import { isFromSecret } from '../profile/references.ts';
import { normaliseSysctl } from '../values/names.ts';
import { DEFAULT_MODE, ensureItems, type Ensurer, type NodeFile } from './node-config.ts';

export const ensureFiles: Ensurer = (config, { spec }) => {
  const files = (spec.value.files ?? []).flatMap((file, index): NodeFile[] => {
    const { path, mode, content, ifExists } = file;
    // An unresolved reference, which ensureReferences reports.
    if (content === undefined) return [];
    return [
      {
        path,
        mode: mode === undefined ? DEFAULT_MODE : parseInt(mode.slice(-3), 8),
        isModeGiven: mode !== undefined,
        content,
        ...(isFromSecret(file) && { isSecret: true }),
        keepExisting: ifExists === 'Keep',
        origin: spec.at(['files', index, 'path']),
      },
    ];
  });
  return ensureItems(config, { files });
};

export const ensureUnits: Ensurer = (config, { spec }) => {
  const units = (spec.value.units ?? []).map((unit, index) => ({
    ...unit,
    dropIns: unit.dropIns ?? [],
    origin: spec.at(['units', index, 'name']),
  }));
  return ensureItems(config, { units });
};

export const ensureSysctls: Ensurer = (config, { spec }) => {
  const sysctls = Object.entries(spec.value.sysctls ?? {}).map(([name, value]) => ({
    name: normaliseSysctl(name),
    value,
    origin: spec.at(['sysctls', name]),
  }));
  return ensureItems(config, { sysctls });
};

export const ensureKernelModules: Ensurer = (config, { spec }) => {
  const names = spec.value.kernelModules ?? [];
  return ensureItems(config, {
    kernelModules: names.map((name, index) => ({ name, origin: spec.at(['kernelModules', index]) })),
  });
};
