// nodetailor's own documents: a NodeProfile or a GardenerProvider.
import { API_GROUP } from '../k8s/kinds.ts';
import { isKindLike, type DocumentReader } from './reader.ts';

export const nodeProfileReader: DocumentReader = {
  recognise: ({ group, kind }) => group === API_GROUP || isKindLike(kind, 'NodeProfile'),
  read: (document) => [{ kind: 'profile', document }],
};
