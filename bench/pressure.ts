// What the measuring side of `pressure run` costs, with a full node of load pods in the lab.
import { execFileSync } from 'node:child_process';
import { hasLab, lab } from './lab.ts';
import { CLI, type Figure } from './measure.ts';

const PODS = 110;
const REPORT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.log(JSON.stringify({...process.resourceUsage(),seconds:process.uptime()})))';

export function benchPressure(): Figure[] {
  if (!hasLab('Pressure runs')) return [];
  lab(['up', '1'], '', { LAB_NODE_MEM_MB: '3000', LAB_NODE_PIDS: '5000' });
  try {
    execFileSync('lab/node-image.sh', { stdio: 'pipe' });
    lab([
      'exec',
      'node1',
      'sh',
      '-c',
      `echo KUBELET_EXTRA_ARGS=--max-pods=${PODS + 1} >/etc/default/kubelet; systemctl restart kubelet`,
    ]);
    const load = `--load memory --size 1000Mi --pods ${PODS} --ramp 10s --duration 60s --repeats 1 --image lab.local/node:1`;
    const command = [
      process.execPath,
      '--import',
      REPORT_USAGE,
      CLI,
      'pressure',
      'run',
      '-l',
      'kubernetes.io/hostname=node1',
    ];
    const printed = lab(['run', ...command, ...load.split(' ')]).trim();
    if (!/load pods that failed to run +0$/m.test(printed)) throw new Error(`not every pod ran:\n${printed}`);
    const lastLine = printed.split('\n').at(-1)!;
    const { maxRSS, userCPUTime, systemCPUTime, seconds } = JSON.parse(lastLine) as NodeJS.ResourceUsage & {
      seconds: number;
    };
    const share = (userCPUTime + systemCPUTime) / 1e6 / seconds;
    return [
      { name: `pressure run, ${PODS} pods: peak memory`, value: maxRSS / 1024, unit: ' MiB', atMost: 150 },
      { name: `pressure run, ${PODS} pods: share of a core`, value: share * 100, unit: '%', atMost: 10 },
    ];
  } finally {
    lab(['down']);
  }
}
