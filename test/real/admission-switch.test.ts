// `install` changes between the webhook and the policy while pods keep coming. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { blocksOf } from '../support/markdown.ts';
import { output } from '../support/run.ts';
import { DEVICE, DEVICE_SPEC, pod, POLICY_API, toleratesDevice } from './support/device-pods.ts';
import { cli, IMAGE, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { kubectl, lab } from './support/lab.ts';

const KINDS = 'mutatingwebhookconfigurations,mutatingadmissionpolicies,mutatingadmissionpolicybindings';
const POLICY = [
  'MutatingAdmissionPolicy nodetailor-tolerations',
  'MutatingAdmissionPolicyBinding nodetailor-tolerations',
];
const WEBHOOK = ['MutatingWebhookConfiguration zz-nodetailor-tolerations'];

async function installed(): Promise<string[]> {
  const { items } = JSON.parse(await kubectl(`get ${KINDS} -o json`));
  return items.map(({ kind, metadata }: any) => `${kind} ${metadata.name}`);
}

/** Each kubectl sends its pods one after the other. The stream goes on until removals have taken effect. */
async function expectNoGapDuring(args: string): Promise<void> {
  const items = Array.from({ length: 15 }, (_, index) => pod(`p${index}`, DEVICE_SPEC));
  const answers: boolean[] = [];
  let endsAt = Infinity;
  const stream = async () => {
    while (Date.now() < endsAt) {
      const text = await kubectl(
        'create --dry-run=server --validate=false -f - -o jsonpath={.spec.tolerations}{"\\n"}',
        { apiVersion: 'v1', kind: 'List', items },
      );
      answers.push(
        ...text
          .trim()
          .split('\n')
          .map((line) => line.includes(DEVICE)),
      );
    }
  };
  await Promise.all([stream(), stream(), succeeds(cli(args)).finally(() => (endsAt = Date.now() + 3000))]);
  if (process.env.SHOW) process.stderr.write(`${answers.length} pods\n`);
  expect(answers.length).toBeGreaterThan(100);
  expect(answers.filter((isTolerated) => !isTolerated)).toHaveLength(0);
}

describeInFull('install --admission', 'cluster', () => {
  useFleetLab(1, 1);
  beforeEach(showLogsOnFailure);

  it('changes nothing where no policies are served', async () => {
    const { status, stderr } = await cli('install --admission policy');
    expect([status, stderr]).toEqual([1, expect.stringContaining('serves no MutatingAdmissionPolicies')]);
    expect(await kubectl('get namespaces,crds -o name')).not.toContain('nodetailor');
  });

  it('installs the policy and no webhook, which a plan accepts', async () => {
    await lab(['restart-api'], { env: { LAB_API_FLAGS: POLICY_API } });
    await succeeds(cli(`install --admission policy ${IMAGE.join(' ')}`));
    expect(await toleratesDevice()).toBe(true);
    expect(await installed()).toEqual(POLICY);
    expect(await kubectl('get services,secrets -n nodetailor -o name')).toBe('');
    const { stdout } = await cli('plan - -o json', profile({ dedicatedTo: [DEVICE] }));
    expect(stdout).toContain('not-offered');
    expect(stdout).not.toContain('no-webhook');
  });

  it('leaves no gap on the way to the webhook', async () => {
    await expectNoGapDuring('install --admission webhook');
    expect(await installed()).toEqual(WEBHOOK);
  });

  it('leaves no gap on the way to the policy', async () => {
    await expectNoGapDuring('install --admission policy');
    expect(await installed()).toEqual(POLICY);
  });

  it('answers the probe of the docs with the mechanism that it names, and no other', async () => {
    const { text } = blocksOf('docs/admission-policy.md').find((block) => block.text.startsWith('kubectl run'))!;
    const probe = (name: string) =>
      output('bash', ['-c', `lab/lab.sh ${text.replace('admission-probe-policy', name)}`]);
    expect(await probe('admission-probe-policy')).toContain('example.com/probe');
    expect(await probe('admission-probe-webhook')).not.toContain('example.com/probe');
  });

  it("remembers the policy, beside a provider's webhook", async () => {
    await succeeds(cli('install --provider examples/gardener-local.yaml'));
    expect(await installed()).toEqual(['MutatingWebhookConfiguration nodetailor-gardener', ...POLICY]);
  });

  it('uninstalls it', async () => {
    await succeeds(cli('uninstall'));
    expect(await installed()).toEqual([]);
  });
});
