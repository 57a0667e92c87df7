// Finds, reads and merges kubeconfig files.
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { readSource } from '../../core/formats/source.ts';
import { readYaml } from '../../core/formats/yaml-read.ts';
import { describePosition } from '../../core/values/diagnostic.ts';
import { formatPath, type Path } from '../../core/values/json.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { KubeconfigError } from './access-errors.ts';
import { kubeconfigSchema } from './kubeconfig-schema.ts';
import type { ClusterEntry, ContextEntry, KubeconfigFile, UserEntry } from './kubeconfig-schema.ts';

export interface Kubeconfig {
  searched: string[];
  /** Those of `searched` that exist. */
  found: string[];
  currentContext: string;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, ContextEntry>;
}

/** Where a path of the kubeconfig's machine is for this process. */
type Locate = (path: string) => string;

/** Of entries with the same name, the first file's wins whole. */
export function loadKubeconfig(
  explicitPath: string | undefined,
  env: NodeJS.ProcessEnv,
  locate: Locate = (path) => path,
): Kubeconfig {
  const merged: Kubeconfig = {
    searched: explicitPath ? [explicitPath] : defaultPaths(env),
    found: [],
    currentContext: '',
    clusters: new Map(),
    users: new Map(),
    contexts: new Map(),
  };
  for (const path of merged.searched) {
    const content = readUnlessMissing(locate(path), Boolean(explicitPath));
    if (!content) continue;
    const file = parse(path, content);
    resolvePaths(file, dirname(path), locate);
    merged.found.push(path);
    merged.currentContext ||= file['current-context'];
    for (const { name, cluster } of file.clusters) keepFirst(merged.clusters, name, cluster);
    for (const { name, user } of file.users) keepFirst(merged.users, name, user);
    for (const { name, context } of file.contexts) keepFirst(merged.contexts, name, context);
  }
  return merged;
}

function defaultPaths(env: NodeJS.ProcessEnv): string[] {
  if (!env.KUBECONFIG) return [join(env.HOME || homedir(), '.kube', 'config')];
  return [...new Set(env.KUBECONFIG.split(delimiter))].filter((path) => path !== '');
}

function keepFirst<T>(entries: Map<string, T>, name: string, entry: T): void {
  if (!entries.has(name)) entries.set(name, entry);
}

function readUnlessMissing(path: string, isRequired: boolean): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT' && !isRequired) return undefined;
    throw new KubeconfigError(
      `cannot read the kubeconfig ${path}: ${reasonOf(error)}; check --kubeconfig or KUBECONFIG`,
    );
  }
}

function parse(path: string, content: Buffer): KubeconfigFile {
  const source = readSource({ file: path, content }, []);
  if (!source) throw malformed(path, 'it is not text, or is too large');
  const [document] = readYaml(source);
  const [syntaxFault] = document?.content ? [] : (document?.diagnostics ?? []);
  // The parser's own message may quote the file, and so a token.
  if (syntaxFault) throw malformed(describePosition(syntaxFault), 'it is not valid YAML');

  const result = kubeconfigSchema.safeParse(document?.content?.value);
  if (!result.success) {
    const issue = result.error.issues[0]!;
    const field = issue.path as Path;
    const problem = `${formatPath(field) || 'the document'}: ${issue.message.replace('Invalid input: ', '')}`;
    throw malformed(describePosition(document!.content!.at(field)), problem);
  }
  for (const list of ['clusters', 'users', 'contexts'] as const) {
    const names = result.data[list].map(({ name }) => name);
    const repeated = names.find((name, index) => names.indexOf(name) !== index);
    if (repeated !== undefined) throw malformed(path, `two ${list} are named "${repeated}"`);
  }
  return result.data;
}

function malformed(place: string, problem: string): KubeconfigError {
  return new KubeconfigError(`the kubeconfig ${place} is malformed: ${problem}; correct it or get a new one`);
}

function resolvePaths(file: KubeconfigFile, folder: string, locate: Locate): void {
  const absolute = (path: string): string => path && locate(resolve(folder, path));
  for (const { cluster } of file.clusters) {
    cluster['certificate-authority'] = absolute(cluster['certificate-authority']);
  }
  for (const { user } of file.users) {
    for (const field of ['client-certificate', 'client-key', 'tokenFile'] as const) user[field] = absolute(user[field]);
    // A bare name is looked up in PATH.
    if (user.exec?.command.includes(sep)) user.exec.command = resolve(folder, user.exec.command);
  }
}
