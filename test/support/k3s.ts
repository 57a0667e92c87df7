// Renders a profile's spec for k3s or RKE2, in-process.
import { stringify } from 'yaml';
import { render } from '../../src/index.ts';

export const SETTINGS = 'etc/rancher/k3s/config.yaml.d/zz-nodetailor.yaml';
export const DROP_IN = 'var/lib/rancher/k3s/agent/etc/kubelet.conf.d/zz-nodetailor.conf';
export const CONTAINERD = 'var/lib/rancher/k3s/agent/etc/containerd';

export function renderTree(spec: object, options: Partial<Parameters<typeof render>[1]> = {}) {
  const profile = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: 'workers' }, spec };
  const { outputs, diagnostics } = render({ file: 'p.yaml', content: stringify(profile) }, { to: 'k3s', ...options });
  const files = (outputs[0]?.files ?? []).flatMap((file) => ('content' in file ? [file] : []));
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  return {
    texts: Object.fromEntries(files.map(({ path, content }) => [path, content])),
    modes: Object.fromEntries(files.map(({ path, mode }) => [path, mode])),
    notes: outputs[0]?.notes ?? [],
    diagnostics,
    /** A gap by its name, and any other error by its code. */
    errors: errors.map(({ code, fix }) => /--allow-missing ([\w.-]+)\.$/.exec(fix ?? '')?.[1] ?? code),
  };
}
