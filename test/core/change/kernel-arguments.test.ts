// When a node has to boot with other kernel arguments.
import { expect, it } from 'vitest';
import { planArguments } from '../../../src/core/change/kernel/kernel-arguments.ts';
import { SOLE_ACTOR } from '../../../src/core/change/owners.ts';
import { splitArguments } from '../../../src/core/values/kernel-arguments.ts';
import { discover } from '../../../src/host/discover.ts';
import { FakeHost } from '../../support/fake-host/index.ts';

interface Node {
  running: string;
  /** The image's arguments at the next boot. Absent if the boot loader cannot be read. */
  base?: string;
  refusal?: string;
  kept?: string;
  found?: string;
  committed?: string;
}

const PAGES = 'hugepagesz=1G hugepages=4';
const plain = discover(FakeHost.create().host, SOLE_ACTOR);

it.each<[string, string, Node, string | undefined]>([
  ['new ones', 'a=1', { running: 'ro', base: 'ro' }, 'a=1'],
  ["the image's own", 'a=1', { running: 'a=1 ro', base: 'a=1 ro' }, undefined],
  ["the image's own, under another boot loader", 'a=1', { running: 'a=1' }, undefined],
  ['one that a later one overrides', 'a=1', { running: 'a=1 a=2', base: 'a=1 a=2' }, 'a=1'],
  ['a count for another size', PAGES, { running: 'hugepagesz=1G hugepages=0 hugepagesz=2M hugepages=4' }, PAGES],
  ['one that the next boot would lack', 'a=1', { running: 'ro a=1', base: 'ro', refusal: 'it would differ' }, 'a=1'],
  ['rendered ones', 'a=1', { running: 'a=1', base: '', kept: 'a=1', found: 'a=1' }, undefined],
  [
    'some of the rendered ones',
    'a=1',
    { running: 'ro a=1 b=2', base: 'ro', kept: 'a=1 b=2', found: 'a=1 b=2' },
    undefined,
  ],
  ['another value than was rendered', 'a=2', { running: 'ro a=1', base: 'ro', kept: 'a=1', found: 'a=1' }, 'a=2'],
  ['none, on a rendered node', '', { running: 'a=1', base: '', kept: 'a=1', found: 'a=1' }, undefined],
  ['a delete', '', { running: 'a=2', base: '', kept: 'a=2', found: 'a=1', committed: 'a=2' }, 'a=1'],
  ['a delete, with an unreadable boot loader', '', { running: 'a=1', committed: 'a=1' }, ''],
  ['the same, with an unreadable boot loader', 'a=1', { running: 'a=1', committed: 'a=1' }, undefined],
  ['ours, which this boot lacks', 'a=1', { running: 'ro', base: 'ro', kept: 'a=1', committed: 'a=1' }, 'a=1'],
])('%s', (_, wanted, { running, base, refusal, kept = '', found = '', committed }, after) => {
  const words = { base: splitArguments(base ?? ''), kept: splitArguments(kept), found: splitArguments(found) };
  const boot =
    base === undefined ? { ...words, refusal: 'unreadable' } : { ...words, refusal, loader: 'grub' as const };
  const record = committed ? { owner: SOLE_ACTOR.id, arguments: [committed], checkpoints: [] } : undefined;
  const { edit } = planArguments(splitArguments(wanted), {
    ...plain,
    kernelArguments: splitArguments(running),
    platform: { ...plain.platform!, boot },
    state: { ...plain.state, boot: record },
  });
  expect(edit?.after.join(' ')).toBe(after);
});
