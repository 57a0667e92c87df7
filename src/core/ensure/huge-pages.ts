// Adds a profile's `hugepages` to its NodeConfig, with the units that allocate them at each boot.
import { writeUnit } from '../formats/unit.ts';
import { own } from '../values/json.ts';
import { pagesInArguments } from './argument-effects.ts';
import { KUBELET_UNIT, PAGES_SCRIPT } from './host-layout.ts';
import { ensureItems, type Ensurer, type NodeConfig, type NodeUnit, type Sourced } from './node-config.ts';
import allocateScript from './scripts/allocate-huge-pages.sh';
import { kernelArguments as tunedArguments } from './tuning/kernel-arguments.ts';
import { PAGE_KILOBYTES, type Page } from './tuning/plan.ts';

/** They give no kernel argument, so that a new count needs no reboot. */
export const ensureHugePages: Ensurer = (config, { spec }) => {
  const hugePages = (spec.value.hugepages ?? [])
    .map((page, index) => ({ ...page, origin: spec.at(['hugepages', index]) }))
    .filter(({ size }) => own(PAGE_KILOBYTES, size) !== undefined);
  if (hugePages.length === 0) return config;
  const origin = spec.at(['hugepages']);
  const units = [...new Set(hugePages.map(({ size }) => size))].map((size) =>
    allocationUnit(size, hugePages, { origin }),
  );
  return ensureItems(
    { ...config, hugePages },
    { files: [{ path: PAGES_SCRIPT, mode: 0o644, content: allocateScript, origin }], units },
  );
};

export function allocationUnitName(size: string): string {
  return `hugepages-allocation-${PAGE_KILOBYTES[size]}kB.service`;
}

/** It runs early, while memory is still in large pieces, but after any vm.nr_hugepages of the image. */
function allocationUnit(size: string, pages: readonly Page[], { origin }: Sourced): NodeUnit {
  const counts = pages
    .filter((page) => page.size === size)
    .toSorted((a, b) => (a.node ?? -1) - (b.node ?? -1))
    .map(({ node = 'all', count }) => `${node}:${count}`);
  const command = `/bin/sh ${PAGES_SCRIPT} ${PAGE_KILOBYTES[size]} ${counts.join(' ')}`;
  const content = writeUnit([
    [
      'Unit',
      [
        `Description=Allocate huge pages of ${size}`,
        'DefaultDependencies=no',
        'After=systemd-sysctl.service',
        `Before=sysinit.target ${KUBELET_UNIT}`,
      ],
    ],
    ['Service', ['Type=oneshot', 'RemainAfterExit=true', `ExecStart=${command}`]],
    ['Install', ['WantedBy=sysinit.target']],
  ]);
  return { name: allocationUnitName(size), enabled: true, content, dropIns: [], origin };
}

/** The arguments that the profile spells out, or that its tuning gives, whether or not TuneD sets them. */
export function askedArguments({ tuning, kernelArguments }: NodeConfig): string[] {
  const words = kernelArguments?.words ?? [];
  if (!tuning) return words;
  const tuned = tunedArguments(tuning);
  return tuned.every((word, index) => words[index] === word) ? words : [...tuned, ...words];
}

/** All the pages that a config asks for: by arguments, by its tuning and by `hugepages`. One entry for each size and node. */
export function wantedPages(config: NodeConfig): Page[] {
  const all = [
    ...pagesInArguments(askedArguments(config)),
    ...(config.tuning?.pages ?? []),
    ...(config.hugePages ?? []),
  ];
  return [...new Map(all.map(({ size, count, node }) => [`${size} ${node}`, { size, count, node }])).values()];
}
