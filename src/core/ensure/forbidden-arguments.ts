// The kernel arguments that no profile may give.
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { parseArgument } from '../values/kernel-arguments.ts';
import { show } from '../values/wording.ts';
import type { WrittenArgument } from './argument-effects.ts';

export type Forbidden = 'root' | 'init' | 'guard';

/** Each matches a whole argument, with underscores in its name and with or without "rd." before it. */
const PATTERNS: Record<Forbidden, readonly string[]> = {
  root: [
    'root(fstype|flags|hash)?|(nfs|net|cifs|iscsi_|overlay)root|boot|BOOT_IMAGE|ostree|resume|loop|fstab',
    '(mount\\.)?usr(fstype|flags|hash)?|systemd\\.(volatile|verity\\w*)|(no)?initrd|initrdmem',
    '(live|luks|lvm|md|dm)(\\.[\\w.]+)?|crypt(opts|device)|dm_mod\\.create',
  ],
  init: [
    '(rd)?init|systemd\\.(unit|run\\w*|break|confirm_spawn)|break',
    // Run levels, and systemd's short names for its targets. "-b" has become "_b".
    '[0-6sS]|_[bs]|single|rescue|emergency(?!=)',
  ],
  guard: [
    'panic|sysctl[./]kernel[./]panic|nodetailor[\\w.]*|shell|emergency|timeout',
    'systemd\\.(watchdog|crash)_\\w+|(softdog|watchdog)\\.\\w+|nomodule',
    '[\\w.]*blacklist=(.*,)?softdog(_init)?(,.*)?|systemd\\.[\\w.]+=.*nodetailor.*',
  ],
};

const RULES = Object.entries(PATTERNS).map(
  ([kind, patterns]) => [kind as Forbidden, new RegExp(`^(rd\\.)?(${patterns.join('|')})(=.*)?$`)] as const,
);

const REASONS: Record<Forbidden, [does: string, fix: string]> = {
  root: ['chooses the root file system, or the system that boots', 'Remove it. That belongs in the image.'],
  init: ['chooses the init, or what it starts', 'Remove it. To run something at boot, add it to units.'],
  guard: ['changes the guards by which nodetailor falls back from a bad boot', 'Remove it.'],
};

export function forbiddenAs(word: string): Forbidden | undefined {
  const { name, value } = parseArgument(word);
  const text = value === undefined ? name : `${name}=${value}`;
  return RULES.find(([, pattern]) => pattern.test(text))?.[0];
}

export function forbiddenArgument({ word, origin }: WrittenArgument): Diagnostic | undefined {
  const kind = forbiddenAs(word);
  if (kind === undefined) return undefined;
  const [does, fix] = REASONS[kind];
  return diagnose('forbidden-kernel-argument', origin, `The kernel argument ${show(word)} ${does}.`, fix);
}
