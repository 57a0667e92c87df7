// The kubelet's logs, traces and metrics, and containers' log files.
import { isCleanPath } from '../../values/names.ts';
import { formatBytes, isIntegerSpelling, ONE, parseQuantity } from '../../values/quantity.ts';
import { formatVersion } from '../../values/version.ts';
import { QUANTITY_FIX } from '../decode.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, type Finding, type Rule } from './finding.ts';
import { suspiciousSize } from './sizes.ts';

type Module = { filePattern?: string; verbosity?: number };

function* modules(settings: Settings): Iterable<Finding> {
  const items = settings.items<Module>('logging.vmodule');
  if (items.length > 0 && settings.text('logging.format') === 'json') {
    yield finding(
      'conflicting-settings',
      ['logging.vmodule'],
      'logging.vmodule works only with the text format.',
      'Remove it, or use the format text.',
    );
  }
  for (const [index, { filePattern = '', verbosity = 0 }] of items) {
    const path = ['logging', 'vmodule', index];
    if (filePattern === '' || /[=,]/.test(filePattern)) {
      yield invalid(
        [...path, 'filePattern'],
        filePattern,
        'which is empty or holds "=" or ","',
        'Write a pattern such as eviction*.',
      );
    }
    if (verbosity >= 2 ** 31) {
      yield invalid([...path, 'verbosity'], verbosity, 'which is too large', 'Write a level such as 4.');
    }
  }
}

function* containerLogs(settings: Settings): Iterable<Finding> {
  const field = 'containerLogMaxSize';
  const text = settings.text(field);
  const size = parseQuantity(text);
  if (size === undefined) {
    yield invalid(field, text, 'which is not a quantity', QUANTITY_FIX);
  } else if (!isIntegerSpelling(text)) {
    let fix = size % ONE === 0n ? `Write ${formatBytes(size)}.` : 'Write a whole number of bytes.';
    if (text.endsWith('m')) fix = `Did you mean ${text.slice(0, -1)}Mi?`;
    yield invalid(field, text, 'which the kubelet cannot read as a whole number of bytes', fix);
  } else {
    yield* suspiciousSize(field, text);
  }

  const folder = settings.get('podLogsDir');
  if (typeof folder === 'string' && (!isCleanPath(folder) || /\P{ASCII}/u.test(folder))) {
    const fix = 'Write an ASCII path such as /var/log/pods, with no "..", no doubled slash and none at the end.';
    yield invalid('podLogsDir', folder, 'which is not a plain absolute path', fix);
  }
}

function* systemLogQuery(settings: Settings): Iterable<Finding> {
  if (!settings.isOn('enableSystemLogQuery') || settings.isOn('enableSystemLogHandler')) return;
  const message = 'enableSystemLogQuery needs enableSystemLogHandler.';
  yield finding('conflicting-settings', ['enableSystemLogQuery'], message, 'Set enableSystemLogHandler: true.');
}

function* hiddenMetrics(settings: Settings): Iterable<Finding> {
  const field = 'showHiddenMetricsForVersion';
  const previous = formatVersion(settings.release.version - 1);
  if (['', previous].includes(settings.text(field))) return;
  yield invalid(
    field,
    settings.text(field),
    `but this kubelet allows only "${previous}"`,
    `Write "${previous}", or remove it.`,
  );
}

function* tracingEndpoint(settings: Settings): Iterable<Finding> {
  const endpoint = settings.get('tracing.endpoint');
  if (typeof endpoint !== 'string') return;
  if (endpoint === '' ? !settings.release.behaviours.allowsEmptyTracingEndpoint : !isGrpcAddress(endpoint)) {
    yield invalid(
      'tracing.endpoint',
      endpoint,
      'which is not a gRPC address',
      'Write host:port, with no http:// in front.',
    );
  }
}

function isGrpcAddress(endpoint: string): boolean {
  const url = endpoint.includes('//') ? endpoint : `dns://${endpoint}`;
  const match = /^(?:dns|unix|unix-abstract):(?:\/\/([^/?#]*))?/i.exec(url);
  if (!match) return false;
  const host = (match[1] ?? '').replace(/^.*@/, '').replace(/^\[.*\]/, '');
  const port = host.includes(':') ? host.slice(host.lastIndexOf(':') + 1) : '';
  return /^\d*$/.test(port) && !/[ %\\^`{|}]/.test(host);
}

export const loggingRules: Rule[] = [modules, containerLogs, systemLogQuery, hiddenMetrics, tracingEndpoint];
