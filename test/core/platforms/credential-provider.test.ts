import { expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { PROVIDER_CASES } from '../../support/credential-providers.ts';

for (const [name, kubeletVersion, text, code] of PROVIDER_CASES) {
  it(`a CredentialProviderConfig with ${name} on ${kubeletVersion} gives ${code ?? 'no refusal'}`, () => {
    const { diagnostics, checked } = check(text, { kubeletVersion });
    expect(checked).toMatchObject([{ kind: 'CredentialProviderConfig' }]);
    const refusals = diagnostics.filter(({ effect }) => effect === 'refuses');
    expect(refusals.map((found) => found.code)).toEqual(code ? [code] : []);
  });
}
