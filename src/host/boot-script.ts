// Joins the parts of boot.sh into the one file that a node gets.
import common from './scripts/boot/common.sh';
import guards from './scripts/boot/guards.sh';
import hooks from './scripts/boot/hooks.sh';
import read from './scripts/boot/read.sh';
import refusals from './scripts/boot/refusals.sh';
import trial from './scripts/boot/trial.sh';

/** The last part runs the command. */
export const bootScript: string = [common, read, refusals, hooks, guards, trial].join('\n');
