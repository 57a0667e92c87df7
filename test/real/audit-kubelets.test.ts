// Real kubelets confirm the values that an audit judges, and that the fixing profile takes effect.
import { expect, it } from 'vitest';
import { auditNodes } from '../../src/core/audit/audit.ts';
import type { SeenKubelet } from '../../src/core/audit/audited-node.ts';
import { fixingProfile } from '../../src/core/audit/fixes.ts';
import { STRONG_SUITES } from '../../src/core/audit/requirements.ts';
import { nodesOf, resultsOf } from '../support/audit.ts';
import { CONFIG_HEADER } from '../support/documents.ts';
import { askKubelet, describeInFull, KUBELETS, OPEN_API, type KubeletCase } from './support/judges.ts';

/** `/configz` cannot decide 4.2.7 and 4.2.9. */
const SHOWN = [1, 2, 3, 4, 5, 6, 8, 10, 11, 12, 13, 14].map((number) => `4.2.${number}`);

const CASES: Record<string, Omit<KubeletCase, 'version'>> = {
  'flags only': { flags: ['--v=2'] },
  'an empty file': { config: CONFIG_HEADER, flags: OPEN_API },
  layers: {
    config: `${CONFIG_HEADER}readOnlyPort: 0\npodPidsLimit: 100\nstreamingConnectionIdleTimeout: 0s\n`,
    dropIns: { '10-a.conf': `${CONFIG_HEADER}seccompDefault: true\nmakeIPTablesUtilChains: false\n` },
    flags: [...OPEN_API, '--read-only-port=10255'],
  },
};

function filesOf({ config, dropIns = {} }: Omit<KubeletCase, 'version'>) {
  const inFolder = Object.entries(dropIns).map(([name, text]) => [`conf.d/${name}`, text]);
  return { ...(config && { 'config.yaml': config }), ...Object.fromEntries(inFolder) };
}

describeInFull('audit against real kubelets', 'tools', () => {
  for (const version of [KUBELETS[0]!, KUBELETS.at(-1)!]) {
    it.each(Object.entries(CASES))(`${version} runs with what is judged: %s`, async (_, given) => {
      const { configz, message } = await askKubelet({ version, ...given }, true);
      expect(configz, message).toBeDefined();
      const real = resultsOf({ 'configz.json': JSON.stringify({ kubeletconfig: configz }) }, undefined, version);
      const judged = resultsOf(filesOf(given), given.flags.join(' '), version);
      expect(SHOWN.map((id) => [id, judged[id]])).toEqual(SHOWN.map((id) => [id, real[id]]));
      expect(SHOWN.filter((id) => real[id] === 'unknown')).toEqual([]);
      expect([judged['4.2.9'], real['4.2.9']]).toEqual(['fail', 'unknown']);
    });

    // The sandbox cannot read /configz through a closed API, so this default shows in what the kubelet refuses.
    it(`${version} defaults to Webhook authorization, given a file, and needs a kubeconfig for it`, async () => {
      const flags = ['--authentication-token-webhook=false', '--kubeconfig='];
      const { message } = await askKubelet({ version, config: CONFIG_HEADER, flags });
      expect(message).toMatch(/cannot use webhook authorization/);
      expect(resultsOf({ 'config.yaml': CONFIG_HEADER }, undefined, version)['4.2.2']).toBe('pass');
    });

    it(`${version} takes the fixing profile`, async () => {
      const files = { 'config.yaml': `${CONFIG_HEADER}makeIPTablesUtilChains: false\n` };
      const weak = [
        '--read-only-port=10255',
        '--streaming-connection-idle-timeout=0',
        '--feature-gates=RotateKubeletServerCertificate=false',
      ];
      const line = [...OPEN_API, ...weak].join(' ');
      const { text } = fixingProfile(nodesOf(files, line, version), 'cis');
      const nodes = nodesOf({ ...files, 'fix.yaml': text }, line, version);
      const { setup } = nodes[0]!.kubelet as SeenKubelet;
      const dropIns = { '99.conf': JSON.stringify(setup.dropIns![0]!.value) };
      const flags = setup.flags.map(({ name, text: value }) => `--${name}=${value}`);

      const { configz, message } = await askKubelet({ version, config: files['config.yaml'], dropIns, flags }, true);
      expect(configz, message).toMatchObject({
        streamingConnectionIdleTimeout: '4h0m0s',
        makeIPTablesUtilChains: true,
        featureGates: { RotateKubeletServerCertificate: true },
        tlsCipherSuites: STRONG_SUITES,
        podPidsLimit: 16_384,
        seccompDefault: true,
      });
      expect(configz?.readOnlyPort).toBeUndefined();
      const failing = auditNodes(nodes, 'cis').controls.filter(({ result }) => result === 'fail');
      expect(failing.map(({ id }) => id)).toEqual(['4.2.1', '4.2.2', '4.2.3', '4.2.9', '4.2.10']);
    });
  }
});
