# Adds our hooks to the boot loader and removes them. Neither changes a boot.
# shellcheck shell=sh disable=SC2015,SC2016,SC2034,SC2154 # the parts share their variables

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
  if [ -e "$defaults_hook" ] || [ -e "$kernel_hook" ]; then need_grubenv; fi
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
