// The `cloud-init` target.
import { gzipBase64 } from '../../formats/gzip.ts';
import { writeMultipart } from '../../formats/mime.ts';
import { PLAIN_LINUX } from '../../values/target-traits.ts';
import { WHOLE_MACHINE } from '../claims.ts';
import { CLOUD_CONFIG_HEADER, cloudConfigYaml, PACKINGS, type Packing } from './cloud-config-text.ts';
import { cloudConfigOf, type CloudConfig } from './cloud-config.ts';
import { documentMode } from '../first-boot.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';
import { fitsUserData, sizeWarning } from './user-data-size.ts';

const REBOOT_NOTE = 'The machine reboots once, and its kubelet cannot start before that: join the cluster afterwards.';
const MIME_NOTE =
  "To fit AWS's 16 KB, this is MIME with one compressed part. To combine it with other user data, copy that part with its headers.";

export const CLOUD_INIT: RenderTarget = {
  platform: 'cloud-init',
  traits: PLAIN_LINUX,
  output: 'document',
  claims: WHOLE_MACHINE,
  about: {
    writes: 'A cloud-config',
    handOver: 'aws ec2 run-instances --user-data file://workers.cloud-config.yaml ...',
    judge: 'cloud-init schema',
  },
  write: writeCloudInit,
};

function writeCloudInit({ config, machine, profile }: TargetRequest): TargetOutput {
  const cloudConfig = cloudConfigOf(config, machine);
  const { text, isMime } = fittingText(cloudConfig);
  return {
    files: [{ path: `${profile.name}.cloud-config.yaml`, mode: documentMode(cloudConfig.files), content: text }],
    gaps: [],
    notes: [...(config.kernelArguments ? [REBOOT_NOTE] : []), ...(isMime ? [MIME_NOTE] : [])],
    diagnostics: sizeWarning(text, profile.spec.at([], 'key')),
  };
}

/** The most readable form that fits. If none does, the smallest that is still a plain cloud-config. */
function fittingText(cloudConfig: CloudConfig): { text: string; isMime: boolean } {
  const textOf = (packing: Packing): string => CLOUD_CONFIG_HEADER + cloudConfigYaml(cloudConfig, packing);
  let text = '';
  for (const packing of PACKINGS) {
    text = textOf(packing);
    if (fitsUserData(text)) return { text, isMime: false };
  }
  // The files have much in common, so they shrink far more together than one by one.
  const body = gzipBase64(textOf({ shortensScripts: true }));
  const mime = writeMultipart([{ type: 'application/gzip', body, isBase64: true }]);
  return fitsUserData(mime) ? { text: mime, isMime: true } : { text, isMime: false };
}
