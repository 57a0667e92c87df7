// The entry of a probe's bundle: it reads its host, prints one line of JSON, and ends.
import { reportOf } from '../../core/rollout/report.ts';
import type { Actor } from '../../core/change/owners.ts';
import { discover } from '../../host/discover.ts';
import { Host, Refusal } from '../../host/host.ts';
import { HOST_ROOT } from '../shared/mounts.ts';
import type { ProbeAnswer } from './manifests.ts';

function answer(): ProbeAnswer {
  try {
    const actor = JSON.parse(process.env.ACTOR ?? '') as Actor;
    return { report: reportOf(discover(new Host(HOST_ROOT), actor)) };
  } catch (error) {
    return { failure: (error as Error).message, isRefusal: error instanceof Refusal };
  }
}

console.log(JSON.stringify(answer()));
