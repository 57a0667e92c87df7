// The entry point of the bundle that has every command.
import { addAdmissionCommands } from './admission/commands.ts';
import { addTelescopeCommands } from './cri/commands.ts';
import { addRolloutCommands } from './rollout/commands.ts';
import { addPressureCommands } from './pressure/commands.ts';
import { createProgram } from './program.ts';
import { start } from './start.ts';
import { addSurveyCommands } from './inspect/commands.ts';

const program = createProgram(() => import('./inspect/init-from-node.ts'));
addSurveyCommands(program);
addRolloutCommands(program);
addPressureCommands(program);
addAdmissionCommands(program);
addTelescopeCommands(program);
start(program);
