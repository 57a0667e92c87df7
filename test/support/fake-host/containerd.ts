// A fake containerd on a fake host. It keeps a copy of its main file as it starts, and reports from that.
import { execFileSync } from 'node:child_process';
import { loadConfig } from '../../../src/core/containerd/load.ts';
import { CRI_IMAGES, CRI_RUNTIME } from '../../../src/core/containerd/names.ts';
import { parseContainerdVersion } from '../../../src/core/containerd/versions.ts';
import { getAt } from '../../../src/core/values/json.ts';
import { FakeHost } from './index.ts';

export const CONFIG = 'etc/containerd/config.toml';
export const REPORTED_PASSWORD = 'reported-password';

/** The time is a second early, to take back the slack that whole seconds get. */
const START = `cd "$NODETAILOR_ROOT"
rm -f fake/units/containerd.service.active
cat ${CONFIG} >fake/loaded 2>/dev/null
! grep -q fatal fake/loaded || exit 1
sleep 0.01
printf 'LoadState=loaded\\nMainPID=7\\nKillMode=process\\nExecMainStartTimestamp=%s\\n' "$(date -u -d '-1 sec' +%FT%T.%3NZ)" >fake/show/containerd.service
: >fake/units/containerd.service.active
sleep 0.01
`;

export function hostWithContainerd(version: string, files: Record<string, string> = {}): FakeHost {
  const fake = FakeHost.create({
    'bin/containerd': `#!/bin/sh\necho containerd github.com/containerd/containerd v${version}\n`,
    'proc/7/cmdline': 'containerd\0',
    'fake/units/containerd.service.enabled': '',
    'fake/show/containerd.service': '',
    'fake/start/containerd.service': START,
    ...files,
  });
  execFileSync('sh', ['fake/start/containerd.service'], { env: fake.env, cwd: fake.root });
  fake.runtime.version = version;
  fake.runtime.config = () => {
    const texts = { '/main': fake.read('fake/loaded') ?? '' };
    const { config } = loadConfig({ main: '/main', texts }, parseContainerdVersion(version)!);
    const at = (plugin: string, ...path: string[]) => getAt(config, ['plugins', plugin, ...path]);
    const runtime = { enableCDI: at(CRI_RUNTIME, 'enable_cdi') ?? false };
    if (!version.startsWith('1.')) return runtime;
    const configs = { 'a.example': { auth: { password: REPORTED_PASSWORD } } };
    return {
      ...runtime,
      sandboxImage: at(CRI_IMAGES, 'pinned_images', 'sandbox'),
      maxConcurrentDownloads: at(CRI_IMAGES, 'max_concurrent_downloads') ?? 3,
      registry: { configPath: at(CRI_IMAGES, 'registry', 'config_path') ?? '', configs },
    };
  };
  return fake;
}

export function runtimeRestarts(fake: FakeHost): number {
  return (fake.read('fake/restarts') ?? '').split('\n').filter((unit) => unit === 'containerd.service').length;
}
