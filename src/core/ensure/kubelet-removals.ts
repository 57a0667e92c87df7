// Adds the flags and feature gates that a profile takes away from the image's kubelet, and checks their names.
import { within, withValue, type Located } from '../formats/located.ts';
import { FILE_FLAGS } from '../kubelet/flag-fields.ts';
import { FACTS } from '../kubelet/release.ts';
import { removesAnything, type Removals } from '../kubelet/removals.ts';
import { replacementFor } from '../kubelet/unknown-names.ts';
import { normaliseFlag } from '../profile/fold-flags.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import { closest } from '../values/wording.ts';
import { ensureItems, type Ensurer } from './node-config.ts';

/** Without these a kubelet starts and looks healthy, but has lost all its settings or its cluster. */
const VITAL_FLAGS = [...FILE_FLAGS, 'kubeconfig', 'bootstrap-kubeconfig'];

/** Without one of these, a kubelet may fall back to a default that lets anybody in. Each has its field. */
const GUARDING_FLAGS: Readonly<Record<string, string>> = {
  'anonymous-auth': 'authentication.anonymous.enabled',
  'authorization-mode': 'authorization.mode',
  'read-only-port': 'readOnlyPort',
  address: 'address',
};

const KINDS = {
  flags: { code: 'unknown-flag', noun: 'flag', prefix: '--' },
  gates: { code: 'unknown-gate', noun: 'feature gate', prefix: '' },
} as const;

export const ensureRemovals: Ensurer = (config, { spec }) => {
  const { removeFlags = [], removeFeatureGates = [] } = spec.value.kubelet ?? {};
  const lists = { removeFlags: removeFlags.map(normaliseFlag), removeFeatureGates };
  if (!removesAnything(lists)) return config;
  const removals: Located<Removals> = withValue(within(spec, ['kubelet']), lists);
  const diagnostics = [
    ...lists.removeFlags.flatMap((name, index) => flagFaults(name, removals.at(['removeFlags', index]))),
    ...removeFeatureGates.flatMap((name, index) =>
      neverKnown('gates', name, removals.at(['removeFeatureGates', index])),
    ),
  ];
  return ensureItems({ ...config, kubelet: { ...config.kubelet, removals } }, { diagnostics });
};

function flagFaults(name: string, at: Position): Diagnostic[] {
  const field = own(GUARDING_FLAGS, name);
  if (field !== undefined) {
    const risk = `A profile cannot remove --${name}: the kubelet's default could open its API to anybody.`;
    return [diagnose('invalid-flag', at, risk, `Set kubelet.config.${field} instead, which replaces the flag.`)];
  }
  if (!VITAL_FLAGS.includes(name)) return neverKnown('flags', name, at);
  const message = `A profile cannot remove --${name}: the node would lose its settings or its cluster.`;
  return [diagnose('invalid-flag', at, message, 'Take it off this list.')];
}

/** A name that this release lacks is no fault, since the profile has to stay valid after the upgrade. */
function neverKnown(table: keyof typeof KINDS, name: string, at: Position): Diagnostic[] {
  const { code, noun, prefix } = KINDS[table];
  if (Object.hasOwn(FACTS[table], name) || replacementFor(prefix + name) !== undefined) return [];
  const meant = closest(name, Object.keys(FACTS[table]));
  const message = `No known kubelet has the ${noun} ${prefix}${name}, so there may be nothing to remove.`;
  if (meant !== undefined) return [diagnose(code, at, message, `Did you mean ${meant}?`)];
  return [asWarning(diagnose(code, at, message, 'Check its spelling.'))];
}
