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

it("does not quote a piece of a variable's value", () => {
  const { diagnostics } = check('kind: CredentialProviderConfig\nproviders:\n- env: [{name: KEY, value: ab,hunter2}]');
  expect(diagnostics.map(({ code }) => code)).toContain('unknown-field');
  expect(JSON.stringify(diagnostics)).not.toContain('hunter2');
});
