// What the commands show on a real terminal, which `script` provides.
import { readFileSync } from 'node:fs';
import { beforeEach, expect, it } from 'vitest';
import { CLI, run, scratch } from '../support/run.ts';
import { cli, IMAGE, kubeletConfig, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';

const PROFILE = kubeletConfig({ maxPods: 60 }, { rollout: { stableFor: '10s', soak: '10s' } });
const ESCAPE = '\u001B';

/** `drawn` is every state of the last line, and `left` is what stays on the screen. */
async function onTerminal(args: string) {
  const folder = scratch({ 'workers.json': JSON.stringify(PROFILE) });
  const command = `stty cols 100; cd '${folder}'; exec '${process.execPath}' '${CLI}' ${args}`;
  const script = ['script', '-qe', '-T', `${folder}/timing`, '-c', command, '/dev/null'];
  const { status, stdout } = await run('lab/lab.sh', ['run', 'env', 'TERM=xterm', ...script]);
  expect(status, stdout).toBe(0);
  const states = stdout.split('\r\n').map((line) => line.split(`${ESCAPE}[1G`));
  const plain = (text: string) => text.replace(new RegExp(`${ESCAPE}([78]|\\[\\dK)`, 'g'), '');
  const drawn = states.flatMap((line) => line.slice(0, -1).map(plain)).join('\n');
  const left = states.map((line) => plain(line.at(-1)!)).join('\n');
  const pauses = readFileSync(`${folder}/timing`, 'utf8').trim().split('\n').map(parseFloat);
  if (process.env.SHOW) {
    const whole = pauses.reduce((sum, each) => sum + each);
    process.stderr.write(
      `${drawn}\n${left}\nIt took ${whole} s, with a longest silence of ${Math.max(...pauses)} s.\n`,
    );
  }
  return { drawn, left };
}

describeInFull('on a terminal', 'cluster', () => {
  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);

  it('apply shows progress while it installs and rolls out, and leaves only its lines', async () => {
    const { drawn, left } = await onTerminal(`apply workers.json --yes ${IMAGE.join(' ')}`);
    expect(drawn).toMatch(/\d:\d\d {2}Installing: waiting for the controller to start/);
    expect(drawn).toMatch(/\[ {20}\] 0\/2 {2}about \w+ left {2}Changing node1/);
    expect(drawn).toMatch(/\[={10} {10}\] 1\/2 {2}about \w+ left {2}the canary soaks for 10s/);
    expect(left).toMatch(
      /^Time: about 60s\.$[^]*^ +\d+s {2}node2 {2}Updated$[^]*^workers: revision 1 is on all 2 nodes\.$/m,
    );
    expect(left).not.toMatch(/ left|\d:\d\d {2}/);
  });

  it('a pipe gets no bar', async () => {
    const { all } = await succeeds(cli('status workers --wait'));
    expect(all).not.toContain(ESCAPE);
  });

  it('delete shows a bar too', async () => {
    const { drawn, left } = await onTerminal('delete workers --yes');
    expect(drawn).toMatch(/\] 0\/2 {2}about \w+ left/);
    expect(left).toMatch(/^workers is deleted\.$/m);
  });
});
