// Reads the modes and owners of the files that the kubelet and kube-proxy really use.
import { CONFIG_FILE, KUBELET_UNIT, WRAPPER_DROP_IN } from '../core/ensure/host-layout.ts';
import type { RunningKubelet, SeenExposure } from '../core/change/facts.ts';
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import type { FileAccess } from '../core/change/exposure.ts';
import { getAt } from '../core/values/json.ts';
import type { Host } from './host.ts';
import { readKubeProxy } from './kube-proxy.ts';

/** Never throws: what is only for an audit must not keep a node from being changed. */
export function readExposure(host: Host, kubelet: RunningKubelet, effective: EffectiveConfig): SeenExposure {
  const watched: string[] = [];
  const accessTo = (find: () => string[], absent: string, onHost = (path: string): string => path): FileAccess => {
    try {
      const paths = find();
      if (paths.length === 0) return { absent };
      return paths.map((path) => {
        if (!path.startsWith('/')) throw new Error(`${path} is a relative path`);
        const stats = host.stat(onHost(path));
        watched.push(onHost(path));
        if (!stats) throw new Error(`${path} is in use, but is no longer there`);
        return { path, mode: stats.mode & 0o7777, uid: stats.uid, gid: stats.gid };
      });
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      return { unseen: code === undefined ? message : `the file cannot be reached (${code})` };
    }
  };
  const named = (path: unknown): string[] => (typeof path === 'string' && path !== '' ? [path] : []);
  const clientCA = getAt(effective.config, ['authentication', 'x509', 'clientCAFile']);
  const kubeconfig = effective.flags.get('kubeconfig')?.value;
  const proxy = readKubeProxy(host, kubelet.supervisor);
  const isRunning = 'pid' in proxy;
  const files = {
    'kubelet-unit': accessTo(() => unitFiles(host, kubelet), 'the kubelet has no unit file'),
    'kubelet-config': accessTo(() => configFiles(host, kubelet), 'the kubelet has no configuration file'),
    'kubelet-kubeconfig': accessTo(() => named(kubeconfig), 'the kubelet has no kubeconfig'),
    'client-ca': accessTo(() => named(clientCA), 'the kubelet has no client CA file'),
    'proxy-kubeconfig': isRunning
      ? accessTo(() => named(proxy.kubeconfig), 'kube-proxy has no kubeconfig', proxy.onHost)
      : proxy,
  };
  return {
    report: { files, kubeProxy: isRunning ? proxy.settings : proxy },
    files: watched,
    proxyPid: isRunning ? proxy.pid : undefined,
  };
}

/** What we generate under /run at each start is left out, here and below: it only repeats the files that are listed. */
function unitFiles(host: Host, { supervisor }: RunningKubelet): string[] {
  const { FragmentPath, DropInPaths = '' } = host.show(supervisor?.unit ?? KUBELET_UNIT, 'FragmentPath', 'DropInPaths');
  if (!FragmentPath) throw new Error('systemd names no file for the unit');
  return [FragmentPath, ...DropInPaths.split(' ').filter((path) => path !== '' && path !== WRAPPER_DROP_IN)];
}

function configFiles(host: Host, { base, isWrapped }: RunningKubelet): string[] {
  const theirs = [base.file ?? [], base.dropIns ?? []].flat().map((layer) => layer.at([]).file);
  return isWrapped && host.stat(CONFIG_FILE) ? [...theirs, CONFIG_FILE] : theirs;
}
