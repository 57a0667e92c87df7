# Reads GRUB's files, and writes grubenv.
# shellcheck shell=sh disable=SC2015,SC2016,SC2034,SC2154 # the parts share their variables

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

# A record that cannot be read must not pass for an empty one.
need_grubenv() {
  locate && load "$grubenv" && [ "$line" = '# GRUB Environment Block' ] ||
    die "GRUB's grubenv cannot be read. Is /boot mounted?"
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
  # Without its hooks' files a machine still boots with our arguments, but only until its next kernel upgrade.
  if [ "$loader" = bls ]; then
    [ -x "$kernel_hook" ] && grep -qs nodetailor_try "$folder/custom.cfg"
  else
    [ -f "$defaults_hook" ] && [ -x "$menu_hook" ] && grep -q nodetailor_try "$1"
  fi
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
