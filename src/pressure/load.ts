// What a load pod runs. It grows to its amount, holds it, and ends by itself. What the process needs anyway counts too.
import { spawn } from 'node:child_process';
import { randomFillSync } from 'node:crypto';
import { fdatasyncSync, openSync, readFileSync, writeSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import type { LoadOrder } from './load-order.ts';

const { kind, amount, rampMs, holdMs } = JSON.parse(process.env.LOAD!) as LoadOrder;
const TICK_MS = 200;
const CHUNK = 256 * 1024;

function ownFigure(name: string): number {
  return Number(new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync('/proc/self/status', 'latin1'))![1]);
}

/** Each returns a function that grows the load to a given amount. */
const LOADS: Record<LoadOrder['kind'], () => (wanted: number) => void> = {
  memory() {
    const held: Buffer[] = [];
    return (wanted) => {
      const missing = Math.floor(wanted - ownFigure('RssAnon') * 1024);
      // Filled, since untouched pages take no memory.
      if (missing >= CHUNK) held.push(Buffer.alloc(Math.min(missing, 2 ** 30), 1));
    };
  },

  disk() {
    // Random, so that no file system can compress it.
    const [file, block] = [openSync('/load/data', 'w'), randomFillSync(Buffer.alloc(CHUNK))];
    let written = 0;
    return (wanted) => {
      const [before, until] = [written, performance.now() + 1000];
      while (written < wanted && performance.now() < until) written += writeSync(file, block);
      if (written > before) fdatasyncSync(file);
    };
  },

  pids() {
    let children = 0;
    return (wanted) => {
      const until = performance.now() + 1000;
      // One more for the pod's sandbox.
      const own = ownFigure('Threads') + 1;
      while (own + children < wanted && performance.now() < until) {
        if (spawn('sleep', ['86400'], { stdio: 'ignore' }).on('error', () => undefined).pid === undefined) return;
        children++;
      }
    };
  },

  cpu() {
    const threads = Math.ceil(amount);
    const busyMs = new Float64Array(new SharedArrayBuffer(8));
    const spin = `const { workerData: busyMs } = require('node:worker_threads');
      const nothing = new Int32Array(new SharedArrayBuffer(4));
      for (;;) {
        const until = performance.now() + busyMs[0];
        while (performance.now() < until);
        Atomics.wait(nothing, 0, 0, 100 - busyMs[0]);
      }`;
    // One core needs no thread, and a thread costs as much memory as the whole process.
    if (threads === 1) {
      return (wanted) => {
        const until = performance.now() + wanted * TICK_MS;
        while (performance.now() < until);
      };
    }
    for (let count = 0; count < threads; count++) new Worker(spin, { eval: true, workerData: busyMs });
    return (wanted) => void (busyMs[0] = (100 * wanted) / threads);
  },
};

const grow = LOADS[kind]();
const start = performance.now();

function tick(): void {
  const began = performance.now();
  if (began - start >= rampMs + holdMs) process.exit(0);
  try {
    grow(amount * Math.min(1, (began - start + TICK_MS) / rampMs));
  } catch {
    // The node has no more to give just now. Holding what there is, is the point.
  }
  setTimeout(tick, Math.max(0, TICK_MS - (performance.now() - began)));
}

// As a container's first process, it would otherwise ignore this.
process.on('SIGTERM', () => process.exit(143));
tick();
