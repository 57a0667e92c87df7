// Prints every figure beside its target. `npm run bench -- check` runs one group.
import { cpus } from 'node:os';
import { benchCheck } from './check.ts';
import { benchCollect } from './collect.ts';
import { benchFleet } from './fleet.ts';
import { benchLive } from './live.ts';
import type { Figure } from './measure.ts';
import { benchPressure } from './pressure.ts';
import { benchReboot } from './reboot.ts';
import { benchRender } from './render.ts';
import { benchVerified } from './verified.ts';
import { benchScale } from './webhook-scale.ts';
import { benchWebhook } from './webhook.ts';

const GROUPS: Record<string, () => Figure[] | Promise<Figure[]>> = {
  check: benchCheck,
  render: benchRender,
  collect: benchCollect,
  live: benchLive,
  verified: benchVerified,
  reboot: benchReboot,
  fleet: benchFleet,
  webhook: benchWebhook,
  scale: benchScale,
  pressure: benchPressure,
};

function format({ name, value, unit, atMost, atLeast }: Figure): string {
  const figure = `${name.padEnd(62)} ${`${value.toFixed(2)}${unit}`.padStart(12)}`;
  if (atMost === undefined && atLeast === undefined) return figure;
  const isMet = value <= (atMost ?? Infinity) && value >= (atLeast ?? -Infinity);
  const target = atMost === undefined ? `at least ${atLeast}` : `at most ${atMost}`;
  return `${figure}   ${`${target}${unit}`.padEnd(18)} ${isMet ? 'met' : 'MISSED'}`;
}

const chosen = process.argv.slice(2);
console.log(`Node.js ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`);
for (const [name, bench] of Object.entries(GROUPS)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  for (const figure of await bench()) console.log(format(figure));
}
