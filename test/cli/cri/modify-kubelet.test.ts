import fc from 'fast-check';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { evaluate } from '../../../src/core/check/check-profile.ts';
import { hostContent } from '../../../src/core/ensure/host-content.ts';
import { readFlagFile } from '../../../src/core/formats/flag-file.ts';
import { layerConfig } from '../../../src/core/kubelet/layers.ts';
import { splitFlags } from '../../../src/core/kubelet/command-line.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { askForTurn, withFailure, withoutTurn, type Turn } from '../../../src/core/change/turns.ts';
import { profileFromFlags } from '../../../src/core/platforms/from-flags.ts';
import { discover } from '../../../src/host/discover.ts';
import { FakeHost } from '../../support/fake-host/index.ts';
import { nodetailor, scratch, writeFiles } from '../../support/run.ts';
import { CONFORMANCE, describeWithUpstream } from '../../support/upstream.ts';
import { sweepRows } from '../../support/sweep.ts';

const FLAGS = '--custom_kubelet_config';
const modify = (...args: string[]) => nodetailor(['cri', 'modify-kubelet', ...args]);
const objectsOf = (text: string) => parseAllDocuments(text).map((document) => document.toJS());
const podOf = (text: string) => objectsOf(text).at(-1).spec.template;

describe('cri modify-kubelet', () => {
  it('prints the same manifests for both spellings, each small enough for kubectl apply', async () => {
    const [apart, joined] = await Promise.all([modify(FLAGS, '--max-pods=60'), modify(`${FLAGS}=--max-pods=60`)]);
    expect(apart).toEqual({ status: 0, stdout: joined.stdout, stderr: '' });
    for (const object of objectsOf(apart.stdout)) expect(JSON.stringify(object).length).toBeLessThan(256 * 1024);
    expect(podOf(apart.stdout).spec.nodeSelector).toEqual({
      'cri-resource-consume': 'true',
      'kubernetes.io/os': 'linux',
    });
    expect(apart.stdout).not.toContain('nodes/proxy');
  });

  it('takes a selector and an image, and carries the flags only as data', async () => {
    const flags = `--volume-plugin-dir='/a "b" $(c) \`d\` %e'\n--v=2`;
    const { metadata, spec } = podOf(
      (await modify(FLAGS, flags, '--node-selector', 'pool=a', '--image', 'mirror/node:22')).stdout,
    );
    expect(JSON.parse(metadata.annotations['nodetailor.dev/request']).flags).toBe(flags);
    expect(JSON.stringify(spec)).not.toContain('volume-plugin-dir');
    expect(spec.nodeSelector.pool).toEqual('a');
    expect(spec.initContainers[0].image).toEqual('mirror/node:22');
    expect(spec.containers[0].image).toEqual('mirror/node:22');
  });

  it.each([
    '--manifest-url=https://user:hush@example.com/pods',
    '--manifest-url=https://example.com/pods --manifest-url-header Authorization:hush',
    '--manifest_url=https://example.com/pods?token=hush',
    '--manifest"-"url=https://example.com/hush',
  ])('keeps %s in a Secret, under a key that other flags do not get', async (flags) => {
    const [objects, others] = await Promise.all(
      [flags, `${flags} --v=2`].map(async (each) => objectsOf((await modify(FLAGS, each)).stdout)),
    );
    const dataIn = (all: any[]) => all.find(({ kind }) => kind === 'Secret').data;
    const { env } = objects!.at(-1).spec.template.spec.initContainers[0];
    const { key } = env.find(({ name }: any) => name === 'PRIVATE_FLAGS').valueFrom.secretKeyRef;
    expect(dataIn(objects!)).toEqual({ [key]: btoa(flags) });
    expect(dataIn(others!)).not.toHaveProperty(key);
    expect(JSON.stringify(objects!.at(-1))).not.toContain('hush');
  });

  it.each(
    sweepRows<[string[], number, string]>([
      [[], 2, 'give the kubelet'],
      [[FLAGS, ''], 2, 'give the kubelet'],
      [[FLAGS, 'None'], 2, 'give the kubelet'],
      [[FLAGS, '--v=2', '--node-selector', ''], 2, 'at least one label'],
      [[FLAGS, '--v=2', '--image', ' '], 2, 'image'],
      [[FLAGS, '--v=2', '--stable-for', '5m'], 2, 'longer than'],
      [[FLAGS, '--v=2', '--max-unavailable', '0'], 2, 'whole number'],
      [[FLAGS, '--max-pod=60'], 1, '--max-pods'],
      [[FLAGS, '--node-labels=a=b,c=d'], 1, 'kubectl label nodes NODE a=b c=d'],
      [[FLAGS, '--register-with-taints=a=b:NoSchedule'], 1, 'kubectl taint nodes NODE a=b:NoSchedule'],
      [[FLAGS, '--max-pods'], 1, 'value'],
      [[FLAGS, '--max-pods=60; reboot'], 1, '60;'],
      [[FLAGS, '--config=/etc/mine'], 1, 'cannot set --config'],
      [[FLAGS, '--root-dir="/a\nadd --b"'], 1, 'line break'],
      [[FLAGS, '--eviction-soft=memory.available<1Gi'], 1, 'grace period'],
      [[FLAGS, '--pod-infra-container-image=a', '--kubelet-version', '1.35'], 1, '1.35'],
    ]),
  )('prints nothing for %j', async (args, status, complaint) => {
    expect(await modify(...args)).toEqual({ status, stdout: '', stderr: expect.stringContaining(complaint) });
  });

  it.each([['--root-dir=/mnt', 'will refuse this']])('warns of %s', async (flags, advice) => {
    expect(await modify(FLAGS, flags)).toMatchObject({ status: 0, stderr: expect.stringContaining(advice) });
  });

  it('runs no code that differs from its hash', async () => {
    const [program, ...args] = podOf((await modify('--revert')).stdout).spec.initContainers[0].command;
    expect(program).toBe('node');
    const source = args[1]
      .replaceAll('$$', '$')
      .replace('"/code"', JSON.stringify(scratch({ 'part-0': 'other code' })));
    const run = () => execFileSync(process.execPath, ['-e', source], { env: { CODE_SHA256: '0' }, encoding: 'utf8' });
    expect(run).toThrow(
      expect.objectContaining({ status: 1, stdout: expect.stringContaining('do not match their hash') }),
    );
  });
});

describe('turns', () => {
  it('never let more nodes change than asked, and none begin after a failure', () => {
    const event = fc.tuple(
      fc.constantFrom('a', 'b', 'c', 'd'),
      fc.constantFrom('ask', 'ask', 'finish', 'finish', 'fail'),
    );
    const property = fc.property(
      fc.array(event, { maxLength: 40 }),
      fc.integer({ min: 1, max: 3 }),
      (events, atOnce) => {
        let turns: Turn[] = [{ node: 'gone', change: 'earlier', until: 0, attempts: 1, failure: 'earlier' }];
        let hasFailed = false;
        const changing = new Set<string>();
        for (const [node, action] of events) {
          if (action === 'ask' && !changing.has(node)) {
            const answer = askForTurn(turns, { node, change: 'now', until: 0 }, atOnce, 5);
            expect(answer.kind === 'go').toBe(!hasFailed && changing.size < atOnce);
            if (answer.kind === 'go') [turns] = [answer.turns, changing.add(node)];
          } else if (action !== 'ask' && changing.delete(node)) {
            turns = action === 'fail' ? withFailure(turns, node, 'now', 'it broke') : withoutTurn(turns, node);
            hasFailed ||= action === 'fail';
          }
        }
      },
    );
    fc.assert(property, { seed: 4 });
  });

  const WISH = { node: 'a', change: 'now', until: 0 };

  it("wait for a node in an earlier change, but only until that one's deadline", () => {
    const turns = [{ node: 'b', change: 'earlier', until: 10, attempts: 1 }];
    expect([5, 15].map((now) => askForTurn(turns, WISH, 1, now).kind)).toEqual(['wait', 'go']);
  });

  it('give up on a node that keeps being interrupted', () => {
    const answer = askForTurn([{ ...WISH, attempts: 3 }], WISH, 1, 5);
    expect(answer).toMatchObject({ turns: [{ failure: 'it was interrupted 3 times' }] });
  });
});

describeWithUpstream("Telescope's flag edits, through the real wrapper", () => {
  it('give each flag its value, merge maps by key, and keep the rest', () => {
    const release = releaseOf(34);
    const cases = JSON.parse(readFileSync(`${CONFORMANCE}/pressure/flag-edit-cases.json`, 'utf8'));
    expect(cases.length).toBeGreaterThan(6);
    for (const { name, before, flags } of cases) {
      const words = readFlagFile({ file: name, text: before }, []);
      const fake = FakeHost.create(
        {},
        words.map(({ text }) => text),
      );
      const { machine, kubelet } = discover(fake.host);
      const { config } = evaluate([profileFromFlags(name, flags, release, [])], machine, kubelet.base);
      const { files } = hostContent(config, release);
      writeFiles(fake.root, {
        ...Object.fromEntries(files.map(({ path, content }) => [path, content])),
        'etc/systemd/system/kubelet.service.d/zz-nodetailor.conf': '',
      });
      fake.startKubelet();

      // The kubelet's own rule for a repeated flag is the one wanted: the last value, and maps by key.
      const asked = readFlagFile({ file: name, text: `KUBELET_ARGS=${flags}` }, []);
      const expected = layerConfig({ flags: splitFlags([...words, ...asked], release) }, release);
      const actual = layerConfig(discover(fake.host).kubelet.running, release);
      expect(actual.config, name).toEqual(expected.config);
      expect(actual.flags.get('root-dir')?.value, name).toEqual(expected.flags.get('root-dir')?.value);
    }
  });
});
