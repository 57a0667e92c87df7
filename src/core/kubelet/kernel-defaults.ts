// The sysctl values that protectKernelDefaults requires.

/** The sysctls that a kubelet sets as it starts or, with `protectKernelDefaults`, insists on finding. */
export const KERNEL_DEFAULTS: Readonly<Record<string, string>> = {
  'kernel.keys.root_maxbytes': '25000000',
  'kernel.keys.root_maxkeys': '1000000',
  'kernel.panic': '10',
  'kernel.panic_on_oops': '1',
  'vm.overcommit_memory': '1',
  'vm.panic_on_oom': '0',
};
