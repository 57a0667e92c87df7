// What systemd needs of a unit as a whole before it loads it.
import type { Diagnostic } from '../../values/diagnostic.ts';
import { own } from '../../values/json.ts';
import type { Fault } from './embedded.ts';
import type { NodeServices } from './node-services.ts';
import { listed, type Setting, type Unit } from './unit-files.ts';
import { keysOf } from './unit-keys.ts';
import { parseBoolean, RESTART_RULES, SERVICE_TYPES, valueFault } from './unit-values.ts';
import { commandsOf } from './unit-words.ts';

/** The section, the keys of which one must be there, and an example. */
const REQUIRED: Record<string, [section: string, keys: RegExp, example: string]> = {
  timer: [
    'Timer',
    /^On(Calendar|(Active|Boot|Startup|UnitActive|UnitInactive)Sec|(Clock|Timezone)Change)$/,
    'OnCalendar',
  ],
  path: ['Path', /^(Path(Exists|ExistsGlob|Changed|Modified)|DirectoryNotEmpty)$/, 'PathExists'],
  socket: [
    'Socket',
    /^Listen(Stream|Datagram|SequentialPacket|FIFO|Netlink|Special|MessageQueue|USBFunction)$/,
    'ListenStream',
  ],
  mount: ['Mount', /^What$/, 'What'],
};

/** The setting whose path a unit must be named after. */
const NAMED_AFTER: Record<string, [section: string, key: string]> = {
  mount: ['Mount', 'Where'],
  automount: ['Automount', 'Where'],
  swap: ['Swap', 'What'],
};

function refused(unit: Unit, problem: string, fix: string): Fault {
  return { code: 'invalid-unit', message: `${unit.name} ${problem}, so systemd refuses it.`, fix };
}

function at({ file, line }: Setting, fault: Fault): Diagnostic {
  return file.reportLine(fault, line);
}

function isReadable({ section, key, value }: Setting): boolean {
  return valueFault(key, keysOf(section).get(key) ?? 'other', value) === undefined;
}

export function* unmetNeeds(unit: Unit, services: NodeServices): Iterable<Diagnostic> {
  if (unit.type === 'service') yield* serviceNeeds(unit, services);
  const [section, keys, example] = own(REQUIRED, unit.type) ?? [];
  if (unit.main && section && keys && !listed(unit, section, keys).some(isReadable)) {
    yield unit.main.report(refused(unit, `has no valid setting such as ${example}`, `Add one to [${section}].`));
  }
  const namedAfter = own(NAMED_AFTER, unit.type);
  const path = namedAfter && listed(unit, ...namedAfter).at(-1);
  if (!path?.value.startsWith('/') || path.value.includes('%')) return;
  const name = `${escapePath(path.value)}.${unit.type}`;
  if (name === unit.name) return;
  const fix = `Name the unit as systemd-escape --path --suffix=${unit.type} prints it for that path.`;
  yield at(path, refused(unit, `is not named after the path in ${path.key}`, fix));
}

function escapePath(path: string): string {
  const steps = path.split('/').filter((step) => step !== '' && step !== '.');
  const hex = (text: string): string =>
    Array.from(new TextEncoder().encode(text), (byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('');
  return (
    steps
      .join('/')
      .replace(/^\.|[^\w:./]/gu, hex)
      .replaceAll('/', '-') || '-'
  );
}

/** systemd keeps the last value that it can read. */
function chosen(unit: Unit, key: string, isValid: (value: string) => boolean): Setting | undefined {
  return unit.settings.findLast((each) => each.section === 'Service' && each.key === key && isValid(each.value));
}

/** One entry for each command. A faulty one after a "-" is dropped; any other is reported at its own line. */
function commandsIn(unit: Unit, key: string): Setting[] {
  return listed(unit, 'Service', key)
    .filter(({ value }) => valueFault(key, 'command', value)?.code !== 'ignored-unit-setting')
    .flatMap((setting) => commandsOf(setting.value)?.map(() => setting) ?? [setting]);
}

function* serviceNeeds(unit: Unit, services: NodeServices): Iterable<Diagnostic> {
  const starts = commandsIn(unit, 'ExecStart');
  const type = chosen(unit, 'Type', (value) => SERVICE_TYPES.includes(value));
  const isOneshot = type?.value === 'oneshot';
  const reset = chosen(unit, 'ExecStart', (value) => value === '');
  const [first, second] = starts;

  if (!first && (unit.main || reset) && !needsNoStart(unit, type)) {
    const fault = refused(unit, 'has no ExecStart', 'Add ExecStart= with its command to [Service].');
    // kubeadm's drop-in, like an instance's, may bring the command.
    if (reset) yield at(reset, fault);
    else yield unit.main!.report({ ...fault, warnOnly: unit.name === 'kubelet.service' || unit.name.includes('@.') });
  }
  const isDaemon = services.has(unit.name) || type !== undefined;
  const resetFix = 'Put an empty ExecStart= line before it, which drops the earlier command.';
  if (second && !isOneshot) {
    const fix = second.file === unit.main ? 'Add Type=oneshot, or make the earlier commands ExecStartPre.' : resetFix;
    const fault = refused(unit, 'has more than one ExecStart and is not of Type=oneshot', fix);
    yield at(second, { ...fault, warnOnly: !unit.main && !isDaemon });
  } else if (first && !unit.main && !reset && !isOneshot) {
    const message = `This adds a second ExecStart to ${unit.name}, which systemd allows only with Type=oneshot.`;
    yield at(first, { code: 'invalid-unit', message, fix: resetFix, warnOnly: !isDaemon });
  }

  const restart = chosen(unit, 'Restart', (value) => RESTART_RULES.includes(value));
  const hasBusName = listed(unit, 'Service', 'BusName').length > 0;
  const runsOnce = isOneshot || (!type && !first && !hasBusName && unit.main !== undefined && needsNoStart(unit, type));
  if (runsOnce && (restart?.value === 'always' || restart?.value === 'on-success')) {
    yield at(
      restart,
      refused(unit, `is of Type=oneshot and has Restart=${restart.value}`, 'Use Restart=on-failure, or a timer.'),
    );
  }
  if (unit.main && type?.value === 'dbus' && !hasBusName) {
    yield at(type, refused(unit, 'is of Type=dbus and has no BusName', 'Add BusName, or choose another type.'));
  }
}

/** A oneshot service may act only as it stops, or only through its SuccessAction. */
function needsNoStart(unit: Unit, type: Setting | undefined): boolean {
  if (type && type.value !== 'oneshot') return false;
  if ((listed(unit, 'Unit', 'SuccessAction').at(-1)?.value ?? 'none') !== 'none') return true;
  const remains = chosen(unit, 'RemainAfterExit', (value) => parseBoolean(value) !== undefined);
  return commandsIn(unit, 'ExecStop').length > 0 && parseBoolean(remains?.value ?? '') === true;
}
