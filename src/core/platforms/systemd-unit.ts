// A systemd unit, which is recognised only to tell the user that it is not read.
import { unrecognised, type FileReader } from './reader.ts';

export const systemdUnitReader: FileReader = {
  recognise: (firstLine) => /^\s*\[(Unit|Service)\]/.test(firstLine),
  read: (source, diagnostics) => unrecognised(source, 'The file is a systemd unit.', diagnostics),
};
