// Changes that need a reboot, and boots that go wrong, on the VM node. Each test starts from whatever the node has, so any
// one can run alone: see "Run the reboot tests" in lab/README.md.
import { randomInt } from 'node:crypto';
import { expect, it } from 'vitest';
import { cordonsDuring } from './support/cordon-watch.ts';
import { apply, cli, nodeStatus, ownPods, profile, succeeds, tryApply } from './support/fleet.ts';
import { describeReal, FULL } from './support/judges.ts';
import { configz, eventually, get, kubectl, onNode } from './support/lab.ts';
import { traces } from './support/updater.ts';
import { awaitState, boots, commandLine, consoleAfter, EXAMPLE_FILE, stateOfVm } from './support/vm-node.ts';
import { SLOW_TAINT, useVmLab, VM, vm, wholeState, withoutGuards } from './support/vm-node.ts';
import { startResident } from './support/working-node.ts';

/** The VM's CPU is emulated. */
const PATIENCE = '--timeout 20m';
const LONG = { timeout: 2_400_000 };
const ROLLOUT = { reboot: 'Auto', verifyTimeout: '5m', evictUnmanagedPods: true };
/** Where a test is about something else. */
const NO_POD = { testPod: 'Skip' };
/** For a boot that only its guards end. */
const SOON = { ...NO_POD, rebootTimeout: '20s' };

const TUNING = {
  cpu: { reserved: '0', isolated: '1' },
  hugepages: { defaultHugepagesSize: '2M', pages: [{ size: '2M', count: 16 }] },
  numa: { topologyPolicy: 'restricted' },
};

interface Change {
  /** A kernel argument that means nothing, and the content of the example file. */
  mark: string;
  document: ReturnType<typeof profile>;
}

/** A profile that differs from every earlier one in an argument and a file. */
function change({ kernelArguments = [], rollout = {}, ...rest }: any = {}): Change {
  const mark = `lab.mark=${randomInt(1e9)}`;
  const files = [{ path: EXAMPLE_FILE, content: `${mark}\n` }];
  const spec = { kernelArguments: [...kernelArguments, mark], files, rollout: { ...ROLLOUT, ...rollout }, ...rest };
  return { mark, document: profile(spec) };
}

async function revisions(): Promise<any[]> {
  return (await get('nodeprofilerevisions -n nodetailor')).items;
}

/** The spec that the node has committed, or an empty one. */
async function committed(): Promise<any> {
  const [applied] = (await stateOfVm().catch(() => ({}))).status?.applied?.profiles ?? [];
  return (await revisions()).find(({ metadata }) => metadata.name === applied?.revision)?.data.spec ?? {};
}

/** A change that leaves the node's sysctls and units alone, so that its fallback needs no further boot. */
async function smallChange(kernelArguments: string[], rollout: object): Promise<Change> {
  const { sysctls, hugepages } = await committed();
  return change({ sysctls, hugepages, kubelet: { config: { maxPods: 33 } }, kernelArguments, rollout });
}

/** What the node has committed, with these fields on top. */
async function withoutReboot(fields: any): Promise<object> {
  return profile({ ...(await committed()), ...fields, rollout: { ...ROLLOUT, ...NO_POD, ...fields.rollout } });
}

function markAmong(words: string[] = []): string | undefined {
  return words.find((word) => word.startsWith('lab.mark='));
}

async function expectInEffect({ mark }: Pick<Change, 'mark'>): Promise<void> {
  const [words = '', content] = (await onNode(VM, `cat /proc/cmdline ${EXAMPLE_FILE}`)).split('\n');
  expect([words.split(' ').filter((word) => word.startsWith('lab.mark=')), content]).toEqual([[mark], mark]);
}

/** The mark that the node has committed. If it has none, it gets one. */
async function someMark(): Promise<string> {
  const mark = markAmong(await commandLine());
  if (mark) return mark;
  const good = change({ rollout: NO_POD });
  await apply(good.document, PATIENCE);
  return good.mark;
}

/** A good revision whose mark is also in its file, and is not the node's. If there is none, the node is given a change. */
async function earlierRevision(): Promise<{ revision: number; mark: string }> {
  const current = await someMark();
  const { goodRevisions = [] } = (await get('nodeprofile workers')).status;
  for (const { revision, data } of await revisions()) {
    const mark = markAmong(data.spec.kernelArguments);
    const isWhole = data.spec.files?.[0]?.content === `${mark}\n`;
    if (mark && mark !== current && isWhole && goodRevisions.includes(revision)) return { revision, mark };
  }
  await apply(change({ rollout: NO_POD }).document, PATIENCE);
  return earlierRevision();
}

/** Applies a change whose boot must fail. `meanwhile` gets the number of boots before it. */
async function expectFallback(
  { document, mark }: Change,
  cause: RegExp,
  meanwhile?: (bootsBefore: number) => Promise<unknown>,
): Promise<string> {
  const [before, bootsBefore] = await Promise.all([wholeState(), boots()]);
  const [{ status, all }] = await Promise.all([tryApply(document, PATIENCE), meanwhile?.(bootsBefore)]);
  expect([status, all]).toEqual([1, expect.stringMatching(/Halted/)]);
  const { result } = (await stateOfVm()).status;
  expect(result).toMatchObject({ outcome: 'restored', reason: 'fell-back', message: expect.stringMatching(cause) });
  expect(await nodeStatus(VM)).toMatchObject({ phase: 'Failed' });
  expect(await wholeState()).toEqual(before);

  // The trial, the old boot, and one more if that boot had read the new files. None is to follow.
  const left = await onNode(VM, 'cat /run/lab-witness; grub-editenv list; systemctl list-jobs; ls /var/lib/nodetailor');
  expect(left).not.toContain(mark);
  expect(left).not.toMatch(/^(staged|waiting|pending|restoring)$|reboot\.target/m);
  expect((await boots()) - bootsBefore).toBeOneOf([2, 3]);
  return consoleAfter(bootsBefore);
}

async function awaitBoot(count: number): Promise<void> {
  await eventually(async () => (await boots()) >= count, 900);
}

function awaitSignal(earlierTurn?: string): Promise<any> {
  return awaitState(({ status }) => status?.reboot?.step === 'signalled' && status.reboot.turn !== earlierTurn);
}

async function awaitUpdated(): Promise<void> {
  await awaitState(({ spec, status }) => status?.applied?.hash === spec.desired.hash && status.plan?.hasWork === false);
}

async function allocatable(): Promise<Record<string, string>> {
  return (await get(`node ${VM}`)).status.allocatable;
}

describeReal('a node that reboots', 'cluster', () => {
  useVmLab();

  it('refuses a kernel argument under the default, Never', LONG, async () => {
    const [before, bootsBefore] = await Promise.all([wholeState(), boots()]);
    const { status, all } = await tryApply(change({ rollout: { reboot: undefined } }).document, PATIENCE);
    expect([status, all]).toEqual([1, expect.stringContaining('rollout.reboot')]);
    expect([await wholeState(), await boots()]).toEqual([before, bootsBefore]);
  });

  it('drains, boots once with the new arguments and files, and uncordons', LONG, async () => {
    const good = change({
      kernelArguments: ['transparent_hugepage=never'],
      sysctls: { 'vm.max_map_count': '262144' },
      kubelet: { config: { maxPods: 60 } },
    });
    const [bootsBefore] = await Promise.all([boots(), startResident(VM)]);
    const cordons = await cordonsDuring(VM, () => apply(good.document, PATIENCE));

    expect(cordons.map(({ isCordoned }) => isCordoned)).toEqual([true, false]);
    expect((await get('pods')).items).toEqual([]);
    expect((await boots()) - bootsBefore).toBe(1);
    await expectInEffect(good);
    const values = await onNode(VM, 'cat /proc/sys/vm/max_map_count /sys/kernel/mm/transparent_hugepage/enabled');
    expect([values, (await configz(VM)).maxPods]).toEqual(['262144\nalways madvise [never]\n', 60]);
  });

  // The old boot must have the arguments of the test before, which shows that they were kept.
  it.runIf(FULL)('falls back from a kernel panic', LONG, async () => {
    const bad = change({
      kernelArguments: ['initcall_blacklist=populate_rootfs'],
      kubelet: { config: { maxPods: 33 } },
    });
    expect(await expectFallback(bad, /boot/)).toContain('Kernel panic');
  });

  it.runIf(FULL)('gets huge pages with no reboot', LONG, async () => {
    const bootsBefore = await boots();
    await apply(await withoutReboot({ hugepages: [{ size: '2M', count: 8 }] }), PATIENCE);
    expect([await allocatable(), await boots()]).toMatchObject([{ 'hugepages-2Mi': '16Mi' }, bootsBefore]);
    expect(await onNode(VM, 'cat /proc/sys/vm/nr_hugepages')).toBe('8\n');
  });

  it.runIf(FULL)('falls back from a hang in the initramfs', LONG, async () => {
    await expectFallback(await smallChange(['rootdelay=9999'], SOON), /ended before its services started/);
  });

  it.runIf(FULL)('falls back from a boot that cannot reach the API server', LONG, async () => {
    const bad = await smallChange(['module_blacklist=virtio_net'], { ...NO_POD, rebootTimeout: '1m' });
    await expectFallback(bad, /not confirmed within 60 s/);
  });

  it.runIf(FULL)('falls back from a unit that hangs the boot', LONG, async () => {
    await expectFallback(await smallChange(['lab.fault=hang'], SOON), /not confirmed within 20 s/);
  });

  it.runIf(FULL)('falls back from a reset just before the commit', LONG, async () => {
    const earlier = (await stateOfVm().catch(() => ({}))).status?.reboot?.turn;
    const resetOnTrial = async (): Promise<void> => {
      await awaitState(({ status }) => status?.reboot?.step === 'booted' && status.reboot.turn !== earlier);
      await vm('reset');
    };
    const bad = await smallChange([], { ...NO_POD, stableFor: '2m' });
    await expectFallback(bad, /ended before it was confirmed/, resetOnTrial);
  });

  it.runIf(FULL)(
    'undoes an ordinary trial at a reset, which boots an upgraded kernel with our arguments',
    LONG,
    async () => {
      const mark = await someMark();
      // The same kernel under a higher version, which a package's script would hand to update-grub.
      const version = `99.${Date.now()}`;
      const copy = `for file in /boot/vmlinuz /boot/initrd.img; do cp $file-$(uname -r) $file-${version}; done`;
      const old = await onNode(VM, `${copy}; update-grub >&2; sync; cat ${EXAMPLE_FILE} 2>&1 || true`);

      const content = `${randomInt(1e9)}\n`;
      const document = await withoutReboot({ files: [{ path: EXAMPLE_FILE, content }], rollout: { stableFor: '20s' } });
      const resetOnTrial = async (): Promise<void> => {
        const wait = `until [ -s /run/nodetailor/on-trial ]; do sleep 1; done; cat ${EXAMPLE_FILE}`;
        expect(await onNode(VM, wait)).toBe(content);
        await vm('reset');
      };
      await Promise.all([apply(document, PATIENCE), resetOnTrial()]);
      // The kubelet started on the old file, and the agent then tried again.
      expect(await onNode(VM, `cat /run/lab-witness ${EXAMPLE_FILE}`)).toBe(old + content);
      expect(await commandLine()).toEqual(expect.arrayContaining([`BOOT_IMAGE=/boot/vmlinuz-${version}`, mark]));
    },
  );

  it.runIf(FULL)('rolls back to the earlier arguments', LONG, async () => {
    const earlier = await earlierRevision();
    await succeeds(cli(`rollback workers --to ${earlier.revision} --yes ${PATIENCE}`));
    await expectInEffect(earlier);
  });

  it.runIf(FULL)('has the arguments as found after a delete', LONG, async () => {
    await someMark();
    await succeeds(cli(`delete workers --yes ${PATIENCE}`));
    const found = await onNode(VM, '. /etc/default/grub; echo $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT');
    expect(withoutGuards(await commandLine()).slice(3)).toEqual(found.trim().split(' '));
    const left = `ls ${EXAMPLE_FILE} || true; grep -rl nodetailor /boot/grub/grub* || true`;
    expect([await onNode(VM, left), await traces(VM)]).toEqual(['', '']);
  });

  it.runIf(FULL)('falls back from a frozen systemd', LONG, async () => {
    const bad = await smallChange(['lab.fault=freeze'], SOON);
    expect(await expectFallback(bad, /the new boot (ended|was not confirmed)/)).toContain('Freezing execution');
  });

  it.runIf(FULL)('falls back from a reset as the new kernel starts', LONG, async () => {
    await expectFallback(await smallChange([], NO_POD), /the new boot ended/, async (bootsBefore) => {
      await awaitBoot(bootsBefore + 1);
      await vm('reset');
    });
  });

  it.runIf(FULL)('stays old after a reset before the shutdown, and new after one at the commit', LONG, async () => {
    const wanted = change({ rollout: { ...NO_POD, reboot: 'Signal' } });
    const before = await wholeState();
    await apply(wanted.document, '--no-wait');
    await awaitSignal();
    const bootsBefore = await boots();
    await vm('reset');
    await awaitBoot(bootsBefore + 1);
    await vm('ready');
    expect(await wholeState()).toEqual(before);

    await onNode(VM, 'until [ -e /var/run/reboot-required ]; do sleep 2; done');
    await vm('reboot');
    await onNode(VM, 'while [ -e /var/lib/nodetailor/pending ]; do sleep 0.2; done');
    await awaitState(({ spec, status }) => status.result?.turn === spec.turn.id);
    await vm('reset');
    await awaitBoot(bootsBefore + 3);
    await vm('ready');
    await awaitUpdated();
    await expectInEffect(wanted);
    expect((await boots()) - bootsBefore).toBe(3);
  });

  it.runIf(FULL)('falls back from a kubelet that does not start, with its checkpoints', LONG, async () => {
    const config = { authentication: { x509: { clientCAFile: '/etc/no-such-ca.crt' } } };
    const cpus = { cpuManagerPolicy: 'static', reservedSystemCPUs: '1' };
    await expectFallback(change({ kubelet: { config: { ...config, ...cpus } }, rollout: NO_POD }), /no-such-ca\.crt/);
  });

  it.runIf(FULL)('signals, and takes a whole tuning and an earlier change in one reboot', LONG, async () => {
    // Pinned to one emulated CPU, the node may not start a test pod in time.
    const first = { kernelArguments: ['lab.first=1'], rollout: { reboot: 'Signal', testPod: 'Skip' } };
    const tuned = change({ ...first, tuning: TUNING });
    const [before, bootsBefore] = await Promise.all([wholeState(), boots()]);
    await apply(change(first).document, '--no-wait');
    const { status } = await awaitSignal();
    await apply(tuned.document, '--no-wait');
    await awaitSignal(status.reboot.turn);
    await onNode(VM, 'test -e /var/run/reboot-required');
    expect([await wholeState(), await boots()]).toEqual([before, bootsBefore]);

    // What kured does.
    await kubectl(`cordon ${VM}`);
    await vm('reboot');
    await kubectl(`uncordon ${VM}`);
    await awaitUpdated();

    expect((await boots()) - bootsBefore).toBe(1);
    await expectInEffect(tuned);
    expect(await commandLine()).toEqual(expect.arrayContaining(['lab.first=1', 'rcu_nocbs=1', 'hugepages=16']));
    expect(await allocatable()).toMatchObject({ cpu: '1', 'hugepages-2Mi': '32Mi' });
    const kernel = await onNode(VM, 'grep Cpus_allowed_list /proc/1/status; cat /var/lib/kubelet/*_manager_state');
    expect(kernel).toMatch(/^Cpus_allowed_list:\t0\n.*"policyName":"static".*"policyName":"Static"/);
  });

  it.runIf(FULL)('reboots the only node, on which the controller runs', LONG, async () => {
    await onNode('node1', 'systemctl stop kubelet kubepods.slice');
    await kubectl('delete node node1');
    await kubectl(`taint node ${VM} ${SLOW_TAINT}-`);
    try {
      await kubectl('delete pods -n nodetailor --field-selector spec.nodeName=node1 --force');
      await eventually(async () => {
        const ready = (await ownPods('controller')).filter(({ status }) => status.containerStatuses?.[0].ready);
        expect(ready.map(({ spec }) => spec.nodeName)).toEqual([VM, VM]);
      }, 300);
      const good = change({ rollout: NO_POD });
      const bootsBefore = await boots();
      const cordons = await cordonsDuring(VM, () => apply(good.document, PATIENCE));
      expect([cordons.map(({ isCordoned }) => isCordoned), (await boots()) - bootsBefore]).toEqual([[true, false], 1]);
      await expectInEffect(good);
      await eventually(async () => !JSON.stringify((await get(`node ${VM}`)).metadata.labels).includes('standby'));
    } finally {
      await onNode('node1', 'systemctl start kubelet');
    }
  });
});
