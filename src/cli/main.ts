// The entry point of the bundle that has every command.
import { start } from './start.ts';
import { createWholeProgram } from './whole-program.ts';

start(createWholeProgram());
