// Stands in the manifest itself, and runs the agent's code from its ConfigMaps only if that has the expected hash.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { runInThisContext } from 'node:vm';
import { brotliDecompressSync } from 'node:zlib';
import { CODE_FOLDER } from './mounts.ts';

const parts = readdirSync(CODE_FOLDER).filter((name) => name.startsWith('part-'));
const packed = Buffer.concat(parts.sort().map((name) => readFileSync(`${CODE_FOLDER}/${name}`)));
if (createHash('sha256').update(packed).digest('hex') !== process.env.CODE_SHA256) {
  console.log("The agent's ConfigMaps do not match their hash, so nothing was run.");
  process.exit(1);
}
runInThisContext(`(() => {${brotliDecompressSync(packed).toString()}\n})()`);
