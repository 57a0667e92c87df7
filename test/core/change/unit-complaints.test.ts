// Judging the output of systemd-analyze verify. The lines are those that systemd 252 prints.
import { expect, it } from 'vitest';
import { hasVerified, newComplaints } from '../../../src/core/change/units/unit-complaints.ts';

const PATH = '/etc/systemd/system/a.service';
const SUBJECTS = [PATH, 'a.service', 'b@.service'];
const unknownKey = (line: number, path = PATH) =>
  `${path}:${line}: Unknown key 'Restat' in section [Service], ignoring.`;
const cycle = (first: string, second: string) =>
  `${first}: Found ordering cycle on ${second}/start\n${first}: Found dependency on ${first}/start`;

it.each<[string, string, string, number]>([
  ['an unknown key', '', unknownKey(3), 1],
  ['one that was there, on another line', unknownKey(2), unknownKey(3), 0],
  ["one in somebody else's unit", '', unknownKey(3, '/lib/systemd/system/aa.service'), 0],
  ['a missing program', '', 'a.service: Command /bin/absent is not executable: No such file or directory', 1],
  ['one of a template', '', 'b@i.service: Command /bin/absent is not executable: No such file or directory', 1],
  ['a missing dependency', '', 'a.service: Failed to create a.service/start: Unit gone.service not found.', 1],
  ['a drop-in for a unit that is not there', 'Unit a.service not found.', 'Unit a.service not found.', 0],
  ['advice', '', `${PATH}:4: Standard output type syslog is obsolete, automatically updating to journal.`, 0],
  ['a new cycle', '', cycle('x.service', 'y.service'), 1],
  ['an old cycle, entered elsewhere', cycle('x.service', 'y.service'), cycle('y.service', 'z.service'), 0],
  ['a new cycle beside an old one', cycle('x.service', 'y.service'), cycle('a.service', 'y.service'), 1],
])('%s', (_name, before, after, faults) => {
  expect(newComplaints(before, after, SUBJECTS).faults).toHaveLength(faults);
});

it.each([
  ['firewall.service', "Unknown key 'Restat' in section [Service], ignoring."],
  ['remove-obsolete.service', "Unknown key 'Restat' in section [Service], ignoring."],
  ['a.service', 'Failed to parse service restart specifier, ignoring: unsafe'],
])('takes no word of the user for advice: %s, %s', (name, message) => {
  const path = `/etc/systemd/system/${name}`;
  const line = `${path}:3: ${message}`;
  expect(newComplaints('', line, [path])).toEqual({ faults: [line], advice: [] });
});

it.each([
  ['Invalid environment assignment, ignoring', ': A-B=secret'],
  ['Invalid syntax, ignoring', ': "A=secret syntax: secret'],
  ['Unbalanced quoting, ignoring', ': "/bin/true --token=secret "x"'],
  ['Ignoring unknown escape sequences', ': "secret\\q"'],
  ['Failed to resolve specifiers', ' in PROXY=http://me:secret%40x@proxy, ignoring: Invalid slot'],
  ['Failed to resolve unit specifiers', ' in secret%z: Invalid slot'],
])('quotes no value after "%s"', (message, value) => {
  expect(newComplaints('', `${PATH}:4: ${message}${value}`, SUBJECTS).faults).toEqual([`${PATH}:4: ${message}`]);
});

it('does not take a tool that could not start for one with no complaint', () => {
  expect(hasVerified('Failed to initialize manager: Permission denied')).toBe(false);
});

it('does not pass on what systemd says of a private unit', () => {
  const line = `Configuration file ${PATH} is marked world-inaccessible. This has no effect as configuration data is accessible via APIs without restrictions. Proceeding anyway.`;
  expect(newComplaints('', line, SUBJECTS)).toEqual({ faults: [], advice: [] });
});
