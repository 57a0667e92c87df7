// A reference whose value is not known is a gap, so that nothing is ever written without it.
import { describeReference, referencesOf } from '../profile/references.ts';
import { ensureItems, type Ensurer } from './node-config.ts';

export const ensureReferences: Ensurer = (config, { spec }) => {
  const open = referencesOf(spec.value).filter(({ isResolved }) => !isResolved);
  const gaps = open.map((reference) => ({
    name: 'secrets',
    message: `This needs ${describeReference(reference)}, which is not known here and was not checked.`,
    fix: 'A cluster supplies it. To render it, give its manifest with --secrets FILE',
    origin: spec.at(reference.path),
  }));
  return ensureItems(config, { gaps });
};
