// Programs that only a few tests need. Each is installed into the lab's folder at its first use.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { output, scratch } from '../../support/run.ts';
import { LAB_DIR } from './judges.ts';

export async function condaProgram(folder: string, packageSpec: string, name: string): Promise<string> {
  const prefix = join(LAB_DIR, folder);
  const program = join(prefix, 'bin', name);
  if (existsSync(program)) return program;
  await output('micromamba', ['create', '-y', '-p', prefix, '-c', 'conda-forge', packageSpec]);
  return program;
}

/** The package is only unpacked: installed, it might start a service on this machine. */
export async function debianProgram(packageName: string, name: string): Promise<string> {
  const root = join(LAB_DIR, `debian-${packageName}`);
  const program = join(root, 'usr/bin', name);
  if (existsSync(program)) return program;
  const cwd = scratch();
  await output('apt-get', ['download', packageName], { cwd });
  await output('dpkg-deb', ['-x', readdirSync(cwd)[0], root], { cwd });
  return program;
}
