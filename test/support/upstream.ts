import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe, it } from 'vitest';

/** Other projects' test data, which is not part of this one. */
export const CONFORMANCE = resolve(process.env.NODETAILOR_CONFORMANCE ?? '../shared/conformance');

export function upstream(path: string): string {
  return readFileSync(`${CONFORMANCE}/${path}`, 'utf8');
}

/** Tests that need that data. Without it they are reported as skipped. */
export function describeWithUpstream(name: string, tests: () => void): void {
  describe(
    name,
    existsSync(CONFORMANCE) ? tests : () => it.skip(`needs upstream's test data in ${CONFORMANCE}`, () => {}),
  );
  if (!existsSync(CONFORMANCE)) console.warn(`Skipped "${name}": ${CONFORMANCE} is absent.`);
}
