// Finds the folders that are a kubelet's --config-dir, and reads them as the kubelet does.
import type { Located } from '../formats/located.ts';
import type { ReadFile } from '../platforms/inputs.ts';
import { asWarning, diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { withSlashes } from '../values/names.ts';

const DROP_IN_FOLDER = /(\.d|drop-?ins?|config-?dir)$/i;
const KUBELET_FOLDER = /(^|\/)(kubelet(\.conf(ig)?)?|kubelet\/conf(ig)?(\.\w+)?)\.d$/;
const NUMBERED = /(^|\/)\d+[^/]*\.conf$/;

export function holdsConfig({ inputs }: ReadFile): boolean {
  return inputs.some(({ kind }) => kind === 'kubelet-config');
}

export function isDropInName(file: string): boolean {
  return file.endsWith('.conf');
}

/** A folder's name as the paths of its files begin with it. */
function prefixOf(folder: string): string {
  const steps = withSlashes(folder).split('/');
  const path = steps.filter((step, index) => step !== '.' && (step !== '' || index === 0)).join('/');
  return path === '' && !folder.startsWith('/') ? '' : `${path}/`;
}

/** The folders around a file, from `root` inwards, each with a closing slash. */
function foldersOf(file: string, root: string): string[] {
  const path = withSlashes(file);
  const ends = [...path.matchAll(/\//g)].map(({ index }) => index + 1).filter((end) => end > root.length);
  return [root, ...ends.map((end) => path.slice(0, end))];
}

interface Contents {
  /** Kubelet configurations in the folder itself. */
  own: string[];
  /** These two count its subfolders too. */
  hasConfig: boolean;
  hasOthers: boolean;
}

/**
 * Returns a function that gives the --config-dir in which a file lies, if any.
 * `isForDropIns` says that the user has given `folder` where a kubelet's drop-ins go.
 */
export function configDirFinder(
  folder: string,
  files: readonly ReadFile[],
  isForDropIns: boolean,
): (file: string) => string | undefined {
  const root = prefixOf(folder);
  const folders = new Map<string, Contents>();
  for (const read of files) {
    const around = foldersOf(read.file, root);
    const isConfig = holdsConfig(read);
    for (const name of around) {
      const contents = folders.get(name) ?? { own: [], hasConfig: false, hasOthers: false };
      folders.set(name, contents);
      contents.hasConfig ||= isConfig;
      contents.hasOthers ||= !isConfig && read.inputs.length > 0 && !isDropInName(read.file);
      if (isConfig && name === around.at(-1)) contents.own.push(withSlashes(read.file));
    }
  }
  const found = new Set([...folders].flatMap(([name, contents]) => (isConfigDir(name, contents) ? [name] : [])));
  return (file) => foldersOf(file, root).find((name) => found.has(name) || KUBELET_FOLDER.test(name.slice(0, -1)));

  function isConfigDir(name: string, { own, hasConfig, hasOthers }: Contents): boolean {
    if (DROP_IN_FOLDER.test(name.slice(0, -1))) return hasConfig && (name !== root || !hasOthers);
    if (hasOthers) return false;
    if (own.some((file) => NUMBERED.test(file))) return true;
    return name === root && (isForDropIns ? own.length > 0 : own.length > 1 && own.some(isDropInName));
  }
}

export function readDropIns(files: readonly ReadFile[]): { documents: Located[]; diagnostics: Diagnostic[] } {
  const documents: Located[] = [];
  const diagnostics: Diagnostic[] = [];
  for (const read of files) {
    const config = read.inputs.find((input) => input.kind === 'kubelet-config');
    if (!isDropInName(read.file)) {
      if (config) diagnostics.push(ignoredDropIn(read.file));
      continue;
    }
    diagnostics.push(...read.diagnostics);
    if (config?.isWholeFile) documents.push(config.document);
    else if (read.inputs.length > 0) {
      const message = 'The kubelet reads every .conf file here as a KubeletConfiguration, which this one is not.';
      diagnostics.push(diagnose('wrong-kind', startOf(read.file), message, 'Move it out of the folder.'));
    }
  }
  return { documents, diagnostics };
}

function ignoredDropIn(file: string): Diagnostic {
  const name = file.replace(/^.*[\\/]/, '');
  const message = `The kubelet ignores ${name}, because a drop-in's name must end in .conf. None of its values apply.`;
  const fix = `Rename it to ${name.replace(/(\.conf)?(\.[^.]*)?$/i, '')}.conf. If it is a main file, check it by its own path.`;
  const diagnostic = diagnose('ignored-drop-in', startOf(file), message, fix);
  const isSetAside = /\.(bak|orig|old|disabled|dpkg-\w+|rpm\w+)$|~$/.test(name);
  return isSetAside ? asWarning(diagnostic) : diagnostic;
}
