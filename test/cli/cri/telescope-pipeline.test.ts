import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { CLI, nodetailor, run, scratch } from '../../support/run.ts';
import { callsIn, contentOf, fakeProgram, fakeTestCluster, flags } from '../../support/telescope.ts';

const CL2 = '/root/perf-tests/clusterloader2';
const USUAL = {
  cl2_image: 'cl2:v1',
  cl2_config_dir: 'config',
  cl2_report_dir: 'results',
  kubeconfig: 'kubeconfig',
  provider: 'aks',
};

/** The PATH holds nothing else, so that a real docker is out of reach. */
function placeWith(files: Record<string, string>) {
  const cwd = realpathSync(scratch({ kubeconfig: '', 'config/config.yaml': '', ...files }));
  return { cwd, env: { PATH: cwd, HOME: cwd } };
}

async function execute(given: Parameters<typeof flags>[0], files: Record<string, string> = { docker: fakeProgram() }) {
  const place = placeWith(files);
  const ran = await nodetailor(['cri', 'execute', ...flags({ ...USUAL, ...given })], place);
  return { ...ran, cwd: place.cwd, calls: callsIn(place.cwd) };
}

describe('cri execute with a fake docker', () => {
  it("passes Telescope's mounts and arguments, and shows the output", async () => {
    const docker = fakeProgram('echo out; echo err >&2');
    const { cwd, calls, ...ran } = await execute({ scrape_kubelets: 'True' }, { docker });
    expect(ran).toEqual({ status: 0, stdout: 'out\n', stderr: 'err\n' });
    expect(existsSync(`${cwd}/results`)).toBe(true);
    expect(calls).toEqual([
      [
        ...'docker run --rm'.split(' '),
        '--mount',
        `type=bind,source=${cwd}/kubeconfig,target=/root/.kube/config`,
        '--mount',
        `type=bind,source=${cwd}/config,target=${CL2}/config`,
        '--mount',
        `type=bind,source=${cwd}/results,target=${CL2}/results`,
        'cl2:v1',
        '--provider=aks',
        '--v=2',
        '--enable-exec-service=false',
        '--enable-prometheus-server=true',
        '--prometheus-scrape-kubelets=true',
        '--kubeconfig=/root/.kube/config',
        `--testconfig=${CL2}/config/config.yaml`,
        `--report-dir=${CL2}/results`,
        '--tear-down-prometheus-server=false',
        '--prometheus-scrape-kube-state-metrics=false',
        '--prometheus-scrape-metrics-server=false',
        `--testoverrides=${CL2}/config/overrides.yaml`,
      ],
    ]);
  });

  it("adds containerd and the provider's login, and keeps an odd path whole", async () => {
    const files = { docker: fakeProgram(), '.azure/fake': '' };
    const { cwd, calls } = await execute({ scrape_containerd: 1, cl2_report_dir: 'a, "b": $c' }, files);
    expect(calls[0]).toContain('--prometheus-scrape-containerd=true');
    expect(calls[0]).toContain(`type=bind,source=${cwd}/.azure,target=/root/.azure`);
    expect(calls[0]).toContain(`type=bind,"source=${cwd}/a, ""b"": $c",target=${CL2}/results`);
  });

  it('fails with the status, or with one line if there is no docker', async () => {
    const failed = await execute({}, { docker: fakeProgram('exit 3') });
    expect(failed).toMatchObject({ status: 1, stderr: expect.stringContaining('status 3') });
    const missing = await execute({}, {});
    expect(missing).toMatchObject({ status: 1, stderr: expect.stringMatching(/^nodetailor: docker is not on.*\n$/) });
  });

  it('passes a cancellation on', async () => {
    const place = placeWith({ docker: fakeProgram('echo started; exec /bin/sleep 30') });
    const child = spawn(process.execPath, [CLI, 'cri', 'execute', ...flags(USUAL)], place);
    await once(child.stdout, 'data');
    child.kill('SIGTERM');
    expect(String(await once(child.stderr, 'data'))).toContain('docker was ended by SIGTERM');
  });

  it.each([
    ['kubeconfig', undefined],
    ['kubeconfig', 'absent'],
    ['provider', ''],
    ['context', 'other'],
    ['cl2_image', '--quiet'],
    ['cl2_config_dir', 'absent'],
    ['cl2_report_dir', undefined],
  ])('refuses --%s %j', async (name, value) => {
    const ran = await execute({ [name]: value });
    expect(ran).toMatchObject({ status: 2, calls: [], stderr: expect.stringContaining(`--${name}`) });
  });

  it('turns to the override file when the image is empty', async () => {
    const { kubeconfig } = await fakeTestCluster();
    const { calls, stderr } = await execute({ cl2_image: '', scrape_containerd: true, kubeconfig });
    expect(calls).toEqual([]);
    expect(stderr).toMatch(/not measured[^]*config\/overrides.yaml/);
  });
});

describe('the example pipeline, with a fake kubectl and docker', () => {
  const SCRIPT = resolve('examples/telescope/run.sh');
  const WRITE_REPORT = `cd "$WORK_DIR/results"; echo '<testsuite failures="1"/>' >junit.xml
echo '{"99": [{}]}' >ResourceUsageSummary_load_now.json`;

  async function pipeline(docker: string, kubectl = '') {
    const cwd = scratch({
      docker: fakeProgram(docker),
      kubectl: fakeProgram(`if [ "$1" = apply ]; then cat >applied; exit; fi; ${kubectl}`),
      'my work/results/junit.xml': '<testsuite failures="0"/>',
    });
    const env = {
      PATH: `${cwd}:${process.env.PATH}`,
      HOME: cwd,
      KUBECONFIG: (await fakeTestCluster()).kubeconfig,
      NODETAILOR: `${process.execPath} ${CLI}`,
      CL2_IMAGE: 'cl2:v1',
      WORK_DIR: 'my work',
      MAX_PODS: '',
    };
    const { status } = await run(SCRIPT, [], { cwd, env });
    const steps = callsIn(cwd).map((call) => call[1]);
    const kept = readdirSync(`${cwd}/my work`)
      .filter((name) => name.startsWith('earlier-'))
      .map((name) => contentOf(`${cwd}/my work/${name}/results/junit.xml`));
    return {
      status,
      steps,
      kept,
      applied: contentOf(`${cwd}/applied`),
      result: contentOf(`${cwd}/my work/result.jsonl`),
    };
  }

  it.each([0, 1])('collects and exits with %i when the test does', async (status) => {
    const ran = await pipeline(`${WRITE_REPORT}; exit ${status}`);
    expect(ran).toMatchObject({ status, steps: ['apply', 'rollout', 'run'] });
    expect(ran.applied).toContain('memory.available<200Mi');
    expect(JSON.parse(ran.result!)).toMatchObject({ max_pods: 60, status: 'failure' });
  });

  it("keeps an earlier run's report, and does not collect it", async () => {
    expect(await pipeline('exit 1')).toMatchObject({
      status: 1,
      result: undefined,
      kept: ['<testsuite failures="0"/>'],
    });
  });

  it('starts no load after a failed rollout', async () => {
    expect(await pipeline('', 'exit 1')).toMatchObject({ status: 1, steps: ['apply', 'rollout'] });
  });

  it('gets each of its variables from the Azure Pipelines template', () => {
    const { parameters, steps } = parse(readFileSync('examples/telescope/azure-pipelines-step.yaml', 'utf8'));
    const variables = Array.from(readFileSync(SCRIPT, 'utf8').matchAll(/^: "\$\{(\w+):=/gm), (match) => match[1]);
    expect(new Set(Object.keys(steps[0].env))).toEqual(new Set(['SCRIPT', ...variables]));
    for (const { name } of parameters) expect(steps[0].env[name.toUpperCase()]).toBe(`\${{ parameters.${name} }}`);
  });
});
