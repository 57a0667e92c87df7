import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CLI, cpuTimes, type Figure } from './measure.ts';

const entries = <T>(count: number, entry: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => entry(index));

const SPECS: Record<string, (count: number) => object> = {
  registries: (count) => ({
    registries: entries(count, (n) => ({ host: `r${n}.example.com`, mirrors: [{ url: `https://m${n}.example.com` }] })),
  }),
  files: (count) => ({ files: entries(count, (n) => ({ path: `/etc/example/${n}`, content: `${n}\n` })) }),
  units: (count) => ({
    units: entries(count, (n) => ({ name: `u${n}.service`, content: '[Service]\nExecStart=/bin/true\n' })),
  }),
  sysctls: (count) => ({
    sysctls: Object.fromEntries(entries(count, (n) => [`net.ipv4.conf.eth${n}.rp_filter`, '1'])),
  }),
};

/** Ten times the entries may take ten times as long, and a little for noise. */
export function benchRender(): Figure[] {
  const folder = mkdtempSync(join(tmpdir(), 'nt-'));
  try {
    return Object.entries(SPECS).flatMap(([kind, specOf]) => {
      const commands = [1000, 10_000].map((count) => {
        const file = join(folder, `${kind}-${count}.json`);
        const header = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: kind } };
        writeFileSync(file, JSON.stringify({ ...header, spec: specOf(count) }, null, 1));
        return [process.execPath, CLI, 'render', file, '--to', 'cloud-init'];
      });
      const [thousand, tenThousand] = cpuTimes(commands, 3) as [number, number];
      return [
        { name: `render, 10,000 ${kind} / 1,000`, value: tenThousand / thousand, unit: 'x', atMost: 11 },
        { name: `render, CPU for 10,000 ${kind}`, value: tenThousand, unit: ' ms' },
      ];
    });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
