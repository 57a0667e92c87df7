// Finds the trees that `render --to files` wrote in a folder, and reads our own files of each as one group of nodes.
import { KUBELET_CONFIG_PATH } from '../ensure/bootstrap-flags.ts';
import {
  BOOTSTRAP_SYSCTL_FILE,
  CONFIG_FILE,
  FLAGS_FILE,
  GRUB_DEFAULTS_FILE,
  KUBELET_DROP_IN,
  KUBELET_UNIT,
  MODULES_FILE,
  SYSCTL_FILE,
  UNIT_FOLDER,
} from '../ensure/host-layout.ts';
import { locatedAt } from '../formats/located.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import type { ReadFile } from '../platforms/inputs.ts';
import { locatedText, wholeFile } from '../platforms/pool-embedded.ts';
import { assemble, type Placed } from '../platforms/pool-fields.ts';
import { startOf, type Diagnostic } from '../values/diagnostic.ts';
import { withSlashes } from '../values/names.ts';
import type { Finding } from './repo-files.ts';

const OWN_FILES = [CONFIG_FILE, FLAGS_FILE, KUBELET_DROP_IN, SYSCTL_FILE, MODULES_FILE, GRUB_DEFAULTS_FILE];
const PAGES_UNIT = /^\/etc\/systemd\/system\/hugepages-allocation-\d+kB\.service$/;
const BOOTSTRAP_FILES = [KUBELET_CONFIG_PATH, `${UNIT_FOLDER}/${KUBELET_UNIT}`];

/** Every other finding stays as it is. */
export function withRenderedTrees(findings: readonly Finding[]): { trees: ReadFile[]; others: Finding[] } {
  const names = new Set(findings.map(({ source }) => `/${withSlashes(source.file)}`));
  const trees = new Map<string, Map<string, InputFile>>();
  const others = findings.filter(({ source }) => {
    const [, root, path] = /^(.*)(\/etc\/.*)$/.exec(`/${withSlashes(source.file)}`) ?? [];
    if (root === undefined || path === undefined || source.unreadable) return true;
    const isOfBootstrap =
      path === BOOTSTRAP_SYSCTL_FILE &&
      BOOTSTRAP_FILES.every((file) => names.has(root + file)) &&
      !names.has(root + SYSCTL_FILE);
    if (!isOfBootstrap && !OWN_FILES.includes(path) && !isOwnPagesUnit(path, source)) return true;
    const files = trees.get(root) ?? new Map<string, InputFile>();
    trees.set(root, files.set(isOfBootstrap ? SYSCTL_FILE : path, source));
    return false;
  });
  return { trees: [...trees.values()].map(readTree), others };
}

/** A tuning's units have the same names, and another script. */
function isOwnPagesUnit(path: string, source: InputFile): boolean {
  return PAGES_UNIT.test(path) && (readSource(source, [])?.text.includes('/allocate-huge-pages.sh') ?? false);
}

function readTree(files: ReadonlyMap<string, InputFile>): ReadFile {
  const diagnostics: Diagnostic[] = [];
  const { file } = files.get(CONFIG_FILE) ?? [...files.values()][0]!;
  const parts = [...files].flatMap(([path, input], index): Placed[] => {
    const source = readSource(input, diagnostics) ?? { file: input.file, text: '' };
    return [
      [['files', index, 'path'], locatedAt(path, startOf(input.file))],
      [['files', index, 'content'], locatedText(wholeFile(source))],
    ];
  });
  const at = startOf(file);
  const pool = { format: 'rendered tree', at, layers: [], spec: assemble(locatedAt(null, at), parts) };
  return { file, inputs: [{ kind: 'pool', pool }], diagnostics };
}
