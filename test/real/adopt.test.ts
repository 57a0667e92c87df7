// `init --from` of what real kubelets answer, given to a new kubelet with nothing else.
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { CONFIG_HEADER } from '../support/documents.ts';
import { nodetailor, scratch } from '../support/run.ts';
import { askKubelet, describeInFull, KUBELETS, OPEN_API } from './support/judges.ts';

const CHOSEN = { containerLogMaxFiles: 7, maxPods: 60, evictionHard: { 'memory.available': '300Mi' } };
const OF_ONE_NODE = {
  providerID: 'aws:///eu-west-1a/i-0123',
  podCIDR: '10.1.2.0/24',
  reservedSystemCPUs: '6-7',
  systemReserved: { cpu: '100m' },
  cpuManagerPolicy: 'static',
  cpuManagerPolicyOptions: { 'full-pcpus-only': 'true' },
  memoryManagerPolicy: 'Static',
  reservedMemory: [{ numaNode: 1, limits: { memory: '300Mi' } }],
};

describeInFull('adopting a real /configz', 'tools', () => {
  it.each(KUBELETS)('keeps what was chosen for kubelet %s, and a new one starts with it', async (version) => {
    const config = CONFIG_HEADER + stringify({ ...CHOSEN, ...OF_ONE_NODE });
    const old = await askKubelet({ version, config, flags: OPEN_API }, true);
    expect(old, old.message).toMatchObject({ accepted: true });
    const cwd = scratch({ 'configz.json': JSON.stringify({ kubeletconfig: old.configz }) });
    const { status, stdout, stderr } = await nodetailor(['init', '--from', 'configz.json'], { cwd });
    expect(status, stderr).toBe(0);
    // The sandbox's own flags set these three.
    const { authentication, authorization, logging, ...kept } = parse(stdout).spec.kubelet.config;
    expect(kept).toEqual(CHOSEN);
    expect([authentication, authorization, logging]).toEqual([
      { anonymous: { enabled: true } },
      { mode: 'AlwaysAllow' },
      { verbosity: 2 },
    ]);

    const dropIns = { '99.conf': CONFIG_HEADER + stringify(parse(stdout).spec.kubelet.config) };
    const fresh = await askKubelet({ version, config: CONFIG_HEADER, dropIns, flags: [] }, true);
    expect(fresh, fresh.message).toMatchObject({ accepted: true, configz: CHOSEN });
  });
});
