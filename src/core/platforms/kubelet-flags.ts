// A file of kubelet flags, bare or in variables as in /etc/default/kubelet.
import { looksLikeFlagFile, readFlagFile } from '../formats/flag-file.ts';
import { encodingWarning } from '../formats/source.ts';
import { unrecognised, type FileReader } from './reader.ts';

export const kubeletFlagsReader: FileReader = {
  recognise: looksLikeFlagFile,
  read(source, diagnostics) {
    const args = readFlagFile(source, diagnostics);
    if (args.length === 0 && !source.text.includes('KUBELET_')) {
      return unrecognised(source, 'The file sets variables, but none holds kubelet flags.', diagnostics);
    }
    diagnostics.push(...encodingWarning(source, 'systemd'));
    return [{ kind: 'flags', args }];
  },
};
