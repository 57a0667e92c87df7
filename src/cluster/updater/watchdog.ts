// What a pod runs once its node is right. It stays idle, and ends if the host has to set our settings aside.
import { existsSync, readFileSync } from 'node:fs';
import { SET_ASIDE_PATH } from '../../core/ensure/host-layout.ts';

const LOOK_EVERY_MS = 5000;

function look(): void {
  if (!existsSync(SET_ASIDE_PATH)) return;
  const error = readFileSync(SET_ASIDE_PATH, 'utf8');
  console.log(`The kubelet would not start with these settings, so the node runs without them: ${error}`);
  process.exit(1);
}

look();
setInterval(look, LOOK_EVERY_MS);
