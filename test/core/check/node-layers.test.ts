import { expect, it } from 'vitest';
import { checkInputs } from '../../../src/core/check/check.ts';
import { CONFIG_HEADER } from '../../support/documents.ts';

type Files = Record<string, string>;

// The kubelet refuses a low threshold above the default high one, 85.
const [BAD, GOOD] = [90, 70];
const config = (low: number) => `${CONFIG_HEADER}imageGCLowThresholdPercent: ${low}\n`;
const flag = (low: number) => `--image-gc-low-threshold=${low}`;
const extra = (low: number) => `KUBELET_EXTRA_ARGS=${flag(low)}\n`;
const unit = (words: string) =>
  `[Service]\nEnvironmentFile=/a/one\nEnvironmentFile=/a/two\nExecStart=\nExecStart=/bin/kubelet ${words}\n`;
const nodeadm = (low: number) =>
  `apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {config: {imageGCLowThresholdPercent: ${low}}}}\n`;

const listed = (files: Files) => Object.entries(files).map(([file, content]) => ({ file, content }));
const asNode = (sources: Parameters<typeof checkInputs>[0]) => checkInputs(sources, { asNode: true });
const isRefused = (sources: Parameters<typeof checkInputs>[0]) =>
  asNode(sources).diagnostics.some(({ effect }) => effect === 'refuses');

it.each<[string, (wins: number, loses: number) => Files]>([
  ['drop-ins by name', (a, b) => ({ 'c.yaml': CONFIG_HEADER, 'k.d/30.conf': config(a), 'k.d/20.conf': config(b) })],
  ['loose drop-ins by name', (a, b) => ({ 'c.yaml': CONFIG_HEADER, 'z.conf': config(a), './a.conf': config(b) })],
  ['other files by their paths', (a, b) => ({ 'c.yaml': CONFIG_HEADER, 'z.yaml': config(b), 'a.yaml': config(a) })],
  ['the first configuration as the main file', (a, b) => ({ '90-main.conf': config(b), '10-a.conf': config(a) })],
  ["a pool's drop-in over the main file", (a, b) => ({ 'c.yaml': config(b), 'eks.yaml': nodeadm(a) })],
  ['a file over the pool before it', (a, b) => ({ 'eks.yaml': nodeadm(b), 'c.yaml': config(a) })],
  ["the user's flags last", (a, b) => ({ kubelet: extra(a), env: `KUBELET_KUBEADM_ARGS=${flag(b)}\n` })],
  ['a flag after a variable', (a, b) => ({ 'kubelet.service': unit(`$KUBELET_EXTRA_ARGS ${flag(a)}`), one: extra(b) })],
  ['a variable after a flag', (a, b) => ({ one: extra(a), 'kubelet.service': unit(`${flag(b)} $KUBELET_EXTRA_ARGS`) })],
  [
    "flag files in the unit's order",
    (a, b) => ({ 'kubelet.service': unit('$KUBELET_EXTRA_ARGS'), two: extra(a), one: extra(b) }),
  ],
  [
    'a unit under /etc over one under /lib',
    (a, b) => ({
      'etc/systemd/system/kubelet.service': unit(flag(a)),
      'lib/systemd/system/kubelet.service': unit(flag(b)),
    }),
  ],
])('takes %s', (_, files) => {
  expect(isRefused(listed(files(BAD, GOOD)))).toBe(true);
  expect(isRefused(listed(files(GOOD, BAD)))).toBe(false);
});

it('lets no flag that the unit does not pass on cover a fault, and still checks it', () => {
  expect(isRefused(listed({ 'kubelet.service': unit(flag(BAD)), one: extra(GOOD) }))).toBe(true);
  expect(isRefused(listed({ 'kubelet.service': unit(flag(GOOD)), one: extra(BAD) }))).toBe(true);
});

it('lets no backup cover a fault, unless it is named', () => {
  const files = listed({ 'n/config.yaml': config(BAD), 'n/config.yaml.bak': config(GOOD) });
  expect(isRefused([{ folder: 'n', files }])).toBe(true);
  expect(asNode([{ folder: 'n', files }]).skipped).toMatchObject([{ file: 'n/config.yaml.bak' }]);
  expect(isRefused(files)).toBe(false);
});

it('skips a value that systemd fills, and judges it once its file is given', () => {
  const files = { 'kubelet.service': unit('$KUBELET_EXTRA_ARGS --max-pods ${PODS}') };
  const { diagnostics, skipped } = asNode(listed(files));
  expect(diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
  expect(skipped.map(({ reason }) => reason)).toContain('--max-pods holds a placeholder');
  expect(isRefused(listed({ ...files, one: 'KUBELET_EXTRA_ARGS=--v=2\nPODS=many\n' }))).toBe(true);
});

it('lists each file of flags as checked', () => {
  const { checked } = asNode(listed({ one: extra(GOOD), two: 'KUBELET_KUBEADM_ARGS=--v=2\n' }));
  expect(checked.map(({ file }) => file).sort()).toEqual(['one', 'two']);
});
