// What each target makes of hugepages and kernelArguments. The script runs against a fake /sys.
import { readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { profile, rendered } from '../../support/documents.ts';
import { run, scratch } from '../../support/run.ts';

const UNIT = 'hugepages-allocation-2048kB.service';
const hugepages = [{ size: '2M', count: 9 }];
const document = (spec: object, to: 'ignition' | 'cloud-init' | 'openshift') =>
  parse(Object.values(rendered(profile({ openshift: { role: 'worker' }, ...spec }), { to })).join(''));

describe('the targets', () => {
  const kernelArguments = ['hugepagesz=1G hugepages=2', 'iommu=pt'];

  it('each carry the arguments in order', () => {
    const line = kernelArguments.join(' ');
    expect(document({ kernelArguments }, 'ignition').kernelArguments.shouldExist.join(' ')).toBe(line);
    expect(document({ kernelArguments }, 'openshift').spec.kernelArguments).toEqual(line.split(' '));
    expect(document({ kernelArguments }, 'cloud-init').power_state.mode).toBe('reboot');
    expect(rendered(profile({ kernelArguments }))['etc/default/grub.d/zz-nodetailor.cfg']).toContain(line);
  });

  it("put the profile's own arguments after the tuning's", () => {
    const spec = {
      machine: { runtime: 'cri-o' },
      kernelArguments: ['iommu=off'],
      tuning: { cpu: { reserved: '0', isolated: '1' } },
    };
    const words: string[] = document(spec, 'ignition').kernelArguments.shouldExist;
    expect(words.filter((word) => word.startsWith('iommu='))).toEqual(['iommu=pt', 'iommu=off']);
  });

  it('allocate pages with no reboot, before the kubelet counts them', () => {
    const { power_state: reboot, runcmd } = document({ hugepages }, 'cloud-init');
    expect(reboot).toBeUndefined();
    expect(runcmd.slice(-2)).toEqual([
      ['systemctl', 'restart', UNIT],
      ['systemctl', 'try-restart', '--no-block', 'kubelet.service'],
    ]);
    expect(document({ hugepages }, 'openshift').spec.config.systemd.units).toMatchObject([
      { name: UNIT, enabled: true },
    ]);
  });
});

describe('the allocation script', () => {
  const POOL = 'hugepages/hugepages-2048kB/nr_hugepages';
  const FILES = [`sys/kernel/mm/${POOL}`, ...[0, 1, 2].map((node) => `sys/devices/system/node/node${node}/${POOL}`)];

  async function boot(pages: object[], prepare?: (root: string) => void, pools = FILES) {
    const tree = rendered(profile({ hugepages: pages }));
    const root = scratch({
      ...tree,
      ...Object.fromEntries(pools.map((path) => [path, '0\n'])),
      'bin/sleep': '#!/bin/sh\n',
    });
    prepare?.(root);
    const [, script = '', ...args] =
      /^ExecStart=(.*)/m.exec(tree[`etc/systemd/system/${UNIT}`] ?? '')?.[1]?.split(' ') ?? [];
    const env = { NODETAILOR_ROOT: root, PATH: `${root}/bin:${process.env.PATH}` };
    const { status, stderr } = await run('/bin/sh', [root + script, ...args], { env });
    return { status, stderr, counts: pools.map((path) => Number(readFileSync(`${root}/${path}`, 'utf8'))) };
  }

  it('leaves the spreading to the kernel', async () => {
    expect(await boot(hugepages)).toMatchObject({ status: 0, counts: [9, 0, 0, 0] });
  });

  it("puts a node's own count in the place of its share", async () => {
    const pages = [
      { size: '2M', count: 1, node: 1 },
      { size: '2M', count: 10 },
    ];
    expect(await boot(pages)).toMatchObject({ status: 0, counts: [0, 4, 1, 3] });
  });

  it('fails for a missing node, and still serves the others', async () => {
    const result = await boot([
      { size: '2M', count: 1, node: 5 },
      { size: '2M', count: 2, node: 0 },
    ]);
    expect(result).toMatchObject({ status: 1, counts: [0, 2, 0, 0], stderr: expect.stringContaining('NUMA node 5') });
  });

  it('fails when the kernel gives fewer', async () => {
    const swallow = (root: string) => symlinkSync('/dev/null', `${root}/${FILES[0]}`);
    const result = await boot(hugepages, swallow, [`${FILES[0]}.neighbour`]);
    expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('Asked for 9 pages') });
  });
});
