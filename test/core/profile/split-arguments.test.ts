// Kernel arguments with commas, in each way that YAML lets a list be written.
import { expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { profile, profileText } from '../../support/documents.ts';

function splits(input: Parameters<typeof check>[0]): string[] {
  const found = check(input).diagnostics.filter(({ message }) => message.includes('a comma ends an entry'));
  return found.map(({ severity, message }) => `${severity} ${/"(.*)"/.exec(message)?.[1]}`);
}

it.each([
  ['[isolcpus=domain,managed_irq,8-15, quiet]', ['error isolcpus=domain,managed_irq,8-15']],
  ['[quiet, console=ttyS0,115200n8, nohz_full=8,10]', ['error console=ttyS0,115200n8', 'error nohz_full=8,10']],
  ['[mitigations=auto,nosmt]', ['error mitigations=auto,nosmt']],
  ['[rcu_nocbs=2-3, 8-15]', ['error rcu_nocbs=2-3,8-15']],
  ['[pci=realloc,hpiosize=0]', ['warning pci=realloc,hpiosize=0']],
  ['["isolcpus=domain,8-15","nosmt"]', []],
  ['[mitigations=auto, nosmt, 8250.nr_uarts=4]', []],
  ['[quiet,nosmt]', []],
  ['\n- isolcpus=domain,8-15\n- quiet', []],
])('kernelArguments: %j', (list, expected) => {
  expect(splits(profileText(`kernelArguments: ${list}`))).toEqual(expected);
});

it('needs no positions to see a part of a CPU list', () => {
  expect(splits(profile({ kernelArguments: ['nohz_full=2-3', '8-15'] }))).toEqual(['error nohz_full=2-3,8-15']);
});

it('only warns of a tuning, which may be stored already', () => {
  const text = profileText('tuning: {cpu: {reserved: "0", isolated: "1"}, additionalKernelArgs: [pci=noaer,nomsi]}');
  expect(splits(text)).toEqual(['warning pci=noaer,nomsi']);
});
