// The MachineConfigPool that a profile is for, and the Machine Config Operator's objects for it.
import type { FilesAndUnits } from '../../ensure/kubelet-files.ts';
import { formatLabels, type Labels } from '../../k8s/selector.ts';
import { NODE_ROLE, ROLE_LABEL } from '../../platforms/openshift/openshift-labels.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose } from '../../values/diagnostic.ts';
import type { JsonObject } from '../../values/json.ts';
import { ignitionSections } from '../user-data/ignition.ts';
import type { TargetOutput } from '../target.ts';

const MACHINE_CONFIG_API = 'machineconfiguration.openshift.io/v1';

export interface Pool {
  role: string | undefined;
  configLabels: Labels;
  poolLabels: Labels;
  nodeLabels: Labels;
}

export function poolOf({ spec }: Profile): Pool | undefined {
  const { openshift = {}, nodeSelector } = spec.value;
  const given = (labels: Labels | undefined): Labels | undefined =>
    Object.keys(labels ?? {}).length > 0 ? labels : undefined;
  const roles = Object.keys(nodeSelector?.matchLabels ?? {}).filter((key) => key.startsWith(NODE_ROLE));
  const role =
    openshift.role ??
    openshift.machineConfigLabel?.[ROLE_LABEL] ??
    (roles.length === 1 ? roles[0]!.slice(NODE_ROLE.length) : undefined);
  const byRole = role === undefined ? undefined : { [ROLE_LABEL]: role };

  const configLabels = given(openshift.machineConfigLabel) ?? byRole;
  const poolLabels = given(openshift.machineConfigPoolSelector) ?? byRole;
  const nodeLabels = given(nodeSelector?.matchLabels) ?? (role === undefined ? {} : { [NODE_ROLE + role]: '' });
  return configLabels && poolLabels && { role, configLabels, poolLabels, nodeLabels };
}

export function machineConfig(
  name: string,
  labels: Labels,
  content: FilesAndUnits,
  kernel: JsonObject = {},
): JsonObject {
  // The machine config operator always overwrites, and sets that flag itself.
  const config = { ignition: { version: '3.2.0' }, ...ignitionSections(content, {}) };
  return {
    apiVersion: MACHINE_CONFIG_API,
    kind: 'MachineConfig',
    metadata: { name, labels },
    spec: { config, ...kernel },
  };
}

export function kubeletConfig(name: string, poolLabels: Labels, fields: JsonObject): JsonObject {
  const spec = { machineConfigPoolSelector: { matchLabels: poolLabels }, kubeletConfig: fields };
  return { apiVersion: MACHINE_CONFIG_API, kind: 'KubeletConfig', metadata: { name }, spec };
}

export function poolLabelNote(poolLabels: Labels): string {
  return `The MachineConfigPool needs the label ${formatLabels(poolLabels)}, or the KubeletConfig selects nothing.`;
}

export function withoutPool({ spec }: Profile): TargetOutput {
  const message = 'OpenShift configures whole pools, and this profile names none.';
  const fix = 'Add openshift: {role: worker-cnf}, with the name of a MachineConfigPool.';
  const diagnostics = [diagnose('missing-setting', spec.at(['openshift']), message, fix)];
  return { files: [], gaps: [], notes: [], diagnostics };
}
