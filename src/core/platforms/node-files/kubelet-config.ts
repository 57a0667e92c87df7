// A KubeletConfiguration, also one that lacks its apiVersion and kind.
import { CONFIG_HEADER } from '../../kubelet/decode.ts';
import { FACTS } from '../../kubelet/release.ts';
import { isKindLike, type DocumentReader } from '../reader.ts';

export const kubeletConfigReader: DocumentReader = {
  recognise({ group, kind, value }) {
    if (isKindLike(kind, CONFIG_HEADER.kind)) return true;
    if (group === 'kubelet.config.k8s.io') return !kind.startsWith('CredentialProvider');
    return kind === '' && Object.keys(value).some((key) => key !== 'apiVersion' && Object.hasOwn(FACTS.fields, key));
  },
  read: (document) => [{ kind: 'kubelet-config', document }],
};
