// Finds the node's kube-proxy, as a service or in a pod, and reads the two of its settings that an audit needs.
import type { Supervisor } from '../core/change/facts.ts';
import { pathOnHost } from '../core/change/files/storage.ts';
import { readSource } from '../core/formats/source.ts';
import { readYaml } from '../core/formats/yaml-read.ts';
import { getAt, isObject, type JsonObject } from '../core/values/json.ts';
import type { Host } from './host.ts';

const LARGEST_CONFIG = 1024 * 1024;
/** Anything else would stop kube-proxy from starting, and must not be copied out of a file. */
const ADDRESS = /^[\da-f.:[\]]*$/i;

interface RunningProxy {
  pid: string;
  settings: { metricsBindAddress?: string | undefined; source?: string | undefined };
  /** As the process sees it. */
  kubeconfig: string | undefined;
  onHost: (path: string) => string;
}

type Missing = { absent: string } | { unseen: string };

export function readKubeProxy(host: Host, supervisor: Supervisor | undefined): RunningProxy | Missing {
  try {
    const [pid, other] = host.list('/proc').filter((each) => /^\d+$/.test(each) && isKubeProxy(host, each));
    if (other !== undefined) return { unseen: 'several kube-proxy processes are running' };
    if (pid !== undefined) return readProcess(host, pid);
    if (supervisor?.name === 'k3s') return { unseen: 'k3s has kube-proxy built in' };
    return { absent: 'no kube-proxy is running' };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    return { unseen: code === undefined ? message : `kube-proxy's files cannot be reached (${code})` };
  }
}

/** Any pod can give a process that name, but not the node's network. Each network namespace has its own inodes there. */
function isKubeProxy(host: Host, pid: string): boolean {
  if (host.read(`/proc/${pid}/comm`) !== 'kube-proxy\n') return false;
  const networkOf = (each: string): number | undefined => host.stat(`/proc/${each}/net/dev`)?.ino;
  return networkOf(pid) === networkOf('1');
}

function readProcess(host: Host, pid: string): RunningProxy {
  const words = (host.read(`/proc/${pid}/cmdline`) ?? '').split('\0').slice(1, -1);
  // A probe may not follow /proc/PID/root, but everybody may read the mounts.
  const mountsOf = (each: string): string => host.read(`/proc/${each}/mountinfo`) ?? '';
  const [inside, outside] = [mountsOf(pid), mountsOf('1')];
  if (inside === '') throw new Error('kube-proxy has just ended');
  const onHost = (path: string): string => {
    const found = path.startsWith('/') ? pathOnHost(path, inside, outside) : undefined;
    if (found === undefined) throw new Error(`kube-proxy's ${path} cannot be found on the node`);
    return found;
  };

  // With a file, kube-proxy ignores these flags.
  const file = flagValue(words, 'config');
  const config = file ? readConfig(host, onHost(file), file) : undefined;
  const address = config ? config.metricsBindAddress || undefined : flagValue(words, 'metrics-bind-address');
  const kubeconfig = config ? getAt(config, ['clientConnection', 'kubeconfig']) : flagValue(words, 'kubeconfig');
  if (address !== undefined && (typeof address !== 'string' || !ADDRESS.test(address))) {
    throw new Error("kube-proxy's metricsBindAddress is not an address");
  }
  const settings = { metricsBindAddress: address, source: file || undefined };
  return { pid, settings, kubeconfig: typeof kubeconfig === 'string' ? kubeconfig : undefined, onHost };
}

/** The last one counts, and `_` stands for `-`. */
function flagValue(words: readonly string[], flag: string): string | undefined {
  const values = words.flatMap((word, index) => {
    const [, name = '', value] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    return name.replaceAll('_', '-') === flag ? [value ?? words[index + 1] ?? ''] : [];
  });
  return values.at(-1);
}

/** kube-proxy ends when this file changes, so the file is what it runs with. */
function readConfig(host: Host, path: string, file: string): JsonObject {
  const stats = host.stat(path);
  const content = stats?.isFile() && stats.size <= LARGEST_CONFIG ? host.readBytes(path) : undefined;
  const source = content && readSource({ file, content }, []);
  const config = source && readYaml(source)[0]?.content?.value;
  if (!isObject(config) || config.kind !== 'KubeProxyConfiguration') {
    throw new Error(`kube-proxy's ${file} cannot be read`);
  }
  return config;
}
