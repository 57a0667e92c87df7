import { checkInputs } from '../../core/check/check.ts';
import { convert } from '../../core/check/convert.ts';
import { EXAMPLE_SIZE, formatProfile, starterSpec, withReservation } from '../../core/profile/new-profile.ts';
import type { ReserveFormula } from '../../core/profile/reserve.ts';
import type { MachineSpec } from '../../core/profile/schema.ts';
import { errorsIn, hasErrors } from '../../core/values/diagnostic.ts';
import { isDnsSubdomain } from '../../core/values/names.ts';
import { parseQuantity } from '../../core/values/quantity.ts';
import { show } from '../../core/values/wording.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags } from '../common/options.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { say } from '../common/terminal.ts';

interface Options extends MachineFlags {
  from?: string[];
  reserve?: ReserveFormula;
  cpus?: string;
  memory?: string;
}

const RESULT = '<new profile>';

export function run(givenName: string | undefined, options: Options): ExitCode {
  if (givenName !== undefined && !isDnsSubdomain(givenName)) {
    throw new Failure(
      `${show(givenName)} is not a valid name: use lower-case letters, digits, "-" and "."`,
      EXIT.usage,
    );
  }
  const size = sizeOf(options);

  const reader = new Reader();
  const conversion = convert(reader.readAll(options.from ?? []), reader.machineOptions(options));
  printDiagnostics(conversion.diagnostics, reader, process.stderr);
  if (hasErrors(conversion.diagnostics)) {
    throw new Failure(`nothing was converted: ${countDiagnostics(conversion.diagnostics)}`);
  }

  const name = givenName ?? conversion.name ?? 'workers';
  const machine = { ...conversion.spec.machine, ...size };
  let spec = options.from ? { ...conversion.spec, machine } : starterSpec(name, { machine });
  if (options.reserve) {
    spec = withReservation(spec, options.reserve);
    if (machine.cpus === undefined || machine.memory === undefined) {
      const assumed = { ...EXAMPLE_SIZE, ...machine };
      say(
        `The reservation is for ${assumed.cpus} CPUs and ${assumed.memory}. Give --cpus and --memory for your machine.`,
      );
    }
  }
  const text = formatProfile(name, spec, { hints: !options.from });
  process.stdout.write(text);

  // A value that the kubelet ignored in the old files is still in the new profile, where it is an error.
  const errors = errorsIn(checkInputs([{ file: RESULT, content: text }], {}).diagnostics);
  reader.remember(RESULT, text);
  printDiagnostics(errors, reader, process.stderr);
  return errors.length > 0 ? EXIT.failed : EXIT.ok;
}

function sizeOf({ cpus, memory }: Options): MachineSpec {
  if (cpus !== undefined && !/^[1-9]\d{0,3}$/.test(cpus)) {
    throw new Failure('--cpus takes a whole number, such as 8', EXIT.usage);
  }
  if (memory !== undefined && !((parseQuantity(memory) ?? 0n) > 0n)) {
    throw new Failure('--memory takes a quantity, such as 32Gi', EXIT.usage);
  }
  return { ...(cpus !== undefined && { cpus: Number(cpus) }), ...(memory !== undefined && { memory }) };
}
