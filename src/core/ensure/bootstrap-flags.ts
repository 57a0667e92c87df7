// The flags of a kubelet that `spec.bootstrap` sets up.
import { locatedAt, overlay, type Located } from '../formats/located.ts';
import type { Release } from '../kubelet/release.ts';
import type { BootstrapSpec } from '../profile/schema.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { formatVersion } from '../values/version.ts';
import type { Gap } from './node-config.ts';

export const KUBELET_CONFIG_PATH = '/etc/kubernetes/kubelet.conf';

const FIXED_FLAGS = {
  'bootstrap-kubeconfig': '/etc/kubernetes/bootstrap-kubelet.conf',
  kubeconfig: '/var/lib/kubelet/kubeconfig',
  config: KUBELET_CONFIG_PATH,
  'cert-dir': '/etc/kubernetes/pki',
  'exit-on-lock-contention': 'true',
  // Not under /tmp, where any user could take the lock and so stop the kubelet.
  'lock-file': '/run/kubelet.lock',
};

/** What a kubelet's version can rule out, by the name that `--allow-missing` takes, and what to do instead. */
export const BOOTSTRAP_GAPS: ReadonlyMap<string, string> = new Map([
  ['cloud-provider', "Set external: true and run the provider's cloud controller manager"],
  ['pause-image', "Remove it and set the container runtime's sandbox image"],
]);

interface BootstrapFlags {
  flags: Located<Record<string, string>>;
  /** By flag, the variable that holds its value. */
  variableFlags: Record<string, string>;
  gaps: Gap[];
  diagnostics: Diagnostic[];
}

/** The flags of a new kubelet's unit, without any that this release has removed. The profile's own flags win. */
export function bootstrapFlags(
  bootstrap: Located<BootstrapSpec>,
  ownFlags: Readonly<Record<string, string>>,
  release: Release,
): BootstrapFlags {
  const { cloudProvider = '', hostname = '', ipFamily = 'IPv4', pauseImage = '' } = bootstrap.value;
  const version = formatVersion(release.version);
  const gaps: Gap[] = [];
  const diagnostics: Diagnostic[] = [];
  const variableFlags: Record<string, string> = {};
  let flags = locatedAt<Record<string, string>>(FIXED_FLAGS, bootstrap.at([]));
  const add = (field: keyof BootstrapSpec, added: Record<string, string>): void => {
    flags = overlay(flags, locatedAt(added, bootstrap.at([field])));
  };
  const leaveOut = (field: keyof BootstrapSpec, name: string, message: string): void => {
    gaps.push({ name, message, origin: bootstrap.at([field]) });
  };

  const isExternal = bootstrap.value.external === true || cloudProvider === 'external';
  const isBuiltIn = cloudProvider !== '' && !isExternal && release.behaviours.builtInCloudProviders === 'any';
  if (isExternal) {
    add('external', { 'cloud-provider': 'external' });
  } else if (isBuiltIn) {
    add('cloudProvider', { 'cloud-provider': cloudProvider, 'cloud-config': '/etc/kubernetes/cloud-config' });
  } else if (cloudProvider !== '') {
    const message = `Kubelet ${version} does not start with a built-in cloud provider, so the node gets no cloud flags.`;
    leaveOut('cloudProvider', 'cloud-provider', message);
  }

  if (hostname !== '' && cloudProvider === 'aws' && isBuiltIn) {
    // machine-controller gives every provider a hostname, and expects this one to ignore it.
    const message = 'The built-in AWS provider names the node itself.';
    diagnostics.push(
      diagnose('needs-attention', bootstrap.at(['hostname']), message, 'Remove hostname, or set external: true.'),
    );
  } else if (hostname !== '') {
    add('hostname', { 'hostname-override': hostname });
  } else if (cloudProvider === 'aws' && isExternal && !('hostname-override' in ownFlags)) {
    variableFlags['hostname-override'] = 'KUBELET_HOSTNAME';
  }

  if (pauseImage !== '' && 'pod-infra-container-image' in release.flags) {
    add('pauseImage', { 'pod-infra-container-image': pauseImage });
  } else if (pauseImage !== '') {
    leaveOut('pauseImage', 'pause-image', `Kubelet ${version} has no flag for the pause image.`);
  }

  // A cloud provider knows both addresses of a dual-stack node, and --node-ip would get in its way.
  const providerSetsAddresses = ipFamily.includes('+') && (isExternal || isBuiltIn);
  if (!providerSetsAddresses && !('node-ip' in ownFlags)) variableFlags['node-ip'] = 'KUBELET_NODE_IP';
  return { flags, variableFlags, gaps, diagnostics };
}
