#!/bin/bash
# Debian's docker-registry on the lab's network, at https://10.77.0.1:5000, with TLS from a CA of its own and a login.
# It has the lab's busybox as library/busybox:1.36, and with one more file as library/busybox:1.37.
#
#   registry.sh up                      start it, with the login puller:lab-password, and print its folder
#   registry.sh logins USER:PASSWORD... accept these logins and no others, at once
#   registry.sh fill FOLDER ROOT        only write its files, with ROOT as the images' content; needs no lab
#
# The folder has ca.crt, and the requests are in the lab's log/registry.log. `lab.sh down` stops it.
# Needs root, `tools.sh` run once, and `lab.sh up`.
set -euo pipefail

LAB=$(dirname "$(readlink -f "$0")")/lab.sh
LAB_DIR=${LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/nodetailor-lab}
dir=$LAB_DIR/state/registry
address=10.77.0.1
TYPE=application/vnd.oci.image

die() { echo "registry.sh: $*" >&2; exit 1; }
put() { mkdir -p "$(dirname "$1")"; cat >"$1"; }

make_certificates() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
  "${new[@]}" -subj '/CN=lab registry CA' -keyout "$dir/ca.key" -out "$dir/ca.crt" 2>/dev/null
  "${new[@]}" -subj '/CN=lab registry' -keyout "$dir/tls.key" -out "$dir/tls.crt" -CA "$dir/ca.crt" -CAkey "$dir/ca.key" \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$address,IP:127.0.0.1,DNS:mirror.lab.test" 2>/dev/null
}

set_logins() { # The registry takes only bcrypt, which the C library has. It reads the file again when that changes.
  perl -e 'for (@ARGV) { my ($user, $password) = split /:/, $_, 2; print "$user:", crypt($password, q($2b$04$) . "." x 22), "\n" }' \
    -- "$@" >"$dir/htpasswd.new"
  mv "$dir/htpasswd.new" "$dir/htpasswd"
}

# Images go straight into the registry's storage, since the lab has no program that pushes.
store() { # MEDIA_TYPE LINKS: keep standard input as a blob, link it under LINKS, and print its descriptor
  local hash size
  cat >"$dir/blob"
  hash=$(sha256sum <"$dir/blob" | cut -c-64)
  size=$(stat -c %s "$dir/blob")
  install -D "$dir/blob" "$dir/data/docker/registry/v2/blobs/sha256/${hash:0:2}/$hash/data"
  printf 'sha256:%s' "$hash" | put "$2/sha256/$hash/link"
  printf '{"mediaType": "%s", "digest": "sha256:%s", "size": %s}' "$1" "$hash" "$size"
}

add_image() { # REPOSITORY TAG ROOT...: one layer for each root
  local repository=$dir/data/docker/registry/v2/repositories/$1 root layers=() ids=() config manifest
  for root in "${@:3}"; do
    tar -C "$root" --sort=name --mtime=@0 --owner=0 --group=0 -cf "$dir/layer.tar" .
    ids+=("\"sha256:$(sha256sum <"$dir/layer.tar" | cut -c-64)\"")
    layers+=("$(gzip -1n <"$dir/layer.tar" | store "$TYPE.layer.v1.tar+gzip" "$repository/_layers")")
  done
  local IFS=,
  config=$(store "$TYPE.config.v1+json" "$repository/_layers" <<END
{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": [${ids[*]}]}}
END
  )
  manifest=$(store "$TYPE.manifest.v1+json" "$repository/_manifests/revisions" <<END
{"schemaVersion": 2, "mediaType": "$TYPE.manifest.v1+json", "config": $config, "layers": [${layers[*]}]}
END
  )
  jq -j .digest <<<"$manifest" | put "$repository/_manifests/tags/$2/current/link"
}

fill() { # ROOT
  mkdir -p "$dir"
  make_certificates
  set_logins puller:lab-password
  echo 1.37 | put "$dir/newer/version"
  add_image library/busybox 1.36 "$1"
  add_image library/busybox 1.37 "$1" "$dir/newer"
  cat >"$dir/config.yml" <<END
version: 0.1
log: {level: warn}
storage: {filesystem: {rootdirectory: "$dir/data"}}
auth: {htpasswd: {realm: lab, path: "$dir/htpasswd"}}
http: {addr: "$address:5000", secret: lab, tls: {certificate: "$dir/tls.crt", key: "$dir/tls.key"}}
END
}

up() {
  local program=$LAB_DIR/debian/usr/bin/docker-registry
  [[ -x $program ]] || die "run lab/tools.sh first"
  [[ -e $LAB_DIR/state/net ]] || die "run 'lab.sh up' first"
  [[ ! -e $dir ]] || die "already up"
  fill "$LAB_DIR/cache/busybox"
  "$LAB" daemon registry "$program" serve "$dir/config.yml"
  until "$LAB" run bash -c ": </dev/tcp/$address/5000" 2>/dev/null; do
    ((SECONDS < 60)) || die "it did not start: see $LAB_DIR/state/log/registry.log"
    sleep 0.1
  done
  echo "$dir"
}

case ${1:-} in
  up) up ;;
  logins) set_logins "${@:2}" ;;
  fill) dir=$(realpath -m "${2:?folder?}") && fill "${3:?root?}" ;;
  *) sed -n '2,/^set /s/^# \?//p' "$0" >&2; exit 2 ;;
esac
