// Recognises what a file holds by its content, whatever its name.
import { gunzipFile } from '../formats/gzip.ts';
import type { Located } from '../formats/located.ts';
import { firstLineOf, positionFinder, readSource, type InputFile, type Source } from '../formats/source.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { addAll, getAt, type Json } from '../values/json.ts';
import { show } from '../values/wording.ts';
import { recogniseDocument } from './documents.ts';
import { unrecognised, type Input } from './reader.ts';
import { FILE_READERS } from './readers.ts';

/** A folder's files, in the order in which a kubelet would read them. */
export interface InputFolder {
  folder: string;
  files: InputFile[];
}

export interface ReadFile {
  file: string;
  inputs: Input[];
  diagnostics: Diagnostic[];
}

export function readInputs(input: InputFile): ReadFile {
  const diagnostics: Diagnostic[] = [];
  const plain = gunzipFile(input, diagnostics);
  const source = plain && readSource(plain, diagnostics);
  return { file: input.file, inputs: source ? recognise(source, diagnostics) : [], diagnostics };
}

function recognise(source: Source, diagnostics: Diagnostic[]): Input[] {
  const firstLine = firstLineOf(source);
  if (firstLine === undefined) return unrecognised(source, 'The file is empty, or holds only comments.', diagnostics);

  const reader = FILE_READERS.find((each) => each.recognise(firstLine, source));
  return reader ? reader.read(source, diagnostics) : recogniseYaml(source, diagnostics);
}

function recogniseYaml(source: Source, diagnostics: Diagnostic[]): Input[] {
  const all = readYaml(source);
  const documents = all.filter(({ content }) => content?.value !== null);
  const context = { file: source.file, text: source.text, siblings: documents.flatMap(({ content }) => content ?? []) };
  const inputs: Input[] = [];
  const strays: Located[] = [];
  let mainConfig: Located | undefined;
  for (const { content, diagnostics: found } of documents) {
    const recognised = content ? recogniseDocument(content, diagnostics, context) : [];
    const isConfig = recognised[0]?.kind === 'kubelet-config' && recognised[0].document === content;
    if (content && isConfig && mainConfig) {
      const message = 'The kubelet reads only the first KubeletConfiguration of a file, so this one is ignored.';
      diagnostics.push(
        diagnose('extra-document', content.at([]), message, 'Merge the two, or make this one a drop-in.'),
      );
      continue;
    }
    if (isConfig) mainConfig = content;
    if (content && recognised.length === 0 && kindOf(content) === undefined) strays.push(content);
    if (!content || recognised.length > 0) addAll(diagnostics, found);
    if (content && isConfig) inputs.push({ kind: 'kubelet-config', document: content, isWholeFile: true });
    else addAll(inputs, recognised);
  }

  for (const stray of inputs.length > 0 ? strays : []) {
    const message = 'This document has no kind, so nothing reads it.';
    diagnostics.push(
      diagnose(
        'extra-document',
        stray.at([]),
        message,
        'Remove the "---" above it, or give it an apiVersion and a kind.',
      ),
    );
  }
  // A file with other kinds in it is for kubeadm or kubectl, which look further.
  const hasOtherKinds = documents.some(
    ({ content }) => content && content !== mainConfig && kindOf(content) !== undefined,
  );
  if (mainConfig && all[0]?.content !== mainConfig && !hasOtherKinds) {
    const message = 'The kubelet reads only the first YAML document, and that is not this one.';
    diagnostics.push(diagnose('wrong-kind', mainConfig.at([]), message, 'Remove what stands above it.'));
  }
  if (mainConfig && !source.savedAs && source.text.trimStart().startsWith('{')) {
    mainConfig.isJson = true;
    addAll(diagnostics, checkStrictJson(source));
  }
  if (inputs.length > 0 || diagnostics.length > 0) return inputs;
  const kind = documents[0]?.content && kindOf(documents[0].content);
  const message =
    kind === undefined ? 'The file is in no format that nodetailor reads.' : `The file holds a ${show(kind)}.`;
  return unrecognised(source, message, diagnostics);
}

function kindOf(document: Located): Json | undefined {
  return getAt(document.value, ['kind']);
}

/** The kubelet gives a file that starts with `{` to its JSON parser, with no second try as YAML. */
function checkStrictJson(source: Source): Diagnostic[] {
  try {
    JSON.parse(source.text);
    return [];
  } catch (error) {
    const offset = Number(/position (\d+)/.exec((error as Error).message)?.[1] ?? 0);
    const message = 'The file starts with "{", so the kubelet reads it as JSON, but it is not valid JSON.';
    const fix = 'Remove comments and trailing commas, and put keys and text in double quotes.';
    return [diagnose('syntax', positionFinder(source)(offset, ''), message, fix)];
  }
}
