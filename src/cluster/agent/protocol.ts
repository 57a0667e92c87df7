// Between the agent's waiting process and the one that visits the host.
export const AGENT_CONTAINER_NAME = 'agent';

/** Set for a visit. With `resume`, the one before it may have been cut off in the middle of a change. */
export const VISIT_VARIABLE = 'NODETAILOR_VISIT';
/** A visit writes its `Aftermath` here, as JSON. */
export const AFTERMATH_DESCRIPTOR = 3;

export interface Aftermath {
  /** Another visit is due if one of these files changes, or one of these kernel values. */
  files: string[];
  values: string[];
  /** And at the latest after this long. */
  againInMs: number;
}
