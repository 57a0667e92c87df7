// Adds the health monitors that a profile asks for.
import { writeUnit } from '../formats/unit.ts';
import { parseIp } from '../values/ip.ts';
import type { Position } from '../values/diagnostic.ts';
import { RUNTIMES } from './bootstrap.ts';
import { ensureItems, type Ensurer, type NodeUnit } from './node-config.ts';
import { withSettings } from './script.ts';
import healthMonitorScript from './scripts/health-monitor.sh';
import { KUBELET_UNIT } from './host-layout.ts';

const MONITOR = '/opt/bin/health-monitor.sh';

/** Units that restart a kubelet or a runtime that has stopped answering. They come with our own kubelet service. */
export const ensureHealthChecks: Ensurer = (config, _profile, machine) => {
  if (!config.kubeletService) return config;
  const { origin, runtimeUnit } = config.kubeletService;
  const {
    healthzPort = 10248,
    healthzBindAddress: address,
    containerRuntimeEndpoint: endpoint,
  } = config.kubelet.config.value;
  const isSpecific = typeof address === 'string' && parseIp(address)?.unspecified === false;

  const content = withSettings(healthMonitorScript, {
    HEALTHZ_HOST: isSpecific ? address : '127.0.0.1',
    HEALTHZ_PORT: JSON.stringify(healthzPort),
    RUNTIME_UNIT: runtimeUnit,
    RUNTIME_ENDPOINT: typeof endpoint === 'string' && endpoint !== '' ? endpoint : RUNTIMES[machine.runtime].endpoint,
  });
  const units = [
    // With no endpoint to ask, the monitor would kill a healthy kubelet for ever.
    ...(healthzPort === 0 ? [] : [healthUnit('kubelet', KUBELET_UNIT, origin)]),
    healthUnit('container-runtime', runtimeUnit, origin),
  ];
  return ensureItems(config, { files: [{ path: MONITOR, mode: 0o755, content, origin }], units });
};

function healthUnit(component: string, watched: string, origin: Position): NodeUnit {
  const content = writeUnit([
    ['Unit', [`Requires=${watched}`, `After=${watched}`]],
    ['Service', [`ExecStart=${MONITOR} ${component}`]],
    ['Install', ['WantedBy=multi-user.target']],
  ]);
  return { name: `${component}-healthcheck.service`, enabled: true, content, dropIns: [], origin };
}
