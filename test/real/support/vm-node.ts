// The VM node for tests that reboot it: its set-up, its faults, and what it looks like without asking nodetailor.
import { afterAll, beforeAll, beforeEach, onTestFailed } from 'vitest';
import { output } from '../../support/run.ts';
import { cli, IMAGE, succeeds } from './fleet.ts';
import { configz, eventually, get, kubectl, lab, onNode } from './lab.ts';
import { describeNode } from './working-node.ts';

export const VM = 'vm1';
export const SLOW_TAINT = 'emulated:NoSchedule';
export const EXAMPLE_FILE = '/etc/example.conf';

/** Two units wait for an argument that makes them hang the boot. The third notes what each boot's kubelet found. */
const TEST_UNITS = `
  add() {
    printf '[Unit]\\n%b\\n[Service]\\nType=oneshot\\nExecStart=%s\\n' "$3" "$4" >/etc/systemd/system/$1.service
    mkdir -p /etc/systemd/system/$2.wants
    ln -sf ../$1.service /etc/systemd/system/$2.wants/
  }
  early='DefaultDependencies=no\\nBefore=sysinit.target\\nConditionKernelCommandLine'
  add lab-hang sysinit.target "$early=lab.fault=hang" '/bin/sleep infinity'
  add lab-freeze sysinit.target "$early=lab.fault=freeze" '/bin/kill -SEGV 1'
  add lab-witness multi-user.target After=kubelet.service "/bin/sh -c 'cat ${EXAMPLE_FILE} >/run/lab-witness 2>&1; true'"
  sync`;

/** The boot loader's hooks and nodetailor's own units may stay after a fallback. Nothing that a profile wrote may. */
const STATE = `
  cat /proc/cmdline
  for path in ${EXAMPLE_FILE} /var/lib/kubelet/cpu_manager_state /var/lib/kubelet/memory_manager_state; do
    [ ! -e $path ] || echo "$path: $(cat $path)"
  done
  find /etc/nodetailor /etc/sysctl.d /etc/modules-load.d /etc/udev /opt /etc/systemd/system /var/lib/nodetailor/state.json \\
    -type f ! -name 'nodetailor-boot*' -exec md5sum {} + 2>/dev/null | sort
  grep . /proc/sys/vm/max_map_count /proc/sys/vm/nr_hugepages /sys/kernel/mm/transparent_hugepage/enabled`;

export function vm(command: string): Promise<string> {
  return output('lab/vm-node.sh', [command]);
}

/**
 * A cluster with the VM, labelled `pool=a`, and node1 for the controller. With REUSE_LAB set, the lab that KEEP_LAB left
 * is used as it is, and only gets today's nodetailor.
 */
export function useVmLab(): void {
  beforeAll(async () => {
    if (!process.env.REUSE_LAB) {
      await lab(['down']);
      await Promise.all([vm('build'), lab(['up', '1']).then(() => output('lab/node-image.sh', []))]);
    }
    await succeeds(cli(`install ${IMAGE.join(' ')}`));
    await vm(process.env.REUSE_LAB ? 'ready' : 'up');
    // A new controller would otherwise start on the VM, and take much of its time.
    await kubectl(`taint node ${VM} ${SLOW_TAINT} --overwrite`);
    await Promise.all([kubectl(`label node ${VM} pool=a --overwrite`), onNode(VM, TEST_UNITS)]);
  }, 1_200_000);
  beforeEach(async () => {
    onTestFailed(async () => {
      process.stderr.write(`${(await vm('console')).slice(-3000)}\n${await describeNode(VM)}`);
    });
    await eventually(hasReportOfThisBoot, 300);
  });
  afterAll(async () => {
    if (!process.env.KEEP_LAB && !process.env.REUSE_LAB) await lab(['down']);
  });
}

/** Until then, a plan cannot show a reboot, and so `apply` cannot confirm one. A node with no profile needs no report. */
async function hasReportOfThisBoot(): Promise<boolean> {
  const [{ items }, node] = await Promise.all([get('nodestates'), get(`node ${VM}`)]);
  const status = items.find(({ metadata }: any) => metadata.name === VM)?.status;
  return !status?.applied || status.bootID === node.status.nodeInfo.bootID;
}

/** How often GRUB has loaded a kernel. */
export async function boots(): Promise<number> {
  return (await vm('console')).split('Loading initial ramdisk').length - 1;
}

/** What the serial console has shown since GRUB loaded a kernel for that many times. */
export async function consoleAfter(count: number): Promise<string> {
  const parts = (await vm('console')).split('Loading initial ramdisk');
  return parts.slice(count + 1).join('');
}

export async function commandLine(): Promise<string[]> {
  return (await onNode(VM, 'cat /proc/cmdline')).trim().split(' ');
}

/** A boot that was on trial has these until it ends. */
export function withoutGuards(words: string[]): string[] {
  return words.filter((word) => !/^(nodetailor|panic=|oops=|i6300esb\.|softdog\.|rdinit=)/.test(word));
}

/** The arguments, files, checkpoints and kubelet configuration. */
export async function wholeState(): Promise<object> {
  const [text, kubelet] = await Promise.all([onNode(VM, STATE), eventually(() => configz(VM), 180)]);
  const [words = '', ...lines] = text.trim().split('\n');
  return { arguments: withoutGuards(words.split(' ')), lines, kubelet };
}

export async function stateOfVm(): Promise<any> {
  return get(`nodestate ${VM}`);
}

/** Waits until the VM's NodeState passes the test. It looks seldom, since the emulator needs the CPU. */
export async function awaitState(test: (state: any) => unknown, seconds = 900): Promise<any> {
  return eventually(async () => {
    await new Promise((resolve) => setTimeout(resolve, 1500));
    const state = await stateOfVm();
    return test(state) ? state : false;
  }, seconds);
}
