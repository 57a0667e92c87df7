// Lua 5.1, the language of Argo CD's interpreter, runs the health check on statuses that the rollout code wrote.
import { beforeAll, expect, it } from 'vitest';
import { SITUATIONS, type Situation } from '../support/rollout-situations.ts';
import { output } from '../support/run.ts';
import { condaProgram } from './support/programs.ts';
import { describeInFull } from './support/judges.ts';

function toLua(value: any): string {
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  if (value === null || value === undefined) return 'nil';
  if (Array.isArray(value)) return `{${value.map(toLua).join()}}`;
  if (typeof value !== 'object') return String(value);
  const members = Object.entries(value).map(([key, member]) => `[${toLua(key)}]=${toLua(member)}`);
  return `{${members.join()}}`;
}

describeInFull("Argo CD's health check", 'tools', () => {
  let lua = '';
  beforeAll(async () => {
    lua = await condaProgram('lua', 'lua=5.1', 'lua');
  }, 600_000);

  /** With fewer libraries than Argo CD gives it, and so no methods on strings either. */
  async function healthOf(profile: object): Promise<string[]> {
    const input = `
      local check = assert(loadfile("gitops/argocd-health.lua"))
      setfenv(check, { obj = ${toLua(profile)}, ipairs = ipairs })
      debug.setmetatable("", nil)
      local health = check()
      io.write(health.status, "\\n", health.message)`;
    return (await output(lua, ['-'], { input })).split('\n');
  }

  it.each<[Situation, string, string]>([
    ['complete', 'Healthy', '3 of 3 nodes updated'],
    ['changed, and not yet seen', 'Progressing', 'Waiting for the nodetailor controller'],
    ['rolling out', 'Progressing', 'of 3 nodes updated'],
    ['paused', 'Suspended', 'Paused'],
    ['outside its window', 'Suspended', 'OutsideWindow'],
    ['refused by one node, while the others go on', 'Degraded', 'n03'],
    ['halted', 'Degraded', 'it broke'],
    ['invalid', 'Degraded', 'Did you mean maxPods?'],
    ['being deleted', 'Progressing', 'Restoring'],
  ])('calls a profile that is %s %s', async (situation, status, message) => {
    const profile = SITUATIONS[situation]().profiles.get('p');
    expect(await healthOf(profile)).toEqual([status, expect.stringContaining(message)]);
  });

  it.each([undefined, { observedGeneration: -1 }, { observedGeneration: 1 }])(
    'waits with the status %j',
    async (status) => {
      expect((await healthOf({ metadata: { generation: 1 }, status }))[0]).toBe('Progressing');
    },
  );
});
