// Writes diagnostics as a SARIF 2.1.0 log, for code scanning.
import packageJson from '../../../package.json' with { type: 'json' };
import { CODES } from '../../core/values/codes.ts';
import type { Diagnostic } from '../../core/values/diagnostic.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { pathInRepository, type CiReport } from './ci-report.ts';

const SCHEMA = 'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';

const RULES = Object.entries(CODES).map(([id, { outcome, meaning }]) => ({
  id,
  shortDescription: { text: meaning.replace(/(?<=\.) [A-Z].*/, '') },
  fullDescription: { text: meaning },
  help: { text: meaning },
  defaultConfiguration: { level: outcome === 'warning' ? 'warning' : 'error' },
}));

export function sarifLog({ diagnostics, skipped }: CiReport): JsonObject {
  const codes = new Set(diagnostics.map(({ code }) => code));
  const rules = RULES.filter(({ id }) => codes.has(id));
  const toolExecutionNotifications = skipped.map(({ file, reason }) => ({
    level: 'note',
    message: plainMessage(`Skipped: ${reason}`),
    locations: [location(file)],
  }));
  const run = {
    tool: { driver: { name: 'nodetailor', version: packageJson.version, rules } },
    invocations: [{ executionSuccessful: true, toolExecutionNotifications }],
    columnKind: 'utf16CodeUnits',
    results: diagnostics.map(result),
  };
  return { $schema: SCHEMA, version: '2.1.0', runs: [run] };
}

function result({ code, severity, effect, message, fix, file, line, column, path }: Diagnostic): JsonObject {
  const region = line > 0 ? { startLine: line, startColumn: Math.max(column, 1) } : undefined;
  return {
    ruleId: code,
    level: severity,
    message: plainMessage(`${message} Fix: ${fix}`),
    locations: [location(file, region)],
    properties: { path, ...(effect && { effect }) },
  };
}

/** Even in plain text, SARIF reads `[text](target)` as a link and `{0}` as a placeholder. */
function plainMessage(text: string): JsonObject {
  return { text: text.replaceAll('](', '] (').replace(/\{+\d+\}+/g, (braces) => braces.replace(/[{}]/g, '$&$&')) };
}

function location(file: string, region?: JsonObject): JsonObject {
  // Half a surrogate pair, which a Windows file name may hold, cannot be encoded.
  const path = pathInRepository(file).replace(/\p{Cs}/gu, '\uFFFD');
  const uri = path.split('/').map(encodeURIComponent).join('/');
  return { physicalLocation: { artifactLocation: { uri, uriBaseId: '%SRCROOT%' }, ...(region && { region }) } };
}
