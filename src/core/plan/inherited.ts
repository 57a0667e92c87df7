import { OWN_FOLDER } from '../ensure/kubelet-files.ts';
import { locatedAt } from '../formats/located.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { withoutHeader } from '../kubelet/decode.ts';
import type { Profile } from '../profile/profile.ts';
import { startOf } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import type { HostFacts } from './facts.ts';
import { originalOf } from './host-state.ts';

/**
 * The kubelet settings that `render` gave this machine, as a profile below all others.
 * A live change writes the same files, and must not drop what it does not name.
 */
export function inheritedProfiles(host: HostFacts): Profile[] {
  const [configText, rules] = [asFound(`${OWN_FOLDER}/kubelet.conf`, host), asFound(`${OWN_FOLDER}/flags`, host)];
  if (configText === '' && rules === '') return [];

  const document = readYaml({ file: OWN_FOLDER, text: configText })[0]?.content?.value;
  const config = withoutHeader(document);
  const added = [...rules.matchAll(/^add --([^=\n]+)=(.*)$/gm)];
  const flags = Object.fromEntries(added.map(([, name, text]) => [name!, text!]));
  const spec = { priority: Number.MIN_SAFE_INTEGER, kubelet: { config, flags } };
  return [{ name: 'rendered', spec: locatedAt(spec, startOf(OWN_FOLDER)) }];
}

function asFound(path: string, host: HostFacts): string {
  const known = own(host.state.files, path);
  if (known && !known.hadOriginal) return '';
  const entry = host.entry(known ? originalOf(path) : path);
  return entry?.kind === 'file' ? entry.content : '';
}
