// What `install --admission` puts in a cluster, and when it lets go of what was there. The API server is a fake.
import { describe, expect, it } from 'vitest';
import { awaitWebhookTakeover, startPolicy, withPolicyVersion } from '../../../src/cli/rollout/admission-switch.ts';
import { installationFor } from '../../../src/cli/rollout/install-notice.ts';
import { DEFAULT_SETTINGS } from '../../../src/cli/rollout/installing.ts';
import { isAdmissionMissing } from '../../../src/cluster/client/read-taints.ts';
import { unwantedParts } from '../../../src/cluster/install/install.ts';
import { pathOf } from '../../../src/cluster/install/manifests/common.ts';
import { tolerationPolicy } from '../../../src/cluster/install/manifests/toleration-policy.ts';
import { hasTolerationPolicy } from '../../../src/cluster/shared/policy-api.ts';
import { FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';
import { nodetailor } from '../../support/run.ts';

const WITH_POLICY = { ...DEFAULT_SETTINGS, admission: 'policy' } as const;
const PROVIDER = '--provider examples/gardener-local.yaml';

it.each([
  ['--admission policy', ['v1 Policy', 'v1 PolicyBinding'], false],
  ['--admission policy --no-webhook --policy-version v1beta1', ['v1beta1 Policy', 'v1beta1 PolicyBinding'], false],
  [`--admission policy ${PROVIDER}`, ['v1 Policy', 'v1 PolicyBinding', 'nodetailor-gardener'], true],
  ['--admission both', ['v1 Policy', 'v1 PolicyBinding', 'zz-nodetailor-tolerations'], true],
  ['--admission none', [], false],
])('install --dry-run %s prints %j', async (options, expected, isServing) => {
  const { stdout } = await nodetailor(`install --dry-run -o json ${options}`.split(' '));
  const parts = JSON.parse(stdout).items.filter(({ kind }: any) => kind.startsWith('Mutating'));
  const names = parts.map(({ apiVersion, kind, metadata }: any) =>
    kind.includes('Policy') ? `${apiVersion.split('/')[1]} ${kind.replace('MutatingAdmission', '')}` : metadata.name,
  );
  expect(names).toEqual(expected);
  expect(stdout.includes('"name": "SERVE_WEBHOOK"')).toBe(isServing);
});

it.each(['--admission webhook --no-webhook', '--admission policy --webhook', '--policy-version v1'])(
  'refuses install --dry-run %s',
  async (options) => {
    expect(await nodetailor(`install --dry-run ${options}`.split(' '))).toMatchObject({ status: 2, stdout: '' });
  },
);

it('keeps the policy through apply, with or without --no-webhook', () => {
  for (const chosen of [{}, { webhook: false }]) {
    const installation = installationFor({ isComplete: true, settings: WITH_POLICY }, chosen, []);
    expect(installation).toMatchObject({ isNeeded: false, settings: { admission: 'policy' } });
  }
});

it("does not delete the policy under another version's path", () => {
  expect(unwantedParts(tolerationPolicy('v1')).map(pathOf).join()).not.toContain('mutatingadmission');
});

/** `works` says whether the nth dry run gets a toleration. */
function cluster(versions: string[], works: (nth: number) => boolean = () => false) {
  const api = new FakeApi();
  for (const version of versions) {
    api.put(`/apis/admissionregistration.k8s.io/${version}`, { resources: [{ name: 'mutatingadmissionpolicies' }] });
  }
  let count = 0;
  api.create = async (path: string): Promise<any> => {
    expect(path).toContain('dryRun=All');
    return { spec: { tolerations: works(count++) ? [{ key: 'nodetailor.dev/probe' }] : [] } };
  };
  return api;
}

describe('a switch', () => {
  useFakeClock();

  it.each([
    [['v1beta1'], 'v1beta1'],
    [['v1', 'v1beta1'], 'v1'],
  ])('takes of %j the version %s', async (versions, policyVersion) => {
    expect(await withPolicyVersion(cluster(versions), WITH_POLICY)).toMatchObject({ policyVersion });
  });

  it('waits for a policy that is slow to take effect, which then counts for a plan', async () => {
    const api = cluster(['v1'], (nth) => nth > 20);
    expect(await isAdmissionMissing(api)).toBe(true);
    await finish(startPolicy(api, WITH_POLICY));
    expect(await isAdmissionMissing(api)).toBe(false);
  });

  it.each([
    ['no API server runs', () => false],
    ['one of three API servers does not run', (nth: number) => nth % 3 > 0],
  ])('takes back a new policy that %s', async (_, works) => {
    const api = cluster(['v1'], works);
    await expect(finish(startPolicy(api, WITH_POLICY))).rejects.toThrow('policy does not work');
    expect(await hasTolerationPolicy(api)).toBe(false);
  });

  it('keeps a policy that was there, when it or the webhook fails', async () => {
    const api = cluster(['v1']);
    for (const part of tolerationPolicy('v1')) api.put(pathOf(part), part);
    await expect(finish(startPolicy(api, WITH_POLICY))).rejects.toThrow('policy does not work');
    await expect(finish(awaitWebhookTakeover(api, DEFAULT_SETTINGS))).rejects.toThrow('webhook does not work');
    expect(await hasTolerationPolicy(api)).toBe(true);
  });
});
