// The entry of the agent's bundle. One small process waits; it starts another, which then ends, for each piece of work.
import { lowerOomScore } from '../shared/oom-score.ts';
import { SYNC_VARIABLE } from './protocol.ts';

if (!process.env[SYNC_VARIABLE]) lowerOomScore();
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
