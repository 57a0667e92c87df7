// The entry of a probe's bundle: it reads its host, prints one line of JSON, and ends.
import { reportOf } from '../../core/rollout/report/report.ts';
import type { Actor } from '../../core/change/owners.ts';
import { surveyHost, type Questions } from '../../core/inspect/host-survey.ts';
import { withReported } from '../../host/containerd.ts';
import { discover } from '../../host/discover.ts';
import { Host, Refusal } from '../../host/host.ts';
import { HOST_ROOT } from '../shared/mounts.ts';
import type { ProbeAnswer } from './manifests.ts';

async function answer(): Promise<ProbeAnswer> {
  try {
    const actor = JSON.parse(process.env.ACTOR ?? '') as Actor;
    const host = new Host(HOST_ROOT);
    const questions = JSON.parse(process.env.QUESTIONS ?? 'null') as Questions | null;
    const facts = await withReported(host, discover(host, actor));
    return { report: reportOf(facts), survey: questions ? surveyHost(facts, questions) : undefined };
  } catch (error) {
    return { failure: (error as Error).message, isRefusal: error instanceof Refusal };
  }
}

void answer().then((result) => console.log(JSON.stringify(result)));
