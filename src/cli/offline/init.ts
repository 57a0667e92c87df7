// The `init` command.
import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { AdoptedNode } from '../../core/check/adopt-rules.ts';
import { checkInputs } from '../../core/check/check.ts';
import { convert } from '../../core/check/convert.ts';
import { decodeText, LARGEST_FILE, type InputFile } from '../../core/formats/source.ts';
import { EXAMPLE_SIZE, formatProfile, starterSpec, withReservation } from '../../core/profile/new-profile.ts';
import type { ReserveFormula } from '../../core/profile/reserve.ts';
import type { MachineSpec, ProfileSpec } from '../../core/profile/schema.ts';
import { isPrivate } from '../../core/render/target.ts';
import { errorsIn, hasErrors } from '../../core/values/diagnostic.ts';
import { isDnsSubdomain } from '../../core/values/names.ts';
import { parseQuantity } from '../../core/values/quantity.ts';
import { holdsSecret } from '../../core/values/redact.ts';
import { show } from '../../core/values/wording.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags } from '../common/options.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { makeOutputPrivate } from '../common/standard-output.ts';
import { say } from '../common/terminal.ts';

export interface Options extends MachineFlags {
  from?: string[];
  fromNode?: string;
  pool?: string;
  allowMissing?: string[];
  reserve?: ReserveFormula;
  cpus?: string;
  memory?: string;
}

/** What was read of the node that --from-node names. */
export interface NodeSource {
  configz: InputFile;
  kubeletVersion: string;
  node: AdoptedNode;
}

const RESULT = '<new profile>';

export function run(name: string | undefined, options: Options): ExitCode {
  return printProfile(name, options);
}

export function printProfile(givenName: string | undefined, options: Options, source?: NodeSource): ExitCode {
  if (givenName !== undefined && !isDnsSubdomain(givenName)) {
    throw new Failure(
      `${show(givenName)} is not a valid name: use lower-case letters, digits, "-" and "."`,
      EXIT.usage,
    );
  }
  const size = sizeOf(options);

  const reader = new Reader();
  const converts = options.from !== undefined || source !== undefined;
  const conversion = convert(source ? [source.configz] : reader.readAll(options.from ?? []), {
    ...reader.machineOptions(options),
    ...(source && { kubeletVersion: source.kubeletVersion, node: source.node }),
    pool: options.pool,
    allowMissing: options.allowMissing,
    absolutePath: (file) => resolve(file),
    readNamed,
  });
  printDiagnostics(conversion.diagnostics, reader, process.stderr);
  if (hasErrors(conversion.diagnostics)) {
    throw new Failure(`nothing was converted: ${countDiagnostics(conversion.diagnostics)}`);
  }

  const name = givenName ?? conversion.name ?? 'workers';
  const machine = { ...conversion.spec.machine, ...size };
  let spec = converts ? { ...conversion.spec, machine } : starterSpec(name, { machine });
  if (options.reserve) {
    spec = withReservation(spec, options.reserve);
    if (machine.cpus === undefined || machine.memory === undefined) {
      const assumed = { ...EXAMPLE_SIZE, ...machine };
      say(
        `The reservation is for ${assumed.cpus} CPUs and ${assumed.memory}. Give --cpus and --memory for your machine.`,
      );
    }
  }
  const text = formatProfile(name, spec, { hints: !converts });
  if (source) say('The profile has no nodeSelector yet. Add one, since plan and apply need it.');
  if (holdsPrivateContent(spec)) makeOutputPrivate();
  process.stdout.write(text);

  // A value that the kubelet ignored in the old files is still in the new profile, where it is an error.
  const errors = errorsIn(checkInputs([{ file: RESULT, content: text }], {}).diagnostics);
  reader.remember(RESULT, text);
  printDiagnostics(errors, reader, process.stderr);
  return errors.length > 0 ? EXIT.failed : EXIT.ok;
}

/** A file that a hosts.toml names: where containerd would look, or else, for a copy of a node's folder, beside it. */
function readNamed(hostsFile: string, name: string): string | undefined {
  for (const path of [resolve(dirname(hostsFile), name), join(dirname(hostsFile), basename(name))]) {
    try {
      const stats = statSync(path);
      if (stats.isFile() && stats.size <= LARGEST_FILE) return decodeText(readFileSync(path));
    } catch {
      // The conversion says which file is missing.
    }
  }
  return undefined;
}

function holdsPrivateContent({ kubelet, registries = [], files = [] }: ProfileSpec): boolean {
  return (
    holdsSecret(kubelet?.config ?? {}) ||
    registries.some(({ mirrors = [] }) => mirrors.some(({ headers }) => headers)) ||
    files.some(({ mode = '644' }) => isPrivate({ mode: parseInt(mode.slice(-3), 8) }))
  );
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
