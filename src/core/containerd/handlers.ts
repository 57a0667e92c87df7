// The runtime handlers of a configuration with neutral names, and the cgroup driver that they choose.
import type { Json, Path } from '../values/json.ts';
import { CRI_RUNTIME, RUNTIMES_KEY } from './names.ts';

export type Lookup = (path: Path) => Json | undefined;

const RUNC = { name: 'runc', type: 'io.containerd.runc.v2' };

export function textOr(value: Json | undefined, usual: string): string {
  return typeof value === 'string' && value !== '' ? value : usual;
}

export function defaultHandler(read: Lookup): string {
  return textOr(read(['plugins', CRI_RUNTIME, 'containerd', 'default_runtime_name']), RUNC.name);
}

/** Empty for a handler that is not defined. */
export function handlerType(name: string, read: Lookup): string {
  return textOr(read([...RUNTIMES_KEY, name, 'runtime_type']), name === RUNC.name ? RUNC.type : '');
}

export function cgroupDriverKey(read: Lookup): Path {
  return [...RUNTIMES_KEY, defaultHandler(read), 'options', 'SystemdCgroup'];
}

/** Only runc's shim has the setting. */
export function cgroupDriverOf(read: Lookup): string | undefined {
  if (!handlerType(defaultHandler(read), read).startsWith('io.containerd.runc.')) return undefined;
  return read(cgroupDriverKey(read)) === true ? 'systemd' : 'cgroupfs';
}
