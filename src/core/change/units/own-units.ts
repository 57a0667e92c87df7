// Keeps a change from breaking the units that would have to undo it.
import { CHANGE_UNIT, REBOOT_UNIT, RESTORE_UNIT } from '../../ensure/host-layout.ts';
import { parseUnit } from '../../formats/unit.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import type { WantedFile } from '../files/file-edits.ts';
import { shapesUnit, unitFileAt } from './unit-paths.ts';

const OWN_UNITS = [CHANGE_UNIT, REBOOT_UNIT, RESTORE_UNIT];
/** The usual content of a drop-in for every service. None of these keeps a shell script from running. */
const HARMLESS_KEY = /^(Limit\w+|\w+Accounting|Log\w+|Nice|TasksMax|Environment|OnFailure|TimeoutStopFailureMode)$/;

export function threatsToUndo(written: readonly WantedFile[]): Diagnostic[] {
  return written.flatMap(({ path, content, origin }) => {
    if (!unitFileAt(path) || !OWN_UNITS.some((unit) => shapesUnit(path, unit))) return [];
    const risky = parseUnit(content).find(({ key }) => !HARMLESS_KEY.test(key));
    if (!risky) return [];
    const message = `${path} would also set ${risky.key} for the unit that undoes a failed change.`;
    const fix = 'Write a drop-in for each service that needs it, or give the file to new nodes with render.';
    return [diagnose('not-on-this-node', origin, message, fix)];
  });
}
