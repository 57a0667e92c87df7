// Ordinary mistakes outside the kubelet's settings. Each is refused or undone, and leaves the node working.
import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { cli, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, kubectl } from './support/lab.ts';
import { tryOn, useNodesSideBySide, type Outcome } from './support/side-by-side.ts';
import { changesSince, expectNewPodToWork, expectResidentUnharmed } from './support/working-node.ts';
import { snapshot, startResident } from './support/working-node.ts';

const FOLDER = 'test/data/node-breakers';
const NODES = ['node1', 'node2'];

/** The profile, how `apply` has to end, and the cause that it has to name. */
const CASES: [string, Outcome, RegExp][] = [
  ['cni-broken', 'undone', /brigde/],
  ['containerd-nopause', 'undone', /does-not-exist/],
  ['containerd-execstart', 'undone', /containerd/],
  ['resolvconf', 'undone', /resolv\.conf: no such file/],
  ['unit-fails', 'undone', /mine\.service/],
  ['unit-hangs', 'undone', /mine\.service/],
  ['kubelet-dropin', 'undone', /no-such-flag/],
  ['kubelet-dropin-file', 'undone', /no-such-flag/],
  ['static-pod', 'refused by the node', /mine/],
  ['kubelet-default-file', 'refused by the node', /distribution's kubelet files/],

  // The mistakes that `check` refuses, in forms that it cannot see.
  ['containerd-bad-address', 'undone', /containerd/],
  ['containerd-syntax-elsewhere', 'undone', /containerd/],
  ['containerd-nocri-elsewhere', 'undone', /containerd|runtime/],
  ['containerd-skipped', 'undone', /containerd/],
  ['kubelet-skipped', 'undone', /kubelet/],
  ['kubelet-environment-elsewhere', 'undone', /no-such-flag/],
  ['pods-cut-off', 'undone', /API Service/],

  ['containerd-syntax', 'refused by check', /TOML/],
  ['containerd-syntax-2', 'refused by check', /TOML/],
  ['containerd-nocri', 'refused by check', /CRI plugin/],
  ['containerd-disabled', 'refused by check', /containerd\.service/],
  ['kubelet-disabled', 'refused by check', /kubelet\.service/],
  ['ip-forward', 'refused by check', /ip_forward/],
];

describeInFull('profiles that would break a node', 'cluster', () => {
  const asFound = new Map<string, string[]>();
  useFleetLab(2, 0);
  beforeAll(async () => {
    await Promise.all(NODES.map(startResident));
    for (const node of NODES) asFound.set(node, await snapshot(node));
  });
  const onFreeNode = useNodesSideBySide(NODES);

  it('tries every profile in the folder', () => {
    expect(new Set(readdirSync(FOLDER))).toEqual(new Set(CASES.map(([name]) => `${name}.yaml`)));
  });

  it.concurrent.each(CASES)('%s is %s', async (name, expected, cause) => {
    const { spec } = parse(readFileSync(`${FOLDER}/${name}.yaml`, 'utf8'));
    let ending!: Awaited<ReturnType<typeof tryOn>>;
    await onFreeNode(async (node) => {
      const before = await snapshot(node);
      ending = await tryOn(node, spec);
      expect(ending.outcome, ending.said).not.toBe('applied');
      await Promise.all([expectNewPodToWork(node), expectResidentUnharmed(node)]);
      expect(await changesSince(before, node)).toEqual([]);
    });
    expect(ending.outcome, ending.said).toBe(expected);
    // The plan and the progress lines name the files and units too, so only the verdict counts.
    const verdict = expected === 'undone' ? ending.said.slice(ending.said.indexOf('has stopped')) : ending.said;
    expect(verdict).toMatch(cause);
  });

  it('leaves the nodes as they were found, and no test pod, once the profiles are deleted', async () => {
    await Promise.all(NODES.map((node) => succeeds(cli(`delete ${node} --yes --timeout 2m`))));
    for (const node of NODES) expect(await changesSince(asFound.get(node)!, node)).toEqual([]);
    await eventually(async () => {
      const pods = (await kubectl('get pods -A -o name')).trim().split('\n');
      expect(pods.filter((pod) => !/^pod\/(resident|controller|agent)-/.test(pod))).toEqual([]);
    }, 15);
  });
});
