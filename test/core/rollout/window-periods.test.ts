// When windows are open, against the wall clock as Intl shows it.
import { expect, it } from 'vitest';
import { windowStateOf } from '../../../src/core/rollout/waits/window-state.ts';
import { seeded } from '../../support/seeded-runs.ts';
import { sweep } from '../../support/sweep.ts';

const MINUTE_MS = 60_000;
const DAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];

const rolloutsWith = (profiles: object[][]): any[] =>
  profiles.map((windows, index) => ({ name: 'abc'[index], profile: { spec: { rollout: { windows } } } }));
const at = (text: string) => Date.parse(`${text}Z`);
const during = (start: string, end: string, timeZone?: string, days?: string[]) => ({ start, end, timeZone, days });
const berlin = (start: string, end: string, days?: string[]) => during(start, end, 'Europe/Berlin', days);

// In 2030 Berlin's clocks go forward on 31 March and back on 27 October, both at 01:00 UTC.
it.each<[string, object[], string, boolean, string | undefined]>([
  ['at its start', [during('02:00', '05:00')], '2030-01-01T02:00', true, '2030-01-01T05:00'],
  ['just before it', [during('02:00', '05:00')], '2030-01-01T01:59:59.999', false, '2030-01-01T02:00'],
  ['at its end', [during('02:00', '05:00')], '2030-01-01T05:00', false, '2030-01-02T02:00'],
  ['until midnight', [during('22:30', '00:00')], '2030-01-01T23:59', true, '2030-01-02T00:00'],
  ['on the day after its own', [during('22:30', '2:00', 'UTC', ['Sat'])], '2030-01-06T01:00', true, '2030-01-06T02:00'],
  ['early on its own day', [during('22:30', '2:00', 'UTC', ['Sat'])], '2030-01-05T01:00', false, '2030-01-05T22:30'],
  ['on two whole days', [during('0:00', '24:00', 'UTC', ['Sat', 'Sun'])], '2030-01-05T12:00', true, '2030-01-07T00:00'],
  ['for ever', [berlin('0:00', '24:00')], '2030-03-30T12:00', true, undefined],
  ['joined to another', [during('1:00', '3:00'), during('3:00', '4:00')], '2030-01-01T02:00', true, '2030-01-01T04:00'],
  ['in summer', [berlin('02:00', '05:00')], '2030-07-01T12:00', false, '2030-07-02T00:00'],
  ['with a start that is skipped', [berlin('02:30', '05:00')], '2030-03-31T00:00', false, '2030-03-31T01:00'],
  ['with an end that is skipped', [berlin('01:00', '02:30')], '2030-03-31T00:30', true, '2030-03-31T01:00'],
  ['skipped as a whole', [berlin('02:00', '03:00', ['Sun'])], '2030-03-24T02:00', false, '2030-04-07T00:00'],
  ['across the repeated hour', [berlin('02:00', '05:00')], '2030-10-27T00:00', true, '2030-10-27T04:00'],
  ['twice in the repeated hour', [berlin('02:00', '02:30')], '2030-10-27T00:45', false, '2030-10-27T01:00'],
  ['never, in an unknown zone', [during('0:00', '24:00', 'Mars/Olympus')], '2030-01-01T00:00', false, undefined],
  ['never, with no length', [during('2:00', '2:00')], '2030-01-01T02:00', false, undefined],
  ['never, with an unknown day', [during('0:00', '24:00', 'UTC', ['Funday'])], '2030-01-01T02:00', false, undefined],
])('a window %s', (_name, windows, now, isOpen, changesAt) => {
  expect(windowStateOf(rolloutsWith([windows]), at(now))).toMatchObject({
    isOpen,
    changesAt: changesAt && at(changesAt),
  });
});

it.each([
  [[[berlin('2:00', '5:00', ['Sat'])]], 'the next window of a opens Sat 2030-01-05 02:00 Europe/Berlin'],
  [[[berlin('0:00', '5:00')]], 'the window of a is open until Tue 2030-01-01 05:00 Europe/Berlin'],
  [
    [[berlin('2:00', '5:00')], [during('3:00', '9:00')]],
    'the next window that a and b share opens Tue 2030-01-01 03:00 UTC',
  ],
  [[[berlin('2:00', '5:00')], [berlin('5:00', '9:00')]], 'the windows of a and b do not overlap in the next 3 weeks'],
  [[[berlin('2:00', '5:00')], []], 'b has no valid window'],
])('is put in words (%#)', (profiles, message) => {
  expect(windowStateOf(rolloutsWith(profiles), at('2030-01-01T00:00'))?.message).toBe(message);
});

/** Changes at midnight, by half an hour, twice in five weeks, and in either hemisphere. */
const CLOCK_CHANGES = {
  'Europe/Berlin': ['2026-03-29T01:00', '2026-10-25T01:00'],
  'America/New_York': ['2026-03-08T07:00', '2026-11-01T06:00'],
  'America/Santiago': ['2024-04-07T03:00', '2024-09-08T04:00'],
  'Australia/Lord_Howe': ['2026-04-04T15:00', '2026-10-03T15:30'],
  'Africa/Casablanca': ['2024-03-10T02:00', '2024-04-14T02:00'],
  'Pacific/Apia': ['2011-12-30T10:00'],
  'Asia/Kathmandu': ['2026-12-31T18:15'],
};
const clocks = new Map(
  Object.keys(CLOCK_CHANGES).map((timeZone) => [
    timeZone,
    new Intl.DateTimeFormat('en-GB', { timeZone, weekday: 'short', hour: '2-digit', minute: '2-digit' }),
  ]),
);

function showsTimeInside({ start, end, days, timeZone }: any, moment: number): boolean {
  const [day, time] = clocks.get(timeZone)!.format(moment).split(/,? /) as [string, string];
  if (start < end) return days.includes(day) && start <= time && time < end;
  return (days.includes(day) && time >= start) || (days.includes(DAYS.at(DAYS.indexOf(day) - 1)) && time < end);
}

it('is open just while every profile has a window that the wall clock is inside', () => {
  for (let seed = 1; seed <= sweep(12, 400); seed++) {
    const random = seeded(seed);
    const below = (limit: number) => Math.floor(random() * limit);
    const pick = <T>(items: T[]): T => items[below(items.length)]!;
    const [zone, changes] = pick(Object.entries(CLOCK_CHANGES));
    const time = () => `${String(pick([0, 1, 2, 3, 23, below(24)])).padStart(2, '0')}:${pick(['00', '15', '30'])}`;
    const window = () => {
      const [start, end] = [time(), time()];
      const days = DAYS.filter((day) => day === 'Sun' || random() < 0.6);
      return during(start, end === start ? '24:00' : end, random() < 0.8 ? zone : pick([...clocks.keys()]), days);
    };
    const profiles = Array.from({ length: 1 + below(2) }, () => Array.from({ length: 1 + below(2) }, window));
    const isOpenAt = (moment: number) => profiles.every((all) => all.some((each) => showsTimeInside(each, moment)));

    const rollouts = rolloutsWith(profiles);
    const change = at(pick(changes));
    let promised: number | undefined = 0;
    for (let now = change - 1500 * MINUTE_MS; now < change + 1500 * MINUTE_MS; now += 15 * MINUTE_MS) {
      const { isOpen, changesAt } = windowStateOf(rollouts, now)!;
      const hasChanged = promised !== 0 && isOpenAt(now) !== isOpenAt(now - 15 * MINUTE_MS);
      expect([isOpen, promised === now], `seed ${seed} at ${now}`).toEqual([isOpenAt(now), hasChanged]);
      promised = changesAt;
    }
  }
});
