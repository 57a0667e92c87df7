// The entry of the agent's bundle. One small process waits; it starts another, which then ends, for each piece of work.
import { SYNC_VARIABLE } from './protocol.ts';

const program = process.env[SYNC_VARIABLE] ? import('./sync-process.ts') : import('./supervisor.ts');
program
  .then(({ run }) => run())
  .then(
    () => process.exit(0),
    (error: Error) => {
      console.error(`nodetailor: ${error.message}`);
      process.exit(1);
    },
  );
