// The default values of `spec.rollout`.

export const ROLLOUT_DEFAULTS = {
  canary: 1,
  soak: '1m',
  maxUnavailable: '10%',
  stableFor: '30s',
  verifyTimeout: '2m',
  drain: 'Auto',
  drainTimeout: '10m',
  reboot: 'Never',
  rebootTimeout: '10m',
  gateTimeout: '10m',
  paused: false,
  deletionPolicy: 'Revert',
} as const;

/** How much longer than `stableFor` a trial needs: for the restart itself, and the checks at the end. */
export const LEAST_MARGIN_MS = 10_000;
