// irqbalance's configuration, of which a tuning sets one line. CRI-O and the node's owner go on editing the file.
import type { NodeFile } from '../../ensure/node-config.ts';
import type { TuningPlan } from '../../ensure/tuning/plan.ts';
import { formatCpuMask } from '../../values/cpu-set.ts';
import { traitsOf } from '../../values/machine.ts';
import type { HostFacts } from '../facts.ts';
import { originalOf } from '../host-state.ts';

const FILES = ['/etc/sysconfig/irqbalance', '/etc/default/irqbalance'];
const BAN = /^[ \t]*(export[ \t]+)?IRQBALANCE_BANNED_CPUS[ \t]*=/;

/** The file as our unit is about to leave it. Written in the transaction, it has a saved original like any other. */
export function irqbalanceFiles(tuning: TuningPlan | undefined, host: HostFacts): NodeFile[] {
  if (!tuning) return [];
  const mask = tuning.isolatesInterrupts ? formatCpuMask(tuning.isolated) : '';
  if (linesAt(scriptOn(host), host)?.includes(`BANNED_MASK='${mask}'`)) return [];
  return FILES.flatMap((path): NodeFile[] => {
    const [others, mode] = [otherLinesAt(path, host), host.entry(path)?.mode];
    if (others === undefined || mode === undefined) return [];
    return [
      { path, content: [...others, `IRQBALANCE_BANNED_CPUS=${mask || '0'}`, ''].join('\n'), mode, origin: tuning.at() },
    ];
  });
}

/** Its original stays saved for as long as our script is wanted, and edits to it are no drift. */
export function isStillTuned(path: string, wanted: ReadonlySet<string>, host: HostFacts): boolean {
  return FILES.includes(path) && wanted.has(scriptOn(host));
}

/** Then putting the original back loses nothing of anybody's. */
export function differsOnlyInBan(path: string, host: HostFacts): boolean {
  const others = FILES.includes(path) ? otherLinesAt(path, host) : undefined;
  return others !== undefined && others.join('\n') === otherLinesAt(originalOf(path), host)?.join('\n');
}

function scriptOn({ machine }: HostFacts): string {
  return `${traitsOf(machine).scriptFolder}/clear-irqbalance-banned-cpus.sh`;
}

function linesAt(path: string, host: HostFacts): string[] | undefined {
  const entry = host.entry(path);
  if (entry?.kind !== 'file') return undefined;
  return entry.content === '' ? [] : entry.content.replace(/\n$/, '').split('\n');
}

function otherLinesAt(path: string, host: HostFacts): string[] | undefined {
  return linesAt(path, host)?.filter((line) => !BAN.test(line));
}
