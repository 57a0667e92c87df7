// A fake GRUB under a folder, for running the real boot.sh: stand-ins for its programs, and a model of its boot.
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { execFileSync } from 'node:child_process';

export const RELEASE = '6.1.0-1';
export const IMAGE_ARGUMENTS = ['root=/dev/vda', 'ro', 'console=ttyS0', 'quiet'];
const SIGNATURE = '# GRUB Environment Block\n';

const EDITENV = `#!/bin/sh
file=$1 verb=$2
shift 2
text=$(grep -v '^##' "$file")
for item; do
  text=$(printf '%s\\n' "$text" | grep -v "^\${item%%=*}=")
  [ "$verb" = unset ] || text=$(printf '%s\\n%s' "$text" "$item")
done
[ \${#text} -lt 1024 ] || { echo 'environment block too small' >&2; exit 1; }
{ printf '%s\\n' "$text"; printf '%1024s' '' | tr ' ' '#'; } | head -c 1024 >"$file"
`;

const MKCONFIG = `#!/bin/sh
root=$NODETAILOR_ROOT
echo run >>"$root/boot/mkconfig-runs"
for file in "$root/etc/default/grub" "$root"/etc/default/grub.d/*.cfg; do [ ! -f "$file" ] || . "$file"; done
{
  printf 'load_env\\nset default="%s"\\nset timeout=0\\n' "\${GRUB_DEFAULT:-0}"
  for kernel in $(ls -r "$root/boot" | grep ^vmlinuz); do
    echo "menuentry 'Linux $kernel' --id '$kernel' {"
    printf '\\trecordfail\\n\\tlinux /boot/%s root=/dev/vda ro %s\\n' "$kernel" "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT"
    printf '\\tinitrd /boot/initrd.img-%s\\n}\\n' "\${kernel#vmlinuz-}"
  done
  for hook in "$root"/etc/grub.d/*; do [ ! -x "$hook" ] || "$hook"; done
} >"$2"
`;

const MODPROBE = `#!/bin/sh
[ "$1" = --show-depends ] || exec /bin/mkdir -p "$NODETAILOR_ROOT/sys/module/$2"
[ -f "$NODETAILOR_ROOT/lib/modules/$2.ko" ] && echo "insmod /lib/modules/$2.ko"
`;

const NOTHING = '#!/bin/sh\n';

export function writeUnder(root: string, files: Record<string, string>, mode = 0o644): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(`${root}/${path}`), { recursive: true });
    writeFileSync(`${root}/${path}`, content, { mode });
  }
}

export function grubenvWith(variables: Record<string, string> = {}): string {
  const lines = Object.entries(variables).map(([name, value]) => `${name}=${value}\n`);
  return `${SIGNATURE}${lines.join('')}`.padEnd(1024, '#');
}

function installMachine(root: string, bin: string, tool: string): void {
  const programs = { [`${tool}-editenv`]: EDITENV, [`${tool}-script-check`]: NOTHING, modprobe: MODPROBE };
  // A real sync would flush the disk of the machine that runs the tests.
  writeUnder(bin, { ...programs, cpio: '#!/bin/sh\ncat\n', sync: NOTHING, fsfreeze: NOTHING }, 0o755);
  writeUnder(root, { [`boot/vmlinuz-${RELEASE}`]: '', 'lib/modules/softdog.ko': '' });
  if (existsSync(`${root}/proc/1/mountinfo`)) return;
  writeUnder(root, { 'proc/1/mountinfo': '1 0 254:1 / / rw - ext4 /dev/vda1 rw\n' });
}

/** A Debian machine that has booted. `bin` must come first in the PATH of boot.sh. */
export function installFakeGrub(root: string, bin = `${root}/bin`): void {
  installMachine(root, bin, 'grub');
  writeUnder(bin, { 'grub-mkconfig': MKCONFIG, 'update-grub': NOTHING, 'update-initramfs': NOTHING }, 0o755);
  writeUnder(root, {
    'etc/default/grub': 'GRUB_CMDLINE_LINUX="console=ttyS0"\nGRUB_CMDLINE_LINUX_DEFAULT="quiet"\n',
    'boot/grub/grubenv': grubenvWith(),
  });
  updateFakeGrub(root, bin);
  bootFakeGrub(root);
}

export function updateFakeGrub(root: string, bin = `${root}/bin`): void {
  const env = { PATH: '/usr/bin:/bin', NODETAILOR_ROOT: root };
  execFileSync(`${bin}/grub-mkconfig`, ['-o', `${root}/boot/grub/grub.cfg`], { env });
}

export function blsEntry(release: string, options: string): string {
  return `title Linux (${release})\nlinux /vmlinuz-${release}\ninitrd /initramfs-${release}.img $tuned_initrd\noptions ${options}\n`;
}

/** A RHEL machine that has booted. */
export function installFakeBls(root: string, bin = `${root}/bin`): void {
  installMachine(root, bin, 'grub2');
  writeUnder(bin, { dracut: NOTHING }, 0o755);
  writeUnder(root, {
    'etc/default/grub': 'GRUB_DEFAULT=saved\nGRUB_ENABLE_BLSCFG=true\n',
    'boot/grub2/grubenv': grubenvWith({ saved_entry: `m-${RELEASE}` }),
    'boot/grub2/grub.cfg': 'load_env\nset default="${saved_entry}"\nblscfg\nsource ${config_directory}/custom.cfg\n',
    [`boot/loader/entries/m-${RELEASE}.conf`]: blsEntry(RELEASE, `${IMAGE_ARGUMENTS.join(' ')} $tuned_params`),
  });
  bootFakeGrub(root);
}

/** Starts a new boot, and returns its arguments. `canSave` is whether GRUB can write grubenv. */
export function bootFakeGrub(root: string, { canSave = true } = {}): string[] {
  const folder = existsSync(`${root}/boot/grub2`) ? 'boot/grub2' : 'boot/grub';
  const read = (path: string): string => (existsSync(`${root}/${path}`) ? readFileSync(`${root}/${path}`, 'utf8') : '');
  const pairs = [...read(`${folder}/grubenv`).matchAll(/^(\w+)=(.*)$/gm)];
  const variables: Record<string, string> = Object.fromEntries(pairs.map(([, name, value]) => [name, value]));
  let entry = read(`${folder}/grub.cfg`);
  const isHooked = `${entry}${read(`${folder}/custom.cfg`)}`.includes('save_env nodetailor_try');
  if (entry.includes('blscfg')) {
    const names = readdirSync(`${root}/boot/loader/entries`).sort();
    const name = names.find((file) => file === `${variables['saved_entry']}.conf`) ?? names.at(-1);
    entry = read(`boot/loader/entries/${name}`).replace(/^(linux .*)\n.*\noptions/m, '$1');
  }
  const once = variables['nodetailor_try'];
  if (once && isHooked && canSave) {
    writeUnder(root, { [`${folder}/grubenv`]: grubenvWith({ ...variables, nodetailor_try: '' }) });
    const trial = read(`${folder}/nodetailor/trial.cfg`);
    if (trial.includes(`= "${once}"`)) {
      entry = trial;
      variables['nodetailor_args'] = /^set nodetailor_args='(.*)'$/m.exec(trial)?.[1] ?? '';
    }
  }
  const [, kernel = '', options = ''] = /^\s*linux\s+(\S+)(.*)$/m.exec(entry) ?? [];
  const expanded = options.replace(/\$(\w+)/g, (_, name: string) => variables[name] ?? '');
  const words = expanded.split(/\s+/).filter(Boolean);
  writeUnder(root, {
    'proc/cmdline': `BOOT_IMAGE=${kernel} ${words.join(' ')}\n`,
    'proc/uptime': '20.00 10.00\n',
    'proc/sys/kernel/osrelease': `${kernel.replace(/.*vmlinuz-/, '')}\n`,
    'proc/sys/kernel/random/boot_id': `${randomUUID()}\n`,
  });
  return words;
}
