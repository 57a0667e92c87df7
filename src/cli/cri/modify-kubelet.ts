// `cri modify-kubelet`: builds the DaemonSet that changes the kubelet's flags.
import { writeYaml } from '../../core/formats/yaml-write.ts';
import { checkLiveFlags } from '../../core/change/kubelet/live-flags.ts';
import { LEAST_MARGIN_MS } from '../../core/profile/rollout-defaults.ts';
import { hasErrors } from '../../core/values/diagnostic.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { updaterManifests } from '../../cluster/updater/manifests.ts';
import { FLAGS_LABEL } from '../../cluster/updater/request.ts';
import { builtProgram, builtText } from '../common/built.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';

interface Options {
  custom_kubelet_config?: string;
  revert?: boolean;
  nodeSelector?: Labels;
  image: string;
  kubeletVersion?: string;
  maxUnavailable: number;
  stableFor: number;
  verifyTimeout: number;
}

const DEFAULT_SELECTOR = { 'cri-resource-consume': 'true' };

export function run(options: Options): ExitCode {
  const { custom_kubelet_config: given, revert, nodeSelector = DEFAULT_SELECTOR, image, maxUnavailable } = options;
  const { stableFor: stableForMs, verifyTimeout: verifyTimeoutMs } = options;
  const flags = revert ? undefined : (given ?? '');
  if (flags?.trimStart().startsWith('--') === false) {
    throw new Failure(`give the kubelet's flags in one string, such as ${FLAGS_LABEL} "--max-pods=60"`, EXIT.usage);
  }
  if (Object.keys(nodeSelector).length === 0) throw new Failure('--node-selector needs at least one label', EXIT.usage);
  if (verifyTimeoutMs < stableForMs + LEAST_MARGIN_MS) {
    throw new Failure('--verify-timeout must be at least 10s longer than --stable-for', EXIT.usage);
  }

  if (flags !== undefined) {
    const diagnostics = checkLiveFlags(FLAGS_LABEL, flags, options.kubeletVersion);
    printDiagnostics(diagnostics, { lineOf: (_file, line) => flags.split('\n')[line - 1] }, process.stderr);
    if (hasErrors(diagnostics)) throw new Failure(`nothing was printed: ${countDiagnostics(diagnostics)}`);
  }

  const code = { program: builtProgram('updater'), watchdogText: builtText('watchdog') };
  const request = { flags, maxUnavailable, stableForMs, verifyTimeoutMs };
  process.stdout.write(
    updaterManifests({ request, nodeSelector, image, ...code })
      .map(writeYaml)
      .join('---\n'),
  );
  return EXIT.ok;
}
