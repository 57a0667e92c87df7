// What the agent's supervisor and its sync process tell each other.
export const AGENT_CONTAINER_NAME = 'agent';

/** Set for a sync. With `resume`, the one before it may have been cut off in the middle of a change. */
export const SYNC_VARIABLE = 'NODETAILOR_SYNC';
/** A sync writes its `Requeue` here, as JSON. */
export const REQUEUE_DESCRIPTOR = 3;

export interface Requeue {
  /** Another sync is due if one of these files changes, or one of these kernel values. */
  files: string[];
  values: string[];
  /** And at the latest after this long. */
  againInMs: number;
}
