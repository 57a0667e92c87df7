// CRI-O's part of the tuning, and OpenShift's workload partitioning, which builds on it.
import { tomlList, tomlString } from '../../formats/toml.ts';
import type { Position } from '../../values/diagnostic.ts';
import type { NodeFile } from '../node-config.ts';
import type { TuningPlan } from './plan.ts';

export const RUNTIME_HANDLER = 'high-performance';
const CRIO_FOLDER = '/etc/crio/crio.conf.d';
const ANNOTATIONS = ['cpu-load-balancing', 'cpu-quota', 'irq-load-balancing', 'cpu-c-states', 'cpu-freq-governor'];

/** The fields of a tuning that work only through those annotations. */
export function fieldsThatNeedCrio({ perPodPower, shared }: TuningPlan): { name: string; path: string[] }[] {
  return [
    ...(perPodPower ? [{ name: 'perPodPowerManagement', path: ['workloadHints', 'perPodPowerManagement'] }] : []),
    ...(shared === 0n ? [] : [{ name: 'cpu.shared', path: ['cpu', 'shared'] }]),
  ];
}

function file(path: string, lines: string[], origin: Position): NodeFile {
  return { path, mode: 0o644, content: `${lines.join('\n')}\n`, origin };
}

/** With an empty path, CRI-O looks for a program of the handler's name. */
function handler(name: string, path: string | undefined): string[] {
  const heading = ['', `[crio.runtime.runtimes.${name}]`];
  if (path === undefined) return [...heading, 'inherit_default_runtime = true'];
  const program = path === '' ? name : path.slice(path.lastIndexOf('/') + 1);
  const root = `/run/${program}`;
  return [
    ...heading,
    `runtime_path = ${tomlString(path)}`,
    'runtime_type = "oci"',
    `runtime_root = ${tomlString(root)}`,
  ];
}

export function runtimesFile(plan: TuningPlan): NodeFile {
  const hasShared = plan.shared !== 0n;
  const annotations = [...ANNOTATIONS, ...(hasShared ? ['cpu-shared'] : [])].map((name) => `${name}.crio.io`);
  const lines = [
    '[crio.runtime]',
    `infra_ctr_cpuset = ${tomlString(plan.spelling.reserved)}`,
    ...(hasShared ? [`shared_cpuset = ${tomlString(plan.spelling.shared)}`] : []),
    ...plan.generation.resetHandlers.flatMap((name) => handler(name, '')),
    ...handler(RUNTIME_HANDLER, plan.runtimePath),
    `allowed_annotations = ${tomlList(annotations)}`,
  ];
  return file(`${CRIO_FOLDER}/99-runtimes.conf`, lines, plan.at());
}

/** With this file OpenShift's kubelet offers the shared CPUs as a resource, to at most this many containers. */
export function mixedCpusFile(origin: Position): NodeFile {
  return file(
    '/etc/kubernetes/openshift-workload-mixed-cpus',
    [JSON.stringify({ shared_cpus: { containers_limit: 256 } }, null, 2)],
    origin,
  );
}

export function pinningFiles(cpus: string, crioName: string, origin: Position): { crio: NodeFile; kubelet: NodeFile } {
  const workload = [
    '[crio.runtime.workloads.management]',
    'activation_annotation = "target.workload.openshift.io/management"',
    'annotation_prefix = "resources.workload.openshift.io"',
    // CRI-O needs the key; the kubelet gives each pod its real shares.
    `resources = { "cpushares" = 0, "cpuset" = ${tomlString(cpus)} }`,
  ];
  return {
    crio: file(`${CRIO_FOLDER}/${crioName}`, workload, origin),
    kubelet: file(
      '/etc/kubernetes/openshift-workload-pinning',
      [JSON.stringify({ management: { cpuset: cpus } }, null, 2)],
      origin,
    ),
  };
}
