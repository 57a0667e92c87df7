// `nodetailor audit PATH...`: audits the nodes that files describe, with no cluster.
import { nodesOfFiles } from '../../core/audit/from-files.ts';
import { formatSelector, type Labels } from '../../core/k8s/selector.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags } from '../common/options.ts';
import { printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { printable, say } from '../common/terminal.ts';
import { report, type ReportOptions } from './report.ts';

export interface FileOptions extends ReportOptions, MachineFlags {
  flags?: string;
  nodeLabels?: Labels;
}

export function auditFiles(paths: readonly string[], options: FileOptions): ExitCode {
  const { flags, nodeLabels, output } = options;
  const reader = new Reader();
  const sources = reader.readToCheck(paths, true);
  reader.remember('--flags', flags);
  const { nodes, diagnostics, skipped } = nodesOfFiles(sources, {
    flags,
    nodeLabels,
    ...reader.machineOptions(options),
  });
  const withoutFlags = nodes.filter(({ kubelet }) => !('unseen' in kubelet) && kubelet.flagsUnseen !== undefined);
  if (output !== 'json') {
    printDiagnostics(diagnostics, reader, process.stderr);
    for (const { file, reason } of skipped) say(printable(`Not read in ${file}: ${reason}.`));
    if (withoutFlags.length > 0) {
      say("The kubelet's whole command line was not given. A flag in it would beat these files.");
    }
  }
  // The fixes were judged safe for these nodes alone, so the profile must reach no others.
  const selectors = new Set(nodes.map(({ selector }) => selector && formatSelector(selector)));
  if (output === 'profile' && selectors.size > 1) {
    throw new Failure('the profiles select different nodes: choose which to fix with --node-labels', EXIT.usage);
  }
  const nodeSelector = nodeLabels ? { matchLabels: nodeLabels } : nodes[0]?.selector;
  return report(
    nodes,
    { ...options, nodeSelector },
    { diagnostics, skipped, withoutFlags: withoutFlags.map(({ name }) => name) },
  );
}
