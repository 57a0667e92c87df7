export const ROLLOUT_DEFAULTS = { stableFor: '30s', verifyTimeout: '2m' } as const;
