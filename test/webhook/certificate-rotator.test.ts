import { pino } from 'pino';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { CertificateRotator } from '../../src/webhook/certificate-rotator.ts';
import * as issuer from '../../src/webhook/issue-certificate.ts';
import { REGISTRATIONS, REGISTRATIONS_PATH, SECRET_NAME, SERVICE_HOST } from '../../src/webhook/names.ts';
import { advance, FakeApi, useFakeClock } from '../support/fake-api.ts';

useFakeClock();

const SECRET = `/api/v1/namespaces/nodetailor/secrets/${SECRET_NAME}`;
const REGISTRATION = `${REGISTRATIONS_PATH}/${REGISTRATIONS.pods}`;
const { issueCertificate } = issuer;
const issueFor = (days: number) => issueCertificate(SERVICE_HOST, new Date(), new Date(Date.now() + days * 86_400_000));
const decoded = (text = '') => Buffer.from(text, 'base64').toString();

let api: FakeApi;
let stop: AbortController;
/** Certificates that a replica began to serve while the API server did not trust them. */
let untrusted: string[];
const stored = () => decoded(api.at(SECRET).data['tls.crt']);
const bundle = () => decoded(api.at(REGISTRATION).webhooks[0].clientConfig.caBundle);

function store({ cert, key }: { cert: string; key: string }): void {
  api.put(SECRET, { data: { 'tls.crt': btoa(cert), 'tls.key': btoa(key) } });
}

/** Returns the list of the certificates that it serves, which grows. */
function startReplica(): string[] {
  const served: string[] = [];
  const serve = ({ cert }) => {
    served.push(cert);
    if (!bundle().includes(cert)) untrusted.push(cert);
  };
  void new CertificateRotator(api, pino({ level: 'silent' }), serve).run(stop.signal);
  return served;
}

/** The rotator imports its issuer on demand, which takes real time. */
async function run(seconds: number): Promise<void> {
  for (let second = 0; second < seconds; second++) {
    await advance(1000);
    await new Promise((resolve) => setImmediate(resolve));
  }
}

beforeEach(async () => {
  api = new FakeApi();
  api.put(REGISTRATION, { webhooks: [{ clientConfig: {} }] });
  stop = new AbortController();
  untrusted = [];
  const pairs = await Promise.all([90, 90, 90].map(issueFor));
  vi.spyOn(issuer, 'issueCertificate').mockImplementation(async () => pairs.pop()!);
});

afterEach(() => {
  stop.abort();
  expect(untrusted).toEqual([]);
});

it('gives two replicas that start at once the same certificate', async () => {
  const replicas = [startReplica(), startReplica()];
  await run(20);
  for (const served of replicas) expect(served).toEqual([stored()]);
  expect(bundle()).toBe(stored());
});

it('serves the stored certificate when the answer to storing it is lost', async () => {
  api.inject('POST', 'lost');
  const served = startReplica();
  await run(20);
  expect(served).toEqual([stored()]);
});

it('serves nothing until the CA bundle is written', async () => {
  api.inject(`PATCH ${REGISTRATION}`, 500, Infinity);
  const served = startReplica();
  await run(20);
  expect(served).toEqual([]);
  api.clearFaults();
  await run(5);
  expect(served).toEqual([stored()]);
});

it('writes nothing after a restart', async () => {
  startReplica();
  await run(20);
  stop.abort();
  stop = new AbortController();
  api.requests.length = 0;
  const served = startReplica();
  await run(20);
  expect(served).toEqual([stored()]);
  expect(api.requests.filter((request) => !request.startsWith('GET'))).toEqual([]);
});

it('trusts the old certificate for ten minutes after it has renewed it', async () => {
  store(await issueFor(30.001));
  const served = startReplica();
  await run(300);
  expect(served).toHaveLength(2);
  expect(bundle()).toBe(served.join(''));
  await run(600);
  expect(bundle()).toBe(served[1]);
});

it("does not overwrite the other replica's renewal", async () => {
  store(await issueFor(10));
  const theirs = await issueFor(90);
  api.inject(`PATCH ${SECRET}`, () => store(theirs));
  const served = startReplica();
  await run(20);
  expect(stored()).toBe(theirs.cert);
  expect(served).toHaveLength(1);
});
