// The `files` of a Cluster API bootstrap configuration, and those among them that configure the kubelet.
import { readFlagFile, type Argument } from '../../formats/flag-file.ts';
import { within, withValue, type Located } from '../../formats/located.ts';
import { diagnose, hasErrors, type Diagnostic } from '../../values/diagnostic.ts';
import { compareText, getAt } from '../../values/json.ts';
import type { NodeFile } from '../carried-files.ts';
import { missingHeader } from '../kubeadm/kubeadm-node.ts';
import { jsonPatchLayers, mergePatchLayers, type PatchNotes } from '../kubeadm/kubeadm-patches.ts';
import { embeddedYaml, moveOut, sourceOf, textAt, type EmbeddedText } from '../pool-embedded.ts';
import { readFields, type FieldTable } from '../pool-fields.ts';
import { placeholderIn } from '../pool-placeholders.ts';
import type { KubeletLayer } from '../pool.ts';
import { unpackBase64 } from '../user-data/user-data-packing.ts';

const FILE: FieldTable = {
  path: { type: 'string' },
  owner: { type: 'string' },
  permissions: { type: 'string' },
  encoding: { oneOf: ['base64', 'gzip', 'gzip+base64'] },
  append: { type: 'boolean' },
  content: { type: 'string' },
  contentFrom: {},
  contentFormat: {},
};

const PATCH_NAME = /^kubeletconfiguration[^+]*(?:\+(strategic|merge|json))?\.(?:json|yaml)$/;
const FLAG_FILES = ['/etc/default/kubelet', '/etc/sysconfig/kubelet'];
export const KUBEADMS_CONFIG = '/var/lib/kubelet/config.yaml';

export function readFiles(body: Located, diagnostics: Diagnostic[]): NodeFile[] {
  const list = getAt(body.value, ['files']);
  return (Array.isArray(list) ? list : []).flatMap((_, index): NodeFile[] => {
    const entry = within(body, ['files', index]);
    readFields(entry, FILE, { platform: 'Cluster API', unknown: 'growing' }, diagnostics);
    const field = (name: string): Located<string> | undefined => {
      const located = within(entry, [name]);
      return typeof located.value === 'string' ? withValue(located, located.value) : undefined;
    };
    const path = field('path');
    return path ? [{ path, mode: field('permissions'), content: contentOf(entry, diagnostics) }] : [];
  });
}

function contentOf(entry: Located, diagnostics: Diagnostic[]): EmbeddedText | string {
  if (getAt(entry.value, ['contentFrom'])) return 'comes from a Secret';
  if (getAt(entry.value, ['append']) === true) return "is appended to the image's file";
  const text = textAt(entry, ['content']) ?? { text: '', at: () => entry.at([]) };
  const encoding = getAt(entry.value, ['encoding']);
  if (!encoding) return text;
  return unpackBase64(text, diagnostics) ?? 'is encoded, and could not be read as text';
}

export function hasPlaceholder(text: string): boolean {
  return placeholderIn(text, 'text') !== undefined;
}

export function folderOf({ path }: NodeFile): string {
  return path.value.replace(/\/+[^/]*$/, '');
}

function nameOf({ path }: NodeFile): string {
  return path.value.replace(/^.*\//, '');
}

function filesIn(files: readonly NodeFile[], folder: string): NodeFile[] {
  const wanted = folder.replace(/\/+$/, '');
  return files.filter((file) => folderOf(file) === wanted).sort((a, b) => compareText(nameOf(a), nameOf(b)));
}

export function isKubeletPatch(file: NodeFile): boolean {
  return PATCH_NAME.test(nameOf(file));
}

/** Reads the files that configure one kubelet, and remembers which they were. */
export class KubeletFiles {
  readonly used = new Set<NodeFile>();

  constructor(
    private readonly files: readonly NodeFile[],
    private readonly notes: PatchNotes,
  ) {}

  patches(folder: string): KubeletLayer[] {
    return filesIn(this.files, folder).flatMap((file) => {
      if (isKubeletPatch(file)) {
        const toLayers = PATCH_NAME.exec(nameOf(file))?.[1] === 'json' ? jsonPatchLayers : mergePatchLayers;
        return this.documents(file).flatMap((patch) => toLayers(patch, this.notes));
      }
      if (/^kubelet/i.test(nameOf(file)) && !this.used.has(file) && !hasPlaceholder(nameOf(file))) {
        const message = `kubeadm does not apply ${nameOf(file)}, because that is not the name of a patch.`;
        const fix = 'Name it kubeletconfiguration[SUFFIX][+strategic|+merge|+json].yaml, or .json.';
        this.notes.diagnostics.push(diagnose('ignored-value', file.path.at([]), message, fix));
      }
      return [];
    });
  }

  /** The packaged unit puts KUBELET_EXTRA_ARGS after kubeadm's flags. */
  extraFlags(): Argument[] {
    return this.files
      .filter(({ path }) => FLAG_FILES.includes(path.value))
      .flatMap((file) => {
        const text = this.textOf(file);
        if (!text) return [];
        const found: Diagnostic[] = [];
        const args = readFlagFile(sourceOf(text), found);
        return this.isReadable(
          file,
          text,
          found.map((each) => moveOut(text, each)),
        )
          ? args.map((arg) => ({ ...arg, at: moveOut(text, arg.at) }))
          : [];
      });
  }

  /** What `--config` and `--config-dir` name. */
  namedBy(args: readonly Argument[]): KubeletLayer[] {
    const flag = (name: string): Argument | undefined => {
      const found = args.findLast(({ text }) => text.startsWith(`--${name}=`));
      return found && { ...found, text: found.text.slice(`--${name}=`.length) };
    };
    const [main, folder] = [flag('config'), flag('config-dir')];
    return [...(main ? this.mainFile(main) : []), ...(folder ? this.dropIns(folder.text) : [])];
  }

  private mainFile({ text: path, at }: Argument): KubeletLayer[] {
    if (path === KUBEADMS_CONFIG) return [];
    const file = this.files.find((each) => each.path.value === path);
    if (file) return this.wholeConfig(file, 'file');
    this.notes.skipped.push({
      at,
      reason: 'the file that the config flag names is not among the files',
      overridesKubelet: true,
    });
    return [];
  }

  private dropIns(folder: string): KubeletLayer[] {
    return filesIn(this.files, folder).flatMap((file) => {
      if (nameOf(file).endsWith('.conf')) return this.wholeConfig(file, 'drop-in');
      const message = `The kubelet ignores ${nameOf(file)}, because a drop-in's name must end in .conf.`;
      this.notes.diagnostics.push(diagnose('ignored-drop-in', file.path.at([]), message, 'Rename it.'));
      return [];
    });
  }

  private wholeConfig(file: NodeFile, as: 'file' | 'drop-in'): KubeletLayer[] {
    const [config] = this.documents(file);
    if (!config) return [];
    this.notes.diagnostics.push(...missingHeader(config));
    return [{ config, as }];
  }

  private documents(file: NodeFile): Located[] {
    const text = this.textOf(file);
    if (!text) return [];
    const found: Diagnostic[] = [];
    const documents = embeddedYaml(text, found);
    return this.isReadable(file, text, found) ? documents : [];
  }

  private textOf(file: NodeFile): EmbeddedText | undefined {
    if (typeof file.content === 'string') return undefined;
    this.used.add(file);
    return file.content;
  }

  /** A template may parse only once it is filled in. It then stays among the files that are not judged. */
  private isReadable(file: NodeFile, { text }: EmbeddedText, found: readonly Diagnostic[]): boolean {
    const isTemplate = hasErrors(found) && hasPlaceholder(text);
    if (isTemplate) this.used.delete(file);
    else this.notes.diagnostics.push(...found);
    return !isTemplate;
  }
}
