import { expect, it } from 'vitest';
import { PROVIDER_CASES } from '../support/credential-providers.ts';
import { kubeletPath, describeInFull } from './support/judges.ts';
import { run, scratch } from '../support/run.ts';

const FLAGS = [
  '--image-credential-provider-config=/case/conf.d/a.json',
  '--image-credential-provider-bin-dir=/usr/bin',
];

describeInFull('a real kubelet', 'tools', () => {
  for (const [name, version, text, code] of PROVIDER_CASES) {
    it(`${version} ${code ? 'refuses' : 'takes'} credential providers with ${name}`, async () => {
      const env = { DROPINS: scratch({ 'a.json': text }) };
      const { stdout } = await run('lab/kubelet-verdict.sh', [kubeletPath(version), 'none', ...FLAGS], { env });
      const { accepted, message } = JSON.parse(stdout);
      expect(accepted, message).toBe(code === undefined);
      if (code) expect(message).toContain('Failed to register CRI auth plugins');
    });
  }
});
