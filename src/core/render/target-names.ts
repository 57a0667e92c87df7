export const TARGET_NAMES = ['files', 'ignition', 'cloud-init'] as const;
export type TargetName = (typeof TARGET_NAMES)[number];
