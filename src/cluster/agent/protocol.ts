// Between the agent's waiting process and the one that visits the host.
export const AGENT_CONTAINER_NAME = 'agent';

/** Set for a visit. With `resume`, the one before it may have been cut off in the middle of a change. */
export const SYNC_VARIABLE = 'NODETAILOR_VISIT';
/** A visit writes its `Aftermath` here, as JSON. */
export const REQUEUE_DESCRIPTOR = 3;

export interface Requeue {
  /** Another visit is due if one of these files changes, or one of these kernel values. */
  files: string[];
  values: string[];
  /** And at the latest after this long. */
  againInMs: number;
}
