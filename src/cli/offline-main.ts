// Loading code costs time even if it never runs, so the commands that editors and hooks call have a bundle of their own.
import { createProgram } from './program.ts';
import { start } from './start.ts';

start(createProgram());
