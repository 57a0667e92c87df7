// containerd's hosts.toml, which lists the mirrors of one registry.
import { encodingWarning } from '../../formats/source.ts';
import { readToml } from '../../formats/toml.ts';
import type { FileReader } from '../reader.ts';

const FIRST_LINE =
  /^\s*(\[\s*(host|header)\s*[.\]]|(server|capabilities|ca|client|skip_verify|override_path|dial_timeout)\s*=)/;
const FILE_NAME = /(^|[\\/])hosts\.toml$/;

export const hostsTomlReader: FileReader = {
  recognise: (firstLine, { file }) => FIRST_LINE.test(firstLine) || FILE_NAME.test(file),
  read(source, diagnostics) {
    diagnostics.push(...encodingWarning(source, 'containerd'));
    const document = readToml(source, diagnostics);
    return document ? [{ kind: 'hosts', document }] : [];
  },
};
