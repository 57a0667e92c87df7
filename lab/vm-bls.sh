#!/bin/bash
# Make the running guest of vm-node.sh boot from a BLS entry, laid out as on RHEL. It takes effect at the next reboot.
# Debian 12's GRUB cannot read BLS entries, so this installs GRUB 2.14 from Debian's testing suite in the guest. Its
# blscfg is upstream's, not Red Hat's. Nothing is installed on this machine.
#
# Settings: LAB_DIR (cache).
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
archive=${LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/nodetailor-lab}/grub-forky.tar

if [[ ! -f $archive ]]; then
  tmp=$(mktemp -d "$archive.XXXXXX")
  trap 'rm -rf "$tmp"' EXIT
  mkdir -p "$tmp"/{lists/partial,cache/archives/partial}
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Release: bookworm' | sort -u | sed -n 1p)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror forky main" >"$tmp/sources.list"
  : >"$tmp/status"
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$tmp/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$tmp/lists"
    -o "Dir::State::Status=$tmp/status" -o "Dir::Cache=$tmp/cache" -o APT::Sandbox::User=root)
  "${apt[@]}" update
  cd "$tmp"
  "${apt[@]}" download grub-pc-bin grub2-common libc6 libdevmapper1.02.1 libudev1 libselinux1 libefiboot1t64 libefivar1t64
  for deb in *.deb; do dpkg -x "$deb" tree; done
  tar -C tree/usr -cf archive.tar --exclude=gconv sbin/grub-install lib/grub/i386-pc lib/x86_64-linux-gnu
  mv archive.tar "$archive"
fi

"$HERE/vm-node.sh" exec sh -c 'mkdir -p /opt/grub && tar -C /opt/grub -xf -' <"$archive"
"$HERE/vm-node.sh" exec sh -e <<'GUEST'
libraries=/opt/grub/lib/x86_64-linux-gnu
$libraries/ld-linux-x86-64.so.2 --library-path $libraries /opt/grub/sbin/grub-install \
  --directory=/opt/grub/lib/grub/i386-pc --locales= --fonts= --themes= /dev/vda
release=$(uname -r)
mkdir -p /boot/loader/entries
cat >"/boot/loader/entries/lab-$release.conf" <<END
title Lab ($release)
linux /boot/vmlinuz-$release
initrd /boot/initrd.img-$release
options $(awk '$1 == "linux" { $1 = $2 = ""; sub(/^ */, ""); print; exit }' /boot/grub/grub.cfg)
END
grub-editenv /boot/grub/grubenv set "saved_entry=lab-$release"
cat >/boot/grub/grub.cfg <<'END'
serial --unit=0 --speed=115200
terminal_input serial
terminal_output serial
load_env
set default="${saved_entry}"
set timeout=0
function load_video {
  insmod all_video
}
insmod blsuki
blscfg --path /boot/loader/entries/
if [ -f ${config_directory}/custom.cfg ]; then
  source ${config_directory}/custom.cfg
fi
END
sync
GUEST
