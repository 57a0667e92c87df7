// The kernel arguments that no profile may give.
import { normaliseArgument } from './kernel-arguments.ts';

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
    'systemd\\.(watchdog|crash)_\\w+|(softdog|watchdog)\\.\\w+|nomodule|sysctl[./]kernel[./]modules_disabled',
    '[\\w.]*blacklist=(.*,)?(softdog|watchdog)(_init)?(,.*)?|systemd\\.[\\w.]+=.*nodetailor.*',
  ],
};

const RULES = Object.entries(PATTERNS).map(
  ([kind, patterns]) => [kind as Forbidden, new RegExp(`^(rd\\.)?(${patterns.join('|')})(=.*)?$`)] as const,
);

export function forbiddenAs(word: string): Forbidden | undefined {
  const text = normaliseArgument(word);
  return RULES.find(([, pattern]) => pattern.test(text))?.[0];
}
