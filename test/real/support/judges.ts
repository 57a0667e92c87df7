import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, it } from 'vitest';
import { run, scratch } from '../../support/run.ts';

export const LAB_DIR =
  process.env.LAB_DIR ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'nodetailor-lab');
export const DEBIAN = join(LAB_DIR, 'debian');
export const PYTHON_ENV = { PYTHONPATH: join(DEBIAN, 'usr/lib/python3/dist-packages') };
export const KUBELETS = ['1.29.4', '1.30.3', '1.31.4', '1.32.3', '1.33.4', '1.34.3'];

/** CI runs the main paths and a sample of the rest; `npm run test:real` runs everything. */
export const FULL = process.env.NODETAILOR_REAL !== 'quick';

export function kubeletPath(version: string): string {
  return join(LAB_DIR, 'kubelets', version, 'bin/kubelet');
}

type Need = 'tools' | 'cluster';

function whyNot(need: Need): string | undefined {
  if (process.getuid?.() !== 0) return 'they need root';
  if (!existsSync(kubeletPath('1.34.3'))) return 'lab/tools.sh has not installed the real programs';
  const isHybrid = existsSync('/sys/fs/cgroup/unified') && readdirSync('/sys/fs/cgroup').includes('memory');
  return need === 'cluster' && !isHybrid ? 'the lab needs the cgroup v1 hybrid layout' : undefined;
}

/** Tests that need real programs. Where this machine cannot run them, they are skipped with the reason. */
export function describeReal(name: string, need: Need, tests: () => void): void {
  const reason = whyNot(need);
  if (reason) console.warn(`Skipped "${name}": ${reason}.`);
  describe(name, reason ? () => it.skip(reason, () => {}) : tests);
}

/** The same, for tests that CI has no time for. */
export function describeInFull(name: string, need: Need, tests: () => void): void {
  describeReal(name, need, FULL ? tests : () => it.skip('only in the whole suite', () => {}));
}

export interface KubeletCase {
  version: string;
  /** The --config file; absent for a kubelet with flags only. */
  config?: string;
  dropIns?: Record<string, string>;
  flags: string[];
}

export interface Verdict {
  /** `null` when the sandbox could not tell. */
  accepted: boolean | null;
  message: string;
  warnings: string[];
  configz?: Record<string, any>;
}

/** The flags that let the sandbox read /configz. */
export const OPEN_API = ['--anonymous-auth=true', '--authorization-mode=AlwaysAllow'];

/** Starts a real kubelet in the sandbox. With `observe`, the verdict holds its /configz. */
export async function askKubelet({ version, config, dropIns, flags }: KubeletCase, observe = false): Promise<Verdict> {
  const dropInFiles = Object.entries(dropIns ?? {}).map(([name, text]) => [`conf.d/${name}`, text]);
  const folder = scratch({ 'config.yaml': config ?? '', 'conf.d/.keep': '', ...Object.fromEntries(dropInFiles) });
  const args = [kubeletPath(version), config === undefined ? 'none' : join(folder, 'config.yaml'), ...flags];
  if (dropIns) args.splice(2, 0, '--config-dir=/case/conf.d');
  const env = {
    DROPINS: join(folder, 'conf.d'),
    KUBELET_CONFIG_DROPIN_DIR_ALPHA: '1',
    OBSERVE: observe ? '1' : '',
    LOG: join(folder, 'log'),
  };
  const { stdout } = await run('lab/kubelet-verdict.sh', args, { env });
  return stdout
    ? JSON.parse(stdout)
    : { accepted: null, message: readFileSync(env.LOG, 'utf8').slice(-500), warnings: [] };
}
