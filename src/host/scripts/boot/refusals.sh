# Why a machine cannot try a boot. The first reason is printed, and ends the subshell.
# shellcheck shell=sh disable=SC2015,SC2016,SC2034,SC2154 # the parts share their variables

refuse() {
  printf '%s\n' "$1"
  exit 1
}

check_machine() {
  load "$root/run/systemd/container"
  [ -z "$line" ] || refuse "it is a container ($line), which has no kernel of its own"
  [ ! -e "$root/run/ostree-booted" ] || refuse "OSTree writes its boot entries"
  locate || refuse "it has no grub.cfg under /boot, and only GRUB 2 is supported"
  [ -n "$loader" ] || refuse "its GRUB has neither update-grub nor BLS entries"
  [ -n "$image" ] || refuse "GRUB did not start the running kernel: /proc/cmdline has no BOOT_IMAGE"
  [ ! -e "$root/etc/default/kexec" ] || ! grep -q '^LOAD_KEXEC="\{0,1\}true' "$root/etc/default/kexec" ||
    refuse "it reboots with kexec, which skips GRUB. Set LOAD_KEXEC=false in /etc/default/kexec"
  if grep -qs '^[^#]' "$root/etc/crypttab" && { grep -q '^[^#]*tpm2' "$root/etc/crypttab" || has clevis-decrypt-tpm2; }; then
    refuse "a TPM may hold the key of a disk in /etc/crypttab, and withhold it once the boot loader's files change"
  fi
  for program in "$tool-editenv" "$tool-script-check" cpio modprobe; do
    has "$program" || refuse "$program is not installed"
  done
  has update-initramfs || has dracut || refuse "neither initramfs-tools nor dracut made its initramfs, so no watchdog can start there"
  modprobe --show-depends softdog >/dev/null 2>&1 || refuse "its kernel has no softdog module, to reset a boot that hangs"
  ! grep -qs '^# CONFIG_WATCHDOG_SYSFS ' "$root/boot/config-$release" ||
    refuse "its kernel does not show a watchdog's timeout, since it lacks CONFIG_WATCHDOG_SYSFS"
}

check_grubenv() {
  shown=${grubenv#"$root"}
  load "$grubenv"
  [ "$line" = '# GRUB Environment Block' ] || refuse "$shown is missing or damaged. Make it with: $tool-editenv $shown create"
  mount_of "$(readlink -f "$grubenv")"
  case $mount_type in
    ext[234] | xfs | vfat) ;;
    *) refuse "GRUB cannot write $shown on ${mount_type:-an unknown file system}, so it could not forget a bad boot" ;;
  esac
  block=$root/sys/dev/block/$device_number
  if [ -d "$block/dm" ] || [ -d "$block/md" ]; then device=/dev/mapper/${device##*/}; fi
  case $device in /dev/mapper/* | /dev/dm-* | /dev/md*)
    refuse "GRUB cannot write $shown on LVM, RAID or an encrypted disk, so it could not forget a bad boot" ;;
  esac
  case ,$mount_options, in *,ro,*) refuse "$mount_point is mounted read-only" ;; esac
  saved next_entry
  [ -z "$value" ] || refuse "grub-reboot has already chosen another entry for the next boot"
}

check_menu() {
  shown=${config#"$root"}
  grep -q '^[[:space:]]*load_env' "$config" || refuse "$shown does not load grubenv"
  [ ! -e "$config.sig" ] || refuse "GRUB checks the signatures of its files, and ours would have none"
  ! grep -q '^[[:space:]]*set timeout=-1' "$config" ||
    refuse "GRUB's menu may wait for a key. Set GRUB_TIMEOUT and GRUB_RECORDFAIL_TIMEOUT to 0 or more"
  [ "$loader" != bls ] || grep -q 'source .*/custom\.cfg' "$config" || refuse "$shown does not read custom.cfg"
  case $entry in *initrdfail*)
    refuse "GRUB first tries to boot it without an initramfs, where no watchdog can start. Unset GRUB_FORCE_PARTUUID in /etc/default/grub.d, run update-grub and reboot" ;;
  esac
  [ "$kernels" = 1 ] || refuse "GRUB's default entry does not load exactly one Linux kernel"
  [ -n "$initrds" ] || refuse "it boots without an initramfs, where the watchdog has to start"
  case " $arguments " in *' -- '*) refuse "its kernel command line has \"--\", so added arguments would go to init" ;; esac
}

# A fallback is only worth having if it is the boot that is known to work.
check_fallback() {
  [ "${kernel##*/}" = "${image##*/}" ] ||
    refuse "it runs ${image##*/} but would next boot ${kernel##*/}, so the boot to fall back to is untried. Reboot it first"
  saved nodetailor_kept
  [ -z "$booted" ] || [ "$booted" = "$value" ] || [ ! -d "$trial" ] || return 0
  built_in=$(sed -n 's/^CONFIG_CMDLINE=//p' "$root/boot/config-$release" 2>/dev/null)
  differing=$(printf '%s\n' "$running" "$arguments" "$built_in $panics" | awk '
    { gsub(/["\047\\]/, ""); for (i = 1; i <= NF; i++) seen[$i] = seen[$i] NR }
    END { for (word in seen) if (seen[word] ~ /^(1+|2+)$/ && word !~ /^(BOOT_IMAGE|vt\.handoff|nodetailor\.trial|softdog\.soft_margin|rd\.emergency)=/) printf "%s ", word }')
  [ -z "$differing" ] ||
    refuse "its next boot would differ from this one in ${differing% }, so the boot to fall back to is untried. Reboot it first"
}

# Reads the machine, and sets "reason" if it cannot try a boot.
can_try() {
  read_boot
  if locate && [ -n "$loader" ]; then read_arguments; fi
  reason=$(check_machine && check_grubenv && check_menu && check_fallback)
}

probe() {
  can_try || echo "refusal=${reason:-its boot loader could not be read}"
  [ -n "$loader" ] || return 0
  # Our three variables' names and two ids take up to 136 bytes.
  room=$((1024 - 136))
  [ ! -r "$grubenv" ] || while IFS= read -r pair; do
    case $pair in nodetailor_*) ;; *) room=$((room - ${#pair} - 1)) ;; esac
  done <"$grubenv"
  [ "$room" -le $((longest_line - ${#base} - 100)) ] || room=$((longest_line - ${#base} - 100))
  printf '%s\n' "loader=$loader" "base=$base" "kept=$kept" "found=$found" "room=$room"
}
