// The kubelet's file and unit in an OperatingSystemConfig. Gardener owns both, so our settings go right into them.
import { kubeletSettings, overrideOf } from '../ensure/kubelet-files.ts';
import type { NodeConfig } from '../ensure/node-config.ts';
import { editsToPut } from '../formats/edit.ts';
import { locatedAt } from '../formats/located.ts';
import { editYaml } from '../formats/yaml-edit.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { CONFIG_HEADER, withoutHeader } from '../kubelet/decode.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import type { Release } from '../kubelet/release.ts';
import { GARDENER_KUBELET } from '../profile/provider.ts';
import type { Position } from '../values/diagnostic.ts';
import { isObject, mergeByKey, type Json, type JsonObject } from '../values/json.ts';
import { uniqueTaints, type Taint } from '../values/taint.ts';
import { listOf } from '../values/wording.ts';
import type { SystemContent } from './system-content.ts';
import { editCommand, readCommand, type UnitCommand } from './unit-command.ts';

const { file: FILE, unit: UNIT } = GARDENER_KUBELET;
const CONSEQUENCE = "the profile's kubelet settings were left out";

export class SystemKubelet {
  /** What the kubelet would start with now, as far as that can be seen. */
  readonly base: KubeletSetup;
  private readonly file: { text: string; value: JsonObject } | undefined;
  /** Why the file cannot be edited. It is worth a warning only if we have something to put there. */
  private readonly fileWarnings: SystemContent['warnings'];
  private readonly command: UnitCommand | undefined;

  constructor(
    private readonly content: SystemContent,
    private readonly release: Release,
    private readonly at: Position,
  ) {
    const earlier = content.warnings.length;
    this.file = this.readFile();
    this.fileWarnings = content.warnings.splice(earlier);
    const { content: text, dropIns } = content.unit(UNIT) ?? {};
    const isOverridden = /(^|\\n|")\s*ExecStart\s*=/.test(JSON.stringify(dropIns ?? []));
    this.command = typeof text === 'string' && !isOverridden ? readCommand(text, at, release) : undefined;
    const value: Json = { ...CONFIG_HEADER, ...this.file?.value };
    this.base = { file: locatedAt(value, at), flags: this.command?.flags ?? [] };
  }

  get isReadable(): boolean {
    return this.file !== undefined;
  }

  ensure(config: NodeConfig): void {
    this.ensureFields(config);
    // The main file takes resolvConf, which only a drop-in does not.
    const rules = overrideOf(config, this.release).rules.filter(
      ({ action, flag }) => action !== 'add' || flag !== 'resolv-conf',
    );
    const added = rules.filter(({ action }) => action === 'add').map(({ flag }) => `--${flag}`);
    if (this.command) {
      // With the file out of reach, a flag that goes would take its value with it.
      const usable = this.file ? rules : rules.filter(({ flag }) => added.includes(`--${flag}`));
      const text = this.content.unit(UNIT)!.content as string;
      this.content.amendUnit(UNIT, { content: editCommand(text, this.command, usable) });
    } else if (added.length > 0) {
      const message = `${UNIT} has no command here that can be edited, so ${listOf(added)} was left out.`;
      this.content.warn(this.at, message, 'Set it where that unit comes from.');
    }
  }

  private readFile(): SystemKubelet['file'] {
    if (!this.content.hasFile(FILE)) {
      this.content.warn(this.at, `${FILE} is not listed, so ${CONSEQUENCE}.`, 'Set them where that file comes from.');
      return undefined;
    }
    const text = this.content.readFile(FILE, CONSEQUENCE);
    if (text === undefined) return undefined;
    const documents = readYaml({ file: FILE, text });
    const value = documents[0]?.content?.value;
    if (isObject(value) && documents.every((document) => document.content)) return { text, value };
    const message = `${FILE} is not a YAML map, so ${CONSEQUENCE}.`;
    this.content.warn(this.content.positionOf(FILE), message, 'Correct that file.');
    return undefined;
  }

  private ensureFields(config: NodeConfig): void {
    const fields = withoutHeader(kubeletSettings(config).config.value);
    if (Object.keys(fields).length === 0) return;
    if (!this.file) return void this.content.warnings.push(...this.fileWarnings);

    const { text, value: before } = this.file;
    const after = mergeByKey(before, fields);
    // In the main file a first threshold would switch the default ones off.
    if (isObject(fields.evictionHard) && !isObject(before.evictionHard)) {
      after.evictionHard = { ...(this.release.defaults.evictionHard as JsonObject), ...fields.evictionHard };
    }
    // Gardener's own taints keep pods off a node until it is ready, so ours join them.
    const [theirs, ours] = [before.registerWithTaints, fields.registerWithTaints];
    if (Array.isArray(theirs) && Array.isArray(ours)) {
      const listed = theirs.filter(isObject) as Taint[];
      after.registerWithTaints = [
        ...theirs,
        ...uniqueTaints([...listed, ...(ours as Taint[])]).slice(uniqueTaints(listed).length),
      ];
    }
    this.content.rewriteFile(FILE, editYaml(text, [{ before, edits: editsToPut(before, [], after) }]).text);
  }
}
