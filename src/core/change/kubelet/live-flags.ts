// Checks the flags of a live change offline, before any node is asked.
import { evaluate } from '../../check/check-profile.ts';
import { defaultSetup } from '../../check/setup.ts';
import { layerConfig } from '../../kubelet/layers.ts';
import type { KubeletSettings } from '../../kubelet/override.ts';
import { DEFAULT_VERSION, releaseOf } from '../../kubelet/release.ts';
import { formatTaint, type Taint } from '../../k8s/taint.ts';
import { profileFromFlags } from '../../platforms/from-flags.ts';
import { diagnose, startOf, tidy, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { parseVersion } from '../../values/version.ts';
import { kubeletChanges } from './kubelet-changes.ts';

/** What can be said of flags for running nodes before any node has seen them. They are judged over the defaults. */
export function checkLiveFlags(label: string, text: string, version: string | undefined): Diagnostic[] {
  const kubeletVersion = parseVersion(version ?? '') ?? DEFAULT_VERSION;
  const release = releaseOf(kubeletVersion);
  const diagnostics: Diagnostic[] = [];
  const profile = profileFromFlags(label, text, release, diagnostics);
  const base = defaultSetup(startOf(label));
  const outcome = evaluate([profile], { kubeletVersion, runtime: 'containerd' }, base);

  const changes = kubeletChanges(layerConfig(base, release), outcome.effective, release);
  const costly = changes
    .filter(({ cost }) => cost !== 'restart')
    .map(({ name, reason, at }) => {
      const message = `A node that has another value for ${name} will refuse this: ${reason}.`;
      return diagnose('needs-attention', at, message, 'Give it to new nodes instead, with nodetailor render.');
    });
  return tidy([...diagnostics, ...outcome.diagnostics, ...costly, ...tooLateToRegister(outcome.config.kubelet)]);
}

/** These would restart every kubelet, and change no Node. */
function tooLateToRegister({ config, flags }: KubeletSettings): Diagnostic[] {
  const refuse = (flag: string, at: Position, verb: string, words: string[]): Diagnostic => {
    const message = `--${flag} counts only as a node registers, so no running node would show it.`;
    const command = ['kubectl', verb, 'nodes', 'NODE', ...words].join(' ');
    return diagnose('needs-new-node', at, message, `Leave it out, and run: ${command}`);
  };
  const { 'node-labels': labels, 'register-with-taints': taintsFlag } = flags.value;
  const taints = (config.value.registerWithTaints as Taint[] | undefined)?.map(formatTaint) ?? taintsFlag?.split(',');
  const taintsAt = taintsFlag === undefined ? config.at(['registerWithTaints']) : flags.at(['register-with-taints']);
  return [
    ...(labels === undefined ? [] : [refuse('node-labels', flags.at(['node-labels']), 'label', labels.split(','))]),
    ...(taints === undefined ? [] : [refuse('register-with-taints', taintsAt, 'taint', taints)]),
  ];
}
