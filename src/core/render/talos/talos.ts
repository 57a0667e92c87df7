// The talos target: a strategic patch for a machine configuration in the form of Talos 1.12.
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { PAGE_KILOBYTES } from '../../ensure/tuning/plan.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { syntaxOf } from '../../kubelet/flag-values.ts';
import { releaseOf } from '../../kubelet/release.ts';
import { OWN_ARGUMENT, pagesKey, STATIC_POD } from '../../platforms/talos/talos-tables.ts';
import { talosKubelet } from '../../platforms/talos/talos.ts';
import { LABELS_FLAG } from '../../profile/node-labels.ts';
import { hasSecretValue } from '../../profile/references.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { sortKeys, type Json, type JsonObject } from '../../values/json.ts';
import { holdsSecret } from '../../values/redact.ts';
import { MANAGED } from '../../values/target-traits.ts';
import { SETTINGS } from '../claims.ts';
import { talosFiles } from './talos-files.ts';
import { kubeletSection, talosBase } from './talos-kubelet.ts';
import { registryDocuments } from './talos-registries.ts';
import { isPrivate, type RenderTarget, type TargetOutput, type TargetRequest } from '../target.ts';

const FIXES: Readonly<Record<string, string>> = {
  units: 'Talos has no systemd: run it as a DaemonSet or a system extension',
  bootstrap: 'Talos sets up its own kubelet: remove it',
};

const PATCH_ONCE_NOTE =
  'Talos appends the lists of a patch, so patch a generated configuration, never one that has this patch already.';

export const TALOS: RenderTarget = {
  platform: 'Talos',
  traits: MANAGED,
  output: 'document',
  claims: [...SETTINGS, 'files'],
  fixFor: (part) => FIXES[part],
  kubeletBase: talosBase,
  about: {
    writes: 'A machine configuration patch',
    handOver: 'talosctl apply-config --nodes NODE --file worker.yaml --config-patch @workers.talos.yaml',
    judge: 'talosctl validate --strict',
  },
  write,
};

function write(request: TargetRequest): TargetOutput {
  const { profile, config, machine } = request;
  const gaps = tuningGaps(config);
  const diagnostics: Diagnostic[] = [];
  const kubelet = kubeletSection(config, profile, machine);
  const files = talosFiles(request, gaps, diagnostics);
  // A generated configuration has the kubelet ignore that folder.
  const staticPods = files.some(({ path }) => STATIC_POD.test(path)) && { disableManifestsDirectory: false };
  const sections = withoutEmpty({
    kubelet: { ...kubelet.value, ...staticPods },
    nodeLabels: nodeLabels(request),
    sysctls: sysctls(config, gaps),
    sysfs: hugePages(config, gaps),
    kernel: withoutEmpty({ modules: config.kernelModules.map(({ name }) => ({ name })) }),
    install: install(config, gaps, diagnostics),
    files: files.map(({ path, mode, content }) => ({ path, op: 'create', permissions: mode, content })),
  });
  // Talos refuses an empty patch, and a lone `machine: {}` could be anybody's file.
  const main = { machine: Object.keys(sections).length > 0 ? sections : { kubelet: {} } };
  const documents = [main, ...registryDocuments(profile, gaps)];

  const hasSecret = hasSecretValue(profile.spec.value);
  const mode = hasSecret || holdsSecret(config.kubelet.config.value) || files.some(isPrivate) ? 0o600 : 0o644;
  return {
    files: [{ path: `${profile.name}.talos.yaml`, mode, content: documents.map(writeYaml).join('---\n') }],
    gaps,
    notes: documents.some(holdsList) ? [PATCH_ONCE_NOTE] : [],
    pools: [talosKubelet(kubelet, diagnostics)],
    diagnostics,
  };
}

function withoutEmpty(sections: Record<string, JsonObject | Json[]>): JsonObject {
  return Object.fromEntries(Object.entries(sections).filter(([, section]) => Object.keys(section).length > 0));
}

function holdsList(value: Json): boolean {
  return Array.isArray(value) || (typeof value === 'object' && Object.values(value ?? {}).some(holdsList));
}

/** The flag holds the profile's labels too, without those that a kubelet's account may not set. */
function nodeLabels({ config, machine }: TargetRequest): JsonObject {
  const text = config.kubelet.flags.value[LABELS_FLAG] ?? '';
  return sortKeys((syntaxOf(LABELS_FLAG, 'map', releaseOf(machine.kubeletVersion)).parse(text) ?? {}) as JsonObject);
}

/** Talos keeps retrying a sysctl that the kernel refuses, so one that may fail is left to the tuning's gap. */
function sysctls(config: NodeConfig, gaps: Gap[]): JsonObject {
  const map: JsonObject = {};
  for (const { name, value, origin } of config.sysctls.filter(({ mayFail }) => !mayFail)) {
    if (name.includes('*')) {
      gaps.push({ name: 'sysctls', message: `Talos does not expand the * in ${name}.`, origin, fix: 'Name each one' });
    } else {
      map[name] = value;
    }
  }
  return sortKeys(map);
}

/** A tuning's other pages are in its kernel arguments. */
function hugePages({ hugePages: own = [], tuning }: NodeConfig, gaps: Gap[]): JsonObject {
  const onOneNode = [...(tuning?.pages ?? []), ...own].filter(({ node }) => node !== undefined);
  const spread = own.filter(({ size, node, origin }) => {
    if (node !== undefined) return false;
    if (!onOneNode.some((page) => page.size === size)) return true;
    const message = `Talos sets sysfs in no given order, so this count could undo the ${size} pages of one NUMA node.`;
    gaps.push({ name: 'hugepages', message, origin, fix: 'Give a count for each node' });
    return false;
  });
  return Object.fromEntries(
    [...spread, ...onOneNode].map(({ size, node, count }) => [pagesKey(PAGE_KILOBYTES[size]!, node), String(count)]),
  );
}

function install({ kernelArguments }: NodeConfig, gaps: Gap[], diagnostics: Diagnostic[]): JsonObject {
  if (!kernelArguments) return {};
  const { words, origin } = kernelArguments;
  for (const word of words.filter((each) => OWN_ARGUMENT.test(each))) {
    const message = `Talos would take ${word} as an instruction to itself, and not as a setting of the kernel.`;
    gaps.push({ name: 'kernelArguments', message, origin, fix: 'Put it in a patch of your own' });
  }
  const extraKernelArgs = words.filter((word) => !OWN_ARGUMENT.test(word));
  if (extraKernelArgs.length === 0) return {};
  const message =
    'Talos sets kernel arguments only at an install or upgrade, and only with GRUB. It ignores these with systemd-boot, which new UEFI machines use.';
  const fix = "There, put them in customization.extraKernelArgs of the image's schematic.";
  diagnostics.push(diagnose('needs-attention', origin, message, fix));
  // A generated configuration has GRUB take the image's command line, and Talos refuses arguments beside that.
  return { extraKernelArgs, grubUseUKICmdline: false };
}

function tuningGaps({ tuning }: NodeConfig): Gap[] {
  if (!tuning) return [];
  const message =
    "Talos takes a tuning's kubelet settings, kernel arguments, sysctls and huge pages, but has no systemd for its boot scripts, which steer interrupts, queues, CPUs and power.";
  return [
    { name: 'tuning', message, origin: tuning.at(), fix: 'Write the settings that you need in place of the tuning' },
  ];
}
