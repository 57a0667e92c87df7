// Bottlerocket's `settings.kernel` and `settings.boot`, as a profile's sysctls, modules, huge pages and kernel arguments.
import { within, withValue, type Located } from '../../formats/located.ts';
import { getAt } from '../../values/json.ts';
import { forbiddenAs } from '../../values/forbidden-arguments.ts';
import { pageSizeNamed, parsePageCounts } from '../../values/huge-pages.ts';
import { isSafeArgumentText } from '../../values/kernel-arguments.ts';
import { CLOSED, GROWING, leaveOut, PLATFORM, withoutUnquotedKeys } from './bottlerocket-tables.ts';
import { asMap, type PoolParts } from '../eks/eks-nodes.ts';
import { checkValue, readFields } from '../pool-fields.ts';

/** Each count belongs to the size before it, and Bottlerocket keeps its parameters in no order. */
export const ORDERED_PARAMETERS = ['hugepagesz', 'hugepages'];

export function readKernel(kernel: Located, parts: PoolParts): void {
  const known = { sysctl: { type: 'map' }, modules: { type: 'map' }, lockdown: {}, hugepages: {} } as const;
  readFields(kernel, known, GROWING, parts.diagnostics);
  for (const name of Object.keys(asMap(kernel).value)) {
    if (!['sysctl', 'modules', 'hugepages'].includes(name)) leaveOut(kernel, name, parts);
  }
  const sysctls = withoutUnquotedKeys(within(kernel, ['sysctl']), parts.diagnostics);
  for (const name of Object.keys(sysctls.value)) {
    const value = within(sysctls, [name]);
    if (checkValue(value, { type: 'string' }, PLATFORM, parts.diagnostics)) parts.spec.push([['sysctls', name], value]);
  }
  readModules(within(kernel, ['modules']), parts);
  readHugePages(within(kernel, ['hugepages']), parts);
}

function readModules(modules: Located, parts: PoolParts): void {
  let count = 0;
  for (const [name, options] of Object.entries(asMap(modules).value)) {
    const module = within(modules, [name]);
    readFields(module, { allowed: { type: 'boolean' }, autoload: { type: 'boolean' } }, CLOSED, parts.diagnostics);
    if (getAt(options, ['allowed']) === false) {
      parts.unconverted.push({ name: 'modules', at: module.at([]), message: 'A profile cannot forbid a module.' });
    } else if (getAt(options, ['autoload']) === true) {
      parts.spec.push([['kernelModules', count++], withValue(module, name)]);
    }
  }
}

function readHugePages(table: Located, parts: PoolParts): void {
  for (const name of Object.keys(asMap(table).value)) if (name !== 'static') leaveOut(table, name, parts, 'hugepages');
  const pools = within(table, ['static']);
  let index = 0;
  for (const name of Object.keys(asMap(pools).value)) {
    const count = within(pools, [name, 'count']);
    const size = pageSizeNamed(name);
    const isText = count.value !== null && checkValue(count, { type: 'string' }, PLATFORM, parts.diagnostics);
    const pages = isText ? parsePageCounts(count.value as string) : undefined;
    if (size === undefined || !pages) leaveOut(pools, name, parts, 'hugepages');
    else for (const page of pages) parts.spec.push([['hugepages', index++], withValue(count, { size, ...page })]);
  }
}

/** `kernel` is another name of `kernel-parameters`. A profile's arguments always take a reboot. */
export function readBoot(boot: Located, parts: PoolParts): void {
  let index = 0;
  for (const table of Object.keys(asMap(boot).value).filter((name) => name !== 'reboot-to-reconcile')) {
    if (table !== 'kernel' && table !== 'kernel-parameters') {
      leaveOut(boot, table, parts, 'boot');
      continue;
    }
    const parameters = withoutUnquotedKeys(within(boot, [table]), parts.diagnostics);
    for (const name of Object.keys(parameters.value)) {
      const values = within(parameters, [name]);
      const words = wordsOf(name, values, parts);
      if (words.length === 0 || ORDERED_PARAMETERS.includes(name) || !words.every(suitsProfile)) {
        leaveOut(parameters, name, parts, 'boot');
      } else {
        for (const word of words) parts.spec.push([['kernelArguments', index++], withValue(values, word)]);
      }
    }
  }
}

function wordsOf(name: string, values: Located, { diagnostics }: PoolParts): string[] {
  if (!checkValue(values, { type: 'list' }, PLATFORM, diagnostics) || !Array.isArray(values.value)) return [];
  if (values.value.length === 0) return [name];
  const items = values.value.map((_, index) => within(values, [index]));
  const areText = items.every((item) => checkValue(item, { type: 'string' }, PLATFORM, diagnostics));
  return areText ? items.map(({ value }) => `${name}=${value as string}`) : [];
}

function suitsProfile(word: string): boolean {
  return !word.includes(' ') && isSafeArgumentText(word) && !forbiddenAs(word);
}
