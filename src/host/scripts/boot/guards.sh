# The watchdog and the deadline, which end a trial that is not confirmed.
# shellcheck shell=sh disable=SC2015,SC2016,SC2034,SC2154 # the parts share their variables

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
