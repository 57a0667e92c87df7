// Writes the files that come from the schema and the table of codes. A test fails when they are out of date.
import { writeFileSync } from 'node:fs';
import { generatedFiles } from './generated-files.ts';

for (const [path, content] of Object.entries(generatedFiles())) {
  writeFileSync(path, content);
  console.error(`Wrote ${path}`);
}
