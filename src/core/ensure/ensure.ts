// Turns a profile into a NodeConfig, by running each ensurer in order.
import type { Profile } from '../profile/profile.ts';
import type { Machine } from '../values/machine.ts';
import { ensureBootstrap } from './bootstrap.ts';
import { ensureContainerd } from './containerd.ts';
import { ensureHealthChecks } from './health-checks.ts';
import { ensureHugePages } from './huge-pages.ts';
import { ensureKernelArguments } from './kernel-arguments.ts';
import { ensureKernelDefaults, ensureKubelet, ensureReservedMemory } from './kubelet.ts';
import { emptyConfig, type Ensurer, type NodeConfig } from './node-config.ts';
import { ensureFiles, ensureKernelModules, ensureSysctls, ensureUnits } from './plain-parts.ts';
import { ensureReferences } from './references.ts';
import { ensureLabels, ensureTaints } from './registration.ts';
import { ensureRegistries } from './registries.ts';
import { ensureOperatorOnly } from './tuning/operator-only.ts';
import { ensurePartitioning, ensureTuning } from './tuning/tuning.ts';

/** In order: each may build on what those before it have set. */
export const ENSURERS: readonly Ensurer[] = [
  ensureKubelet,
  ensureTuning,
  ensurePartitioning,
  ensureOperatorOnly,
  ensureKernelArguments,
  ensureHugePages,
  ensureBootstrap,
  ensureHealthChecks,
  ensureReservedMemory,
  ensureLabels,
  ensureTaints,
  ensureRegistries,
  ensureContainerd,
  ensureKernelModules,
  ensureSysctls,
  ensureKernelDefaults,
  ensureFiles,
  ensureUnits,
  ensureReferences,
];

export function ensureAll(profile: Profile, machine: Machine): NodeConfig {
  return ENSURERS.reduce((config, ensure) => ensure(config, profile, machine), emptyConfig(profile.spec.at([])));
}
