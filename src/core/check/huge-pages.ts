// Checks the huge pages of `hugepages` and of kernel arguments, and the memory that they leave.
import {
  defaultPageSize,
  memoryLimitOf,
  pagesInArguments,
  pageSizeNamed,
  parsePageCounts,
  writtenArguments,
} from '../ensure/argument-effects.ts';
import { bootedMachine } from '../ensure/booted-machine.ts';
import { askedArguments, wantedPages } from '../ensure/huge-pages.ts';
import type { NodeConfig, Sourced } from '../ensure/node-config.ts';
import { PAGE_KILOBYTES, type Page } from '../ensure/tuning/plan.ts';
import { hugePageBytes, PAGE_SIZES } from '../ensure/tuning/rules.ts';
import type { Located } from '../formats/located.ts';
import type { EffectiveConfig } from '../kubelet/layers.ts';
import { reservedMemory, sum } from '../kubelet/reservations.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { parseArgument } from '../values/kernel-arguments.ts';
import type { Machine } from '../values/machine.ts';
import { normaliseSysctl } from '../values/names.ts';
import { formatMebibytes, ONE, type Nanos } from '../values/quantity.ts';
import { listOf, plural, show } from '../values/wording.ts';

type Spec = Located<ProfileSpec>;
type AskedPage = Page & Sourced;

/** What the system and the node's own pods need, where nothing is reserved for them. */
const LEAST_MEMORY = 512n * 1024n * 1024n * ONE;
const LEAST_PERCENT = 2n;

export function* checkHugePages(
  spec: Spec,
  config: NodeConfig,
  machine: Machine,
  effective: EffectiveConfig,
): Iterable<Diagnostic> {
  const own = writtenArguments(spec).filter(({ isOfTuning }) => !isOfTuning);
  const ofField = config.hugePages ?? [];
  if (own.length === 0 && !spec.value.hugepages) return;

  const words = askedArguments(config);
  const firstOwn = words.length - own.length;
  const inArguments = pagesInArguments(words);
  const ofTuning = [...inArguments.filter(({ index }) => index < firstOwn), ...(config.tuning?.pages ?? [])];
  const ofArguments = inArguments.flatMap(({ index, ...page }) => {
    const origin = own[index - firstOwn]?.origin;
    return origin ? [{ ...page, origin }] : [];
  });
  const asked = [...ofArguments, ...ofField];

  for (const [index, { size }] of (spec.value.hugepages ?? []).entries()) {
    yield* unknownSize(size, size, spec.at(['hugepages', index, 'size']), spec, machine);
  }
  for (const { word, origin } of own) yield* malformedArgument(word, origin, spec, machine);
  yield* absentNodes(asked, machine);
  yield* repeats(ofArguments, 'Give one count for each size, after its hugepagesz=: the kernel ignores a second.');
  yield* repeats(ofField, 'Add the counts up in one entry.');
  yield* askedTwice(asked, ofTuning, 'tuning');
  yield* askedTwice(ofField, ofArguments, 'kernelArguments');
  const sysctl = config.sysctls.find(({ name }) => normaliseSysctl(name) === 'vm.nr_hugepages');
  if (sysctl) {
    const count = Number(sysctl.value);
    yield* askedTwice(asked, [{ size: defaultPageSize(words), count }], 'the sysctl vm.nr_hugepages');
  }

  const largest = asked.toSorted((a, b) => Number(hugePageBytes([b]) - hugePageBytes([a])))[0];
  const cause = own.find(({ word }) => memoryLimitOf(word) !== undefined) ?? largest;
  if (cause) yield* tooLittleMemory(cause.origin, config, machine, effective);
  yield* fullNodes(asked, wantedPages(config), machine);
}

/** `size` is our name for what the profile spells as `text`. */
function* unknownSize(
  size: string | undefined,
  text: string,
  at: Position,
  spec: Spec,
  { arch }: Machine,
): Iterable<Diagnostic> {
  const kernelPageSize = spec.value.tuning?.kernelPageSize;
  const onArm = kernelPageSize ? PAGE_SIZES[`arm64 with ${kernelPageSize} pages`] : Object.keys(PAGE_KILOBYTES);
  const kind = arch ?? (kernelPageSize === '64k' ? 'arm64' : 'amd64');
  const sizes = kind === 'arm64' ? onArm : PAGE_SIZES.amd64;
  if (sizes.includes(size ?? '')) return;
  const [message, fix] = [`${show(text)} is not a huge page size on ${kind}.`, `Use ${listOf(sizes, 'or')}`];
  // With no architecture given, the size may be right for another one.
  yield arch === undefined && onArm.includes(size ?? '')
    ? diagnose('needs-attention', at, message, `${fix}, or give machine.arch.`)
    : diagnose('invalid-value', at, message, `${fix}.`);
}

function* malformedArgument(word: string, at: Position, spec: Spec, machine: Machine): Iterable<Diagnostic> {
  const { name, value = '' } = parseArgument(word);
  if (name === 'hugepagesz' || name === 'default_hugepagesz') {
    yield* unknownSize(pageSizeNamed(value), value, at, spec, machine);
  } else if (name === 'hugepages' && !parsePageCounts(value)) {
    const fix = 'Write a count such as hugepages=512, or counts for NUMA nodes such as hugepages=0:256,1:256.';
    yield diagnose('invalid-value', at, `${show(word)} gives no count of pages.`, fix);
  }
}

function* absentNodes(pages: readonly AskedPage[], { numa }: Machine): Iterable<Diagnostic> {
  for (const { node, origin } of pages) {
    if (node === undefined || !numa || node < numa.length) continue;
    const message = `Pages are asked for on NUMA node ${node}, but the machine has ${plural(numa.length, 'node')}.`;
    yield diagnose('not-on-machine', origin, message, 'NUMA nodes count from 0.');
  }
}

function* repeats(pages: readonly AskedPage[], fix: string): Iterable<Diagnostic> {
  const seen = new Set<string>();
  for (const { size, node, origin } of pages) {
    const identity = `${size} pages${node === undefined ? '' : ` on node ${node}`}`;
    if (seen.has(identity)) yield diagnose('duplicate-entry', origin, `There is already a count for ${identity}.`, fix);
    seen.add(identity);
  }
}

/** Two sources for one size would undo each other at each boot, unless they agree. */
function* askedTwice(pages: readonly AskedPage[], others: readonly Page[], source: string): Iterable<Diagnostic> {
  for (const { size, count, node, origin } of pages) {
    const rivals = others.filter((other) => other.size === size);
    if (rivals.every((other) => other.count === count && other.node === node)) continue;
    const message = `Pages of ${size} are asked for here, and with another count in ${source}.`;
    yield diagnose('conflicting-settings', origin, message, 'Ask for each size in one place.');
  }
}

function* tooLittleMemory(
  at: Position,
  config: NodeConfig,
  machine: Machine,
  effective: EffectiveConfig,
): Iterable<Diagnostic> {
  const { memory, hugePages = 0n } = bootedMachine(config, machine);
  if (memory === undefined) return;
  const reserved = sum(reservedMemory(effective.config, memory) ?? []);
  const share = (memory * LEAST_PERCENT) / 100n;
  const wanted = share > LEAST_MEMORY ? share : LEAST_MEMORY;
  // A small machine may still give half of what it has.
  const half = machine.memory === undefined ? wanted : (machine.memory - reserved) / 2n;
  const least = reserved + (half < wanted ? half : wanted);
  if (memory - hugePages >= least) return;

  const needs = `at least ${mebibytes(least)}, of which the kubelet reserves ${mebibytes(reserved)}`;
  const message =
    hugePages > 0n
      ? `The huge pages take ${mebibytes(hugePages)} of ${mebibytes(memory)}. The node needs other memory: ${needs}.`
      : `mem= leaves ${mebibytes(memory)} of memory. The node needs ${needs}.`;
  const fix = hugePages > 0n ? 'Ask for fewer, and leave memory for the system and other pods.' : 'Raise it.';
  yield diagnose('reservation-exceeds-capacity', at, message, fix);
}

function mebibytes(amount: Nanos): string {
  const mebibyte = 1024n * 1024n * ONE;
  return formatMebibytes((amount / mebibyte) * mebibyte);
}

function* fullNodes(
  asked: readonly AskedPage[],
  all: readonly Page[],
  { memory, numa = [] }: Machine,
): Iterable<Diagnostic> {
  if (memory === undefined || numa.length < 2) return;
  for (const node of numa.keys()) {
    const first = asked.find((page) => page.node === node);
    const onNode = hugePageBytes(all.filter((page) => page.node === node));
    if (!first || onNode * BigInt(numa.length) < memory) continue;
    const message = `The huge pages on NUMA node ${node} take ${mebibytes(onNode)}, which is all of it if the memory is spread evenly.`;
    yield diagnose('needs-attention', first.origin, message, "Check that node's memory with numactl --hardware.");
  }
}
