// The scripts as 0.1.0 wrote them. Neither its record nor `render` notes what was written, so only this tells them from edits.

export const RELEASED_SCRIPTS: readonly string[] = [
  '4e052f010b25790cc401ffa0078f706e14423c3f6ce1ec49fe5932f74cb55bc4', // wrap.sh
  '54cdcdacae3a6dc01a21973be8ad698ffb314dd78515300ede737d4eb07cdd02', // refresh.sh
  '25927fbb794257c3ce98544b29648a7af9c8e9550a9615221390de6c82947c58', // stopped.sh
  '927dc8bffb89924a0cd499ee680c5cd107638a5e2426620b58cc057c3741960f', // hugepages-allocation.sh
  '6edd7719f4b9b0d0b45166eb9defc1cc65f488819e5e1959e179030c6c5dfb4b', // set-rps-mask.sh
  '8525626132f0b8a8f10fd9a4de344eae748a4553ff60531a578c1a92ca213b5d', // set-cpus-offline.sh
  '7616c9c68179f9296b5cd77fc7074ba8b4905c1f149282ef084e4c73ca1f6be1', // cpuset-configure.sh
  '527f8bef23424e06b9dfdb84f22dc084288c182edffd15f0bb1b065d35a95f85', // clear-irqbalance-banned-cpus.sh, with no value filled in
  '4f9f66cc9c06db2a9ddb0289116ddfff51421ba9065736cbefc0d35f9df63e57', // the drop-in for kubelet.service
];
