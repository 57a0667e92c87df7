// What apply installs, whose profiles the commands leave alone, and the command's name as a kubectl plugin.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { installationFor } from '../../../src/cli/rollout/install-notice.ts';
import { refuseIfOwned, wouldOverwrite } from '../../../src/cli/rollout/ownership.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { CLI, nodetailor, output, scratch } from '../../support/run.ts';

it.each([
  [false, {}, {}, { isNeeded: true, settings: { webhook: true } }],
  [false, {}, { webhook: false }, { isNeeded: true, settings: { webhook: false } }],
  [true, { webhook: false }, {}, { isNeeded: false }],
  [true, { webhook: false }, { webhook: false }, { isNeeded: false }],
  [true, { webhook: false }, { image: 'other' }, { isNeeded: true, settings: { webhook: false } }],
  [true, { webhook: true }, { webhook: false }, { isNeeded: true, settings: { webhook: false } }],
])('installed: %s with %j, apply with %j gives %j', (isComplete, settings, chosen, expected) => {
  expect(installationFor({ isComplete, settings }, chosen, [])).toMatchObject(expected);
});

it("does not drop a Gardener provider for apply's --no-webhook", () => {
  const presence: any = { isComplete: true, settings: { provider: {} } };
  expect(() => installationFor(presence, { webhook: false }, [])).toThrow('needs the webhook');
});

it('names every managed profile, and what to do instead', async () => {
  const api = new FakeApi();
  const annotations = { 'meta.helm.sh/release-name': 'pools' };
  api.put(`${PATHS.profiles}/a`, { metadata: { annotations } });
  api.put(`${PATHS.profiles}/b`, { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'nodes' } } });
  api.put(`${PATHS.profiles}/leaving`, { metadata: { annotations, deletionTimestamp: '2030-01-01T00:00:00Z' } });
  await expect(refuseIfOwned(api, ['a', 'b'], 'rollback', false)).rejects.toThrow(
    /a is managed by Helm .*Revert the change in the chart.*\nb is managed by Flux .*\n.*--force/,
  );
  await expect(refuseIfOwned(api, ['leaving', 'absent'], 'delete', false)).resolves.toBeUndefined();
});

it.each([
  [{ priority: 1 }, {}, false],
  [{ priority: 1 }, { labels: { team: 'a' } }, false],
  [{ priority: 1 }, { labels: { team: 'b' } }, true],
  [{ priority: 2 }, {}, true],
])('a file with the spec %j and %j overwrites: %s', (value, metadata, expected) => {
  const stored: any = { metadata: { labels: { team: 'a', tool: 'x' } }, spec: { priority: 1 } };
  expect(wouldOverwrite({ metadata, profile: { spec: { value } } as any }, stored)).toBe(expected);
});

it.each([
  ['install --dry-run', 3],
  ['cri modify-kubelet --revert', 1],
])(
  'gives every pod of "%s" a class that never preempts, and that no kubelet takes for critical',
  async (command, count) => {
    const { stdout } = await nodetailor(command.split(' '));
    const items = parseAllDocuments(stdout).map((document) => document.toJS());
    const classes = items.flatMap(({ spec }: any) => {
      const isItsClass = ({ kind, metadata }: any) =>
        kind === 'PriorityClass' && metadata.name === spec.template.spec.priorityClassName && !metadata.namespace;
      return spec?.template ? [items.find(isItsClass)] : [];
    });
    expect(classes).toMatchObject(Array(count).fill({ preemptionPolicy: 'Never', value: 1e9 }));
  },
);

it('names itself as a kubectl plugin when it is run as one', async () => {
  const plugin = join(scratch(), 'kubectl-nodetailor');
  symlinkSync(CLI, plugin);
  expect(await output(plugin, ['apply', '--help'])).toMatch(
    /^Usage: kubectl nodetailor apply[^]*\n  kubectl nodetailor apply/,
  );
});
