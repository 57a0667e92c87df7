// Tells a GardenerProvider from a profile. It stands apart so that asking does not build the provider's schema.
import type { Located } from '../formats/located.ts';
import { getAt } from '../values/json.ts';

export const PROVIDER_KIND = 'GardenerProvider';

export function isProviderDocument({ value }: Located): boolean {
  return getAt(value, ['kind']) === PROVIDER_KIND;
}
