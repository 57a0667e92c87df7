#!/bin/bash
# Written by nodetailor. Loads the modules that kube-proxy and bridged pod networks need.
set -euo pipefail

for module in ip_vs ip_vs_rr ip_vs_wrr ip_vs_sh br_netfilter; do
  modprobe "$module"
done

# Linux 4.19 folded nf_conntrack_ipv4 into nf_conntrack.
if modinfo nf_conntrack_ipv4 >/dev/null 2>&1; then
  modprobe nf_conntrack_ipv4
else
  modprobe nf_conntrack
fi
