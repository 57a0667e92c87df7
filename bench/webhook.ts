// Our webhook beside a bare node:https server and Pepr, under the same load in one run.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, type Figure } from './measure.ts';
import { createFakeStoreApi } from './peers/fake-store-api.ts';
import { POD, reviewWith, WANTED_TOLERATION } from './webhook-review.ts';
import {
  CERTIFICATE_HOST,
  hasPepr,
  listenLocally,
  startBare,
  startOurs,
  startPepr,
  type Contender,
  type KeyFiles,
} from './webhook-servers.ts';

const IN_FLIGHT = 8;
const WARM_UP_REQUESTS = 5000;
const ROUNDS = 101;
const TURN_MS = 100;
const START_MS = 30_000;
const HOUR_MS = 3_600_000;

const ADD_TOLERATION = {
  op: 'add',
  path: `/spec/tolerations/${POD.spec.tolerations.length}`,
  value: WANTED_TOLERATION,
};

interface Outcome {
  name: string;
  /** Requests per CPU-second, in each round. */
  rates: number[];
  mebibytes: number;
}

export async function benchWebhook(): Promise<Figure[]> {
  const isPeprThere = hasPepr();
  const folder = mkdtempSync(join(tmpdir(), 'nt-'));
  const fakeApi = createFakeStoreApi();
  const contenders: Contender[] = [];
  const enter = async (contender: Contender, patch: object[]): Promise<void> => {
    contenders.push(contender);
    await checkAnswer(contender, patch);
  };
  try {
    const files = await writeKeyFiles(folder);
    await enter(await startOurs(files), [ADD_TOLERATION]);
    await enter(await startBare(files), []);
    if (isPeprThere) await enter(await startPepr(files, folder, await listenLocally(fakeApi)), [ADD_TOLERATION]);
    return figuresOf(await compare(contenders));
  } finally {
    for (const contender of contenders) contender.stop();
    fakeApi.close().closeAllConnections();
    rmSync(folder, { recursive: true });
  }
}

async function writeKeyFiles(folder: string): Promise<KeyFiles> {
  const { issueCertificate } = await import('../src/webhook/issue-certificate.ts');
  const now = Date.now();
  const { cert, key } = await issueCertificate(CERTIFICATE_HOST, new Date(now - HOUR_MS), new Date(now + HOUR_MS));
  const files = { cert: join(folder, 'tls.crt'), key: join(folder, 'tls.key') };
  writeFileSync(files.cert, cert);
  writeFileSync(files.key, key);
  return files;
}

async function firstAnswer(contender: Contender, review: Buffer): Promise<string> {
  const deadline = Date.now() + START_MS;
  for (;;) {
    try {
      return await contender.post(review);
    } catch (cause) {
      if (!contender.isRunning || Date.now() > deadline) {
        throw new Error(`${contender.name} did not start: ${contender.lastOutput}`, { cause });
      }
      await sleep(100);
    }
  }
}

async function checkAnswer(contender: Contender, wantedPatch: object[]): Promise<void> {
  const uid = randomUUID();
  const answer = await firstAnswer(contender, reviewWith(uid));
  const { response } = JSON.parse(answer) as { response: { uid: string; allowed: boolean; patch?: string } };
  const patch = JSON.parse(response.patch ? atob(response.patch) : '[]') as { path: string }[];
  // Pepr also marks every object that it has handled.
  const edits = patch.filter(({ path }) => !path.startsWith('/metadata/annotations/bench.pepr.dev'));
  assert.deepEqual(
    { server: contender.name, uid: response.uid, allowed: response.allowed, edits },
    { server: contender.name, uid, allowed: true, edits: wantedPatch },
  );
}

/** Keeps requests in flight while `goesOn`, and says how many it sent. */
async function load(contender: Contender, reviews: Buffer[], goesOn: (sent: number) => boolean): Promise<number> {
  let sent = 0;
  const sendInTurn = async (): Promise<void> => {
    while (goesOn(sent)) {
      const answer = await contender.post(reviews[sent++ % reviews.length]!);
      if (!answer.includes('"allowed":true')) throw new Error(`${contender.name} refused a review: ${answer}`);
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, sendInTurn));
  return sent;
}

async function compare(contenders: Contender[]): Promise<Outcome[]> {
  const reviews = Array.from({ length: 1000 }, () => reviewWith(randomUUID()));
  await Promise.all(contenders.map((contender) => load(contender, reviews, (sent) => sent < WARM_UP_REQUESTS)));

  const rates = new Map(contenders.map((contender) => [contender, [] as number[]]));
  // Turns are short, so that a busy moment hits them all. Ours and the bare one follow Pepr equally often.
  const swapped = [...contenders.slice(0, 2).toReversed(), ...contenders.slice(2)];
  for (let round = 0; round < ROUNDS; round++) {
    for (const contender of round % 2 === 0 ? contenders : swapped) {
      const [cpuBefore, end] = [contender.cpuSeconds(), performance.now() + TURN_MS];
      const requests = await load(contender, reviews, () => performance.now() < end);
      rates.get(contender)!.push(requests / (contender.cpuSeconds() - cpuBefore));
    }
  }
  return contenders.map((each) => ({ name: each.name, rates: rates.get(each)!, mebibytes: each.residentMebibytes() }));
}

function figuresOf(outcomes: Outcome[]): Figure[] {
  const [ours, bare, pepr] = outcomes as [Outcome, Outcome, Outcome?];
  const rateAgainst = (peer: Outcome): number => median(ours.rates.map((rate, round) => rate / peer.rates[round]!));
  const figures: Figure[] = [
    ...outcomes.flatMap(({ name, rates, mebibytes }) => [
      { name: `webhook, ${name}: requests per CPU-second`, value: median(rates), unit: '' },
      { name: `webhook, ${name}: memory after the load`, value: mebibytes, unit: ' MiB' },
    ]),
    {
      name: "webhook, requests per CPU-second / bare server's",
      value: 100 * rateAgainst(bare),
      unit: '%',
      atLeast: 85,
    },
  ];
  if (!pepr) return figures;
  return [
    ...figures,
    { name: "webhook, requests per CPU-second / Pepr's", value: rateAgainst(pepr), unit: 'x', atLeast: 6 },
    { name: "webhook, memory / Pepr's", value: (100 * ours.mebibytes) / pepr.mebibytes, unit: '%', atMost: 50 },
  ];
}
