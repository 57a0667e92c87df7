#!/bin/sh
# Written by nodetailor. Tries kernel arguments for one boot of GRUB, and keeps them only when told to.
#
#   probe                       print what this machine boots with, and why a trial is refused, if it is
#   prepare ID SECONDS [ARG...] get ready to try ARGs in place of ours; no boot changes
#   arm ID                      the next boot is the trial; exits with 3 if the machine has changed since "prepare"
#   state ID                    kept, on-trial, armed, not-tried, expired, fell-back, prepared or none
#   keep ID                     in the trial, within SECONDS of its start: every later boot has the ARGs
#   disarm                      forget a trial that was not kept
#   remove                      put the arguments and the boot loader's files back as they were found
#   tidy                        the same, but only if no argument would change and no trial is prepared
#   adopt                       give our arguments to the BLS entry of a new kernel
#
# Each boot entry names the variable $nodetailor_args, which is kept in grubenv. So one write changes them all, and a
# new kernel has them too. A trial is an entry of its own, which GRUB offers only once it has erased $nodetailor_try.
# shellcheck disable=SC2015,SC2016 # "a && b || c" means "c unless both"; GRUB expands the variables in single quotes
set -u
export LC_ALL=C
umask 022

root=${NODETAILOR_ROOT:-}
config=
script=/var/lib/nodetailor/boot.sh
trial=$root/var/lib/nodetailor/boot
confirmed=/run/nodetailor/boot-confirmed
units=$root/etc/systemd/system
deadline_unit=nodetailor-boot-deadline.service
defaults_hook=$root/etc/default/grub.d/zzz-nodetailor-boot.cfg
menu_hook=$root/etc/grub.d/99_nodetailor
kernel_hook=$root/etc/kernel/install.d/zz-nodetailor.install
entries=$root/boot/loader/entries
variable='$nodetailor_args'
newline='
'
# Ends each line that we add to somebody else's file.
mark='# nodetailor'
# The kubelet wants these very values, so nothing has to be put back after a trial.
panics='panic=10 oops=panic'
# Seconds after the deadline. The tidier way of rebooting gets its chance first.
force_after=45
watchdog_after=60
# What the kernel takes on amd64 and arm64, less its own name.
longest_line=1900

die() {
  printf '%s\n' "$1" >&2
  exit "${2:-1}"
}

has() {
  command -v "$1" >/dev/null
}

# Sets "line" to the first line of a file, without starting a process.
load() {
  line=
  [ ! -r "$1" ] || read -r line <"$1" || true
}

# put PATH MODE, from standard input.
put() {
  fresh=${1%/*}/.nodetailor-new
  { [ -d "${1%/*}" ] || mkdir -p "${1%/*}"; } && cat >"$fresh" && chmod "$2" "$fresh" && sync "$fresh" &&
    mv -f "$fresh" "$1" && return 0
  rm -f "$fresh"
  echo "Could not write ${1#"$root"}." >&2
  return 1
}

# rewrite PATH TEXT, with the mode and the time that it has: kernel-install acts on a newer /etc/default/grub.
rewrite() {
  target=$(readlink -f "$1")
  was=$(stat -c '%a @%Y' "$target" 2>/dev/null) || was='644 now'
  printf '%s\n' "$2" | put "$target" "${was% *}" && touch -d "${was#* }" "$target"
}

# without WORDS RUN: sets "rest" to the words, less the last occurrence of that run of words.
without() {
  rest=" $1 "
  case $rest in *" ${2:-no such words} "*) rest="${rest%" $2 "*} ${rest##*" $2 "}" ;; esac
  rest=${rest# }
  rest=${rest% }
}

# ---- The boot loader's files

locate() {
  [ -z "$config" ] || return 0
  loader='' tool=grub
  for folder in "$root/boot/grub" "$root/boot/grub2" "$root"/boot/efi/EFI/*; do
    # RHEL 8 keeps its files on the EFI partition, and links to grubenv from /boot/grub2.
    [ ! -L "$folder/grubenv" ] || folder=$(dirname "$(readlink -m "$folder/grubenv")")
    [ -f "$folder/grub.cfg" ] || continue
    config=$folder/grub.cfg grubenv=$folder/grubenv ours=$folder/nodetailor
    has grub-editenv || tool=grub2
    if grep -q '^[[:space:]]*blscfg' "$config"; then
      loader=bls
    elif has update-grub; then
      loader=grub
    fi
    return 0
  done
  return 1
}

# Sets "value" to that of a variable in grubenv.
saved() {
  value=
  [ -r "$grubenv" ] || return 0
  while IFS= read -r pair; do
    case $pair in "$1="*) value=${pair#*=} ;; esac
  done <"$grubenv"
}

# draft_env set|unset ...: leaves the result in $draft. Fails if it does not fit.
draft_env() {
  draft=$root/run/nodetailor/grubenv
  mkdir -p "${draft%/*}" && cat "$grubenv" >"$draft" && "$tool-editenv" "$draft" "$@"
}

# GRUB reads no journal, and grub-editenv truncates the file first. So this is one write, over the same disk block.
edit_env() {
  draft_env "$@" && dd if="$draft" of="$grubenv" bs=64k conv=notrunc,fsync status=none && return 0
  die "Could not write ${grubenv#"$root"}."
}

# Sets mount_point, mount_options, mount_type, device and device_number.
mount_of() {
  mount=$(awk -v path="${1#"$root"}/" '
    index(path, $5 == "/" ? "/" : $5 "/") == 1 && length($5) >= longest {
      longest = length($5)
      for (dash = 7; dash < NF && $dash != "-"; dash++);
      mount = $5 " " $6 " " $(dash + 1) " " $(dash + 2) " " $3
    }
    END { print mount }' "$root/proc/1/mountinfo" 2>/dev/null)
  read -r mount_point mount_options mount_type device device_number <<END
$mount
END
}

# After a sync, XFS may have a change only in its journal. Freezing writes it out.
flush() {
  sync -f "$grubenv" "$root/boot" || die "Could not write /boot to its disk."
  mount_of /boot
  [ "$mount_type" = xfs ] && has fsfreeze || return 0
  (
    trap '' HUP INT TERM
    fsfreeze -f "$root$mount_point" && fsfreeze -u "$root$mount_point"
  ) || true
}

# Sets "choice" to the number, title or id of the entry that this grub.cfg boots.
default_choice() {
  choice=$(sed -n '/next_entry/d; s/^[[:space:]]*set default="\{0,1\}\([^"]*\)"\{0,1\}[[:space:]]*$/\1/p' "$1")
  choice=${choice##*"$newline"}
  case $choice in *saved_entry*) saved saved_entry && choice=$value ;; esac
}

# The commands of that entry. GRUB boots the first one if none matches.
menu_entry() {
  CHOICE=$choice awk -v quote="'" '
    function matches(wanted, number,   parts, count) {
      count = split($0, parts, "[" quote "\"]")
      return wanted == number "" || wanted == parts[2] || (count > 3 && wanted == parts[count - 1])
    }
    BEGIN { levels = split(ENVIRON["CHOICE"], path, ">"); top = 0 }
    inside && $1 == "}" {
      inside = 0
      if (first == "") first = body
      if (chosen && result == "") result = body
      next
    }
    inside { body = body $0 "\n"; next }
    $1 == "submenu" { nested = 1; inner = 0; entered = levels == 2 && matches(path[1], top); top++ }
    $1 == "menuentry" {
      inside = 1
      body = ""
      if (nested) chosen = matches(path[2], inner++) && entered
      else chosen = matches(path[1], top++) && levels == 1
    }
    $1 == "}" { nested = 0 }
    END { printf "%s", result == "" ? first : result }' "$1"
}

# The same for a BLS entry: the commands that blscfg makes of it. The newest comes first in its menu.
bls_entry() {
  number=0 chosen=''
  while IFS= read -r name; do
    [ -f "$name.conf" ] || continue
    if [ -z "$chosen" ] || [ "$choice" = "$number" ] || [ "$choice" = "${name##*/}" ] ||
      grep -qxF "title $choice" "$name.conf"; then chosen=$name.conf; fi
    number=$((number + 1))
  done <<END
$(printf '%s\n' "$entries"/*.conf | sed 's/\.conf$//' | sort -rV)
END
  saved early_initrd
  [ -z "$chosen" ] || awk -v early="$value" '
    { key = $1; $1 = "" }
    key == "linux" { kernel = $2 }
    key == "options" { options = options $0 }
    key == "devicetree" { tree = "devicetree ($root)" $2 }
    key == "initrd" { for (i = 2; i <= NF; i++) initrds = initrds " " ($i ~ /^\$/ ? "" : "($root)") $i }
    END {
      beside = kernel
      sub("[^/]*$", "", beside)
      for (i = split(early, names, " "); i > 0; i--) initrds = " ($root)" beside names[i] initrds
      print "load_video\nset gfxpayload=keep\ninsmod gzio\nlinux ($root)" kernel options
      if (initrds != "") print "initrd" initrds
      if (tree != "") print tree
    }' "$chosen"
}

# read_entry GRUB_CFG: sets entry, and its kernel, options, initrds and arguments (the options, as the kernel gets them).
read_entry() {
  default_choice "$1"
  if [ "$loader" = bls ]; then entry=$(bls_entry); else entry=$(menu_entry "$1"); fi
  kernel='' options='' initrds='' kernels=0 arguments=''
  while read -r word first others; do
    case $word in
      linux | linuxefi | linux16) kernel=$first options=$others kernels=$((kernels + 1)) ;;
      initrd | initrdefi | initrd16) initrds="$first $others" ;;
    esac
  done <<END
$entry
END
  set -f
  for word in $options; do
    case $word in \$*)
      name=${word#\$} && name=${name#\{} && name=${name%\}}
      saved "$name"
      # These two have their values in grub.cfg.
      case $name:$value in kernelopts: | tuned_params:)
        value=$(sed -n "s/^[[:space:]]*set $name=\"\(.*\)\"\$/\1/p" "$1" | tail -n 1) ;;
      esac
      word=$value
      ;;
    esac
    for part in $word; do arguments="${arguments:+$arguments }$part"; done
  done
  set +f
}

# is_hooked GRUB_CFG, once its entry is read.
is_hooked() {
  case " $options " in *" $variable "*) ;; *) return 1 ;; esac
  [ -f "$ours/found" ] || return 1
  if [ "$loader" = bls ]; then grep -qs nodetailor_try "$folder/custom.cfg"; else grep -q nodetailor_try "$1"; fi
}

# Sets found (what "render" gave the machine), kept (ours, at an ordinary boot) and base (all the others).
read_arguments() {
  read_entry "$config"
  if [ -f "$ours/found" ]; then
    load "$ours/found"
    found=$line
  else
    found='' rendered=$root/opt/bin/set-kernel-arguments.sh
    [ ! -r "$rendered" ] || found=$(sed -n "s/^ARGUMENTS='\{0,1\}\([^']*\)'\{0,1\}\$/\1/p" "$rendered")
    case " $options " in *" $found "*) ;; *) found= ;; esac
  fi
  kept=$found
  case " $options " in *" $variable "*) saved nodetailor_args && kept=$value ;; esac
  without "$arguments" "$kept"
  base=$rest
}

# Sets "booted" to the id of the trial that this boot began as.
read_boot() {
  load "$root/proc/cmdline"
  running=$line booted='' image=''
  set -f
  for word in $running; do
    case $word in nodetailor.trial=*) booted=${word#*=} ;; BOOT_IMAGE=*) image=${word#*=} ;; esac
  done
  set +f
  load "$root/proc/sys/kernel/osrelease"
  release=$line
}

# ---- Refusals. The first reason is printed, and ends the subshell.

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
    END { for (word in seen) if (seen[word] ~ /^(1+|2+)$/ && word !~ /^(BOOT_IMAGE|vt\.handoff|nodetailor\.trial|softdog\.soft_margin)=/) printf "%s ", word }')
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

# ---- The hooks. Adding or removing them changes no boot.

# If GRUB cannot erase the trial, it boots as usual: otherwise a bad boot would be repeated for ever.
menu_lines() {
  sed "s/\$/ $mark/" <<'END'
export nodetailor_args
if [ -n "$nodetailor_try" ]; then
  set nodetailor_once="$nodetailor_try"
  set nodetailor_try=
  if save_env nodetailor_try; then
    source "$prefix/nodetailor/trial.cfg"
  fi
fi
END
}

boot_summary() {
  read_entry "$1"
  printf '%s\n' "$kernel" "$initrds"
  printf '%s\n' "$arguments" | tr ' ' '\n' | sort
}

# As update-grub does, but grub.cfg is replaced in one step, and only by one that boots the same. Prints why not.
regenerate() {
  next=$folder/.nodetailor-grub.cfg
  if ! said=$(grub-mkconfig -o "$next" 2>&1); then
    echo "update-grub fails: $(printf '%s\n' "$said" | tail -n 1)"
  elif [ "$(boot_summary "$config")" != "$(boot_summary "$next")" ]; then
    echo "update-grub would change its boot in other ways too. Run it and reboot first"
  elif [ "$1" = hooked ] && ! (read_entry "$next" && is_hooked "$next"); then
    echo "update-grub leaves our variable out of the default entry. A file in /etc/default/grub.d may overwrite GRUB_CMDLINE_LINUX_DEFAULT"
  elif chmod --reference="$config" "$next" && sync "$next" && mv -f "$next" "$config"; then
    return 0
  else
    echo "${config#"$root"} could not be written"
  fi
  rm -f "$next" "$next.new"
  return 1
}

write_grub_hooks() {
  takeover=
  [ -z "$found" ] || takeover="GRUB_CMDLINE_LINUX=\${GRUB_CMDLINE_LINUX%' $found'}"
  { printf '#!/bin/sh\n# Written by nodetailor.\nexec tail -n +4 "$0"\n' && menu_lines; } | put "$menu_hook" 755 || return 1
  # The package's own scripts may have copied the variable into /etc/default/grub.
  put "$defaults_hook" 644 <<END
# Written by nodetailor. Its kernel arguments are in grubenv: see "grub-editenv list".
$takeover
case \${GRUB_CMDLINE_LINUX_DEFAULT:-} in
  *'$variable'*) ;;
  *) GRUB_CMDLINE_LINUX_DEFAULT="\${GRUB_CMDLINE_LINUX_DEFAULT:-} "'$variable' ;;
esac
END
}

# end_options ENDING: every BLS entry's options end with this, and have nothing else of ours.
end_options() {
  for file in "$entries"/*.conf; do
    case $file in *-0-rescue*) continue ;; esac
    old=$(sed -n 's/^options[[:space:]]*//p' "$file" | tail -n 1)
    [ -n "$old" ] || continue
    without "$old" "$variable"
    # Without /etc/kernel/cmdline, a new kernel's entry is a copy of /proc/cmdline.
    if [ "$rest" = "$old" ]; then
      case $rest in *" $panics nodetailor.trial="*) rest=${rest%" $panics nodetailor.trial="*} ;; esac
      [ "$kept" = "$found" ] || without "$rest" "$kept"
    fi
    without "$rest" "$found"
    new=$rest${1:+ $1}
    [ "$new" != "$old" ] || continue
    text=$(NEW=$new awk '{ lines[NR] = $0 } $1 == "options" { last = NR }
      END { for (i = 1; i <= NR; i++) print (i == last ? "options " ENVIRON["NEW"] : lines[i]) }' "$file") &&
      rewrite "$file" "$text" || return 1
  done
}

# own_lines PATH LINES: our lines in somebody else's file. A file that is left empty goes.
own_lines() {
  text=$([ ! -e "$1" ] || sed "/ $mark\$/d" "$1") || return 1
  text=$(printf '%s' "${text:+$text$newline}$2")
  if [ -n "$text" ]; then rewrite "$1" "$text"; else rm -f "$1"; fi
}

write_bls_hooks() {
  put "$kernel_hook" 755 <<END || return 1
#!/bin/sh
# Written by nodetailor. Gives its kernel arguments to a new kernel.
[ "\$1" != add ] || [ ! -f $script ] || sh $script adopt
exit 0
END
  # grub2-mkconfig may write every entry's options anew from this file.
  own_lines "$root/etc/default/grub" "GRUB_CMDLINE_LINUX_DEFAULT=\"\${GRUB_CMDLINE_LINUX_DEFAULT:-} \"'$variable' $mark" &&
    own_lines "$folder/custom.cfg" "$(menu_lines)" && end_options "$variable"
}

hook() {
  ! is_hooked "$config" || return 0
  # The variable has its value before any entry names it.
  edit_env set "nodetailor_args=$kept"
  printf '%s\n' "$found" | put "$ours/found" 644 || exit 1
  if [ "$loader" = bls ]; then
    write_bls_hooks || exit 1
  elif ! reason=$(write_grub_hooks 2>&1 && regenerate hooked); then
    if ! grep -q nodetailor_args "$config"; then
      rm -rf "$defaults_hook" "$menu_hook" "$ours"
      edit_env unset nodetailor_args
    fi
    die "This node cannot try a boot: ${reason%.}."
  fi
  flush
}

remove() {
  locate && [ -d "$ours" ] || return 0
  read_arguments
  edit_env set "nodetailor_args=$found" nodetailor_try=
  kept=$found
  rm -rf "$trial"
  forget_entry
  if [ "$loader" = bls ]; then
    rm -f "$kernel_hook"
    # grubby and grub2-mkconfig may have copied the variable to where new kernels get their options.
    load "$root/etc/kernel/cmdline"
    without "$line" "$variable"
    if [ "$rest" != "$line" ]; then
      without "$rest" "$found"
      rewrite "$root/etc/kernel/cmdline" "$rest${found:+ $found}" || exit 1
    fi
    own_lines "$root/etc/default/grub" '' && end_options "$found" && own_lines "$folder/custom.cfg" '' || exit 1
  else
    rm -f "$defaults_hook" "$menu_hook"
    if ! reason=$(regenerate unhooked); then
      write_grub_hooks
      echo "The kernel arguments are as they were found, but our hooks stay in grub.cfg: $reason." >&2
      return 0
    fi
  fi
  flush
  rm -rf "$ours"
  edit_env unset nodetailor_args nodetailor_try nodetailor_kept
}

tidy() {
  locate && [ -d "$ours" ] && [ ! -d "$trial" ] || return 0
  read_arguments
  if [ "$kept" = "$found" ]; then remove; else forget_entry; fi
}

adopt() {
  locate && [ "$loader" = bls ] && [ -f "$ours/found" ] || return 0
  load "$ours/found"
  found=$line
  saved nodetailor_args
  kept=$value
  end_options "$variable" && flush
}

# ---- The guards

# The drivers of this machine's watchdogs, each with the parameter that sets its timeout. softdog comes last, so that a
# hardware watchdog is still /dev/watchdog0.
watchdog_drivers() {
  for pair in i6300esb:heartbeat iTCO_wdt:heartbeat sp5100_tco:heartbeat wdat_wdt:timeout sbsa_gwdt:timeout hpwdt:soft_margin; do
    [ ! -d "$root/sys/module/${pair%:*}" ] || echo "${pair%:*} ${pair#*:}"
  done
  echo softdog soft_margin
}

# A second initramfs, which only the trial loads. It starts each watchdog that can count so far, and nothing feeds them.
build_initrd() {
  tree=$root/run/nodetailor/initrd
  rm -rf "$tree"
  mkdir -p "$tree/nodetailor" "$tree/conf/conf.d" "$tree/usr/lib/dracut/hooks/cmdline" || return 1
  # kmod can load a compressed module, which busybox may not.
  ln -s /bin/kmod "$tree/nodetailor/insmod"
  watchdog_drivers | while read -r driver parameter; do
    modprobe --show-depends "$driver" | while read -r verb module _; do
      name=${module##*/}
      [ "$verb" = insmod ] && [ ! -e "$tree/nodetailor/$name" ] || continue
      cp "$root$module" "$tree/nodetailor/" || exit 1
      case $name in "$driver".ko*) name="$name $parameter=$1 nowayout=0" ;; esac
      echo "/nodetailor/insmod /nodetailor/$name || insmod /nodetailor/$name"
    done || exit 1
  done >"$tree/nodetailor/watchdog.sh" || return 1
  cat >>"$tree/nodetailor/watchdog.sh" <<END || return 1
for dog in /sys/class/watchdog/watchdog*; do
  read -r timeout <"\$dog/timeout" && read -r nowayout <"\$dog/nowayout" || continue
  [ "\$timeout:\$nowayout" = $1:0 ] && [ -c "/dev/\${dog##*/}" ] || continue
  echo . >"/dev/\${dog##*/}" && echo "<4>nodetailor: \${dog##*/} resets this boot in $1 s, unless it is confirmed" >/dev/kmsg
done
END
  set -- conf/conf.d/nodetailor usr/lib/dracut/hooks/cmdline/00-nodetailor.sh
  for file in "$@"; do echo 'sh /nodetailor/watchdog.sh || true' >"$tree/$file"; done
  # The archive names none of the image's folders, since one would replace a link. A file with no folder is skipped.
  (cd "$tree" && printf '%s\n' nodetailor nodetailor/* "$@" | cpio --quiet -o -H newc >archive) &&
    put "$ours/trial.img" 600 <"$tree/archive" && rm -rf "$tree"
}

# It needs only the root file system, since a bad boot may mount nothing else.
write_deadline_unit() {
  put "$units/$deadline_unit" 644 <<END || return 1
# Written by nodetailor.
[Unit]
Description=Reboot unless the kernel arguments on trial are confirmed
ConditionKernelCommandLine=nodetailor.trial=$1
DefaultDependencies=no
IgnoreOnIsolate=yes

[Service]
OOMScoreAdjust=-1000
ExecStart=/bin/sh -c 'read -r up idle </proc/uptime; left=\$\$(($2 + 3 - \$\${up%%.*})); \\
  [ \$\$left -le 0 ] || sleep \$\$left; [ ! -e $confirmed ] || exit 0; \\
  echo "<2>nodetailor: this boot was not confirmed within $2 s" >/dev/kmsg; \\
  touch ${trial#"$root"}/expired; timeout 10 systemctl --no-block start reboot.target --job-mode=replace-irreversibly; \\
  sleep $force_after; systemctl --force reboot'
END
  for target in sysinit emergency; do
    mkdir -p "$units/$target.target.wants" && ln -sf "../$deadline_unit" "$units/$target.target.wants/" || return 1
  done
  sync -f "$units"
}

stop_guards() {
  mkdir -p "$root${confirmed%/*}" && : >"$root$confirmed"
  load "$trial/seconds"
  wanted=$((${line:-0} + watchdog_after))
  for dog in "$root"/sys/class/watchdog/watchdog*; do
    load "$dog/timeout"
    [ "$line" = "$wanted" ] || continue
    # "V" stops it. If it is busy, the program that has it open feeds it.
    [ ! -e "$root/dev/${dog##*/}" ] || (printf V >"$root/dev/${dog##*/}") 2>/dev/null || true
  done
  systemctl --no-block stop "$deadline_unit" 2>/dev/null || true
}

# ---- The trial

forget_entry() {
  rm -f "$ours/trial.cfg" "$ours/trial.img" "$units/$deadline_unit" "$units"/*.target.wants/"$deadline_unit"
}

# The default entry, with other arguments. It records nothing, and reboots if it cannot load, where GRUB would wait.
trial_entry() {
  cat <<END
if [ "\$nodetailor_once" = "$1" ]; then
menuentry 'nodetailor: kernel arguments on trial' --unrestricted --id nodetailor-trial {
set nodetailor_args='$2'
$(printf '%s\n' "$entry" | awk '
    $1 == "recordfail" || $1 == "savedefault" { next }
    $1 ~ /^initrd(efi|16)?$/ { $0 = $0 " $prefix/nodetailor/trial.img" }
    { print }')
boot
reboot
}
set default=nodetailor-trial
fi
END
}

prepare() {
  id=$1 seconds=$2
  shift 2
  case $seconds in '' | 0* | *[!0-9]*) die "\"$seconds\" is not a number of seconds." ;; esac
  [ "${#seconds}" -le 5 ] && [ $((seconds + watchdog_after)) -le 65535 ] || die "No watchdog can wait for $seconds seconds."
  for word in "$@"; do
    case $word in '' | -- | nodetailor.* | *[!A-Za-z0-9_.,:=+@/%!^*~-]*) die "\"$word\" cannot be passed through GRUB." ;; esac
  done
  can_try || die "This node cannot try a boot: $reason."
  load "$trial/id"
  [ -z "$booted" ] || [ "$(state "$line")" != on-trial ] || die "This boot is still on trial."
  saved nodetailor_kept
  [ "$id" != "$value" ] && [ "$id" != "$booted" ] || die "The trial $id has been made already."
  line="$base $* $panics nodetailor.trial=$id"
  [ "${#line}" -le "$longest_line" ] || die "The kernel's command line would be longer than $longest_line characters."
  for words in "$kept" "$*"; do
    draft_env set "nodetailor_args=$words" "nodetailor_kept=$id" "nodetailor_try=$id" 2>/dev/null ||
      die "The kernel arguments do not fit into ${grubenv#"$root"}."
  done
  disarm
  hook
  build_initrd $((seconds + watchdog_after)) || die "Could not build the initramfs that starts the watchdog."
  # The id comes last, so a trial that has one is whole.
  mkdir -p "$trial" && echo "$seconds" >"$trial/seconds" && echo "$release" >"$trial/release" &&
    printf '%s\n' "$*" >"$trial/arguments" && sync "$trial"/* && echo "$id" | put "$trial/id" 644
}

arm() {
  case $(state "$1") in
    prepared) ;;
    armed) return 0 ;;
    *) die "The trial $1 is not prepared." ;;
  esac
  can_try || die "This node can no longer try a boot: $reason." 3
  load "$trial/release"
  [ "$line" = "$release" ] && is_hooked "$config" && [ -s "$ours/trial.img" ] ||
    die "The kernel or the boot loader has changed since the trial was prepared." 3
  load "$trial/seconds"
  seconds=$line
  load "$trial/arguments"
  # A softdog that is built in takes its timeout from here.
  case $(modprobe --show-depends softdog) in *'builtin softdog'*) built_in=" softdog.soft_margin=$((seconds + watchdog_after))" ;; *) built_in= ;; esac
  trial_entry "$1" "${line:+$line }$panics nodetailor.trial=$1$built_in" | put "$ours/trial.cfg" 600 || exit 1
  "$tool-script-check" "$ours/trial.cfg" || die "GRUB cannot read the trial's entry."
  write_deadline_unit "$1" "$seconds" && put "$trial/armed" 644 <"$root/proc/sys/kernel/random/boot_id" || exit 1
  sync "$trial"
  flush
  edit_env set "nodetailor_try=$1"
}

state() {
  locate || { echo none && return; }
  read_boot
  saved nodetailor_kept
  [ -z "$1" ] || [ "$value" != "$1" ] || { echo kept && return; }
  load "$trial/id"
  [ -n "$1" ] && [ "$line" = "$1" ] || { echo none && return; }
  load "$trial/armed"
  armed_in=$line
  load "$root/proc/sys/kernel/random/boot_id"
  saved nodetailor_try
  if [ "$booted" = "$1" ]; then
    echo on-trial
  elif [ "$value" = "$1" ]; then
    if [ "$armed_in" = "$line" ]; then echo armed; else echo not-tried; fi
  elif [ -z "$armed_in" ] || [ "$armed_in" = "$line" ]; then
    echo prepared
  elif [ -e "$trial/expired" ]; then
    echo expired
  else
    echo fell-back
  fi
}

keep() {
  locate && read_boot
  case $(state "$1") in
    kept) ;;
    on-trial)
      load "$trial/seconds"
      seconds=$line
      load "$root/proc/uptime"
      [ "${line%%.*}" -lt "$seconds" ] || die "The boot was not confirmed within $seconds s."
      load "$trial/arguments"
      edit_env set "nodetailor_args=$line" "nodetailor_kept=$1"
      ;;
    *) die "This boot is not the trial $1." ;;
  esac
  load "$trial/id"
  [ "$line" = "$1" ] || return 0
  [ "$booted" != "$1" ] || stop_guards
  forget_entry
  rm -rf "$trial"
}

disarm() {
  locate || return 0
  read_boot
  load "$trial/id"
  last=$line
  saved nodetailor_kept
  if [ -n "$last" ] && [ "$last" = "$value" ]; then
    keep "$last"
    return
  fi
  saved nodetailor_try
  [ -z "$value" ] || edit_env unset nodetailor_try
  # A trial that has failed stays guarded until it has rebooted.
  [ -n "$booted" ] && [ "$booted" = "$last" ] || forget_entry
  rm -rf "$trial"
}

verb=${1:-}
[ $# -eq 0 ] || shift
case $verb in prepare | arm | state | keep)
  case ${1:-} in '' | *[!A-Za-z0-9-]*) die "\"${1:-}\" is not the id of a trial." 2 ;; esac
  [ "${#1}" -le 40 ] || die "The id of a trial has at most 40 characters." 2
  ;;
esac
case $verb:$# in
  prepare:1) die "prepare needs a number of seconds." 2 ;;
  prepare:* | arm:1 | state:1 | keep:1 | probe:0 | disarm:0 | remove:0 | tidy:0 | adopt:0) "$verb" "$@" ;;
  *) die "Usage: boot.sh probe | prepare ID SECONDS [ARG...] | arm ID | state ID | keep ID | disarm | remove | tidy" 2 ;;
esac
