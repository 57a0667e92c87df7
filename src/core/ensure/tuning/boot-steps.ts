// The scripts and units that tune a machine at each boot, in the order of OpenShift's MachineConfig.
import { writeUnit } from '../../formats/unit.ts';
import { cpusIn, formatCpuMask } from '../../values/cpu-set.ts';
import { traitsOf, type Machine } from '../../values/machine.ts';
import type { FilesAndUnits } from '../kubelet-files.ts';
import type { NodeFile, NodeUnit } from '../node-config.ts';
import { withSettings } from '../script.ts';
import irqBalanceScript from '../scripts/clear-irqbalance-banned-cpus.sh';
import cpusetScript from '../scripts/cpuset-configure.sh';
import hugePagesScript from '../scripts/hugepages-allocation.sh';
import offlineScript from '../scripts/set-cpus-offline.sh';
import rpsScript from '../scripts/set-rps-mask.sh';
import { mixedCpusFile, pinningFiles, runtimesFile } from './crio.ts';
import { PAGE_KILOBYTES, type Page, type TuningPlan } from './plan.ts';

export const RPS_MASK_FILE = '/etc/sysctl.d/99-default-rps-mask.conf';

function physicalRpsRule(actions: string): string {
  return `SUBSYSTEM=="net", ACTION=="${actions}", ENV{DEVPATH}!="/devices/virtual/net/*", TAG+="systemd", ENV{SYSTEMD_WANTS}="update-rps@%k.service"\n`;
}

/** Builds the files and units of one plan. */
export class BootSteps {
  constructor(
    private readonly plan: TuningPlan,
    private readonly machine: Machine,
  ) {}

  scriptPath(name: string): string {
    return `${traitsOf(this.machine).scriptFolder}/${name}.sh`;
  }

  script(name: string, content: string): NodeFile {
    return { path: this.scriptPath(name), mode: 0o700, content, origin: this.plan.at() };
  }

  file(path: string, content: string): NodeFile {
    return { path, mode: 0o644, content, origin: this.plan.at() };
  }

  /** A unit that runs a script once, before the kubelet. */
  beforeKubelet(
    name: string,
    description: string,
    script: string,
    extra: { unit?: string[]; service?: string[] } = {},
  ): NodeUnit {
    const content = writeUnit([
      ['Unit', [`Description=${description}`, 'Before=kubelet.service', ...(extra.unit ?? [])]],
      [
        'Service',
        [...(extra.service ?? []), 'Type=oneshot', 'RemainAfterExit=true', `ExecStart=${this.scriptPath(script)}`],
      ],
      ['Install', ['WantedBy=multi-user.target']],
    ]);
    return this.unit(`${name}.service`, content, true);
  }

  common(): FilesAndUnits {
    const { plan, machine } = this;
    const { hasTuned, hasCpuPartitioning, rpsUdevActions } = traitsOf(machine);
    const hasCrio = machine.runtime === 'cri-o';
    const clearsPhysicalRps = plan.rps === 'Virtual';
    const pinning = pinningFiles(plan.spelling.reserved, '99-workload-pinning.conf', plan.at());
    // Where there is TuneD, it bans the isolated CPUs.
    const banned = plan.isolatesInterrupts && !hasTuned ? formatCpuMask(plan.isolated) : '';

    const files = [
      this.script('hugepages-allocation', hugePagesScript),
      plan.rps !== 'None' && this.script('set-rps-mask', rpsScript),
      this.script('set-cpus-offline', offlineScript),
      this.script('clear-irqbalance-banned-cpus', withSettings(irqBalanceScript, { BANNED_MASK: banned })),
      hasCrio && runtimesFile(plan),
      plan.rps !== 'None' && this.file(RPS_MASK_FILE, `net.core.rps_default_mask = ${formatCpuMask(plan.reserved)}\n`),
      clearsPhysicalRps && this.file('/etc/udev/rules.d/99-netdev-physical-rps.rules', physicalRpsRule(rpsUdevActions)),
      ...(plan.partitioned && hasCpuPartitioning ? [pinning.crio, pinning.kubelet] : []),
      hasCrio && this.script('cpuset-configure', cpusetScript),
      plan.shared !== 0n && hasCpuPartitioning && mixedCpusFile(plan.at()),
    ];
    const units = [
      clearsPhysicalRps && this.rpsUnit(),
      ...plan.pages.map((page) => page.node !== undefined && this.hugePagesUnit(page)),
      hasCrio && this.cpusetUnit(),
      plan.offlined !== 0n && this.offlineUnit(),
      this.irqBalanceUnit(),
    ];
    return { files: files.filter((file) => file !== false), units: units.filter((unit) => unit !== false) };
  }

  private unit(name: string, content: string, enabled?: true): NodeUnit {
    return { name, content, enabled, dropIns: [], origin: this.plan.at() };
  }

  /** udev starts this for each physical interface, to take the default mask off it. */
  private rpsUnit(): NodeUnit {
    const service = ['Type=oneshot', `ExecStart=${this.scriptPath('set-rps-mask')} %i 0`];
    return this.unit(
      'update-rps@.service',
      writeUnit([
        ['Unit', ['Description=Sets network devices RPS mask']],
        ['Service', service],
      ]),
    );
  }

  private hugePagesUnit({ size, count, node }: Page): NodeUnit {
    const kilobytes = PAGE_KILOBYTES[size];
    const service = [`HUGEPAGES_COUNT=${count}`, `HUGEPAGES_SIZE=${kilobytes}`, `NUMA_NODE=${node}`].map(
      (setting) => `Environment=${setting}`,
    );
    const description = `Hugepages-${kilobytes}kB allocation on the node ${node}`;
    return this.beforeKubelet(`hugepages-allocation-${kilobytes}kB-NUMA${node}`, description, 'hugepages-allocation', {
      service,
    });
  }

  private cpusetUnit(): NodeUnit {
    const content = writeUnit([
      ['Unit', ['Description=Move services to reserved cpuset', ...this.plan.generation.cpusetOrder]],
      ['Service', ['Type=oneshot', `ExecStart=${this.scriptPath('cpuset-configure')}`]],
      ['Install', ['WantedBy=multi-user.target crio.service']],
    ]);
    return this.unit('cpuset-configure.service', content, true);
  }

  private offlineUnit(): NodeUnit {
    const cpus = cpusIn(this.plan.offlined).join(',');
    const service = [`Environment=OFFLINE_CPUS=${cpus}`];
    return this.beforeKubelet('set-cpus-offline', `Set cpus offline: ${cpus}`, 'set-cpus-offline', { service });
  }

  private irqBalanceUnit(): NodeUnit {
    const name = 'clear-irqbalance-banned-cpus';
    return this.beforeKubelet(name, 'Clear the IRQBalance Banned CPU mask early in the boot', name, {
      unit: ['Before=irqbalance.service'],
    });
  }
}
