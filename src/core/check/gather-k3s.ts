// Finds the files of a folder that belong with a config.yaml of k3s or RKE2, and hands them to its pool.
import { GRUB_DEFAULTS_FILE, MODULES_FILE, SYSCTL_FILE, UNIT_FOLDER } from '../ensure/host-layout.ts';
import { locatedAt, within, withValue, type Located } from '../formats/located.ts';
import { readSource, type InputFile, type Source } from '../formats/source.ts';
import { readInputs, type ReadFile } from '../platforms/inputs.ts';
import { pathsOf, type Distribution } from '../platforms/k3s-tables.ts';
import { keyOf, treeOf, type Role, type Tree } from '../platforms/k3s-tree.ts';
import { locatedText, wholeFile } from '../platforms/pool-embedded.ts';
import { assemble, type Placed } from '../platforms/pool-fields.ts';
import type { Input } from '../platforms/reader.ts';
import { startOf, type Diagnostic } from '../values/diagnostic.ts';
import { isDropInName, readDropIns } from './gather-drop-ins.ts';
import type { Finding } from './repo-files.ts';
import { withSlashes } from './repo-markers.ts';

const PAGES_UNIT = /\/hugepages-allocation-\d+kB\.service$/;
const HOST_FILES = new Map<string, Role>([
  [SYSCTL_FILE, 'sysctls'],
  [MODULES_FILE, 'kernelModules'],
  [GRUB_DEFAULTS_FILE, 'kernelArguments'],
]);

/** A file that belongs to a node's tree is read as a part of that node. Every other finding stays as it is. */
export function withK3sTrees(findings: readonly Finding[]): { parts: ReadFile[]; others: Finding[] } {
  const trees = new Map<string, Tree>();
  for (const finding of findings.filter(isConfigFile)) {
    const tree = treeOf(finding.source.file);
    if (tree) trees.set(keyOf(tree, 'sysctls'), tree);
  }
  const parts: ReadFile[] = [];
  const others = findings.filter(({ source, verdict }) => {
    const name = withSlashes(source.file);
    for (const tree of verdict === 'skipped' ? [] : trees.values()) {
      const role = name.startsWith(tree.root) && roleOf(`/${name.slice(tree.root.length)}`, tree.distribution);
      if (!role) continue;
      parts.push(readPart(source, tree, role));
      return false;
    }
    return true;
  });
  return { parts, others };
}

/** Only a config.yaml is related to other files. */
function isConfigFile(finding: Finding): boolean {
  return finding.verdict === 'read' && finding.read.inputs[0]?.kind === 'related';
}

function roleOf(path: string, distribution: Distribution): Role | undefined {
  const { kubeletDropIns, containerdDropIns, authorities } = pathsOf(distribution);
  const folder = path.slice(0, path.lastIndexOf('/'));
  if (path.startsWith(`${kubeletDropIns}/`) && isDropInName(path)) return 'kubelet drop-in';
  if (folder === containerdDropIns && path.endsWith('.toml')) return 'containerd drop-in';
  if (folder === authorities) return 'certificate';
  return folder === UNIT_FOLDER && PAGES_UNIT.test(path) ? 'hugepages' : HOST_FILES.get(path);
}

function readPart(input: InputFile, tree: Tree, role: Role): ReadFile {
  const { documents, diagnostics } =
    role === 'kubelet drop-in' ? readDropIns([readInputs(input)]) : readPlain(input, role);
  const inputs = documents.map((document): Input => ({ kind: 'related', key: keyOf(tree, role), document }));
  // The node's pool judges the file. This empty one lists it as checked.
  const pool = { format: `${tree.distribution.platform} ${role}`, at: startOf(input.file), layers: [] };
  if (role.endsWith('drop-in')) inputs.push({ kind: 'pool', pool });
  return { file: input.file, inputs, diagnostics };
}

function readPlain(input: InputFile, role: Role): { documents: Located[]; diagnostics: Diagnostic[] } {
  const diagnostics: Diagnostic[] = [];
  const source = readSource(input, diagnostics);
  return { documents: source ? [valueOf(source, role)] : [], diagnostics };
}

function valueOf(source: Source, role: Role): Located {
  const text = locatedText(wholeFile(source));
  const lines = settingLines(source);
  const part = (placed: Placed[]): Located => within(assemble(text, placed), ['part']);
  const list = (items: Located[]): Located => part(items.map((item, index) => [['part', index], item]));
  switch (role) {
    case 'sysctls':
      return part(lines.map(sysctlIn).map(([name, value]) => [['part', name], value]));
    case 'kernelModules':
      return list(lines);
    case 'kernelArguments':
      return list(lines.flatMap(kernelArgumentsIn));
    case 'hugepages':
      return list(pagesIn(source, lines));
    default:
      return text;
  }
}

function settingLines({ file, text }: Source): Located<string>[] {
  return text
    .split('\n')
    .flatMap((line, index) =>
      /^\s*([#;]|$)/.test(line) ? [] : [locatedAt(line.trim(), { ...startOf(file), line: index + 1 })],
    );
}

function sysctlIn(line: Located<string>): [name: string, value: Located] {
  const [name = '', ...value] = line.value.replace(/^-/, '').split('=');
  return [name.trim(), withValue(line, value.join('=').trim())];
}

function kernelArgumentsIn(line: Located<string>): Located[] {
  const quoted = /^GRUB_CMDLINE_LINUX="[^"]*"'(.*)'$/.exec(line.value)?.[1] ?? '';
  const words = quoted.replaceAll(`'\\''`, "'").match(/("[^"]*"|\S)+/g) ?? [];
  return words.map((word) => withValue(line, word));
}

function pagesIn({ text }: Source, lines: readonly Located<string>[]): Located[] {
  const size = /^Description=Allocate huge pages of (\w+)/m.exec(text)?.[1];
  const command = lines.find(({ value }) => value.startsWith('ExecStart='));
  if (size === undefined || !command) return [];
  return [...command.value.matchAll(/ (all|\d+):(\d+)/g)].map(([, node, count]) =>
    withValue(command, { size, count: Number(count), ...(node !== 'all' && { node: Number(node) }) }),
  );
}
