// A fake host with the files that the build of 0.1.0 rendered for a tuning, and then wrote as it applied that tuning.
import { chmodSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { describe, expect, it } from 'vitest';
import { sysctlPath } from '../../src/core/change/steps.ts';
import { generationIn } from '../../src/core/change/kernel/tuning-generation.ts';
import type { Plan } from '../../src/host/engine.ts';
import { profile, rendered as renderFiles } from '../support/documents.ts';
import { bootFakeGrub, updateFakeGrub, writeUnder } from '../support/fake-boot.ts';
import { FakeFleet } from '../support/fake-fleet.ts';
import type { FakeHost } from '../support/fake-host/index.ts';
import { hostWithPages } from '../support/fake-kernel.ts';
import { reportFrom } from '../support/survey.ts';

const { spec, rendered, applied } = JSON.parse(readFileSync('test/data/released/tuned-node.json', 'utf8'));
const IRQBALANCE_SCRIPT = 'opt/bin/clear-irqbalance-banned-cpus.sh';
const RPS_FILE = 'etc/sysctl.d/99-default-rps-mask.conf';
const withTuning = (more: object) => ({ tuning: { ...spec.tuning, ...more } });
const argumentsIn = (script: string) => /^ARGUMENTS='(.*)'/m.exec(script)![1]!.split(' ');

function tunedNode(files: Record<string, any> = { ...rendered, ...applied }): FakeHost {
  const fake = hostWithPages({ 'etc/default/irqbalance': 'IRQBALANCE_BANNED_CPUS=0000000e\n' });
  for (const [path, { content, mode, link }] of Object.entries(files)) {
    const unit = `fake/units/${basename(path)}`;
    writeUnder(fake.root, link ? { [`${unit}.enabled`]: '', [`${unit}.active`]: '' } : { [path]: content });
    if (!link) chmodSync(`${fake.root}/${path}`, parseInt(mode, 8));
  }
  for (const [, name, value] of fake.read('etc/sysctl.d/zz-nodetailor.conf')!.matchAll(/^-?([\w.]+) = (.*)$/gm)) {
    writeUnder(fake.root, { [sysctlPath(name!).slice(1)]: `${value}\n` });
  }
  updateFakeGrub(fake.root);
  bootFakeGrub(fake.root);
  fake.startKubelet();
  return fake;
}

async function look(fake: FakeHost, wanted: object) {
  const plans: Plan[] = [];
  const outcome = await fake.apply(wanted, { drain: 'possible', mayChange: (plan) => plans.push(plan) < 0 });
  return { outcome, ...plans[0]!.assessment };
}

describe('a node that 0.1.0 tuned', () => {
  it('needs no change, is told of the newer tuning, and gets the repaired irqbalance script', async () => {
    const fake = tunedNode();
    const { starts } = fake;
    for (let sync = 1; sync <= 2; sync++) {
      const { outcome, diagnostics } = await look(fake, spec);
      expect(outcome).toEqual({ result: 'unchanged' });
      expect(diagnostics.map(({ message }) => message).join()).toContain('keeps the tuning of 2023-06');
    }
    expect(fake.starts).toBe(starts);
    expect(fake.read(IRQBALANCE_SCRIPT)).toBe(renderFiles(profile(spec))[IRQBALANCE_SCRIPT]);
  });

  it('keeps an irqbalance script that somebody has edited, as drift', async () => {
    const content = `${rendered[IRQBALANCE_SCRIPT].content}echo mine\n`;
    const fake = tunedNode({ ...rendered, ...applied, [IRQBALANCE_SCRIPT]: { mode: '700', content } });
    expect((await look(fake, spec)).outcome).toEqual({ result: 'has-work' });
    expect(fake.read(IRQBALANCE_SCRIPT)).toBe(content);
  });

  it('is not rebooted by its first profile, or by another part of it', async () => {
    expect(await look(tunedNode(rendered), spec)).toMatchObject({ outcome: { result: 'has-work' }, cost: 'none' });
    const other = { ...spec, sysctls: { 'vm.swappiness': '1' } };
    expect(await look(tunedNode(), other)).toMatchObject({ outcome: { result: 'has-work' }, cost: 'none' });
  });

  it('is planned the same way from its report', async () => {
    const cluster = new FakeFleet();
    cluster.addAgent([cluster.store('batch', spec)], reportFrom(tunedNode()));
    expect(await cluster.planOfNode({ ...spec, sysctls: { 'vm.swappiness': '1' } })).toMatchObject({
      result: 'change',
      cost: 'none',
    });
  });

  it('takes the newer generation in a reboot once the profile names it, and loses its RPS', async () => {
    const { cost, boot, transaction, outcome } = await look(tunedNode(), withTuning({ generation: '2026-08' }));
    expect([outcome, cost]).toEqual([{ result: 'has-work' }, 'reboot']);
    expect(boot!.after).toContain('tsc=reliable');
    expect(transaction!.files.find(({ path }) => path === `/${RPS_FILE}`)).toMatchObject({
      source: { content: 'net.core.rps_default_mask = 0\n' },
    });
  });

  it('has the files that generation 2023-06 renders', () => {
    const files = renderFiles(profile(withTuning({ generation: '2023-06' })));
    const isOfTuning = (path: string) => !/nodetailor\/|kubelet\.service|grub|set-kernel|irqbalance.*sh$/.test(path);
    const paths = Object.keys(files).filter((path) => isOfTuning(path) && !files[path]!.startsWith('->'));
    expect(paths).toContain(RPS_FILE);
    for (const path of paths) expect(files[path], path).toBe(rendered[path]?.content);
  });
});

describe('the generation on a command line', () => {
  const lineOf = (generation: string, more: object = {}, arch = 'amd64') =>
    argumentsIn(
      renderFiles(profile({ machine: { arch }, ...withTuning({ generation, ...more }) }))[
        'opt/bin/verify-boot-tuning.sh'
      ]!,
    );

  it.each<[object, string]>([
    [{}, 'amd64'],
    [{}, 'arm64'],
    [{ workloadHints: { realTime: false } }, 'arm64'],
    [{ workloadHints: { realTime: false }, additionalKernelArgs: ['nohz_full=1-3', 'skew_tick=1'] }, 'amd64'],
  ])('is that of the last tuning, with %j on %s', (more, arch) => {
    const [older, newer] = [lineOf('2023-06', more, arch), lineOf('2026-08', more, arch)];
    const lines = [older, newer, [...older, ...older], [...older, ...newer], [...newer, ...older]];
    expect(lines.map(generationIn)).toEqual(['2023-06', '2026-08', '2023-06', '2026-08', '2023-06']);
  });

  it.each(['ro quiet', 'isolcpus=1 nohz_full=1', 'nohz=on tuned.non_isolcpus=1 isolcpus=1'])('is none for %s', (line) =>
    expect(generationIn(line.split(' '))).toBeUndefined(),
  );
});
