// Divides a profile between spec.kubelet and the user data of an EC2NodeClass for Amazon Linux 2023.
import { within, withValue, type Located } from '../../formats/located.ts';
import { eksPool, newParts, reportOverridden } from '../../platforms/eks/eks-nodes.ts';
import { KUBELET_FIELDS } from '../../platforms/eks/karpenter-fields.ts';
import { cpuHintsFor } from '../../platforms/eks/karpenter-prediction.ts';
import { checkLimits, PLATFORM } from '../../platforms/eks/karpenter.ts';
import { checkMirrors, mergeConfigs, nodeadmLayers, type NodeadmKubelet } from '../../platforms/eks/nodeadm.ts';
import { assemble, writeFields, type Placed } from '../../platforms/pool-fields.ts';
import type { KubeletLayer } from '../../platforms/pool.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { clone, getAt, mergeByKey, setAt, type JsonObject, type Path } from '../../values/json.ts';
import type { FamilyOutput, NodeClass } from './karpenter-family.ts';
import { readUsersData, type UsersData } from './nodeadm-into.ts';
import { nodeadmKubelet } from './nodeadm-kubelet.ts';
import { nodeadmUserData } from './nodeadm-user-data.ts';
import type { TargetRequest } from '../target.ts';

type Config = Located<JsonObject>;

export function al2023Base(nodeClass: NodeClass): KubeletLayer[] {
  return nodeadmLayers(usersKubelet(nodeClass, usersData(nodeClass, [])));
}

export function writeAl2023(request: TargetRequest, nodeClass: NodeClass): FamilyOutput {
  const { profile, config, machine } = request;
  const diagnostics: Diagnostic[] = [];
  const users = usersData(nodeClass, diagnostics);
  const before = usersKubelet(nodeClass, users);
  const kubelet = nodeadmKubelet(config, machine, before);
  const { fields, rest } = divide(kubelet.config, nodeClass, diagnostics);
  const inUserData = { config: nodeClass.isCustom ? kubelet.config : rest, flags: kubelet.flags };
  const userData = nodeadmUserData(request, inUserData, users);

  // Karpenter's own NodeConfig comes last.
  if (users.kubelet.config && !nodeClass.isCustom) {
    reportOverridden(users.kubelet.config, fields, newParts(diagnostics));
  }
  checkLimits(fields, diagnostics);
  const ourToml = { text: userData.containerd, at: () => profile.spec.at(['containerd', 'config'], 'key') };
  checkMirrors([...users.containerd, ourToml], diagnostics);
  const layers = nodeadmLayers({
    config: mergeConfigs([before.config, kubelet.config]),
    args: [...before.args, ...kubelet.flags],
  });
  const read = eksPool(profile.spec, { format: 'Karpenter EC2NodeClass' }, layers, newParts([]));
  return {
    kubelet: mergeByKey(fields.value, cpuHintsFor(kubelet.config.value) ?? {}),
    userData: userData.addsNothing && users.earlier.length === 0 ? undefined : userData.text,
    mode: userData.mode,
    gaps: [...kubelet.gaps, ...userData.gaps],
    notes: [...kubelet.notes, ...userData.notes],
    diagnostics: [...diagnostics, ...kubelet.diagnostics, ...userData.diagnostics],
    pools: read.kind === 'pool' ? [read.pool] : [],
  };
}

/** Karpenter keeps no header of a MIME part but its type, so no part may have a transfer encoding. */
function usersData({ userData, isCustom }: NodeClass, diagnostics: Diagnostic[]): UsersData {
  return readUsersData(userData, diagnostics, !isCustom);
}

/** Without the reserved CPU of spec.kubelet, which may only stand for the `reservedSystemCPUs` of an earlier render. */
function usersKubelet({ kubelet, isCustom }: NodeClass, { kubelet: inUserData }: UsersData): NodeadmKubelet {
  if (isCustom) return inUserData;
  const fields = clone(kubelet.value);
  for (const field of ['kubeReserved', 'systemReserved']) {
    if (getAt(fields, [field, 'cpu']) !== undefined) setAt(fields, [field, 'cpu'], undefined);
  }
  return { ...inUserData, config: mergeConfigs([inUserData.config, withValue(kubelet, fields)]) };
}

/** A newer Karpenter takes any field. One that the user has in spec.kubelet stays there, since it would win. */
function divide(config: Config, { kubelet }: NodeClass, diagnostics: Diagnostic[]): { fields: Config; rest: Config } {
  const { placed, rest } = writeFields(config, KUBELET_FIELDS, PLATFORM, diagnostics);
  const isThere = (path: Path): boolean => getAt(kubelet.value, path) !== undefined;
  const asIs = (path: Path): Placed => [path, within(config, path)];
  return {
    fields: assemble(config, [...placed, ...rest.filter(isThere).map(asIs)]),
    rest: assemble(config, rest.filter((path) => !isThere(path)).map(asIs)),
  };
}
