// The `nodeadm` target: user data for the nodes of EKS on Amazon Linux 2023.
import { locatedAt } from '../../formats/located.ts';
import type { Source } from '../../formats/source.ts';
import { eksPool, newParts } from '../../platforms/eks/eks-nodes.ts';
import { checkMirrors, mergeConfigs, nodeadmLayers } from '../../platforms/eks/nodeadm.ts';
import { wholeFile } from '../../platforms/pool-embedded.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { MANAGED } from '../../values/target-traits.ts';
import { WHOLE_MACHINE } from '../claims.ts';
import { readUsersData, type UsersData } from './nodeadm-into.ts';
import { nodeadmKubelet } from './nodeadm-kubelet.ts';
import { nodeadmUserData } from './nodeadm-user-data.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

const CLUSTER_NOTE =
  'With an AMI of your own or a self-managed group, the user data also needs spec.cluster: give --into a NodeConfig that has it.';
const TAINTS_NOTE =
  "If the managed node group has taints of its own, add the profile's to the group too: the kubelet takes only one list.";

export const NODEADM: RenderTarget = {
  platform: 'nodeadm',
  traits: MANAGED,
  output: 'document',
  into: 'user data: MIME, a NodeConfig, a script or a cloud-config',
  claims: WHOLE_MACHINE.filter((part) => part !== 'bootstrap'),
  fixFor: (part) => (part === 'bootstrap' ? 'nodeadm sets up the kubelet itself, so remove it' : undefined),
  // The user's flags are judged with the result, since no wrapper takes one away here.
  kubeletBase: (_machine, into) => nodeadmLayers({ ...usersData(into, []).kubelet, args: [] }),
  about: {
    writes: 'MIME user data with a NodeConfig',
    handOver:
      'aws ec2 create-launch-template-version --launch-template-name workers --source-version 1 --launch-template-data "UserData=$(base64 -w0 workers.mime)"',
    judge: "nodeadm's CRD, cloud-init and a kubelet",
  },
  write: writeNodeadm,
};

function usersData(into: Source | undefined, diagnostics: Diagnostic[]): UsersData {
  return readUsersData(into && wholeFile(into), diagnostics);
}

function writeNodeadm(request: TargetRequest): TargetOutput {
  const { profile, config, machine, into } = request;
  const diagnostics: Diagnostic[] = [];
  const users = usersData(into, diagnostics);
  const kubelet = nodeadmKubelet(config, machine, users.kubelet);
  const userData = nodeadmUserData(request, kubelet, users);

  const ourToml = { text: userData.containerd, at: () => profile.spec.at(['containerd', 'config'], 'key') };
  checkMirrors([...users.containerd, ourToml], diagnostics);
  const layers = nodeadmLayers({
    config: mergeConfigs([users.kubelet.config, kubelet.config]),
    args: [...users.kubelet.args, ...kubelet.flags],
  });
  const read = eksPool(locatedAt(null, profile.spec.at([])), { format: 'nodeadm user data' }, layers, newParts([]));
  const hasTaints = 'registerWithTaints' in kubelet.config.value || config.taints.length > 0;
  const reminders = users.namesCluster ? [] : [CLUSTER_NOTE, ...(hasTaints ? [TAINTS_NOTE] : [])];
  return {
    files: [{ path: `${profile.name}.mime`, mode: userData.mode, content: userData.text }],
    gaps: [...kubelet.gaps, ...userData.gaps],
    notes: [...kubelet.notes, ...userData.notes, ...reminders],
    diagnostics: [...diagnostics, ...kubelet.diagnostics, ...userData.diagnostics],
    pools: read.kind === 'pool' ? [read.pool] : [],
  };
}
