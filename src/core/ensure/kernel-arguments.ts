// Adds a profile's `kernelArguments` to those of its tuning.
import { splitArguments } from '../values/kernel-arguments.ts';
import { traitsOf } from '../values/machine.ts';
import type { Ensurer } from './node-config.ts';
import { kernelArguments as tunedArguments } from './tuning/kernel-arguments.ts';

/** The profile's own come last, since of two values the kernel mostly takes the later. */
export const ensureKernelArguments: Ensurer = (config, { spec }, machine) => {
  const own = (spec.value.kernelArguments ?? []).flatMap(splitArguments);
  if (own.length === 0) return config;
  const tuned = config.tuning && !traitsOf(machine).hasTuned ? tunedArguments(config.tuning) : [];
  return { ...config, kernelArguments: { words: [...tuned, ...own], origin: spec.at(['kernelArguments']) } };
};
