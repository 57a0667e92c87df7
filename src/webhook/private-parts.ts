// What of a provider's profile no stranger may see.
import { redactConfig, redactFlag, withoutLogin } from '../core/change/kubelet/secrets.ts';
import type { Provider } from '../core/profile/provider.ts';
import { sameJson } from '../core/values/json.ts';

/** In a mode's last digit, which is for everybody. */
const READ = 4;

/** Names each part, and gives nothing of its content. */
export function privateParts({ profile }: Provider): string[] {
  const { files = [], registries = [], kubelet: { config = {}, flags = {} } = {} } = profile.spec.value;
  const privateFiles = files.filter(({ mode = '0644' }) => (Number(mode.at(-1)) & READ) === 0);
  const withCredentials = registries.filter(
    ({ server = '', mirrors = [] }) =>
      hasLogin(server) || mirrors.some(({ url, headers = {} }) => hasLogin(url) || Object.keys(headers).length > 0),
  );
  const hasSecretFlag = Object.entries(flags).some(([name, value]) => redactFlag(name, `${value}`) !== `${value}`);
  return [
    ...privateFiles.map(({ path }) => `the file ${path}`),
    ...withCredentials.map(({ host }) => `credentials for ${host}`),
    ...(hasSecretFlag || !sameJson(redactConfig(config), config) ? ['credentials for staticPodURL'] : []),
  ];
}

function hasLogin(url: string): boolean {
  return withoutLogin(url) !== url;
}
