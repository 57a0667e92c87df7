import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkLiveFlags } from '../core/plan/live-flags.ts';
import { writeYaml } from '../core/formats/yaml-write.ts';
import { hasErrors } from '../core/values/diagnostic.ts';
import type { Labels } from '../core/values/selector.ts';
import { FLAGS_LABEL } from '../rollout/request.ts';
import { updaterManifests } from '../rollout/updater-manifests.ts';
import { EXIT, Failure, type ExitCode } from './exit.ts';
import { countDiagnostics, printDiagnostics } from './print-diagnostics.ts';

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
/** For the restart itself, and the checks at the end. */
const LEAST_MARGIN_MS = 10_000;

export function run(options: Options): ExitCode {
  const { custom_kubelet_config: given, revert, nodeSelector = DEFAULT_SELECTOR, image, maxUnavailable } = options;
  const { stableFor: stableForMs, verifyTimeout: verifyTimeoutMs } = options;
  const flags = revert ? undefined : (given ?? '');
  if (flags?.trimStart().startsWith('--') === false) {
    throw new Failure(`give the kubelet's flags in one string, such as ${FLAGS_LABEL} "--max-pods=60"`, EXIT.usage);
  }
  if (Object.keys(nodeSelector).length === 0) throw new Failure('--node-selector needs at least one label', EXIT.usage);
  if (!/^\S+$/.test(image)) throw new Failure('--image needs the name of an image', EXIT.usage);
  if (verifyTimeoutMs < stableForMs + LEAST_MARGIN_MS) {
    throw new Failure('--verify-timeout must be at least 10s longer than --stable-for', EXIT.usage);
  }

  if (flags !== undefined) {
    const diagnostics = checkLiveFlags(FLAGS_LABEL, flags, options.kubeletVersion);
    printDiagnostics(diagnostics, { lineOf: (_file, line) => flags.split('\n')[line - 1] }, process.stderr);
    if (hasErrors(diagnostics)) throw new Failure(`nothing was printed: ${countDiagnostics(diagnostics)}`);
  }

  const built = (file: string): Buffer => readFileSync(join(__dirname, file));
  const code = {
    loader: built('loader.cjs').toString(),
    keeper: built('keeper.cjs').toString(),
    packed: built('updater.br'),
  };
  const request = { flags, maxUnavailable, stableForMs, verifyTimeoutMs };
  process.stdout.write(updaterManifests({ request, nodeSelector, image, code }).map(writeYaml).join('---\n'));
  return EXIT.ok;
}
