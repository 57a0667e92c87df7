import { expect, it } from 'vitest';
import { selectNodes } from '../../../src/cli/inspect/select-nodes.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { fakeNodeObject } from '../../support/survey.ts';

/** The fake API server does not compare labels' values. */
class SelectingApi extends FakeApi {
  override async text(method: string, url: string): Promise<string> {
    const [path, query] = url.split('?');
    const pool = new URLSearchParams(query).get('labelSelector')?.split('=')[1];
    const list = JSON.parse(await super.text(method, path!));
    const items = list.items.filter(({ metadata }: any) => !pool || metadata.labels.pool === pool);
    return JSON.stringify({ ...list, items });
  }
}

const api = new SelectingApi();
for (const [name, pool] of Object.entries({ 'gpu-1': 'gpu', 'gpu-2': 'gpu', 'web-1': 'web', 'web-2': 'web' })) {
  api.put(`/api/v1/nodes/${name}`, fakeNodeObject(name, { labels: { pool } }));
}

it.each([
  [[], undefined, ['gpu-1', 'gpu-2', 'web-1', 'web-2']],
  [['web-2', 'gpu-1', 'web-2'], undefined, ['gpu-1', 'web-2']],
  [['node/web-1'], undefined, ['web-1']],
  [['web-1', 'gpu-1'], 'pool=gpu', ['gpu-1', 'gpu-2', 'web-1']],
])('the names %j and the selector %s give %j', async (names, selector, expected) => {
  expect((await selectNodes(api, names, selector)).map(({ name }) => name)).toEqual(expected);
});

it.each([
  [['web-1', 'GPU-1'], undefined, 'the cluster has no node GPU-1. Did you mean gpu-1?'],
  [['pool=gpu'], undefined, 'To select by label, write: -l pool=gpu'],
  [[''], undefined, 'the cluster has no node ""'],
  [['web-1'], 'pool=none', 'no node matches pool=none'],
])('the names %j and the selector %s are refused', async (names, selector, message) => {
  await expect(selectNodes(api, names, selector)).rejects.toThrow(message);
});
