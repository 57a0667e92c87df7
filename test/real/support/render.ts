import { CLI, output, scratch } from '../../support/run.ts';
import { profile } from '../../support/documents.ts';

function renderCommand(spec: object, args: string[]): Promise<string> {
  return output(process.execPath, [CLI, 'render', '-', ...args], { input: JSON.stringify(profile(spec)) });
}

export function renderText(spec: object, target: string, ...args: string[]): Promise<string> {
  return renderCommand(spec, ['--to', target, ...args]);
}

export async function renderTree(spec: object, ...args: string[]): Promise<string> {
  const folder = scratch();
  await renderCommand(spec, ['--to', 'files', '--out', folder, ...args]);
  return folder;
}
