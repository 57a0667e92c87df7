// The `bottlerocket` target: TOML for user data, or for `apiclient apply`.
import { PLATFORM } from '../../platforms/bottlerocket/bottlerocket-tables.ts';
import { bottlerocketLayers, poolOfSettings } from '../../platforms/bottlerocket/bottlerocket.ts';
import { newParts } from '../../platforms/eks/eks-nodes.ts';
import { locatedAt } from '../../formats/located.ts';
import { hasSecretValue } from '../../profile/references.ts';
import { startOf } from '../../values/diagnostic.ts';
import { MANAGED } from '../../values/target-traits.ts';
import { bottlerocketSettings, bottlerocketToml } from './bottlerocket-settings.ts';
import { SETTINGS } from '../claims.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';
import { sizeWarning } from '../user-data/user-data-size.ts';

export const BOTTLEROCKET: RenderTarget = {
  platform: PLATFORM,
  traits: MANAGED,
  output: 'document',
  claims: SETTINGS,
  fixFor: (part) =>
    part === 'files' || part === 'units' ? 'Do it from a bootstrap container or a DaemonSet' : undefined,
  kubeletBase: () => bottlerocketLayers({ config: locatedAt({}, startOf(PLATFORM)), labels: [], taints: [] }),
  about: {
    writes: 'Settings as TOML',
    handOver: 'apiclient apply < workers.toml',
  },
  write,
};

function write(request: TargetRequest): TargetOutput {
  const { name, spec } = request.profile;
  const { settings, gaps, notes, diagnostics } = bottlerocketSettings(request);
  const content = bottlerocketToml(settings.value);
  const hasSecret = hasSecretValue(spec.value);
  const read = poolOfSettings(settings, newParts(diagnostics));
  return {
    files: [{ path: `${name}.toml`, mode: hasSecret ? 0o600 : 0o644, content }],
    gaps,
    notes,
    diagnostics: [...diagnostics, ...sizeWarning(content, spec.at([]))],
    pools: read.kind === 'pool' ? [read.pool] : [],
  };
}
