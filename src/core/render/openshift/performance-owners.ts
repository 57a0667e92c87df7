// What OpenShift's operators keep for themselves on a node, so that a MachineConfig of ours may not set it too.
import { unitFiles } from '../../ensure/host-content.ts';
import type { Gap, NodeConfig, NodeUnit, Sysctl } from '../../ensure/node-config.ts';
import { kernelArguments } from '../../ensure/tuning/kernel-arguments.ts';
import { latencySysctls, type TuningPlan } from '../../ensure/tuning/plan.ts';
import type { Position } from '../../values/diagnostic.ts';
import { own } from '../../values/json.ts';

/** Each with the way to get the same result. */
const MACHINE_CONFIG_OPERATOR: [paths: RegExp, fix: string][] = [
  [/^\/etc\/(kubernetes\/kubelet\.conf|node-sizing(-enabled)?\.env)$/, 'Use kubelet.config'],
  [/^\/etc\/containers\/(registries\.conf|policy\.json)$/, "Use registries or the cluster's Image object"],
  [
    /^\/etc\/(containers\/storage\.conf|crio\/crio\.conf\.d\/(00-default|01-ctrcfg-.*))$/,
    'Use a ContainerRuntimeConfig',
  ],
  [/^\/var\/lib\/kubelet\/config\.json$/, "Change the cluster's pull secret"],
  [
    /^\/etc\/systemd\/system\/(kubelet|crio)\.service(\.d\/20-logging\.conf)?$/,
    'Use a drop-in with a name of your own',
  ],
  [/^\/etc\/(kubernetes\/(kubelet-ca\.crt|kubeconfig|cloud\.conf)$|mco\/|machine-config-daemon\/)/, 'Remove it'],
];

const TUNING_OPERATOR = [
  /^\/etc\/crio\/crio\.conf\.d\/99-(runtimes|workload-pinning)\.conf$/,
  /^\/etc\/(kubernetes\/openshift-workload-(pinning|mixed-cpus)|sysconfig\/stalld-backend)$/,
  /^\/etc\/(sysctl\.d\/99-default-rps-mask\.conf|udev\/rules\.d\/99-netdev-physical-rps\.rules)$/,
  /^\/etc\/systemd\/system\/(ovs\.slice|(cpuset-configure|ocp-tuned-one-shot)\.service)$/,
  /^\/etc\/systemd\/system\/[^/]+\/(01-use-ovs-slice|stalld-backend)\.conf$/,
  /^\/usr\/local\/bin\/(cpuset-configure|ovs-dpdk-cpus-configure|hugepages-allocation|set-cpus-offline|set-rps-mask)\.sh$/,
  /^\/var\/lib\/ovn-ic\/etc\/enable_dynamic_cpu_affinity$/,
];

const READ_ONLY = /^\/(usr\/(?!local\/)|s?bin\/|lib(64)?\/)/;
/** TuneD chooses their values on the node, by its processor. */
const BY_VENDOR = ['intel_pstate', 'amd_pstate'];

/** The config without what an operator would overwrite or fight over. Each such part is added to `gaps`. */
export function withoutOperatorsOwn(config: NodeConfig, plan: TuningPlan | undefined, gaps: Gap[]): NodeConfig {
  const isFree = (gap: Gap | undefined): boolean => {
    if (gap) gaps.push(gap);
    return gap === undefined;
  };
  const unitGap = (unit: NodeUnit): Gap | undefined =>
    unitFiles(unit)
      .map(({ path, origin }) => pathGap('units', path, origin, plan))
      .find(Boolean);
  const given = config.kernelArguments;
  return {
    ...config,
    files: config.files.filter(({ path, origin }) => isFree(pathGap('files', path, origin, plan))),
    units: config.units.filter((unit) => isFree(unitGap(unit))),
    sysctls: config.sysctls.filter((sysctl) => isFree(plan && sysctlGap(sysctl, plan))),
    ...(given && {
      kernelArguments: {
        ...given,
        words: given.words.filter((word) => isFree(plan && argumentGap(word, given.origin, plan))),
      },
    }),
  };
}

function pathGap(name: string, path: string, origin: Position, plan: TuningPlan | undefined): Gap | undefined {
  const [, fix] = MACHINE_CONFIG_OPERATOR.find(([paths]) => paths.test(path)) ?? [];
  if (fix) return { name, origin, fix, message: `The Machine Config Operator writes ${path} itself.` };
  if (plan && TUNING_OPERATOR.some((paths) => paths.test(path))) {
    return { name, origin, fix: 'Choose another name', message: `The Node Tuning Operator writes ${path} itself.` };
  }
  if (!READ_ONLY.test(path)) return undefined;
  return { name, origin, fix: 'Use /etc, /var or /usr/local', message: `${path} is read-only on OpenShift's nodes.` };
}

function sysctlGap({ name, value, origin }: Sysctl, plan: TuningPlan): Gap | undefined {
  const tuned = own(latencySysctls(plan), name.replaceAll('/', '.'));
  if (tuned === undefined || tuned === value) return undefined;
  return {
    name: `sysctls.${name}`,
    message: `TuneD sets ${name} to ${tuned}, and the operator reports a node whose files differ as Degraded.`,
    origin,
    fix: "Set it in a Tuned object that includes the operator's profile",
  };
}

/** TuneD's arguments are in a MachineConfig that sorts after ours, so they would have the last word. */
function argumentGap(word: string, origin: Position, plan: TuningPlan): Gap | undefined {
  const parameterOf = (text: string): string => text.replace(/=.*/s, '');
  const parameter = parameterOf(word);
  const gap = { name: 'kernelArguments', origin };
  if (parameter === 'transparent_hugepage' && word !== 'transparent_hugepage=never') {
    const message = `TuneD switches transparent huge pages off after the boot, in spite of ${word}.`;
    return { ...gap, message, fix: "Set them in a Tuned object that includes the operator's profile" };
  }
  const tuned = kernelArguments(plan);
  // A count belongs to the size before it, so neither may go without the other.
  const isOfPages = /^hugepagesz?$/.test(parameter) && tuned.some((each) => each.includes('hugepagesz='));
  const isOverruled = !tuned.includes(word) && tuned.some((each) => parameterOf(each) === parameter);
  if (!isOfPages && !isOverruled && !BY_VENDOR.includes(parameter)) return undefined;
  const fix = `Move it to tuning.${isOfPages ? 'hugepages' : 'additionalKernelArgs'}`;
  return { ...gap, message: `TuneD's own arguments come after ${word}, and may overrule it.`, fix };
}
