// The schema of a profile's files and units.
import * as z from 'zod';
import { hasControlCharacter, isCleanPath } from '../values/names.ts';
import { anyText, checkedText, ifExists, valueSource } from './schema-parts.ts';

const UNIT_NAME =
  /^\w[\w:.\\-]{0,200}(@[\w:.\\-]{0,40})?\.(service|socket|timer|path|mount|automount|swap|target|slice)$/;

function isWritablePath(path: string): boolean {
  const fitsFileSystem =
    path.length < 2048 && path.split('/').every((step) => new TextEncoder().encode(step).length <= 255);
  const isKernelPath = /^\/(proc|sys|dev)(\/|$)/.test(path);
  return (
    path !== '/' &&
    isCleanPath(path) &&
    fitsFileSystem &&
    !isKernelPath &&
    !hasControlCharacter(path) &&
    !/\p{Cs}/u.test(path)
  );
}

export const fileSchema = z.strictObject({
  path: checkedText(
    isWritablePath,
    'a path that can be written',
    'Write an absolute path outside /proc, /sys and /dev, with no "..", doubled slash or line break.',
  ).describe('An absolute path.'),
  mode: checkedText(/^(0o?)?[0-7]{3}$/, 'a file mode', 'Write three octal digits in quotes, such as "0644".')
    .optional()
    .describe(
      'Octal permissions. Default: those of the file that it replaces, or "0644" for a new file. Ignition and a tree of files always use "0644".',
    ),
  content: anyText.optional().describe('Written exactly as given. A file needs this or contentFrom.'),
  contentFrom: valueSource
    .optional()
    .describe('Where the content is kept, as UTF-8 text. A file from a Secret has the default mode "0600".'),
  ifExists: ifExists
    .optional()
    .describe('Keep writes the file only where there is none, and never rewrites it. Default: Replace.'),
});

export const unitSchema = z.strictObject({
  name: checkedText(UNIT_NAME, 'a unit name', 'Write a name with its type, such as example.service.').describe(
    'Such as example.service.',
  ),
  enabled: z.boolean().optional().describe('Whether it starts at boot. Left as it is when absent.'),
  content: anyText.optional().describe("The unit file. Leave it out to keep the machine's own."),
  dropIns: z
    .array(
      z.strictObject({
        name: checkedText(
          /^\w[\w.@-]{0,200}\.conf$/,
          'a drop-in name',
          'Write a name that ends in .conf, such as 10-limits.conf.',
        ).describe('Such as 10-limits.conf.'),
        content: anyText.describe('The drop-in file.'),
      }),
    )
    .optional()
    .describe('Files that amend the unit.'),
});
