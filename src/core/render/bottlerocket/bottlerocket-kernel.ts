// A profile's sysctls, modules, huge pages and kernel arguments as Bottlerocket's `settings.kernel` and `settings.boot`.
import { wantedPages } from '../../ensure/huge-pages.ts';
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { locatedAt } from '../../formats/located.ts';
import { KERNEL_DEFAULTS } from '../../kubelet/kernel-defaults.ts';
import { ORDERED_PARAMETERS } from '../../platforms/bottlerocket/bottlerocket-kernel.ts';
import { PLATFORM } from '../../platforms/bottlerocket/bottlerocket-tables.ts';
import type { Placed } from '../../platforms/pool-fields.ts';
import { groupBy } from '../../values/group-by.ts';
import { own } from '../../values/json.ts';
import { parseArgument } from '../../values/kernel-arguments.ts';

/** Bottlerocket takes every dot and slash in a sysctl's name for a folder, and knows no patterns. */
const SYSCTL_NAME = /^[\w.-]{1,128}$/;
const PARAMETER_NAME = /^[\w-]+(\.[\w-]+)*$/;

export function kernelSettings(config: NodeConfig, gaps: Gap[]): Placed[] {
  const modules = config.kernelModules.map(({ name, origin }): Placed => [
    ['kernel', 'modules', name],
    locatedAt({ allowed: true, autoload: true }, origin),
  ]);
  return [...sysctls(config, gaps), ...modules, ...hugePages(config, gaps), ...parameters(config, gaps)];
}

function sysctls(config: NodeConfig, gaps: Gap[]): Placed[] {
  return config.sysctls.flatMap(({ name, value, origin }): Placed[] => {
    // The image has those that protectKernelDefaults asks for.
    if (own(KERNEL_DEFAULTS, name) === value && origin.path.includes('protectKernelDefaults')) return [];
    // Bottlerocket copies a value into a TOML file of its own, without escaping it.
    if (SYSCTL_NAME.test(name) && !/["\\]/.test(value)) return [[['kernel', 'sysctl', name], locatedAt(value, origin)]];
    const message = `${PLATFORM} cannot set ${name}: it takes no pattern, no dot within a part of the name, and no quote or backslash in the value.`;
    gaps.push({ name: 'sysctls', message, origin });
    return [];
  });
}

function hugePages(config: NodeConfig, gaps: Gap[]): Placed[] {
  return [...groupBy(wantedPages(config), ({ size }) => size)].flatMap(([size, pages]): Placed[] => {
    const origin =
      config.hugePages?.find((page) => page.size === size)?.origin ??
      config.tuning?.at('hugepages') ??
      config.kernelArguments!.origin;
    const total = pages.find(({ node }) => node === undefined)?.count ?? 0;
    const byNode = pages.filter(({ node }) => node !== undefined).map(({ node, count }) => `${node}:${count}`);
    if (total > 0 && byNode.length > 0) {
      const message = `${PLATFORM} takes a total of ${size} pages or a count for each NUMA node, but not both.`;
      gaps.push({ name: 'hugepages', message, origin, fix: 'Give each of the counts a node' });
    }
    const count = total === 0 && byNode.length > 0 ? byNode.join(',') : String(total);
    return [[['kernel', 'hugepages', 'static', `${size.toUpperCase()}i`, 'count'], locatedAt(count, origin)]];
  });
}

/** User data is read after the kernel has started, so the parameters need a second boot. */
function parameters({ kernelArguments }: NodeConfig, gaps: Gap[]): Placed[] {
  if (!kernelArguments) return [];
  const { words, origin } = kernelArguments;
  const unordered = words.filter((word) => !ORDERED_PARAMETERS.includes(parseArgument(word).name));
  const placed = [...groupBy(unordered, (word) => word.split('=')[0]!)].flatMap(([name, uses]): Placed[] => {
    const values = uses.flatMap((word) => parseArgument(word).value ?? []);
    const isUniform = values.length === 0 || values.length === uses.length;
    if (PARAMETER_NAME.test(name) && isUniform) {
      return [[['boot', 'kernel-parameters', name], locatedAt(values, origin)]];
    }
    const problem = isUniform ? 'a name with these characters' : 'one name both with and without a value';
    const message = `${PLATFORM} cannot give the kernel ${uses.join(' ')}: it does not take ${problem}.`;
    gaps.push({ name: 'kernelArguments', message, origin });
    return [];
  });
  return placed.length > 0 ? [[['boot', 'reboot-to-reconcile'], locatedAt(true, origin)], ...placed] : [];
}
