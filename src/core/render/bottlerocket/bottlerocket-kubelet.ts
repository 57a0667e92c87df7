// A profile's kubelet settings, labels and taints as Bottlerocket's `settings.kubernetes`.
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { locatedAt, overlay, withValue, type Located } from '../../formats/located.ts';
import { taintIdentity, type Taint } from '../../k8s/taint.ts';
import { withoutHeader } from '../../kubelet/decode.ts';
import { releaseOf } from '../../kubelet/release.ts';
import { reservedMemory, sum } from '../../kubelet/reservations.ts';
import { sameSetting } from '../../kubelet/same-setting.ts';
import { RESERVED_CGROUP_FIELDS } from '../../ensure/reserved-cgroups.ts';
import { KUBERNETES_SETTINGS } from '../../platforms/bottlerocket/bottlerocket-settings.ts';
import { PLATFORM } from '../../platforms/bottlerocket/bottlerocket-tables.ts';
import { OWN_CONFIG } from '../../platforms/bottlerocket/bottlerocket.ts';
import { writeFields, type Placed } from '../../platforms/pool-fields.ts';
import { LABELS_FLAG, labelsInFlag } from '../../profile/node-labels.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { groupBy } from '../../values/group-by.ts';
import { clone, formatPath, getAt, setAt, type JsonObject, type Path } from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';
import { formatBytes } from '../../values/quantity.ts';
import type { TargetRequest } from '../target.ts';

type Fields = Located<JsonObject>;

/** Bottlerocket's own kube-reserved memory, in Mi. */
const RESERVED_MEMORY = { base: 255, perPod: 11 };

export function kubernetesSettings(request: TargetRequest, gaps: Gap[], diagnostics: Diagnostic[]): Placed[] {
  const { config, machine } = request;
  const { registerWithTaints: _taints, ...given } = withoutHeader(config.kubelet.config.value);
  const complete = withAllThresholds(withValue(config.kubelet.config, given), machine);
  const fields = withReservations(complete, request, gaps);
  const { placed, rest } = writeFields(fields, KUBERNETES_SETTINGS, PLATFORM, diagnostics);
  for (const path of rest.filter((each) => !isSoAlready(each, fields, machine))) {
    const name = `kubelet.config.${path.join('.')}`;
    gaps.push({ name, message: `${PLATFORM} has no setting for ${formatPath(path)}.`, origin: fields.at(path, 'key') });
  }
  const { flags } = config.kubelet;
  for (const flag of Object.keys(flags.value).filter((name) => name !== LABELS_FLAG)) {
    const message = `${PLATFORM} cannot give the kubelet the flag --${flag}.`;
    gaps.push({ name: 'kubelet.flags', message, origin: flags.at([flag], 'key') });
  }
  return [...placed, ...labels(request), ...taints(config)];
}

/** `eviction-hard` replaces the kubelet's whole map, so one threshold alone would switch the others off. */
function withAllThresholds(fields: Fields, machine: Machine): Fields {
  if (fields.value.evictionHard === undefined) return fields;
  const evictionHard = releaseOf(machine.kubeletVersion).defaults.evictionHard!;
  return overlay(locatedAt<JsonObject>({ evictionHard }, fields.at(['evictionHard'])), fields);
}

/** The Static memory manager needs the exact sum of what is reserved, and Bottlerocket's share depends on the instance. */
function withReservations(fields: Fields, { config, machine }: TargetRequest, gaps: Gap[]): Fields {
  const value = clone(fields.value);
  const fitted = config.kubelet.fitted?.fields ?? [];
  // A tuning's default could be less than what Bottlerocket reserves by itself.
  if (fitted.includes('kubeReserved.memory')) setAt(value, ['kubeReserved', 'memory'], undefined);
  if (value.memoryManagerPolicy !== 'Static') return withValue(fields, value);

  if (getAt(value, ['kubeReserved', 'memory']) === undefined) {
    if (typeof value.maxPods !== 'number') {
      gaps.push({
        name: 'kubelet.config.memoryManagerPolicy',
        message: `The Static memory manager needs the exact reserved memory, and ${PLATFORM} reserves by the instance's type.`,
        origin: fields.at(['memoryManagerPolicy']),
        fix: 'Set kubelet.config.kubeReserved.memory or maxPods',
      });
      const { memoryManagerPolicy: _policy, reservedMemory: _reserved, ...others } = value;
      return withValue(fields, others);
    }
    setAt(value, ['kubeReserved', 'memory'], `${RESERVED_MEMORY.base + RESERVED_MEMORY.perPod * value.maxPods}Mi`);
  }
  const terms = reservedMemory(
    { evictionHard: releaseOf(machine.kubeletVersion).defaults.evictionHard!, ...value },
    machine.memory,
  );
  if (terms && fitted.includes('reservedMemory')) {
    value.reservedMemory = [{ numaNode: 0, limits: { memory: formatBytes(sum(terms)) } }];
  }
  return withValue(fields, value);
}

/** Whether Bottlerocket's template gives the kubelet this very value. Beside `reserved-cpus` it names no cgroups. */
function isSoAlready(path: Path, { value: fields }: Fields, machine: Machine): boolean {
  const value = getAt(fields, path);
  const isCgroup = RESERVED_CGROUP_FIELDS.some((field) => field === path[0]);
  if (isCgroup) return value === '' && Boolean(fields.reservedSystemCPUs);
  const fixed = getAt(OWN_CONFIG, path);
  return fixed !== undefined && sameSetting(path, fixed, value, releaseOf(machine.kubeletVersion));
}

function labels({ config, profile }: TargetRequest): Placed[] {
  return Object.entries(labelsInFlag({ kubelet: { flags: config.kubelet.flags.value } })).map(([key, value]) => [
    ['node-labels', key],
    locatedAt(value, profile.spec.at(['labels', key], 'key')),
  ]);
}

function taints({ kubelet, taints: own }: NodeConfig): Placed[] {
  const inConfig = [kubelet.config.value.registerWithTaints ?? []].flat().map((taint, index) => ({
    taint: taint as Taint,
    origin: kubelet.config.at(['registerWithTaints', index]),
  }));
  const unique = new Map([...inConfig, ...own].map((each) => [taintIdentity(each.taint), each]));
  const byKey = groupBy(unique.values(), ({ taint }) => taint.key);
  return [...byKey].flatMap(([key, list]) =>
    list.map(({ taint, origin }, index): Placed => [
      ['node-taints', key, index],
      locatedAt(`${taint.value ?? ''}:${taint.effect}`, origin),
    ]),
  );
}
