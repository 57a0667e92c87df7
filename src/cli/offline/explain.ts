// `nodetailor explain`: prints what a name means.
import { closestKey, explainKey } from '../../core/containerd/explain.ts';
import { closestName, explain, type Explanation } from '../../core/kubelet/explain.ts';
import { DEFAULT_VERSION } from '../../core/kubelet/release.ts';
import { parseVersion } from '../../core/values/version.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags, OutputOption } from '../common/options.ts';
import { painterFor, printable, printJson } from '../common/terminal.ts';

const KINDS = {
  field: 'kubelet field',
  flag: 'kubelet flag',
  gate: 'feature gate',
  code: 'diagnostic code',
  containerd: 'containerd key',
};
const WIDTH = 100;

export function run(name: string, options: MachineFlags & OutputOption): ExitCode {
  const ofKubelet = explain(name, parseVersion(options.kubeletVersion ?? '') ?? DEFAULT_VERSION);
  // Where both have a name, containerd's is `containerd.config.NAME`.
  const explanations = ofKubelet.length > 0 ? ofKubelet : explainKey(name);
  if (explanations.length === 0) {
    const meant = closestName(name) ?? closestKey(name);
    const hint = meant === undefined ? '' : ` Did you mean ${meant}?`;
    throw new Failure(
      `${printable(name)} is not a kubelet field, flag or feature gate, nor a containerd key or a diagnostic code.${hint}`,
    );
  }
  if (options.output === 'json') printJson({ explanations });
  else process.stdout.write(explanations.map(format).join('\n'));
  return EXIT.ok;
}

function format({ kind, name, description, facts }: Explanation): string {
  const paint = painterFor(process.stdout);
  const wrapped = description.replace(new RegExp(`(.{1,${WIDTH}})(?: |$)`, 'g'), '$1\n');
  const rows = Object.entries(facts).map(([label, text]) => `  ${paint('dim', label.padEnd(9))} ${text}\n`);
  return `${paint('bold', name)} (${KINDS[kind]})\n\n${wrapped}\n${rows.join('')}`;
}
