// The kubelet's file and unit in an OperatingSystemConfig. Gardener owns both, so our settings go right into them.
import { fitToImage, kubeletSettings, overrideOf } from '../ensure/kubelet-files.ts';
import { clearedCgroups } from '../ensure/reserved-cgroups.ts';
import type { NodeConfig } from '../ensure/node-config.ts';
import { editsToPut } from '../formats/edit.ts';
import { locatedAt } from '../formats/located.ts';
import { editYaml } from '../formats/yaml-edit.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { CONFIG_HEADER, withoutHeader } from '../kubelet/decode.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import type { Release } from '../kubelet/release.ts';
import { withoutGates } from '../kubelet/removals.ts';
import { GARDENER_KUBELET } from '../profile/provider.ts';
import type { Diagnostic, Position } from '../values/diagnostic.ts';
import { isObject, mergeByKey, type Json, type JsonObject } from '../values/json.ts';
import { uniqueTaints, type Taint } from '../k8s/taint.ts';
import { listOf } from '../values/wording.ts';
import { KubeletUnit } from './kubelet-unit.ts';
import { overrulings } from './overrulings.ts';
import type { SystemContent } from './system-content.ts';

const { file: FILE, unit: UNIT } = GARDENER_KUBELET;
/** For a file with a URL or headers, which may hold credentials. */
const PRIVATE_MODE = 0o600;
const CONSEQUENCE = "the profile's kubelet settings cannot be put there";

export class SystemKubelet {
  /** What the kubelet would start with now, as far as that can be seen. */
  readonly base: KubeletSetup;
  private readonly file: { text: string; value: JsonObject } | undefined;
  /** Why the file cannot be edited. It counts only if we have something to put there. */
  private readonly fileErrors: Diagnostic[];
  private readonly unit: KubeletUnit;

  constructor(
    private readonly content: SystemContent,
    private readonly release: Release,
    private readonly at: Position,
  ) {
    const earlier = content.errors.length;
    this.file = this.readFile();
    this.fileErrors = content.errors.splice(earlier);
    this.unit = new KubeletUnit(content, release, at);
    const value: Json = { ...CONFIG_HEADER, ...this.file?.value };
    this.base = { file: locatedAt(value, at), flags: this.unit.flags };
  }

  get isReadable(): boolean {
    return this.file !== undefined;
  }

  /** An object with neither the file nor the unit sets up no kubelet, and Gardener's own ensurer lets it pass. */
  get isListed(): boolean {
    return this.content.hasFile(FILE) || this.content.unit(UNIT) !== undefined;
  }

  ensure(config: NodeConfig): void {
    const fields = withoutHeader(kubeletSettings(fitToImage(config, this.base)).config.value);
    const cleared = Object.entries(clearedCgroups(config.kubelet)).filter(([field]) => this.file?.value[field]);
    this.ensureFields(
      { ...fields, ...Object.fromEntries(cleared) },
      config.kubelet.removals?.value.removeFeatureGates ?? [],
    );
    // The main file takes resolvConf, which only a drop-in does not.
    const rules = overrideOf(config, this.release).rules.filter(
      ({ action, flag }) => action !== 'add' || flag !== 'resolv-conf',
    );
    const added = rules.filter(({ action }) => action === 'add').map(({ flag }) => `--${flag}`);
    const removed = rules.filter(({ action }) => action === 'remove').map(({ flag }) => `--${flag}`);
    if (!this.unit.edit(rules) && added.length + removed.length > 0) {
      const change = added.length > 0 ? `get ${listOf(added)}` : `lose ${listOf(removed)}`;
      const message = `${UNIT} has no command here that can be edited, so it cannot ${change}.`;
      this.content.refuse(this.at, message, 'Take that out of the provider, and set it where the unit comes from.');
    }
    for (const message of overrulings(this.content, this.unit, fields, rules)) {
      this.content.refuse(this.at, message, 'Remove that, or take the setting out of the provider.');
    }
  }

  private readFile(): SystemKubelet['file'] {
    if (!this.content.hasFile(FILE)) {
      this.content.refuse(this.at, `${FILE} is not listed, so ${CONSEQUENCE}.`, 'Set them where that file comes from.');
      return undefined;
    }
    const text = this.content.readFile(FILE, CONSEQUENCE);
    if (text === undefined) return undefined;
    const documents = readYaml({ file: FILE, text });
    const value = documents[0]?.content?.value;
    if (isObject(value) && documents.every((document) => document.content)) return { text, value };
    const message = `${FILE} is not a YAML map, so ${CONSEQUENCE}.`;
    this.content.refuse(this.content.positionOf(FILE), message, 'Correct that file.');
    return undefined;
  }

  private ensureFields(fields: JsonObject, removedGates: readonly string[]): void {
    if (Object.keys(fields).length === 0 && removedGates.length === 0) return;
    if (!this.file) return void this.content.errors.push(...this.fileErrors);

    const { text, value: before } = this.file;
    const after = mergeByKey(withoutGates(before, removedGates), fields);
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
    const edited = editYaml(text, [{ before, edits: editsToPut(before, [], after) }]);
    if (edited.failed !== undefined) {
      const message = `${FILE} cannot be edited without changing something else in it.`;
      this.content.refuse(this.content.positionOf(FILE), message, 'Write each entry of it as "key: value".');
    }
    this.content.rewriteFile(FILE, edited.text);
    if (Object.keys(fields).some((field) => field.startsWith('staticPodURL'))) this.content.setMode(FILE, PRIVATE_MODE);
  }
}
