// Runs `render --out out` in a folder, and looks at what it left.
import { readdirSync, statSync } from 'node:fs';
import { profileText } from './documents.ts';
import { nodetailor } from './run.ts';

export const RECORD = '.nodetailor-render.json';

export const withFiles = (name: string, files: Record<string, string>, mode = '0644') =>
  profileText(
    `files: ${JSON.stringify(Object.entries(files).map(([path, content]) => ({ path, content, mode })))}`,
    name,
  );
export const render = (cwd: string, input: string, to = 'files', env = {}) =>
  nodetailor(['render', '-', '--to', to, '--out', 'out'], { cwd, input, env });
export const modeOf = (cwd: string, path: string) => statSync(`${cwd}/out/${path}`).mode & 0o777;
export const pathsIn = (cwd: string) => readdirSync(`${cwd}/out`, { recursive: true, encoding: 'utf8' }).sort();
