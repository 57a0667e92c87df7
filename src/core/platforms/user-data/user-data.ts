// EC2 user data: MIME with nodeadm's and cloud-init's parts, a bare NodeConfig or Bottlerocket's TOML, perhaps packed.
import { locatedAt, TEXT_START, type Located } from '../../formats/located.ts';
import { splitMultipart } from '../../formats/mime.ts';
import { encodingWarning, firstLineOf, positionFinder, type Source } from '../../formats/source.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { readBottlerocketText } from '../bottlerocket/bottlerocket.ts';
import { readCloudConfig } from './cloud-config.ts';
import { eksPool, newParts, skipScript, type PoolParts } from '../eks/eks-nodes.ts';
import { mergeNodeConfigs, NODE_CONFIG_TYPE, nodeadmLayers, nodeConfigIn } from '../eks/nodeadm.ts';
import { sourceOf, wholeFile, type EmbeddedText } from '../pool-embedded.ts';
import type { Input } from '../reader.ts';
import { isBottlerocketToml, isMime, isNodeConfigText } from './user-data-marks.ts';
import { unpackBase64 } from './user-data-packing.ts';
import { isTemplate } from './user-data-templates.ts';

export type UserDataKind = 'mime' | 'nodeadm' | 'bottlerocket' | 'other';

/** Far more than fit in the 16 KiB that EC2 allows. */
const MOST_PARTS = 500;

export function kindOfUserData(text: string): UserDataKind {
  const firstLine = /^\s*#!/.test(text) ? '' : (firstLineOf({ file: '', text }) ?? '');
  if (isMime(firstLine, text)) return 'mime';
  if (isBottlerocketToml(firstLine, text)) return 'bottlerocket';
  return isNodeConfigText(text) ? 'nodeadm' : 'other';
}

/** Damaged gzip counts too, so that its reader can name the cause. */
export function isBase64UserData(source: Source): boolean {
  const faults: Diagnostic[] = [];
  const unpacked = unpackBase64(wholeFile(source), faults);
  return unpacked ? kindOfUserData(unpacked.text) !== 'other' : faults.length > 0;
}

export function readUserDataFile(source: Source, diagnostics: Diagnostic[]): Input[] {
  const whole = wholeFile(source);
  const text = kindOfUserData(source.text) === 'other' ? unpackBase64(whole, diagnostics) : whole;
  if (!text) return [];
  const kind = kindOfUserData(text.text);
  if (kind === 'bottlerocket') return readBottlerocketText(text, diagnostics);

  const parts = newParts(diagnostics);
  const isForNodeadm = text.text.includes('node.eks.aws');
  if (isForNodeadm) diagnostics.push(...encodingWarning(source, 'nodeadm'));
  const configs = kind === 'mime' ? readMime(text, isForNodeadm, parts) : nodeConfigIn(text, parts);
  const root = locatedAt(null, startOf(source.file));
  if (configs.length > 0) {
    return [eksPool(root, { format: 'nodeadm user data' }, nodeadmLayers(mergeNodeConfigs(configs, parts)), parts)];
  }
  if (parts.spec.length > 0) return [eksPool(root, { format: 'cloud-init user data' }, [], parts)];
  const skipped = parts.skipped.length > 0 ? parts.skipped : [{ at: root.at([]), reason: 'it holds no NodeConfig' }];
  return skipped.map((part) => ({ kind: 'skipped', ...part }));
}

/** Returns the NodeConfigs in order. `isStrict` is for a reader in Go: cloud-init alone forgives faults of form. */
export function readMime(mime: EmbeddedText, isStrict: boolean, parts: PoolParts): Located[] {
  const find = positionFinder(sourceOf(mime));
  const multipart = splitMultipart(mime.text);
  if (multipart.parts.length > MOST_PARTS) {
    const message = `The MIME has more than the limit of ${MOST_PARTS} parts.`;
    parts.diagnostics.push(diagnose('input-limit', mime.at(TEXT_START), message, 'Check that this is the right file.'));
    return [];
  }
  // A directive may add or remove any line, a boundary too.
  const hasDirectives = /^[ \t]*(%\{|\{%|\{\{|\$\{.*\}[ \t]*$)/m.test(mime.text);
  for (const { offset, message, fix } of multipart.faults) {
    const at = mime.at(find(offset, ''));
    if (isStrict && !hasDirectives) parts.diagnostics.push(diagnose('syntax', at, message, fix));
    else parts.skipped.push({ at, reason: 'the form of the MIME could not be judged' });
  }

  const files = new Map<string, number>();
  return multipart.parts.flatMap(({ type, encoding, offset, bodyStart, bodyEnd }) => {
    const at = mime.at(find(offset, ''));
    const linesAbove = find(bodyStart, '').line - 1;
    const written: EmbeddedText = {
      text: mime.text.slice(bodyStart, bodyEnd),
      at: ({ line, column }) => mime.at({ line: line + linesAbove, column }),
    };
    const faultsBefore = parts.diagnostics.length;
    const mayBePacked = type === NODE_CONFIG_TYPE || encoding === 'base64';
    const body = (mayBePacked ? unpackBase64(written, parts.diagnostics) : undefined) ?? written;
    if (parts.diagnostics.length > faultsBefore) return [];

    if (encoding === 'quoted-printable') parts.skipped.push({ at, reason: 'this MIME part is quoted-printable' });
    else if (type === NODE_CONFIG_TYPE) return nodeConfigIn(body, parts);
    else if (isMislabelled(body.text)) {
      const message = `nodeadm ignores this NodeConfig, because its part does not have the type ${NODE_CONFIG_TYPE}.`;
      const fix = `Write Content-Type: ${NODE_CONFIG_TYPE} on the line after the boundary.`;
      parts.diagnostics.push(diagnose('extra-document', at, message, fix));
      return nodeConfigIn({ ...body, text: body.text.replace(/^Content-Type:.*/im, '') }, parts);
    } else if (type === 'text/cloud-config' || /^\s*#cloud-config/.test(body.text)) readCloudConfig(body, files, parts);
    else if (body.text.trim() !== '') skipScript(parts, at, 'this MIME part');
    return [];
  });
}

/** Not a script that writes one to a file. */
function isMislabelled(text: string): boolean {
  const isAtTop = /^apiVersion:\s*["']?node\.eks\.aws\//m.test(text);
  return isAtTop && isNodeConfigText(text) && !text.includes('<<');
}

/** User data that goes to the instance as it is. Returns its NodeConfigs. */
export function readPlainUserData(text: EmbeddedText, name: string, parts: PoolParts): Located[] {
  const kind = kindOfUserData(text.text);
  if (kind === 'mime') return readMime(text, text.text.includes('node.eks.aws'), parts);
  if (kind === 'nodeadm') return nodeConfigIn(text, parts);
  if (/^\s*#cloud-config/.test(text.text)) readCloudConfig(text, new Map(), parts);
  else if (isTemplate(text.text) && !text.text.trim().includes('\n')) {
    parts.skipped.push({ at: text.at(TEXT_START), reason: `${name} is a placeholder` });
  } else skipScript(parts, text.at(TEXT_START), name);
  return [];
}
