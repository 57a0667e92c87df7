// Checks a profile's kernel arguments, by themselves and against the machine's CPUs.
import { cpuLossOf, writtenArguments, type WrittenArgument } from '../ensure/argument-effects.ts';
import { reservedCpusIn } from '../ensure/booted-machine.ts';
import type { NodeConfig } from '../ensure/node-config.ts';
import type { Located } from '../formats/located.ts';
import type { EffectiveConfig } from '../kubelet/layers.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { formatCpuSet } from '../values/cpu-set.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { forbiddenAs, type Forbidden } from '../values/forbidden-arguments.ts';
import { isSafeArgumentText, LONGEST_ARGUMENTS } from '../values/kernel-arguments.ts';
import { traitsOf, type Machine } from '../values/machine.ts';
import { show } from '../values/wording.ts';

type Spec = Located<ProfileSpec>;

const REASONS: Record<Forbidden, [does: string, fix: string]> = {
  root: ['chooses the root file system, or the system that boots', 'Remove it. That belongs in the image.'],
  init: ['chooses the init, or what it starts', 'Remove it. To run something at boot, add it to units.'],
  guard: ['changes the guards by which nodetailor falls back from a bad boot', 'Remove it.'],
};

/** A tuning has always been allowed these, and they neither change the root nor keep a panic from rebooting. */
const HARMLESS_IN_TUNING = /^panic=-?[1-9]\d*$|^rootflags=(?!.*subvol)/;

export function* checkKernelArguments(
  spec: Spec,
  config: NodeConfig,
  machine: Machine,
  effective: EffectiveConfig,
): Iterable<Diagnostic> {
  const written = writtenArguments(spec);
  yield* unsafeEntries(spec);
  yield* written.flatMap((argument) => (argument.isOfTuning ? [] : (forbiddenArgument(argument) ?? [])));
  for (const argument of written) yield* neededCpus(argument, config, machine, effective);

  const { length } = config.kernelArguments?.words.join(' ') ?? '';
  if (spec.value.kernelArguments?.length && length > LONGEST_ARGUMENTS) {
    const message = `The kernel arguments take ${length} bytes, and the kernel may cut more than ${LONGEST_ARGUMENTS} short.`;
    const fix = "Use ranges in CPU lists, and put modules' options in a file under /etc/modprobe.d.";
    yield diagnose('invalid-value', spec.at(['kernelArguments']), message, fix);
  }
}

/** Apart from the rest, so that a node that was booted with one of these can still be repaired. */
export function forbiddenInTuning(spec: Spec, machine: Machine): Diagnostic[] {
  return writtenArguments(spec).flatMap((argument) => {
    const { word, isOfTuning } = argument;
    // OpenShift reboots its nodes by itself, without our guards.
    const isUnguarded = traitsOf(machine).hasTuned && forbiddenAs(word) === 'guard';
    return !isOfTuning || isUnguarded || HARMLESS_IN_TUNING.test(word) ? [] : (forbiddenArgument(argument) ?? []);
  });
}

function forbiddenArgument({ word, origin }: WrittenArgument): Diagnostic | undefined {
  const kind = forbiddenAs(word);
  if (kind === undefined) return undefined;
  const [does, fix] = REASONS[kind];
  return diagnose('forbidden-kernel-argument', origin, `The kernel argument ${show(word)} ${does}.`, fix);
}

function* unsafeEntries(spec: Spec): Iterable<Diagnostic> {
  for (const [index, text] of (spec.value.kernelArguments ?? []).entries()) {
    const at = spec.at(['kernelArguments', index]);
    if (text.trim() === '') {
      yield diagnose('invalid-value', at, 'This kernel argument is empty.', 'Remove it.');
    } else if (!isSafeArgumentText(text)) {
      const fix =
        'Remove line breaks, quotes, "$", ";" and brackets, which the boot loader would run or expand, and a lone "--", after which the kernel hands the rest to init.';
      yield diagnose('invalid-value', at, `${show(text)} cannot be passed to the kernel safely.`, fix);
    }
  }
}

function* neededCpus(
  { word, origin, isOfTuning }: WrittenArgument,
  { tuning }: NodeConfig,
  machine: Machine,
  effective: EffectiveConfig,
): Iterable<Diagnostic> {
  const loss = cpuLossOf(word, machine);
  if (!loss) return;
  const takes = `${word} ${loss.isCertain ? 'takes' : 'may take'}`;
  const reserved = loss.cpus & reservedCpusIn(effective.config);
  if (reserved !== 0n) {
    const message = `${takes} the reserved CPU ${formatCpuSet(reserved)} offline, and the kubelet then exits.`;
    const fault = diagnose(
      'not-on-machine',
      origin,
      message,
      'Reserve only CPUs that stay online, or remove the argument.',
    );
    // Such a tuning may be at work already, on processors that keep their threads.
    yield isOfTuning && !loss.isCertain ? asWarning(fault) : fault;
  }
  const isolated = loss.cpus & (tuning?.isolated ?? 0n);
  if (isolated !== 0n && !isOfTuning) {
    const message = `${takes} the isolated CPU ${formatCpuSet(isolated)} offline.`;
    yield diagnose('not-on-machine', origin, message, 'Isolate only CPUs that stay online, or remove the argument.');
  }
}
