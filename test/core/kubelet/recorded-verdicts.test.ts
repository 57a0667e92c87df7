import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { quoted, SANDBOX } from '../../support/documents.ts';

// Recorded from real kubelets in lab/kubelet-verdict.sh.
const cases = JSON.parse(readFileSync('test/data/kubelet-verdicts.json', 'utf8'));

it.each<any>(cases)('agrees with six real kubelets on $name', ({ config, flags, accepted }) => {
  const accepts = (kubeletVersion: string) =>
    check(config, { kubeletVersion, machine: SANDBOX, flags: quoted(flags) }).diagnostics.every(
      ({ effect }) => effect !== 'refuses',
    );
  expect(Object.fromEntries(Object.keys(accepted).map((version) => [version, accepts(version)]))).toEqual(accepted);
});
