// EC2 user data: MIME, its packing, and templates of it.
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { splitMultipart } from '../../../src/core/formats/mime.ts';
import { findings, kubeletNodeConfig, mime, nodeConfig, report, type Case } from '../../support/aws-cases.ts';

const GOOD = kubeletNodeConfig({ maxPods: 58 });
const BAD = kubeletNodeConfig({ maxPod: 58 });
const FAULT = 'error unknown-field | maxPod: 58';
const SCRIPT: [string, string] = ['text/x-shellscript', '#!/bin/bash\necho hello'];
const base64 = (content: string | Buffer): string => Buffer.from(content).toString('base64');
const codesOf = (content: string | Buffer): string[] => report(content).diagnostics.map(({ code }) => code);

it.each<Case>([
  ['a fault in a later part', mime(SCRIPT, GOOD, BAD), [FAULT]],
  ['CRLF', mime(SCRIPT, BAD).replaceAll('\n', '\r\n'), [FAULT]],
  [
    'parts that are valid only together',
    mime(
      kubeletNodeConfig({ evictionSoft: { 'memory.available': '1Gi' } }),
      kubeletNodeConfig({ evictionSoftGracePeriod: { 'memory.available': '1m' } }),
    ),
    [],
  ],
  ['a script beside a NodeConfig with no settings', mime(nodeConfig({ cluster: { name: 'a' } }), SCRIPT), []],
  ['an ordinary boundary at the end', mime(GOOD).replace('--B--', '--B'), []],
  ['no closing boundary', mime(GOOD).replace('--B--', ''), ['error syntax | maxPods: 58']],
  ['another boundary', mime(GOOD).replace('"B"', '"C"'), ['error syntax | MIME-Version: 1.0']],
  [
    'no blank line after the headers',
    mime(GOOD).replace('aws\n\n', 'aws\n'),
    ['error syntax | apiVersion: node.eks.aws/v1alpha1'],
  ],
  ['a NodeConfig of the wrong type', mime(['text/x-shellscript', GOOD]), ['error extra-document | --B']],
  ['a script that writes a NodeConfig', mime(GOOD, ['text/x-shellscript', `#!/bin/sh\ncat >a <<E\n${BAD}E`]), []],
  [
    'two documents in a part',
    mime(`${GOOD}---\n${GOOD}`),
    ['error extra-document | apiVersion: node.eks.aws/v1alpha1'],
  ],
  [
    'TOML inside YAML inside MIME',
    mime(SCRIPT, nodeConfig({ containerd: { config: '[grpc]\nuid = = 1\n' } })),
    ['error syntax | uid = = 1'],
  ],
  [
    'a file of cloud-init',
    mime(['text/cloud-config', 'write_files:\n- path: /etc/sysctl.d/a.conf\n  content: |\n    vm.swappiness = lots\n']),
    [expect.stringContaining('| vm.swappiness = lots') as string],
  ],
  [
    'a template of Terraform',
    mime(
      `${BAD}%{ if dns != "" ~}\n      clusterDNS: [a]\n%{ endif ~}\n      podPidsLimit: \${a ? b : c}\n\${more}`,
    ).replace('[a]', '[10.0.0.10]'),
    [FAULT],
  ],
])('%s', (_name, text, expected) => {
  expect(findings(text)).toEqual(expected);
});

it.each<[string, string | Buffer]>([
  ['base64', base64(mime(BAD))],
  ['base64 in lines', base64(mime(BAD)).replace(/.{76}/g, '$&\n')],
  ['a bare NodeConfig in base64', base64(BAD)],
  ['gzip', gzipSync(mime(BAD))],
  ['gzip in base64', base64(gzipSync(mime(BAD)))],
  ['a packed part', mime(base64(gzipSync(BAD)))],
])('reads %s', (_name, content) => {
  expect(codesOf(content)).toEqual(['unknown-field']);
});

it('refuses gzip that is damaged or unpacks past the limit', () => {
  const large = gzipSync(Buffer.alloc(5 * 1024 * 1024, ' '));
  expect(codesOf(large)).toEqual(['input-limit']);
  expect(codesOf(mime(base64(large)))).toEqual(['input-limit']);
  expect(codesOf(gzipSync(mime(GOOD)).subarray(0, 40))).toEqual(['syntax']);
});

it('refuses more parts than the limit', () => {
  expect(codesOf(mime(...Array<string>(501).fill(GOOD)))).toContain('input-limit');
});

it('counts user data with only a script as skipped', () => {
  expect(report(mime(SCRIPT))).toMatchObject({ checked: [], skipped: [{ line: 4 }] });
});

it('finds the body of every part', () => {
  const line = fc.constantFrom('', 'a: b', '--Bx', ' --B', '---', 'Content-Type: a/b', 'é');
  const bodies = fc.array(
    fc.array(line).map((lines) => lines.join('\n')),
    { minLength: 1 },
  );
  const property = fc.property(bodies, (written) => {
    const text = mime(...written);
    const { parts, faults } = splitMultipart(text);
    expect(faults).toEqual([]);
    expect(parts.map(({ bodyStart, bodyEnd }) => text.slice(bodyStart, bodyEnd - 1))).toEqual(written);
  });
  fc.assert(property, { seed: 1 });
});
