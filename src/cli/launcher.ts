// The `nodetailor` bin. It starts the offline commands from V8's code cache, which halves the cost of a short command.
// The build makes the cache. Another Node.js, or another kind of machine, compiles as usual.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

/** Those of offline/commands.ts. */
const OFFLINE_COMMANDS = ['init', 'check', 'explain', 'render'];

const readsNode = process.argv.some((argument) => argument.startsWith('--from-node'));
const name = OFFLINE_COMMANDS.includes(process.argv[2] ?? '') && !readsNode ? 'offline' : 'cli';
const bundle = join(__dirname, `${name}.cjs`);
const cache = join(__dirname, `${name}-${process.version}-${process.platform}-${process.arch}.cache`);

// The build makes each bundle one function, in ASCII. So its text needs no decoding, and no copy on V8's heap.
const script = new Script(readFileSync(bundle).toString('latin1'), {
  filename: bundle,
  ...(existsSync(cache) && { cachedData: readFileSync(cache) }),
});
// Made at the end of a run, it also holds the functions that V8 compiles only when they are first called.
if (process.env.NODETAILOR_WRITE_CODE_CACHE) process.on('exit', () => writeFileSync(cache, script.createCachedData()));

(script.runInThisContext() as (load: NodeJS.Require, folder: string) => void)(require, __dirname);
