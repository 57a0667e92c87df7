// Decides of a file that was found in a folder, and not named by the user, whether it is checked, skipped or unrelated.
import { decodeText, LARGEST_FILE, type InputFile } from '../formats/source.ts';
import { FACTS } from '../kubelet/release.ts';
import { readInputs, type ReadFile } from '../platforms/inputs.ts';
import type { Input } from '../platforms/reader.ts';
import { errorsIn } from '../values/diagnostic.ts';
import { getAt, keysOf, type Json } from '../values/json.ts';
import { withSlashes } from '../values/names.ts';
import {
  embedsDocument,
  hasMarker,
  isPlainlyNodeConfiguration,
  looksRelevant,
  mentionsProfile,
} from './repo-markers.ts';

/** A file of a folder, with what only the walk can know about it. */
export interface FoundFile extends InputFile {
  /** The kustomization that uses it as a patch. */
  patchOf?: string;
  /** Why it has no content. */
  unreadable?: string;
}

export type Finding =
  | { verdict: 'read'; source: FoundFile; read: ReadFile }
  | { verdict: 'skipped'; source: FoundFile; reason: string; mayHoldProfile: boolean; isTemplate?: boolean }
  | { verdict: 'unrelated'; source: FoundFile };

const TEMPLATE = 'it is a template';
const TEMPLATE_FOLDER = /(^|\/)templates\//;
const TEMPLATE_EXTENSION = /\.(j2|jinja2?|tpl|tftpl|tmpl|gotmpl|template|erb|in)(\.\w+)?$/;
/** A line of logic in Helm, Jinja, Terraform, ERB or ytt. */
const TEMPLATE_LOGIC = /^[ \t]*(\{\{|\{%|%\{|<%|\$\{[^}\n]*\}[ \t]*$)/m;
const EXPRESSION = /\{\{|\{%|%\{|<%|\$\{/;
const UNQUOTED_EXPRESSION = /(:|^[ \t]*-)[ \t]+\{\{/m;
const PRINTF_VALUE = /^ {0,6}[\w"'./-]+ ?[:=] ["']?%[sdvq]["']?\r?$/m;
const PROGRAM =
  /\.(sh|bash|zsh|ps1|tf|tfvars|hcl|nix|jsonnet|libsonnet|cue|bicep|mk)$|(^|\/)(Makefile|Dockerfile|Containerfile|Vagrantfile|Tiltfile|[jJ]ustfile)[^/]*$/;
const VALUES = /(^|\/)([^/]*[-_.])?values([-_.][^/]*)?\.ya?ml$|(^|\/)(group|host)_vars\//;
const KUBEADM_PATCH = /(^|\/)kubeletconfiguration[^/]*\+(strategic|merge|json)\.|patches\/kubeletconfiguration[^/]*$/;
const NAMED_FOR_NODES = /(kubelet|containerd)[^/]*(\.d\/[^/]*)?$/i;
const KUBELET_FILE = /(kubelet[^/]*|(^|\/)(config\.\w+|\d[^/]*)|\.d\/[^/]*|\.conf)$/i;
const DATA_FILE = /\.(ya?ml|json|toml|conf|env|service|mime)$|(^|\/)[^/.]+$/;

export function examine(source: FoundFile): Finding {
  const { file, content, unreadable } = source;
  if (unreadable) {
    return {
      verdict: 'skipped',
      source,
      reason: `it cannot be read: ${unreadable}`,
      mayHoldProfile: !file.endsWith('.conf'),
    };
  }

  const text = textOf(content);
  const unrelated: Finding = { verdict: 'unrelated', source };
  const skip = (reason: string): Finding => ({
    verdict: 'skipped',
    source,
    reason,
    mayHoldProfile: mentionsProfile(text),
    isTemplate: reason === TEMPLATE,
  });
  const passOver = (reason: string): Finding => (looksRelevant(file, text) ? skip(reason) : unrelated);
  const reason = reasonNotToParse(source, text);
  if (reason) return passOver(reason);
  if (file.endsWith('.conf') && !hasMarker(text) && !/kubelet/i.test(file)) return unrelated;

  const read = readInputs(source);
  const errors = errorsIn(read.diagnostics).filter(({ code }) => code !== 'unrecognised-input');
  if (errors.length > 0 && (TEMPLATE_LOGIC.test(text) || UNQUOTED_EXPRESSION.test(text))) {
    const lines = text.split('\n');
    const isCause = errors.some(({ line }) => EXPRESSION.test(lines.slice(Math.max(line - 2, 0), line + 1).join('\n')));
    if (isCause) return passOver(TEMPLATE);
  }
  if (read.inputs.length === 0) {
    if (errors.length === 0) {
      return embedsDocument(text)
        ? skip('its node configuration is in a form that nodetailor does not read')
        : unrelated;
    }
    const isBroken = DATA_FILE.test(withSlashes(file)) && isPlainlyNodeConfiguration(file, text);
    return isBroken ? { verdict: 'read', source, read } : passOver('it cannot be parsed');
  }
  if (read.inputs.every((input) => isLookalike(input, file, text))) return unrelated;
  if (read.inputs.every((input) => isFragment(input, file))) return skip('it holds kubelet settings, but has no kind');
  return { verdict: 'read', source, read };
}

/** Enough of any file to look for markers in. */
function textOf(content: string | Uint8Array): string {
  if (typeof content === 'string') return content.replace(/^\uFEFF/, '');
  return decodeText(content) ?? new TextDecoder().decode(content);
}

function reasonNotToParse({ file, content, patchOf }: FoundFile, text: string): string | undefined {
  const path = withSlashes(file);
  if (patchOf) return `it is a patch of ${patchOf}`;
  if (KUBEADM_PATCH.test(path) || (/^[ -]{0,6}\$patch:/m.test(text) && mentionsProfile(text))) return 'it is a patch';
  if (content.length > LARGEST_FILE && !isPlainlyNodeConfiguration(file, text.slice(0, 500))) {
    return 'it is larger than 4 MiB';
  }
  if (isTemplate(path, text)) return TEMPLATE;
  const isScript = text.startsWith('#!') || (PROGRAM.test(path) && !/^(MIME-Version|Content-Type):/i.test(text));
  if (isScript) return 'it is a script or a program';
  if (VALUES.test(path) && !/^kind:/m.test(text)) return 'it holds values for a template';
  return undefined;
}

/** A profile may write a template to a node, so elsewhere an expression counts only if it keeps the file from parsing. */
function isTemplate(path: string, text: string): boolean {
  if (/^#@ /m.test(text) || (PRINTF_VALUE.test(text) && !mentionsProfile(text))) return true;
  if (TEMPLATE_EXTENSION.test(path)) return EXPRESSION.test(text);
  // Cluster API keeps whole objects in `templates`, and writes `{{ ds.meta_data }}` and `${NAME}` in them.
  return TEMPLATE_FOLDER.test(path) && /\{\{|\{%/.test(text) && !text.includes('cluster.x-k8s.io/');
}

/** Some readers take whatever the user names. Many other programs have a `port`, a `version` or a `--flag`. */
function isLookalike(input: Input, file: string, text: string): boolean {
  const hasSign = (): boolean => NAMED_FOR_NODES.test(withSlashes(file)) || hasMarker(text);
  switch (input.kind) {
    case 'flags':
      return input.args.length === 0 ? !/KUBELET_\w*(ARGS|OPT|FLAGS)/.test(text) : !hasSign();
    case 'containerd':
      return !hasSign() && !isPlainlyNodeConfiguration(file, text);
    case 'hosts':
      return !/^\s*\[host\./m.test(text) && !isPlainlyNodeConfiguration(file, text);
    case 'kubelet-config':
      return !hasHeader(input.document.value) && !(hasMostlyKubeletFields(input.document.value) && hasSign());
    default:
      return false;
  }
}

/** Settings for another tool to merge. Under a name that a kubelet's own file has, the missing kind is a fault. */
function isFragment(input: Input, file: string): boolean {
  const path = withSlashes(file);
  const isKubeletsOwn = KUBELET_FILE.test(path) && !/patch[^/]*(\/[^/]*)?$/.test(path);
  return input.kind === 'kubelet-config' && !hasHeader(input.document.value) && !isKubeletsOwn;
}

function hasHeader(value: Json): boolean {
  const apiVersion = getAt(value, ['apiVersion']);
  return getAt(value, ['kind']) !== undefined || (typeof apiVersion === 'string' && apiVersion.startsWith('kubelet.'));
}

function hasMostlyKubeletFields(value: Json): boolean {
  const keys = keysOf(value);
  return keys.filter((key) => Object.hasOwn(FACTS.fields, key)).length > keys.length / 2;
}
