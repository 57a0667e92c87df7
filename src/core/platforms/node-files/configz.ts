// A saved answer of the kubelet's /configz.
import { within, withValue } from '../../formats/located.ts';
import { CONFIG_HEADER } from '../../kubelet/decode.ts';
import { isObject, type JsonObject } from '../../values/json.ts';
import type { DocumentReader } from '../reader.ts';

export const configzReader: DocumentReader = {
  recognise: ({ value }) => isObject(value.kubeletconfig),
  read(document) {
    const config = within(document, ['kubeletconfig']);
    // The answer leaves out the header that a file needs.
    const withHeader = { ...CONFIG_HEADER, ...(config.value as JsonObject) };
    return [{ kind: 'kubelet-config', document: withValue(config, withHeader), isConfigz: true }];
  },
};
