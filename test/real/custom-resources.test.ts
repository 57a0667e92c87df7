// An API server with each project's own CRD judges what `mutate` makes of that project's objects.
//
// The CRDs are not part of this project. Put one for each kind in docs/custom-resources.md, as a YAML or JSON file, into
// crds/workloads under $NODETAILOR_CONFORMANCE. Take them from each project's release, or from a cluster that runs it.
import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { mutate } from '../../src/index.ts';
import { customResources } from '../support/custom-resources.ts';
import { CONFORMANCE } from '../support/upstream.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, kubectl, useLab } from './support/lab.ts';

const CRDS = `${CONFORMANCE}/crds/workloads`;
const tolerationsIn = (text: string) => text.match(/"key": ?"nvidia\.com\/gpu"/g)?.length ?? 0;

describeInFull("an API server with other projects' CRDs", 'cluster', () => {
  if (!existsSync(CRDS)) {
    it.skip(`needs the CRD of each kind in docs/custom-resources.md, as files in ${CRDS}`, () => {});
    return;
  }
  useLab(0, { LAB_API_ONLY: '1' });
  const accept = (object: object) => kubectl('create --dry-run=server --validate=strict -o json -f -', object);

  it('keeps every toleration, and refuses one in the wrong place', async () => {
    await kubectl(`create --validate=false -f ${CRDS}`);
    const tolerations = [{ key: 'team', operator: 'Exists' }];
    const items = customResources({ tolerations }).map((object) => mutate(object).result);
    const list = { apiVersion: 'v1', kind: 'List', items };
    const stored = await eventually(() => accept(list), 30);
    expect(tolerationsIn(stored)).toBeGreaterThan(items.length);
    expect(tolerationsIn(stored)).toBe(tolerationsIn(JSON.stringify(list)));

    const jobSet = items.find(({ kind }) => kind === 'JobSet');
    await expect(accept({ ...jobSet, spec: { ...jobSet.spec, tolerations: [] } })).rejects.toThrow('unknown field');
  });
});
