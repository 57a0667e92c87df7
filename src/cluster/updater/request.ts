// What `cri modify-kubelet` asks of its pods. It reaches them as JSON in an annotation, never through a shell.
export const UPDATER = { name: 'kubelet-config-updater', namespace: 'kube-system' } as const;
export const TURNS_ANNOTATION = 'nodetailor.dev/turns';
export const FLAGS_LABEL = '--custom_kubelet_config';

/** Flags that may hold a credential come in this variable instead, from a Secret. */
export const PRIVATE_FLAGS_VARIABLE = 'PRIVATE_FLAGS';

export const AGENT_CONTAINER = 'change';

export interface Request {
  /** Absent for a revert. */
  flags?: string | undefined;
  maxUnavailable: number;
  stableForMs: number;
  verifyTimeoutMs: number;
}
