// Whether a node has to boot with other kernel arguments, and what it then remembers of them.
import { layerConfig } from '../../kubelet/layers.ts';
import { releaseOf } from '../../kubelet/release.ts';
import { diagnose, startOf, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { sameJson } from '../../values/json.ts';
import { endsWithArguments, groupBySetting, wordsOfSetting } from '../../values/kernel-arguments.ts';
import { foundArguments, keptArguments, rebootRefusal } from './boot-loader.ts';
import type { HostFacts } from '../facts.ts';
import type { HostState } from '../host-state.ts';
import { rootDirOf } from '../kubelet/kubelet-changes.ts';
import { actorOf } from '../owners.ts';

/** Only the arguments that are ours. The image's stay as they are. */
export interface ArgumentsEdit {
  before: string[];
  after: string[];
}

interface ArgumentsPlan {
  edit?: ArgumentsEdit;
  record?: HostState['boot'];
}

/** With none wanted, those that the actor has set go back to how they were found. */
export function planArguments(wanted: readonly string[], host: HostFacts): ArgumentsPlan {
  const [known, owner] = [host.state.boot, actorOf(host)];
  if (wanted.length === 0 && known?.owner !== owner) return { record: known };
  const loader = host.platform?.boot;
  // A boot loader that cannot be read just now still has what we gave it.
  const kept = loader?.loader ? keptArguments(host) : (known?.arguments ?? []);
  const after = wanted.length > 0 ? [...wanted] : foundArguments(host);
  const record = wanted.length > 0 ? { owner, arguments: after, checkpoints: checkpointsOn(host) } : undefined;
  const running = after.filter((word) => host.kernelArguments.includes(word));
  const isRunning = occurInOrder(after, host.kernelArguments);
  const isKept = sameJson(kept, after) && (wanted.length > 0 || loader?.loader !== undefined);
  if (isRunning && isKept) return { record: known && record };
  // The image or `render` has given them: now and, as far as can be told, at the next boot.
  const lines = [
    host.kernelArguments,
    ...(loader?.loader && loader.base.length > 0 ? [[...loader.base, ...kept]] : []),
  ];
  if (!known && lines.every((line) => takeEffect(after, line))) return {};
  return { edit: { before: sameJson(kept, after) ? running : kept, after }, record };
}

/** Whether the command line has them, and nothing later overrides them. */
function takeEffect(words: readonly string[], commandLine: readonly string[]): boolean {
  const settings = [...groupBySetting(words)];
  return settings.every(([name, group]) => endsWithArguments(wordsOfSetting(commandLine, name), group.words.join(' ')));
}

/** Others may stand between them. The order matters, since a huge page count belongs to the size before it. */
function occurInOrder(words: readonly string[], commandLine: readonly string[]): boolean {
  let found = 0;
  for (const word of commandLine) if (word === words[found]) found++;
  return found === words.length;
}

function checkpointsOn({ kubelet, machine }: HostFacts): string[] {
  return bootCheckpoints(rootDirOf(layerConfig(kubelet.running, releaseOf(machine.kubeletVersion))));
}

/** A reboot for another reason has the arguments that the node has now. */
export function bootOf(edit: ArgumentsEdit | undefined, host: HostFacts): ArgumentsEdit {
  return edit ?? { before: keptArguments(host), after: keptArguments(host) };
}

export function refuseReboot(
  { after }: ArgumentsEdit,
  host: HostFacts,
  origin: Position = startOf('the node'),
): Diagnostic[] {
  const refusal = rebootRefusal(host, after);
  if (refusal === undefined) return [];
  const message = `This change needs a reboot. ${refusal}`;
  return [diagnose('not-on-this-node', origin, message, 'Give the profile to new nodes with render.')];
}

/** Arguments can change the CPUs and the memory that these describe, and no container outlives a boot to need them. */
export function bootCheckpoints(rootDir: string): string[] {
  return ['cpu_manager_state', 'memory_manager_state'].map((name) => `${rootDir}/${name}`);
}
