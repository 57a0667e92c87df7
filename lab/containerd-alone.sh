#!/bin/bash
# containerd-alone.sh TREE REGISTRY CMD...: run CMD beside a real containerd and two real registries, with no cluster.
# TREE is a folder from containerd2.sh, and REGISTRY one from `registry.sh fill`. The registry at 10.77.0.1:5000 takes
# a login, and that at :5001 a token from https://10.77.0.1:5443/token. `systemctl` is a fake that names containerd's
# process. Everything has its own network, /etc and /run, and ends with CMD.
#
# Settings: DAEMON_ENV (containerd's environment), CONFIG_PATH, DAEMON_CONFIG (more of its config.toml, in version 2).
set -eu
[ -n "${INSIDE:-}" ] || INSIDE=1 exec unshare -n -m -p -f --kill-child --mount-proc "$0" "$@"
[ $$ = 1 ]
registry=${LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/nodetailor-lab}/debian/usr/bin/docker-registry
ip link set lo up
ip address add 10.77.0.1/32 dev lo
mount -t tmpfs tmpfs /run
mkdir /run/{upper,work,bin}
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
rm -rf /etc/{hosts,resolv.conf,containerd}
printf '127.0.0.1 localhost\n10.77.0.1 mirror.lab.test\n' >/etc/hosts
ln -s "$2" /run/registry

token="auth: {token: {realm: 'https://10.77.0.1:5443/token', service: lab, issuer: lab, rootcertbundle: $2/ca.crt}}"
sed -e 's/:5000/:5001/' -e "s|^auth:.*|$token|" "$2/config.yml" >/run/token.yml
for config in "$2/config.yml" /run/token.yml; do "$registry" serve "$config" >>/run/registry.log 2>&1 & done

cat >/run/config.toml <<END
version = 2
root = "/run/root"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/run/cni"
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "${CONFIG_PATH:-/etc/containerd/certs.d}"
${DAEMON_CONFIG:-}
END
read -ra variables <<<"${DAEMON_ENV:-}"
env -i PATH="$1/usr/bin:/usr/bin" "${variables[@]}" containerd -c /run/config.toml >/run/containerd.log 2>&1 &
printf '#!/bin/sh\necho MainPID=%s\n' $! >/run/bin/systemctl
chmod +x /run/bin/systemctl
for port in 5000 5001; do
  until (: </dev/tcp/10.77.0.1/$port) 2>/dev/null || ((SECONDS > 30)); do sleep 0.1; done
done
PATH=/run/bin:$PATH "${@:3}"
