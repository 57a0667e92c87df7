// Puts our MIME parts into the user's own user data, in place of those of an earlier render.
import { toBase64 } from '../../formats/base64.ts';
import { TEXT_START, type Located } from '../../formats/located.ts';
import { splitMultipart, writeMultipart, writeParts, type NewPart } from '../../formats/mime.ts';
import { positionFinder } from '../../formats/source.ts';
import { newParts, type PoolParts } from '../../platforms/eks/eks-nodes.ts';
import { mergeNodeConfigs, NODE_CONFIG_TYPE, type NodeadmKubelet } from '../../platforms/eks/nodeadm.ts';
import { sourceOf, type EmbeddedText } from '../../platforms/pool-embedded.ts';
import { unpackBase64 } from '../../platforms/user-data/user-data-packing.ts';
import { stampOf, type Stamp } from '../../platforms/user-data/user-data-stamp.ts';
import { kindOfUserData, readMime, readPlainUserData } from '../../platforms/user-data/user-data.ts';
import { diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { getAt } from '../../values/json.ts';
import { isAscii } from '../user-data/cloud-config-text.ts';

/** User data, less the parts that an earlier render put there. */
export interface UsersData {
  kubelet: NodeadmKubelet;
  containerd: EmbeddedText[];
  /** Whether it has the cluster's details, which the platform otherwise adds. */
  namesCluster: boolean;
  /** The parts that go. */
  earlier: (Stamp & { at: Position })[];
  /** The whole user data, with these parts last, so that they win. */
  textWith(parts: readonly NewPart[]): string;
}

type Frame = Pick<UsersData, 'earlier' | 'textWith'> & { rest?: EmbeddedText };

/** cloud-init tells `text/plain` by its first line. */
const TYPES: [start: RegExp, type: string][] = [
  [/^#!/, 'text/x-shellscript'],
  [/^#cloud-config(?!-)/, 'text/cloud-config'],
  [/^(#cloud-|#include|#part-handler|## template:)/, 'text/plain'],
];

/** With `isPlain`, no part gets a transfer encoding, for a platform that keeps only a part's type. */
export function readUsersData(given: EmbeddedText | undefined, diagnostics: Diagnostic[], isPlain = false): UsersData {
  const { rest, ...frame } = frameOf(given, diagnostics, isPlain);
  const parts = newParts(diagnostics);
  const documents = rest ? nodeConfigsOf(rest, parts) : [];
  const kubelet = mergeNodeConfigs(documents, parts);
  const namesCluster = documents.some(({ value }) => getAt(value, ['spec', 'cluster', 'certificateAuthority']));
  return { ...frame, kubelet, containerd: parts.containerd, namesCluster };
}

/** With our part in it, nodeadm reads the MIME, and forgives none of the faults that cloud-init did. */
function nodeConfigsOf(text: EmbeddedText, parts: PoolParts): Located[] {
  const isMime = kindOfUserData(text.text) === 'mime';
  return isMime ? readMime(text, true, parts) : readPlainUserData(text, 'the user data', parts);
}

function frameOf(given: EmbeddedText | undefined, diagnostics: Diagnostic[], isPlain: boolean): Frame {
  const alone: Frame = { earlier: [], textWith: writeMultipart };
  if (!given || given.text.trim() === '') return alone;
  const existing = unpackBase64(given, diagnostics) ?? given;
  const kind = kindOfUserData(existing.text);
  if (kind === 'mime') return mimeFrame(existing);

  const body = kind === 'nodeadm' ? existing.text : existing.text.trimStart();
  const type = kind === 'nodeadm' ? NODE_CONFIG_TYPE : TYPES.find(([start]) => start.test(body))?.[1];
  if (type === undefined) {
    const message = 'This is not user data for Amazon Linux 2023: MIME, a NodeConfig, a script or a cloud-config.';
    const fix = 'Give one of those. A script begins with #!, and a cloud-config with #cloud-config.';
    diagnostics.push(diagnose('wrong-kind', existing.at(TEXT_START), message, fix));
    return alone;
  }
  // cloud-init garbles what is not ASCII in a plain MIME part.
  const isBase64 = !isPlain && kind !== 'nodeadm' && !isAscii(body);
  const wrapped = { type, body: isBase64 ? toBase64(body) : body, isBase64 };
  return { earlier: [], rest: existing, textWith: (parts) => writeMultipart([wrapped, ...parts]) };
}

function mimeFrame(mime: EmbeddedText): Frame {
  const { text } = mime;
  const { parts, boundary = '' } = splitMultipart(text);
  const find = positionFinder(sourceOf(mime));
  const ours = parts.flatMap((part) => {
    const stamp = stampOf(text.slice(part.bodyStart, part.bodyEnd));
    return stamp ? [{ ...part, stamp }] : [];
  });
  const replaceOurs = (whole: string, replacement: (part: string) => string): string =>
    ours.reduceRight(
      (result, { offset, bodyEnd }) =>
        result.slice(0, offset) + replacement(text.slice(offset, bodyEnd)) + result.slice(bodyEnd),
      whole,
    );
  const end = parts.at(-1)?.bodyEnd ?? Math.max(text.indexOf(`\n--${boundary}`) + 1, 0);
  const before = replaceOurs(text.slice(0, end), () => '');
  return {
    earlier: ours.map(({ stamp, bodyStart }) => ({ ...stamp, at: mime.at(find(bodyStart, '')) })),
    // Each of ours becomes an empty part of as many lines, so that the user's keep their positions.
    rest: { ...mime, text: replaceOurs(text, (part) => part.replace(/(?<=\n).+/g, '')) },
    textWith: (added) => before + writeParts(added, boundary) + text.slice(end),
  };
}

/** An earlier render's parts may go only if nothing is lost with them. `name` is that of this render. */
export function lossesOfReplacing({ earlier }: UsersData, name: string): Diagnostic[] {
  const names = name.split('+');
  return earlier.flatMap((part) => {
    if (!part.isIntact) {
      const message = 'This part was rendered by nodetailor and then edited. A new render would lose that edit.';
      const fix = 'Move the edit into the profile or into a part of your own, and delete this part.';
      return [diagnose('file-conflict', part.at, message, fix)];
    }
    if (part.name.split('+').every((each) => names.includes(each))) return [];
    const message = `This part was rendered from ${part.name}, whose settings a render of ${name} would remove.`;
    const fix = 'Render the profiles together with --node-labels, or delete this part.';
    return [diagnose('file-conflict', part.at, message, fix)];
  });
}
