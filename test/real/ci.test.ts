// The hook, the Action and SARIF, judged by pre-commit, actionlint and the schema.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { CONFIG_HEADER } from '../support/documents.ts';
import { nodetailor, output, run, scratch, writeFiles } from '../support/run.ts';
import { describeInFull, LAB_DIR } from './support/judges.ts';

const TOOLS = join(LAB_DIR, 'ci-tools');
const SARIF_SCHEMA = process.env.NODETAILOR_SARIF_SCHEMA ?? '';
const BUILD_TIMEOUT = 600_000;
const DROP_IN = 'node/kubelet.service.d/20-site.conf';
const dropIn = (flag: string): string => `[Service]\nEnvironment="KUBELET_EXTRA_ARGS=${flag}"\n`;
const REPOSITORY = {
  'app/service.yaml': 'apiVersion: v1\nkind: Service\nmetadata: {name: web}\n',
  'app/.env': 'NODE_OPTIONS=--max-old-space-size=4096\n',
  'chart/Chart.yaml': 'apiVersion: v2\nname: nodes\nversion: 1.0.0\n',
  'chart/templates/kubelet.yaml': `${CONFIG_HEADER}{{- toYaml .Values.kubelet }}\n`,
  'node/kubelet.conf.d/10-pods.conf': `${CONFIG_HEADER}maxPods: 50\n`,
  [DROP_IN]: dropIn('--v=2'),
};

async function tool(name: string): Promise<string> {
  const packages = ['pre-commit', 'actionlint', 'shellcheck'];
  if (!existsSync(TOOLS)) {
    await output('micromamba', ['create', '-q', '-y', '-p', TOOLS, '-c', 'conda-forge', ...packages]);
  }
  return join(TOOLS, 'bin', name);
}

async function commitAll(cwd: string): Promise<string> {
  const commit = '-c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false commit -qm Copy';
  for (const args of ['init -q', 'add .', commit]) await output('git', args.split(' '), { cwd });
  return (await output('git', ['rev-parse', 'HEAD'], { cwd })).trim();
}

/** With no node_modules and no dist, as a user gets it. */
async function copyOfTree(): Promise<string> {
  const folder = scratch();
  const listed = await output('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.split('\0').filter((path) => existsSync(path))) cpSync(file, join(folder, file));
  return folder;
}

/** Runs steps of action.yml as a runner would. The runner itself is imitated. */
async function runStep(action: string, name: string, cwd: string, given: Record<string, string> = {}) {
  const { inputs, runs } = parse(readFileSync('action.yml', 'utf8'));
  const step = runs.steps.find((each: any) => each.name === name);
  expect(step.run).not.toContain('${{');
  const env: Record<string, string> = { GITHUB_ACTION_PATH: action, GITHUB_WORKSPACE: cwd };
  for (const [variable, expression] of Object.entries<string>(step.env ?? {})) {
    const input = /inputs\.([\w-]+)/.exec(expression)![1]!;
    env[variable] = given[input] ?? inputs[input].default;
  }
  return run('bash', ['--noprofile', '--norc', '-eo', 'pipefail', '-c', step.run], { cwd, env });
}

describeInFull('in CI', 'tools', () => {
  it(
    'pre-commit installs the hook, which passes a sound repository and stops a fault',
    { timeout: BUILD_TIMEOUT },
    async () => {
      const repo = await copyOfTree();
      const repos = [{ repo, rev: await commitAll(repo), hooks: [{ id: 'nodetailor', language_version: 'system' }] }];
      const cwd = scratch({ ...REPOSITORY, '.pre-commit-config.yaml': JSON.stringify({ repos }) });
      await commitAll(cwd);
      const [preCommit, options] = [await tool('pre-commit'), { cwd, env: { PRE_COMMIT_HOME: scratch() } }];
      expect(await output(preCommit, ['run', '--all-files'], options)).toContain('Passed');

      writeFiles(cwd, { [DROP_IN]: dropIn('--nope') });
      await output('git', ['add', '.'], { cwd });
      const { status, stdout } = await run(preCommit, ['run'], options);
      expect(status).toBe(1);
      expect(stdout).toContain(`${DROP_IN}:2:33: error`);
    },
  );

  it('actionlint accepts the workflows, and knows the inputs of the Action', { timeout: BUILD_TIMEOUT }, async () => {
    const [actionlint, cwd] = [await tool('actionlint'), await copyOfTree()];
    await output('git', ['init', '-q'], { cwd });
    const shown = /```yaml\n(name: [^]*?)```/.exec(readFileSync('docs/ci.md', 'utf8'))![1]!;
    const workflow = shown.replace(/uses: OWNER\/nodetailor@\S+/, 'uses: ./');
    const options = { cwd, env: { PATH: `${join(TOOLS, 'bin')}${delimiter}${process.env.PATH}` } };
    writeFiles(cwd, { '.github/workflows/docs.yml': workflow });
    await output(actionlint, [], options);
    writeFiles(cwd, { '.github/workflows/docs.yml': workflow.replace('sarif-file:', 'nope:') });
    expect((await run(actionlint, [], options)).stdout).toContain('input "nope" is not defined');
  });

  it("the Action's steps build, annotate, and take inputs as text", { timeout: BUILD_TIMEOUT }, async () => {
    const [action, cwd] = [await copyOfTree(), scratch(REPOSITORY)];
    expect(await runStep(action, 'Build nodetailor', cwd)).toMatchObject({ status: 0 });
    expect(await runStep(action, 'Check', cwd)).toMatchObject({ status: 0 });

    const odd = '-a $(touch ran); b.yaml';
    writeFiles(cwd, { [odd]: `${CONFIG_HEADER}maxPods: x\n` });
    const inputs = {
      paths: `node\n${odd}\n`,
      'kubelet-version': '1.33',
      strict: 'true',
      'sarif-file': 'out/a b.sarif',
    };
    const { status, stdout } = await runStep(action, 'Check', cwd, inputs);
    expect(status).toBe(1);
    expect(stdout).toContain(`::error file=${odd},line=3,`);
    expect(stdout).toContain('1.33');
    expect(existsSync(join(cwd, 'ran'))).toBe(false);
    expect(JSON.parse(readFileSync(join(cwd, 'out/a b.sarif'), 'utf8')).runs[0].results).toHaveLength(1);
  });

  it.skipIf(!existsSync(SARIF_SCHEMA))('SARIF is valid against the 2.1.0 schema', async () => {
    const cwd = scratch({ ...REPOSITORY, 'ä #1.yaml': `${CONFIG_HEADER}maxPods: x\nnope: 1\n` });
    const validate = (input: string) => run('/usr/bin/python3', ['-m', 'jsonschema', SARIF_SCHEMA], { input });
    for (const args of [['.'], ['node'], ['app'], ['--flags=--nope']]) {
      const { stdout } = await nodetailor(['check', ...args, '-o', 'sarif'], { cwd });
      expect(await validate(stdout)).toMatchObject({ status: 0 });
      expect(await validate(stdout.replace('"driver"', '"nope"'))).toMatchObject({ status: 1 });
    }
  });
});
