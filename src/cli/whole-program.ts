// The command line with every command.
import type { Command } from 'commander';
import { addAdmissionCommands } from './admission/commands.ts';
import { addCompletionCommands } from './completion/commands.ts';
import { addAuditCommand } from './audit/commands.ts';
import { addTelescopeCommands } from './cri/commands.ts';
import { addHelpCommands } from './help.ts';
import { addSurveyCommands } from './inspect/commands.ts';
import { addOverview } from './overview.ts';
import { addPressureCommands } from './pressure/commands.ts';
import { createProgram } from './program.ts';
import { addRolloutCommands } from './rollout/commands.ts';

export function createWholeProgram(): Command {
  const program = createProgram(() => import('./inspect/init-from-node.ts'));
  addSurveyCommands(program);
  addAuditCommand(program);
  addRolloutCommands(program);
  addPressureCommands(program);
  addAdmissionCommands(program);
  addTelescopeCommands(program);
  addCompletionCommands(program);
  addHelpCommands(program);
  addOverview(program);
  return program;
}
