// Finds the files of a folder that belong with a config.yaml of k3s or RKE2, and hands them to its pool.
import type { Located } from '../formats/located.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import { readInputs, type ReadFile } from '../platforms/inputs.ts';
import { pathsOf, type Distribution } from '../platforms/k3s/k3s-tables.ts';
import { keyOf, treeOf, type Role, type Tree } from '../platforms/k3s/k3s-tree.ts';
import { locatedText, wholeFile } from '../platforms/pool-embedded.ts';
import type { Input } from '../platforms/reader.ts';
import { startOf, type Diagnostic } from '../values/diagnostic.ts';
import { withSlashes } from '../values/names.ts';
import { isDropInName, readDropIns } from './gather-drop-ins.ts';
import type { Finding } from './repo-files.ts';

/** A file that belongs to a node's tree is read as a part of that node. Every other finding stays as it is. */
export function withK3sTrees(findings: readonly Finding[]): { parts: ReadFile[]; others: Finding[] } {
  const trees = new Map<string, Tree>();
  for (const finding of findings.filter(isConfigFile)) {
    const tree = treeOf(finding.source.file);
    if (tree) trees.set(`${tree.distribution.name} ${tree.root}`, tree);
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
  return folder === authorities ? 'certificate' : undefined;
}

function readPart(input: InputFile, tree: Tree, role: Role): ReadFile {
  const { documents, diagnostics } = role === 'kubelet drop-in' ? readDropIns([readInputs(input)]) : readText(input);
  const inputs = documents.map((document): Input => ({ kind: 'related', key: keyOf(tree, role), document }));
  // The node's pool judges the file. This empty one lists it as checked.
  const pool = { format: `${tree.distribution.platform} ${role}`, at: startOf(input.file), layers: [] };
  if (role.endsWith('drop-in')) inputs.push({ kind: 'pool', pool });
  return { file: input.file, inputs, diagnostics };
}

function readText(input: InputFile): { documents: Located[]; diagnostics: Diagnostic[] } {
  const diagnostics: Diagnostic[] = [];
  const source = readSource(input, diagnostics);
  return { documents: source ? [locatedText(wholeFile(source))] : [], diagnostics };
}
