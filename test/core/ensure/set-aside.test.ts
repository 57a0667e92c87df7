// What a node does without when its kubelet rejects a setting. The errors are those of real kubelets, 1.29 and 1.34.
import { statSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { writeFiles } from '../../support/run.ts';
import { effectiveOf, wrapperFor } from '../../support/wrapper.ts';

const HARDENED = {
  authentication: { anonymous: { enabled: false }, webhook: { enabled: true } },
  authorization: { mode: 'Webhook' },
  readOnlyPort: 0,
  tlsMinVersion: 'VersionTLS13',
};
const CONFIG = {
  ...HARDENED,
  featureGates: { ImageMaximumGCAge: true, MemoryQoS: true },
  imageMaximumGCAge: '1h',
  kubeReserved: { cpu: '1', memory: '1Gi' },
  evictionHard: { 'memory.available': '1Gi', 'pid.available': '5%' },
  maxPods: 50,
  memorySwap: { swapBehavior: 'NoSwap' },
};
const SPEC = { dedicatedTo: ['example.com/gpu'], kubelet: { config: CONFIG, flags: { 'cloud-config': '/a' } } };
const IMAGE = {
  flags: ['--read-only-port=10255', '--max-pods=30', '--feature-gates=A=true', '--kube-reserved=memory=2Gi'],
};
const failed = (error: string) =>
  `E1229 12:31:42.706254      30 run.go:74] "command failed" err=${JSON.stringify(error)}`;
const invalid = (fault: string) =>
  failed(`failed to validate kubelet configuration, error: invalid configuration: ${fault}`);
const unknownGate = (gate: string) =>
  failed(`failed to set feature gates from initial flags-based config: unrecognized feature gate: ${gate}`);
const TOO_MUCH = String.raw`E1229 12:31:50.241409 30 kubelet.go:1704] "Failed to start ContainerManager" err="invalid Node Allocatable configuration. Resource \"memory\" has a reservation of`;
const node = (spec: object = SPEC) => wrapperFor(spec, IMAGE, '1.33');

describe('stopped.sh', () => {
  it.each([
    [unknownGate('MemoryQoS'), 'featureGates.MemoryQoS'],
    [unknownGate('ImageMaximumGCAge'), 'featureGates.ImageMaximumGCAge'],
    [
      'panic: failed to merge global and in-flight KubeletConfiguration while setting defaults, error: [cannot set feature gate MemoryQoS to true, feature is locked to false, unrecognized feature gate: ImageMaximumGCAge]\n\ngoroutine 1 [running]:',
      'featureGates.ImageMaximumGCAge, featureGates.MemoryQoS',
    ],
    [failed('failed to parse kubelet flag: unknown flag: --cloud-config'), '--cloud-config'],
    [invalid('memorySwap.swapBehavior "NoSwap" must be one of: "", "LimitedSwap"'), 'memorySwap.swapBehavior'],
    [invalid('maxPods (--max-pods) 50 must not be a negative number'), 'maxPods'],
    [failed('failed to run Kubelet: unsupported eviction signal pid.available'), 'evictionHard.pid.available'],
    [invalid('readOnlyPort (--read-only-port) 0 must be between 0 and 65535, inclusive'), undefined],
    [
      failed(
        'failed to merge kubelet configs: json: cannot unmarshal string into Go struct field KubeletAuthorization.authorization.mode',
      ),
      undefined,
    ],
    [failed('failed to parse kubelet flag: unknown flag: --of-the-image'), undefined],
    [unknownGate('OfTheImage'), undefined],
    [invalid('eventBurst (--event-burst) -1 must not be a negative number'), undefined],
    [failed('failed to run Kubelet: validate service connection'), undefined],
  ])('after %s sets aside %s, and nothing that protects', (error, expected) => {
    const machine = node();
    machine.stop(error);
    expect(machine.setAside()).toBe(expected);
    expect(effectiveOf(machine.start())).toMatchObject({
      ...HARDENED,
      registerWithTaints: [{ key: 'example.com/gpu' }],
    });
  });

  it("leaves all else as it was, and brings back the image's value", () => {
    const machine = node();
    const before = effectiveOf(machine.start());
    machine.stop(unknownGate('MemoryQoS'));
    machine.stop(invalid('maxPods (--max-pods) 50 must not be a negative number'));
    const started = machine.start();
    const { MemoryQoS: _gone, ...featureGates } = before.featureGates;
    expect(effectiveOf(started)).toEqual({ ...before, maxPods: 30, featureGates });
    expect(started.flags).toContain('--cloud-config=/a');
    machine.stop(unknownGate('ImageMaximumGCAge'));
    expect(JSON.stringify(machine.start())).not.toMatch(/featureGates|MemoryQoS/);
  });

  it('tries one setting at a time for an error that names none, and then has them all back', () => {
    const machine = node();
    const tried = Array.from({ length: 9 }, () => {
      machine.stop(TOO_MUCH);
      expect(effectiveOf(machine.start())).toMatchObject(HARDENED);
      return machine.setAside();
    });
    expect(tried).toEqual([
      'evictionHard.memory.available',
      'evictionHard.pid.available',
      'imageMaximumGCAge',
      'kubeReserved.cpu',
      'kubeReserved.memory',
      'maxPods',
      'memorySwap.swapBehavior',
      undefined,
      undefined,
    ]);
  });

  it('takes no signal for a fault, and moves only a checkpoint that other settings made', () => {
    const machine = node();
    const stale = String.raw`could not restore state from checkpoint: delete the file \"/k/cpu_manager_state\" first`;
    writeFiles(machine.root, { 'k/cpu_manager_state': 'as found' });
    machine.stop(unknownGate('MemoryQoS'), 'signal');
    machine.stop(stale);
    expect(machine.setAside()).toEqual(undefined);
    expect(machine.read('k/cpu_manager_state')).toEqual('as found');
    machine.stop(unknownGate('MemoryQoS'));
    machine.stop(stale);
    expect(machine.read('k/cpu_manager_state.set-aside')).toBe('as found');
  });

  const MACHINE_BOUND = {
    cpuManagerPolicy: 'static',
    reservedSystemCPUs: '0',
    protectKernelDefaults: true,
    failSwapOn: true,
    maxPods: 50,
  };
  const ENFORCED = { enforceNodeAllocatable: ['pods', 'kube-reserved'], kubeReservedCgroup: '/runtime' };
  const NO_CGROUP = String.raw`E1229 1 kubelet.go:1] "Failed to start ContainerManager" err="Failed to enforce Kube Reserved Cgroup Limits on \"/runtime\": cgroup [\"runtime\"] has some missing paths: /sys/fs/cgroup/cpu/runtime"`;
  const KERNEL_FLAG =
    'E1229 1 kubelet.go:1] "Failed to start ContainerManager" err="invalid kernel flag: kernel/panic, expected value: 10, actual value: 0"';

  it.each([
    [MACHINE_BOUND, failed('reserved-cpus: 0,32 is not a subset of online-cpus: 0-7'), 'reservedSystemCPUs'],
    [MACHINE_BOUND, failed('running with swap on is not supported, please disable swap'), 'failSwapOn'],
    [MACHINE_BOUND, KERNEL_FLAG, 'protectKernelDefaults'],
    [ENFORCED, NO_CGROUP, 'enforceNodeAllocatable, kubeReservedCgroup'],
    [{ maxPods: 50 }, KERNEL_FLAG, undefined],
    [{ maxPods: 50 }, NO_CGROUP, undefined],
  ])('with %j, after %s sets aside %s', (config, error, expected) => {
    const machine = wrapperFor({ kubelet: { config } });
    machine.stop(error);
    expect(machine.setAside()).toBe(expected);
  });

  it('has every setting back after a restart, but not after a crash', () => {
    const machine = node();
    machine.stop(invalid('maxPods (--max-pods) 50 must not be a negative number'));
    machine.stop(failed('failed to run Kubelet: validate service connection'));
    machine.stop('', 'signal');
    expect(effectiveOf(machine.start()).maxPods).toBe(30);
    machine.stop('', 'success');
    expect(effectiveOf(machine.start()).maxPods).toEqual(50);
    expect(machine.read('run/nodetailor/set-aside')).toEqual(undefined);
  });

  it('moves the checkpoint that was made while a policy was set aside', () => {
    const machine = wrapperFor({ kubelet: { config: MACHINE_BOUND } });
    writeFiles(machine.root, { 'k/cpu_manager_state': 'none' });
    machine.stop('could not restore state from checkpoint: delete the file "/k/cpu_manager_state" first');
    expect(machine.read('k/cpu_manager_state')).toBeUndefined();
  });

  it('quotes no login', () => {
    const machine = node({ kubelet: { config: { staticPodURL: 'https://me:MARK@a.test/' } } });
    const said = machine.stop(
      failed('failed to parse kubelet flag: invalid argument "MARK" for "--manifest-url" flag: https://me:MARK@a.test'),
    );
    expect(machine.setAside()).toBe('staticPodURL');
    expect(said + machine.read('run/nodetailor/set-aside')).not.toContain('MARK');
  });
});

describe('wrap.sh', () => {
  it('keeps our settings under the marker of 0.1.0, which named none', () => {
    const machine = node();
    writeFiles(machine.root, { 'run/nodetailor/set-aside': 'an error' });
    expect(effectiveOf(machine.start())).toMatchObject(HARDENED);
  });

  it('starts no kubelet if it fails itself, and has something to protect', () => {
    const machine = node();
    writeFiles(machine.root, { 'bin/cp': '#!/bin/sh\nexit 1\n' });
    expect(() => machine.start()).toThrow('Command failed');
    expect(() => machine.start()).toThrow('Command failed');
  });

  it('keeps its copies for root', () => {
    const machine = node();
    writeFiles(machine.root, { 'run/nodetailor/command': 'left readable' });
    machine.start();
    const modeOf = (name: string) => statSync(`${machine.root}/run/nodetailor/${name}`).mode & 0o777;
    expect(['command', 'conf.d'].map(modeOf)).toEqual([0o600, 0o700]);
  });
});
