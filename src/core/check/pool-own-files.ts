// Turns the files that `render` writes to a machine back into the settings that they came from.
import { KUBELET_CONFIG_PATH } from '../ensure/bootstrap-flags.ts';
import {
  BOOTSTRAP_SYSCTL_FILE,
  CONFIG_FILE,
  FLAGS_FILE,
  GRUB_DEFAULTS_FILE,
  KUBELET_DROP_IN,
  MODULES_FILE,
  NODE_ADDRESS_SCRIPT,
  OWN_FOLDER,
  PAGES_SCRIPT,
  SET_ARGUMENTS,
  SYSCTL_FILE,
  UNIT_FOLDER,
} from '../ensure/host-layout.ts';
import { allocationUnitName } from '../ensure/huge-pages.ts';
import { PAGE_KILOBYTES } from '../ensure/tuning/plan.ts';
import type { Argument } from '../formats/flag-file.ts';
import { within, withValue } from '../formats/located.ts';
import { embeddedYaml } from '../platforms/pool-embedded.ts';
import { assemble, type Placed } from '../platforms/pool-fields.ts';
import type { KubeletLayer, Pool } from '../platforms/pool.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { splitArguments } from '../values/kernel-arguments.ts';
import { CarriedFiles } from './pool-carried.ts';
import { ownRegistries } from './pool-own-registries.ts';

const SCRIPTS = ['fit', 'refresh', 'remove-gates', 'stopped', 'wrap'].map((name) => `${OWN_FOLDER}/${name}.sh`);
const PAGES_COMMAND = /^ExecStart=\/bin\/sh \/etc\/nodetailor\/allocate-huge-pages\.sh (\d+) (.+)$/m;

/** Any other file stays one of the pool's `files`. */
export function withOwnFilesRead(pool: Pool, diagnostics: Diagnostic[]): Pool {
  const { spec } = pool;
  if (!spec?.value.files && !spec?.value.units) return pool;

  const carried = new CarriedFiles(spec);
  const settings: Placed[] = [];
  const layers = kubeletLayers(carried, settings, diagnostics);
  settings.push(...sysctls(carried), ...kernelModules(carried), ...kernelArguments(carried));
  settings.push(...hugePages(carried), ...ownRegistries(carried));
  if (!carried.isChanged && layers.length === 0 && !spec.value.units) return pool;

  const others = Object.keys(spec.value).filter((field) => field !== 'files' && field !== 'units');
  const kept = others.map((field): Placed => [[field], within(spec, [field])]);
  return {
    ...pool,
    layers: [...pool.layers, ...layers],
    spec: assemble(spec, [...kept, ...settings, ...carried.rest()]),
    isJudged: pool.isJudged === true || carried.isChanged,
  };
}

function kubeletLayers(carried: CarriedFiles, settings: Placed[], diagnostics: Diagnostic[]): KubeletLayer[] {
  // The service that `bootstrap` wrote names this file, so the file stays too.
  const whole = carried.find(NODE_ADDRESS_SCRIPT) && carried.find(KUBELET_CONFIG_PATH);
  if (whole) return embeddedYaml(whole.text, diagnostics).map((config) => ({ config, as: 'file' }));

  const [dropIn, rules] = [carried.take(CONFIG_FILE), carried.take(FLAGS_FILE)];
  if (!dropIn && !rules) return [];
  for (const path of [...SCRIPTS, KUBELET_DROP_IN]) carried.take(path);
  const args: Argument[] = [];
  const removed = { removeFlags: 0, removeFeatureGates: 0 };
  for (const line of rules?.lines() ?? []) {
    const [, action, text = ''] = /^(\S+) (.*)$/s.exec(line.value) ?? [];
    if (action === 'add') args.push({ text, at: line.at([]) });
    if (action !== 'remove' && action !== 'remove-gate') continue;
    const list = action === 'remove' ? 'removeFlags' : 'removeFeatureGates';
    settings.push([['kubelet', list, removed[list]++], withValue(line, text.replace(/^--(.*=)?/, ''))]);
  }
  const configs = dropIn ? embeddedYaml(dropIn.text, diagnostics) : [];
  return [...configs.map((config): KubeletLayer => ({ config, as: 'drop-in' })), { args }];
}

function sysctls(carried: CarriedFiles): Placed[] {
  const file = carried.take(carried.find(NODE_ADDRESS_SCRIPT) ? BOOTSTRAP_SYSCTL_FILE : SYSCTL_FILE);
  return (file?.lines() ?? []).map((line) => {
    const [name = '', ...value] = line.value.replace(/^-/, '').split('=');
    return [['sysctls', name.trim()], withValue(line, value.join('=').trim())];
  });
}

function kernelModules(carried: CarriedFiles): Placed[] {
  const lines = carried.take(MODULES_FILE)?.lines() ?? [];
  return lines.map((line, index) => [['kernelModules', carried.lengthOf('kernelModules') + index], line]);
}

function kernelArguments(carried: CarriedFiles): Placed[] {
  const [line] = carried.find(GRUB_DEFAULTS_FILE)?.lines() ?? [];
  const quoted = /^GRUB_CMDLINE_LINUX="[^"]*"'(.*)'$/.exec(line?.value ?? '')?.[1];
  if (!line || quoted === undefined) return [];
  carried.take(GRUB_DEFAULTS_FILE);
  carried.take(SET_ARGUMENTS);
  return splitArguments(quoted.replaceAll("'\\''", "'")).map((word, index) => [
    ['kernelArguments', carried.lengthOf('kernelArguments') + index],
    withValue(line, word),
  ]);
}

function hugePages(carried: CarriedFiles): Placed[] {
  const pages = Object.keys(PAGE_KILOBYTES).flatMap((size) => {
    const path = `${UNIT_FOLDER}/${allocationUnitName(size)}`;
    const unit = carried.find(path);
    const counts = PAGES_COMMAND.exec(unit?.text.text ?? '')?.[2];
    if (!unit || counts === undefined) return [];
    carried.take(path);
    carried.take(PAGES_SCRIPT);
    return counts.split(' ').map((pair) => {
      const [node, count] = pair.split(':');
      return withValue(unit.item, { size, count: Number(count), ...(node !== 'all' && { node: Number(node) }) });
    });
  });
  return pages.map((page, index) => [['hugepages', carried.lengthOf('hugepages') + index], page]);
}
