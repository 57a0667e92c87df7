// The user data of an Amazon Linux 2023 node: a NodeConfig, and a cloud-config for what that has no field for.
import { holdsLogin } from '../../containerd/logins.ts';
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import { emptyConfig, type Gap } from '../../ensure/node-config.ts';
import type { NewPart } from '../../formats/mime.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { HEAD, NODE_CONFIG_TYPE } from '../../platforms/eks/nodeadm.ts';
import { stamped } from '../../platforms/user-data/user-data-stamp.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { sortKeys, type JsonObject } from '../../values/json.ts';
import { holdsSecret } from '../../values/redact.ts';
import { CLOUD_CONFIG_HEADER, cloudConfigYaml, PACKINGS, type Packing } from '../user-data/cloud-config-text.ts';
import { cloudConfigOf } from '../user-data/cloud-config.ts';
import { documentMode } from '../first-boot.ts';
import { driverMismatch, nodeadmContainerd } from './nodeadm-containerd.ts';
import { lossesOfReplacing, type UsersData } from './nodeadm-into.ts';
import type { KubeletPart } from './nodeadm-kubelet.ts';
import type { TargetRequest } from '../target.ts';
import { fitsUserData, PLATFORMS_PART, sizeWarning } from '../user-data/user-data-size.ts';

export interface UserData {
  /** Always MIME, which managed node groups need. */
  text: string;
  /** Whether it has no part of ours. */
  addsNothing: boolean;
  /** The TOML in our NodeConfig. */
  containerd: string;
  mode: number;
  gaps: Gap[];
  notes: string[];
  diagnostics: Diagnostic[];
}

/** nodeadm starts these after cloud-init has finished. */
const NODEADM_STARTS = [KUBELET_UNIT, 'containerd.service'];
const REBOOT_NOTE =
  'Each new node reboots once for its kernel arguments before its kubelet starts. Allow for that in any launch timeout.';

export function nodeadmUserData(request: TargetRequest, kubelet: KubeletPart, users: UsersData): UserData {
  const { profile, config, machine, image } = request;
  const at = profile.spec.at([], 'key');
  const containerd = nodeadmContainerd(config.containerd ?? [], users.containerd, image.release);
  const spec = specOf(kubelet, containerd.toml);
  const host = { ...config, kubelet: emptyConfig(at).kubelet, taints: [] };
  const cloudConfig = cloudConfigOf(host, machine, NODEADM_STARTS);
  const hasSpec = Object.keys(spec).length > 0;
  const hasCloudConfig = cloudConfig.files.length > 0 || Object.keys(cloudConfig.commands).length > 0;

  const nodeConfig = { type: NODE_CONFIG_TYPE, body: stamped(profile.name, writeYaml({ ...HEAD, spec })) };
  // User data for EKS usually passes through Terraform, Helm or envsubst, which would fill in a script's variables.
  const cloudPart = (packing: Packing): NewPart => ({
    type: 'text/cloud-config',
    body:
      CLOUD_CONFIG_HEADER +
      stamped(profile.name, cloudConfigYaml(cloudConfig, { ...packing, hidesPlaceholders: true })),
  });
  // MIME needs at least one part.
  const first = hasSpec || !hasCloudConfig ? [nodeConfig] : [];
  const added = users.namesCluster ? 0 : PLATFORMS_PART;
  let text = '';
  for (const packing of PACKINGS) {
    text = users.textWith(hasCloudConfig ? [...first, cloudPart(packing)] : first);
    if (fitsUserData(text, added)) break;
  }
  const isPrivate = holdsSecret(kubelet.config.value) || holdsLogin(containerd.toml);
  return {
    text,
    addsNothing: !hasSpec && !hasCloudConfig,
    containerd: containerd.toml,
    mode: isPrivate ? 0o600 : documentMode(cloudConfig.files),
    gaps: containerd.gaps,
    notes: [...containerd.notes, ...(config.kernelArguments ? [REBOOT_NOTE] : [])],
    diagnostics: [
      ...driverMismatch(kubelet.config, [...users.containerd.map((toml) => toml.text), containerd.toml]),
      ...lossesOfReplacing(users, profile.name),
      ...sizeWarning(text, at, added),
    ],
  };
}

function specOf({ config, flags }: KubeletPart, toml: string): JsonObject {
  const kubelet = {
    ...(Object.keys(config.value).length > 0 && { config: sortKeys(config.value) }),
    ...(flags.length > 0 && { flags: flags.map(({ text }) => text) }),
  };
  return {
    ...(Object.keys(kubelet).length > 0 && { kubelet }),
    ...(toml !== '' && { containerd: { config: toml } }),
  };
}
