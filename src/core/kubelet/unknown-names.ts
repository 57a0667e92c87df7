// Explains a name that this kubelet version does not know, or that a later one drops.
import type { Code } from '../values/codes.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import { formatVersion } from '../values/version.ts';
import { closest } from '../values/wording.ts';
import { lifetimeOf, type Release } from './release.ts';

const NO_DOCKERSHIM = 'Remove it: it belonged to the built-in Docker support, which went in 1.24.';
const NO_KLOG_FILES = 'Remove it: since 1.26 the kubelet logs to standard error only.';
const EXTERNAL_CLOUD = 'Remove it, and give the cloud configuration to an external cloud controller manager.';

/** What to do about names that have gone, including some that went before the generated facts begin. */
const REPLACEMENTS: Readonly<Record<string, string>> = {
  '--pod-infra-container-image':
    "Remove it, and set the runtime's sandbox image instead (containerd: sandbox_image, or pinned_images.sandbox from 2.0; CRI-O: pause_image).",
  '--cloud-config': EXTERNAL_CLOUD,
  '--azure-container-registry-config': 'Remove it, and use --image-credential-provider-config.',
  '--register-schedulable': 'Remove it, and use registerWithTaints to keep pods off a new node.',
  '--container-runtime': 'Remove it: it went in 1.27, and containerRuntimeEndpoint alone names the runtime.',
  '--network-plugin': NO_DOCKERSHIM,
  '--cni-bin-dir': NO_DOCKERSHIM,
  '--cni-conf-dir': NO_DOCKERSHIM,
  '--image-pull-progress-deadline': NO_DOCKERSHIM,
  '--dynamic-config-dir': 'Remove it: dynamic kubelet configuration went in 1.24.',
  '--logtostderr': NO_KLOG_FILES,
  '--log-dir': NO_KLOG_FILES,
  '--log-file': NO_KLOG_FILES,
  SeccompDefault: 'Remove the gate, which went in 1.29, and set the field seccompDefault: true.',
};

export function replacementFor(name: string): string | undefined {
  return own(REPLACEMENTS, name);
}

const KINDS = {
  fields: { code: 'unknown-field', noun: 'field', prefix: '' },
  flags: { code: 'unknown-flag', noun: 'flag', prefix: '--' },
  gates: { code: 'unknown-gate', noun: 'feature gate', prefix: '' },
} satisfies Record<string, { code: Code; noun: string; prefix: string }>;

interface UnknownName {
  table: keyof typeof KINDS;
  name: string;
  at: Position;
  /** The names to suggest from, if not the release's whole table. */
  candidates?: string[];
  /** What the kubelet does about it, given the name that was probably meant. */
  consequence?: (meant: string | undefined) => string;
  /** Advice for when the name is neither a known nor a mistyped one. */
  fallbackFix?: string | undefined;
}

/** Explains a name that this release lacks: too new, removed, or mistyped. */
export function unknownName(unknown: UnknownName, release: Release): Diagnostic {
  const { table, name, at } = unknown;
  const { code, noun, prefix } = KINDS[table];
  const subject = prefix + name;
  const lifetime = unknown.candidates ? undefined : lifetimeOf(table, name);
  const isRemoved = lifetime?.removed !== undefined && lifetime.removed <= release.known;

  let message = `Kubelet ${formatVersion(release.known)} has no ${noun} ${subject}.`;
  let fix = replacementFor(subject);
  let meant: string | undefined;
  if (isRemoved) {
    message = `The ${noun} ${subject} was removed in ${formatVersion(lifetime.removed!)}.`;
  } else if (lifetime) {
    fix = `It exists from ${formatVersion(lifetime.added)}. Remove it, or check against that version.`;
  } else if (fix === undefined) {
    meant = closest(name, unknown.candidates ?? Object.keys(release[table]));
    fix = unknown.fallbackFix ?? (meant === undefined ? undefined : `Did you mean ${prefix}${meant}?`);
  }
  if (unknown.consequence) message += ` ${unknown.consequence(meant)}`;

  const diagnostic = diagnose(code, at, message, fix ?? 'Remove it.');
  return release.version === release.known || isRemoved ? diagnostic : asWarning(diagnostic);
}

/** Warns about a flag that a later kubelet has removed. */
export function laterRemoval(flag: string, at: Position): Diagnostic | undefined {
  const removed = lifetimeOf('flags', flag)?.removed;
  if (removed === undefined) return undefined;
  const message = `--${flag} is deprecated: kubelet ${formatVersion(removed)} and later do not start with it.`;
  return diagnose('deprecated-flag', at, message, replacementFor(`--${flag}`) ?? 'Remove it before you upgrade.');
}
