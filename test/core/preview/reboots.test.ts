import { describe, expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { hostWithPages } from '../../support/fake-kernel.ts';
import { reportFrom } from '../../support/survey.ts';

const ARGUMENTS = { kernelArguments: ['transparent_hugepage=never'] };
const TUNING = { tuning: { cpu: { reserved: '0', isolated: '1-3' } } };
const AUTO = { rollout: { reboot: 'Auto' } };
const REPORT: any = reportFrom(hostWithPages());
const POD = {
  metadata: {
    name: 'web',
    namespace: 'shop',
    ownerReferences: [{ kind: 'ReplicaSet', name: 'web', controller: true }],
  },
  spec: { nodeName: 'a', containers: [{ resources: { requests: { cpu: '3500m' } } }] },
  status: { phase: 'Running' },
};

describe('with only /configz', () => {
  it('prints the cost, the arguments and what happens to a bad boot', async () => {
    const text = formatPlan(await new FakeFleet().plan({ ...ARGUMENTS, ...AUTO }));
    expect(text).toContain('    now:    ?\n    after:  transparent_hugepage=never\n');
    expect(text).toMatch(/Cost: 1 reboot\n +reboot +a +the kernel arguments change/);
    expect(text).toContain('A boot that is not confirmed within 10m falls back.');
  });

  it.each([
    [ARGUMENTS, { result: 'refused', reason: expect.stringContaining('rollout.reboot is Never') }],
    [TUNING, { result: 'unknown', reason: expect.stringContaining('rollout.reboot is Never') }],
    [
      { ...TUNING, ...AUTO },
      { result: 'change', cost: 'reboot' },
    ],
    [
      { hugepages: [{ size: '2M', count: 64 }], ...AUTO },
      { result: 'change', cost: 'restart' },
    ],
    [{ hugepages: [{ size: '1G', count: 1 }] }, { result: 'change', cost: 'restart' }],
    [
      { hugepages: [{ size: '1G', count: 1 }], ...AUTO },
      { result: 'change', cost: 'reboot' },
    ],
  ])('plans %j', async (spec, expected) => {
    expect(await new FakeFleet().planOfNode(spec)).toMatchObject(expected);
  });
});

describe("with an agent's report", () => {
  it.each([
    ['Auto', 1],
    ['Signal', 0],
  ])('plans a tuning of a full node under %s', async (reboot, evictions) => {
    const cluster = new FakeFleet().addAgent([], REPORT);
    cluster.pods = [POD];
    expect(await cluster.planOfNode({ ...TUNING, rollout: { reboot } })).toMatchObject({
      cost: 'reboot',
      reboot: { mode: reboot, timeoutSeconds: 600 },
      kernelArguments: { before: [], after: expect.arrayContaining(['isolcpus=managed_irq,1-3']) },
      evictions,
    });
  });

  it("refuses for the boot loader's sake", async () => {
    const report = structuredClone(REPORT);
    report.platform.boot.refusal = 'GRUB cannot write there';
    const planned = await new FakeFleet().addAgent([], report).planOfNode({ ...ARGUMENTS, ...AUTO });
    expect(planned).toMatchObject({ result: 'refused', reason: expect.stringContaining('GRUB cannot write there') });
  });

  describe('of a node that has its arguments and pages', () => {
    const APPLIED = { ...ARGUMENTS, hugepages: [{ size: '2M', count: 64 }], ...AUTO };
    const planOf = (spec: object | undefined) => {
      const report = structuredClone(REPORT);
      report.kernelArguments.push(...ARGUMENTS.kernelArguments);
      report.platform.boot.kept = ARGUMENTS.kernelArguments;
      report.platform.pagePools[0].count = 64;
      const cluster = new FakeFleet();
      return cluster.addAgent([cluster.store('batch', APPLIED)], report).planOfNode(spec);
    };

    it.each([
      [undefined, { cost: 'reboot', kernelArguments: { before: ARGUMENTS.kernelArguments, after: [] } }],
      [
        { ...APPLIED, kernelArguments: ['one=1'] },
        { cost: 'reboot', kernelArguments: { after: ['one=1'] } },
      ],
      [{ ...APPLIED, sysctls: { 'vm.swappiness': '1' } }, { cost: 'none' }],
      [
        { ...ARGUMENTS, ...AUTO },
        { cost: 'restart', otherChanges: expect.arrayContaining(['huge pages of 2Mi: 64 -> 0']) },
      ],
    ])('plans %j', async (spec, expected) => {
      expect(await planOf(spec)).toMatchObject(expected);
    });
  });
});
