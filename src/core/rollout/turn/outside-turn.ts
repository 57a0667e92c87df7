// An agent may ask the controller for /configz while no change is on trial.

/** What `status.trial.turn` holds then. */
export const NO_TURN = '';
