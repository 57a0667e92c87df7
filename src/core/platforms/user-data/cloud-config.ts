// The files that a #cloud-config part of user data writes.
import { within, withValue, type Located } from '../../formats/located.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject } from '../../values/json.ts';
import { isOwnActivation, KEEP_EARLIER_PARTS, OwnUnits } from './cloud-config-own.ts';
import { skipScript, type PoolParts } from '../eks/eks-nodes.ts';
import { embeddedYaml, locatedText, textAt, type EmbeddedText } from '../pool-embedded.ts';
import { checkValue } from '../pool-fields.ts';
import { unpackBase64 } from './user-data-packing.ts';
import { templateYaml } from './user-data-templates.ts';

const SCRIPT_KEYS = ['runcmd', 'bootcmd'];
const PLAIN_ENCODINGS = ['', 'text/plain'];

/** `files` holds each file by its path, since a later one replaces an earlier one. */
export function readCloudConfig(text: EmbeddedText, files: Map<string, number>, parts: PoolParts): void {
  // What looks like a template may be a shell's variable in a file, whose text must stay as it is.
  const faults: Diagnostic[] = [];
  const asWritten = embeddedYaml(text, faults);
  const [config] = faults.length === 0 ? asWritten : templateYaml(text, parts);
  if (!config || !isObject(config.value)) return;
  const isRendered = config.value.merge_how === KEEP_EARLIER_PARTS;
  if (config.value.write_files) parts.hasLiteralFiles = isRendered && parts.hasLiteralFiles !== false;
  const unitCount = parts.spec.filter(([to]) => to[0] === 'units' && to[2] === 'name').length;
  const units = isRendered ? new OwnUnits(unitCount) : undefined;
  for (const [key, value] of Object.entries(config.value)) {
    const at = config.at([key], 'key');
    if (value === null || key === 'merge_how' || (isRendered && isOwnActivation(key, value))) continue;
    if (SCRIPT_KEYS.includes(key)) skipScript(parts, at, key);
    else if (key !== 'write_files') {
      parts.unconverted.push({ name: 'cloud-config', at, message: `A profile has no place for cloud-init's ${key}.` });
    } else if (checkValue(within(config, [key]), { type: 'list' }, 'cloud-init', parts.diagnostics)) {
      for (const index of Array.isArray(value) ? value.keys() : []) {
        readFile(within(config, [key, index]), files, units, parts);
      }
    }
  }
  units?.takeSwitches(within(config, ['runcmd']));
  parts.spec.push(...(units?.placed ?? []));
}

function readFile(file: Located, files: Map<string, number>, units: OwnUnits | undefined, parts: PoolParts): void {
  const path = getAt(file.value, ['path']);
  const content = contentOf(file, parts);
  const at = file.at([]);
  if (typeof path !== 'string' || !content || getAt(file.value, ['append']) === true) {
    parts.skipped.push({ at, reason: 'this entry of write_files is not the whole text of a file' });
    parts.unconverted.push({ name: 'files', at, message: 'A profile holds only whole text files.' });
    return;
  }
  if (units?.takeFile(file, path, locatedText(content))) return;
  const index = files.get(path) ?? files.size;
  files.set(path, index);
  parts.spec.push(
    [['files', index], withValue(file, {})],
    [['files', index, 'path'], within(file, ['path'])],
    [['files', index, 'content'], locatedText(content)],
  );
  const permissions = within(file, ['permissions']);
  const mode = typeof permissions.value === 'number' ? permissions.value.toString(8) : permissions.value;
  if (typeof mode === 'string') {
    parts.spec.push([['files', index, 'mode'], { ...withValue(permissions, mode), spelling: () => undefined }]);
  }
  const owner = getAt(file.value, ['owner']) ?? 'root';
  if (owner !== 'root' && owner !== 'root:root') {
    parts.unconverted.push({ name: 'owner', at: file.at(['owner']), message: "A profile's files belong to root." });
  }
}

function contentOf(file: Located, parts: PoolParts): EmbeddedText | undefined {
  const content = textAt(file, ['content']);
  const encoding = getAt(file.value, ['encoding']) ?? '';
  if (!content || typeof encoding !== 'string') return undefined;
  if (PLAIN_ENCODINGS.includes(encoding)) return content;
  return /b(ase)?64/i.test(encoding) ? unpackBase64(content, parts.diagnostics) : undefined;
}
