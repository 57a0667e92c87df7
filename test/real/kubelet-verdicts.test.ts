import { expect, it } from 'vitest';
import { checkInputs } from '../../src/core/check/check.ts';
import { readFlagText } from '../../src/core/formats/flag-file.ts';
import { readYaml } from '../../src/core/formats/yaml-read.ts';
import { splitFlags } from '../../src/core/kubelet/command-line.ts';
import { layerConfig } from '../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../src/core/kubelet/release.ts';
import { sameSetting } from '../../src/core/kubelet/same-setting.ts';
import { CONFIG_HEADER, quoted, SANDBOX } from '../support/documents.ts';
import { inParallel } from '../support/run.ts';
import { FIELD_POOLS, generate } from './support/generate.ts';
import { askKubelet, describeReal, FULL, KUBELETS, OPEN_API, type KubeletCase } from './support/judges.ts';

const FIRST_SEED = Number(process.env.SEED ?? 0);
const COUNT = Number(process.env.CASES ?? (FULL ? 1000 : 60));

/** The flags that the sandbox puts in front of a case's own. */
function sandboxFlags({ config = '', flags }: KubeletCase): string {
  return quoted(['--v=2', ...(/format\W+json/.test(config) ? ['--logging-format=text'] : []), ...flags]);
}

function refusals(kubeletCase: KubeletCase) {
  const { config = '', dropIns, version } = kubeletCase;
  const files = Object.entries(dropIns ?? {}).map(([file, content]) => ({ file, content }));
  const { diagnostics } = checkInputs(
    [{ file: 'config.yaml', content: config }, ...(dropIns ? [{ folder: 'conf.d', files }] : [])],
    {
      asNode: true,
      kubeletVersion: version,
      flags: sandboxFlags(kubeletCase),
      machine: { file: 'machine', content: JSON.stringify(SANDBOX) },
    },
  );
  return diagnostics.filter(({ effect }) => effect === 'refuses').map(({ message }) => message);
}

/** The fields in which our effective configuration differs from the kubelet's /configz. */
function differences(kubeletCase: KubeletCase, configz: Record<string, any>) {
  const release = releaseOf(Number(kubeletCase.version.split('.')[1]));
  const read = (text: string) => readYaml({ file: 'case', text })[0]!.content!;
  const { config } = layerConfig(
    {
      file: kubeletCase.config === undefined ? undefined : read(kubeletCase.config),
      dropIns: kubeletCase.dropIns && Object.values(kubeletCase.dropIns).map(read),
      flags: splitFlags(readFlagText('flags', sandboxFlags(kubeletCase), []), release),
    },
    release,
  );
  // The kubelet fills these in, or rewrites them, after it has layered its configuration.
  const later = [
    'tlsCertFile',
    'tlsPrivateKeyFile',
    'seccompDefault',
    ...(config.reservedSystemCPUs ? ['kubeReserved', 'systemReserved'] : []),
  ];
  return Object.keys({ ...config, ...configz })
    .filter((field) => !later.includes(field) && !sameSetting([field], config[field], configz[field], release))
    .map((field) => ({ field, ours: config[field], theirs: configz[field] }));
}

describeReal('check against real kubelets', 'tools', () => {
  const cases = Array.from({ length: COUNT }, (_, index) => generate(FIRST_SEED + index));

  it(`predicts the verdict on ${COUNT} generated configurations`, { timeout: 3_000_000 }, async () => {
    const results = await inParallel(cases, async (item) => ({
      item,
      verdict: await askKubelet(item),
      ours: refusals(item),
    }));
    // A case that the sandbox could not judge counts against us.
    const misses = results.filter(({ verdict, ours }) => verdict.accepted !== (ours.length === 0));
    const accepted = results.filter(({ verdict }) => verdict.accepted).length / COUNT;
    for (const { item, verdict, ours } of misses) {
      console.log(
        JSON.stringify({ ...item, fields: undefined, kubelet: verdict.accepted || verdict.message.slice(-300), ours }),
      );
    }
    console.log(
      `Agreed on ${COUNT - misses.length} of ${COUNT}; the kubelets accepted ${(accepted * 100).toFixed(1)}%.`,
    );

    expect(misses.length).toBeLessThanOrEqual(Math.floor(COUNT / 100));
    if (COUNT < 1000) return;
    expect(accepted).toBeGreaterThanOrEqual(0.4);
    expect(accepted).toBeLessThanOrEqual(0.6);
    expect([...new Set(cases.flatMap(({ fields }) => fields))]).toEqual(
      expect.arrayContaining([...FIELD_POOLS.keys()]),
    );
  });

  it('layers to what /configz shows', async () => {
    const closesApi =
      /^(port|address|enableServer|enableDebuggingHandlers|authorization.mode|authentication.anonymous.enabled|serverTLSBootstrap|tls\w+)$/;
    const layered = cases.filter(
      (item) => (item.dropIns || item.flags.length > 0) && !item.fields.some((field) => closesApi.test(field)),
    );
    const dropIn = {
      'a.conf': `${CONFIG_HEADER}maxPods: 0\nevictionHard: {memory.available: 1Gi}\nresolvConf: /dev/null\n`,
    };
    const flagsOnly = KUBELETS.map((version) => ({ version, dropIns: dropIn, flags: ['--kube-reserved=cpu=1'] }));
    const observed = [...flagsOnly, ...layered.filter((item) => refusals(item).length === 0).slice(0, FULL ? 120 : 6)];

    const results = await inParallel(observed, async (item) => {
      const opened = { ...item, flags: [...OPEN_API, ...item.flags] };
      const { configz, message } = await askKubelet(opened, true);
      return { item, wrong: configz ? differences(opened, configz) : [message] };
    });
    expect(results.filter(({ wrong }) => wrong.length > 0)).toEqual([]);
  });
});
