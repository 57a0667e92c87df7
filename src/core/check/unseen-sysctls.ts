// Warns where protectKernelDefaults needs sysctls that the checked files do not show.
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import type { EffectiveConfig } from '../kubelet/layers.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';

/** A profile brings these sysctls along. A kubelet's own files say nothing about them. */
export function unseenSysctls(effective: EffectiveConfig, seen: Record<string, string> = {}): Diagnostic[] {
  if (effective.config.protectKernelDefaults !== true) return [];
  const origin = effective.originOf(['protectKernelDefaults']);
  const needed = Object.entries(KERNEL_DEFAULTS);
  if (origin.layer === 'default' || needed.every(([name, value]) => seen[name] === value)) return [];
  const settings = needed.map(([name, value]) => `${name}=${value}`);
  const message = 'With protectKernelDefaults the kubelet exits after a reboot unless a sysctl file sets six values.';
  const fix = `Make sure that /etc/sysctl.d sets ${settings.join(', ')}. A NodeProfile renders them by itself.`;
  return [asWarning(diagnose('kernel-defaults', origin.at, message, fix))];
}
