// Works out which machine to assume, from the user's options and the profiles.
import { locatedAt, overlay, withValue, type Located } from '../formats/located.ts';
import { firstLineOf, readSource, type InputFile } from '../formats/source.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { releaseOf } from '../kubelet/release.ts';
import { looksLikeLscpu, readLscpu } from '../platforms/node-files/lscpu.ts';
import { readMachineBlock, toMachine } from '../profile/machine.ts';
import type { MachineSpec } from '../profile/schema.ts';
import { diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';
import type { JsonObject } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { formatVersion, parseVersion } from '../values/version.ts';
import { show } from '../values/wording.ts';

/** What to assume about the machine, in place of a profile's `machine` block. */
export interface MachineOptions {
  /** Such as `1.34`. It wins over `machine`. */
  kubeletVersion?: string | undefined;
  /** A file with a `machine` block. */
  machine?: InputFile | undefined;
}

/** The facts that the user has given apart from any profile. */
export type Assumptions = Located<MachineSpec>;

export function readAssumptions(options: MachineOptions, diagnostics: Diagnostic[]): Assumptions {
  const at = startOf('--kubelet-version');
  const block = (options.machine && readMachineFile(options.machine, diagnostics)) ?? locatedAt({}, at);
  const { kubeletVersion } = options;
  if (kubeletVersion === undefined) return block;
  if (parseVersion(kubeletVersion) !== undefined) return overlayMachines(block, locatedAt({ kubeletVersion }, at));
  diagnostics.push(
    diagnose(
      'invalid-value',
      at,
      `${show(kubeletVersion)} is not a Kubernetes version.`,
      'Write a version such as 1.34.',
    ),
  );
  return block;
}

function readMachineFile(file: InputFile, diagnostics: Diagnostic[]): Assumptions | undefined {
  const source = readSource(file, diagnostics);
  if (!source) return undefined;
  if (looksLikeLscpu(firstLineOf(source) ?? '')) return readLscpu(source, diagnostics);
  const documents = readYaml(source);
  diagnostics.push(...documents.flatMap((document) => document.diagnostics));
  const content = documents.find((document) => document.content?.value !== null)?.content;
  if (content) return readMachineBlock(content, diagnostics);
  if (documents.every((document) => document.content)) {
    diagnostics.push(
      diagnose(
        'unrecognised-input',
        startOf(file.file),
        'The file is empty.',
        'Give a machine block, such as cpus: 8.',
      ),
    );
  }
  return undefined;
}

export function overlayMachines(base: Assumptions, over: Assumptions): Assumptions {
  return overlay(withValue(base, base.value as JsonObject), withValue(over, over.value as JsonObject));
}

export function assumeMachine(block: Assumptions, diagnostics: Diagnostic[]): Machine {
  const machine = toMachine(block, diagnostics);
  const { version, known } = releaseOf(machine.kubeletVersion);
  if (version !== known) {
    const message = `Kubelet ${formatVersion(version)} is outside the known range, and is checked as ${formatVersion(known)}.`;
    const fix =
      version > known
        ? 'Update nodetailor, and try the result on one node first.'
        : 'Try the result on one node first.';
    diagnostics.push(diagnose('unsupported-version', block.at(['kubeletVersion']), message, fix));
  }
  return machine;
}
