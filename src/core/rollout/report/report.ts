// What a node tells of itself, so that `plan` and `inspect` need not reach into it.
import * as z from 'zod';
import { FLAGS_FILE } from '../../ensure/host-layout.ts';
import type { NodeFile } from '../../ensure/node-config.ts';
import { locatedAt, type Located } from '../../formats/located.ts';
import type { FlagUse } from '../../kubelet/command-line.ts';
import type { KubeletSetup } from '../../kubelet/layers.ts';
import { exposureSchema, type Exposure } from '../../change/exposure.ts';
import type { HostFacts, PlatformFacts, RunningKubelet } from '../../change/facts.ts';
import { inheritedProfiles } from '../../change/inherited.ts';
import { redactConfig, redactFlag } from '../../change/kubelet/secrets.ts';
import { kubeletSettingsIn, textOf as fileText } from '../../change/files/shared-files.ts';
import { formatCpuSet, parseCpuSet } from '../../values/cpu-set.ts';
import type { Position } from '../../values/diagnostic.ts';
import { clone, isObject, own, sameJson, sortKeys, type Json, type JsonObject } from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';
import { formatBytes, parseQuantity } from '../../values/quantity.ts';
import { containerdReportOf, containerdReportSchema, type ContainerdReport } from './containerd-report.ts';
import { hostReportOf, hostReportSchema, type HostReport } from './host-report.ts';
import { configText, overrideReportSchema, storeOverride, type OverrideReport } from './override-report.ts';

const VERSION = 1;
/** Where a flag comes from when no file can be named. */
export const COMMAND_LINE = "the kubelet's command line";

export interface Report {
  machine: Machine;
  kernelArguments: string[];
  kubelet: RunningKubelet;
  platform?: PlatformFacts | undefined;
  /** The kubelet settings that `render` gave the machine. */
  rendered?: OverrideReport | undefined;
  /** All the kubelet settings in our files, which its next start will have. Absent too in the report of an older agent. */
  written?: OverrideReport | undefined;
  /** Absent too in the report of an older agent. */
  containerd?: ContainerdReport | undefined;
  /** Absent too in the report of an older agent. */
  host?: HostReport | undefined;
  /** Absent in the report of an older agent. */
  exposure?: Exposure | undefined;
}

const cpuSet = z.string().transform(parseCpuSet).pipe(z.bigint());
const size = z.string().transform(parseQuantity).pipe(z.bigint());

const setupSchema = z.object({
  file: z.string().optional(),
  dropIns: z.array(z.string()).optional(),
  flags: z.array(z.object({ name: z.string(), text: z.string().optional(), file: z.string().optional() })),
});
type StoredSetup = z.infer<typeof setupSchema>;

const bootSchema = z.object({
  loader: z.enum(['grub', 'bls']).optional(),
  refusal: z.string().optional(),
  base: z.array(z.string()),
  kept: z.array(z.string()),
  found: z.array(z.string()),
  room: z.int().optional(),
});

const pagePoolSchema = z.object({
  kilobytes: z.int(),
  node: z.int().optional(),
  count: z.int(),
  mostGiven: z.int().optional(),
});

const reportSchema = z.object({
  version: z.literal(VERSION),
  machine: z.object({
    kubeletVersion: z.int(),
    runtime: z.enum(['containerd', 'cri-o', 'docker']),
    arch: z.enum(['amd64', 'arm64']).optional(),
    cpus: cpuSet.optional(),
    memory: size.optional(),
    hugePages: size.optional(),
    cores: z.array(cpuSet).optional(),
    numa: z.array(cpuSet).optional(),
    cgroupVersion: z.literal([1, 2]).optional(),
  }),
  kernelArguments: z.array(z.string()),
  kubelet: z.object({
    files: z.record(z.string(), configText),
    base: setupSchema,
    /** Absent if it is the same as `base`. */
    running: setupSchema.optional(),
    sources: z.array(z.string()),
    changedSinceStart: z.array(z.string()),
    writtenSinceStart: z.array(z.string()).optional(),
    supervisor: z.object({ name: z.enum(['k3s', 'RKE2']), unit: z.string() }).optional(),
    isWrapped: z.boolean(),
    setAsideBecause: z.string().optional(),
  }),
  platform: z
    .object({
      storage: z.array(z.object({ path: z.string(), isReadOnly: z.boolean(), isVolatile: z.boolean() })),
      container: z.string().optional(),
      hasSwap: z.boolean(),
      failedTuning: z.array(z.string()),
      boot: bootSchema.optional(),
      pagePools: z.array(pagePoolSchema).optional(),
      offlineCpus: z.string().optional(),
      isRealTime: z.boolean().optional(),
    })
    .optional(),
  rendered: overrideReportSchema.optional(),
  written: overrideReportSchema.optional(),
  /** 0.1.0 has other content under `containerd`. */
  runningContainerd: containerdReportSchema.optional(),
  host: hostReportSchema.optional(),
  exposure: exposureSchema.optional(),
});

/** The same host gives the same report. It holds no credentials. `wanted` are the files of the node's profiles. */
export function reportOf(facts: HostFacts, wanted: readonly NodeFile[] = []): JsonObject {
  const { machine, kubelet, kernelArguments, platform } = facts;
  const { sources, changedSinceStart, writtenSinceStart, supervisor, isWrapped, setAsideBecause } = kubelet;
  const layers = [kubelet.base, kubelet.running].flatMap(layersOf);
  const files = Object.fromEntries(layers.map((layer) => [fileOf(layer), textOf(layer.value)]));
  const flagFiles = sources.filter((path) => !Object.hasOwn(files, path));
  const base = storeSetup(kubelet.base, flagFiles, facts);
  const running = storeSetup(kubelet.running, flagFiles, facts);
  const report = {
    version: VERSION,
    machine: storeMachine(machine),
    kernelArguments,
    kubelet: {
      files,
      base,
      running: sameJson(base as Json, running as Json) ? undefined : running,
      sources,
      changedSinceStart,
      writtenSinceStart,
      supervisor,
      isWrapped,
      setAsideBecause,
    },
    platform,
    rendered: storeOverride(inheritedProfiles(facts)[0]?.spec.value.kubelet),
    written: storeOverride(kubeletSettingsIn((path) => fileText(facts.entry(path)))),
    runningContainerd: containerdReportOf(facts),
    host: hostReportOf(facts, wanted),
    exposure: facts.exposure?.().report,
  };
  return sortKeys(clone(report as unknown as JsonObject));
}

/** `undefined` for a report that is damaged, or in a format that this version does not know. */
export function readReport(stored: unknown): Report | undefined {
  const parsed = reportSchema.safeParse(stored);
  if (!parsed.success) return undefined;
  const { machine, kernelArguments, platform, rendered, written, runningContainerd: containerd, host } = parsed.data;
  const { files, base, running = base, setAsideBecause, ...rest } = parsed.data.kubelet;
  const named = [base, running].flatMap(({ file, dropIns = [] }) =>
    file === undefined ? dropIns : [file, ...dropIns],
  );
  if (named.some((file) => !own(files, file))) return undefined;
  const kubelet = { ...rest, setAsideBecause, base: loadSetup(base, files), running: loadSetup(running, files) };
  return {
    machine,
    kernelArguments,
    kubelet,
    platform,
    rendered,
    written,
    containerd,
    host,
    exposure: parsed.data.exposure,
  };
}

function storeMachine({ cpus, memory, hugePages, cores, numa, ...plain }: Machine): object {
  const amount = (value: bigint | undefined): string | undefined =>
    value === undefined ? undefined : formatBytes(value);
  return {
    ...plain,
    cpus: cpus === undefined ? undefined : formatCpuSet(cpus),
    memory: amount(memory),
    hugePages: amount(hugePages),
    cores: cores?.map(formatCpuSet),
    numa: numa?.map(formatCpuSet),
  };
}

function layersOf({ file, dropIns = [] }: KubeletSetup): Located[] {
  return file ? [file, ...dropIns] : [...dropIns];
}

function fileOf(layer: Located): string {
  return layer.at([]).file;
}

function textOf(config: Json): string {
  return JSON.stringify(sortKeys(redactConfig(isObject(config) ? config : {})));
}

function storeSetup({ file, dropIns, flags }: KubeletSetup, flagFiles: string[], facts: HostFacts): StoredSetup {
  const isTheirs = ({ name, text }: FlagUse): boolean =>
    facts.kubelet.base.flags.some((flag) => flag.name === name && flag.text === text);
  return {
    file: file && fileOf(file),
    dropIns: dropIns?.map(fileOf),
    flags: flags.map((flag) => ({
      name: flag.name,
      text: flag.text === undefined ? undefined : redactFlag(flag.name, flag.text),
      file: isTheirs(flag) ? fileHolding(flag, flagFiles, facts) : FLAGS_FILE,
    })),
  };
}

/** Of several files that name a flag, those with its value count first; then environment files, which beat units. */
function fileHolding({ name, text = '' }: FlagUse, paths: readonly string[], facts: HostFacts): string | undefined {
  if (!/^[\w-]+$/.test(name)) return undefined;
  const mention = new RegExp(`(?<![\\w-])--?${name.replaceAll('-', '[-_]')}(?![\\w-])["']?[= ]?["']?(?=(.*))`, 'g');
  const mentions = paths.flatMap((path) => {
    const entry = facts.entry(path);
    const content = entry?.kind === 'file' ? entry.content.replace(/^\s*[#;].*$/gm, '') : '';
    return [...content.matchAll(mention)].map(([, rest]) => ({ path, hasValue: rest!.startsWith(text) }));
  });
  const exact = mentions.filter(({ hasValue }) => hasValue);
  const candidates = (exact.length > 0 ? exact : mentions).map(({ path }) => path);
  return candidates.findLast((path) => !/\.service(\.d\/|$)/.test(path)) ?? candidates.at(-1);
}

function loadSetup({ file, dropIns, flags }: StoredSetup, files: Record<string, JsonObject>): KubeletSetup {
  const inFile = (name: string, path = ''): Position => ({ file: name, line: 0, column: 0, path });
  const load = (name: string): Located => locatedAt<Json>(files[name]!, inFile(name));
  return {
    file: file === undefined ? undefined : load(file),
    dropIns: dropIns?.map(load),
    flags: flags.map(({ name, text, file: source = COMMAND_LINE }) => ({
      name,
      text,
      at: inFile(source, `--${name}`),
    })),
  };
}
