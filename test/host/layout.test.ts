// The scripts that run on a node spell out the same paths as the layout module.
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import * as layout from '../../src/core/ensure/host-layout.ts';

/** A script with its variables for folders and files filled in. */
function expanded(path: string): string {
  let text = readFileSync(path, 'utf8').replaceAll(/\$\{NODETAILOR_ROOT:-\}|\$root\b/g, '');
  for (const [, name, value] of text.matchAll(/^(\w+)=(\/\S+)$/gm)) {
    text = text.replaceAll(new RegExp(`\\$${name}\\b`, 'g'), value);
  }
  return text;
}

it.each<[string, (keyof typeof layout)[]]>([
  [
    'host/scripts/restore.sh',
    [
      'STATE_PATH',
      'REVERT_PATH',
      'RESTORE_SCRIPT',
      'LOG_PATH',
      'REASON_PATH',
      'ON_TRIAL_PATH',
      'SET_ASIDE_PATH',
      'FLAGS_FILE',
      'WRAPPER_DROP_IN',
    ],
  ],
  ['core/ensure/scripts/wrap.sh', ['CONFIG_FILE', 'FLAGS_FILE', 'RUN_CONFIG_FILE', 'COMMAND_PATH', 'SET_ASIDE_PATH']],
  ['core/ensure/scripts/refresh.sh', ['WRAPPER_PATH', 'WRAPPER_DROP_IN']],
  ['core/ensure/scripts/stopped.sh', ['HOME', 'SET_ASIDE_PATH']],
])('%s', (script, names) => {
  const paths = expanded(`src/${script}`).match(/\/(etc|run|var)\/[\w./-]+/g);
  for (const name of names) expect(paths, name).toContain(layout[name]);
});
