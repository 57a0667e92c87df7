// A #cloud-config that is a file of its own, and no part of MIME.
import { locatedAt } from '../../formats/located.ts';
import type { Source } from '../../formats/source.ts';
import { startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { eksPool, newParts } from '../eks/eks-nodes.ts';
import { wholeFile } from '../pool-embedded.ts';
import type { Input } from '../reader.ts';
import { readPlainUserData } from './user-data.ts';

export function readCloudConfigFile(source: Source, diagnostics: Diagnostic[]): Input[] {
  const parts = newParts(diagnostics);
  readPlainUserData(wholeFile(source), 'the file', parts);
  const input = eksPool(locatedAt(null, startOf(source.file)), { format: 'cloud-init user data' }, [], parts);
  // Nothing fills in what `render` wrote, so `${NAME}` in a file is the file's own text.
  return input.kind === 'pool'
    ? [{ kind: 'pool', pool: { ...input.pool, fillsPlaceholders: false, isOnlyUsedByName: true } }]
    : [];
}
