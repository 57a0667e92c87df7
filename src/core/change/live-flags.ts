// Checks the flags of a live change offline, before any node is asked.
import { evaluate } from '../check/check-profile.ts';
import { defaultSetup } from '../check/setup.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import { profileFromFlags } from '../platforms/from-flags.ts';
import { diagnose, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { parseVersion } from '../values/version.ts';
import { kubeletChanges } from './kubelet-changes.ts';
import { tooLateToRegister } from './restart-rules.ts';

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
  return tidy([...diagnostics, ...outcome.diagnostics, ...costly, ...tooLateToRegister({ changes })]);
}
