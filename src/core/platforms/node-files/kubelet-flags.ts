// A file of kubelet flags, bare or in variables as in /etc/default/kubelet.
import { fitsFlagLimit, looksLikeFlagFile, readFlagFile } from '../../formats/flag-file.ts';
import { encodingWarning } from '../../formats/source.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { unrecognised, type FileReader } from '../reader.ts';

export const kubeletFlagsReader: FileReader = {
  recognise: looksLikeFlagFile,
  read(source, diagnostics) {
    if (!fitsFlagLimit(source, diagnostics)) return [];
    // The faults of another program's file are not ours.
    const found: Diagnostic[] = [];
    const args = readFlagFile(source, found);
    if (args.length === 0 && !/KUBELET_\w*(ARGS|FLAGS|OPTS)/.test(source.text)) {
      return unrecognised(source, 'The file sets variables, but none holds kubelet flags.', diagnostics);
    }
    for (const diagnostic of [...found, ...encodingWarning(source, 'systemd')]) diagnostics.push(diagnostic);
    return [{ kind: 'flags', args }];
  },
};
