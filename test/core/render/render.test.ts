import { parse as parseToml } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { ensureAll, ENSURERS } from '../../../src/core/ensure/ensure.ts';
import { hostContent } from '../../../src/core/ensure/host-content.ts';
import { locatedAt } from '../../../src/core/formats/located.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { check, render } from '../../../src/index.ts';
import { HOSTILE, profile, rendered } from '../../support/documents.ts';
import { EVERYTHING } from '../../support/everything.ts';
import { filesWrittenBy } from '../../support/user-data.ts';

describe('every target', () => {
  it.each([EVERYTHING, { ...EVERYTHING, bootstrap: {} }])('carries the same files', (spec) => {
    const tree = Object.entries(rendered(profile(spec))).filter(([, content]) => !content.startsWith('-> '));
    const expected = Object.fromEntries(tree.map(([path, content]) => [`/${path}`, content]));

    // To fit into user data, our own scripts may be shortened.
    const unlessOwnScript = (files: Record<string, string>) =>
      Object.entries(files).map(([path, text]) => [path, /^#!.*\n# Written by nodetailor/.test(text) || text]);
    const cloudInit = filesWrittenBy(rendered(profile(spec), { to: 'cloud-init' })['test.cloud-config.yaml']!);
    expect(Object.fromEntries(unlessOwnScript(cloudInit))).toEqual(Object.fromEntries(unlessOwnScript(expected)));

    const { storage, systemd } = JSON.parse(rendered(profile(spec), { to: 'ignition' })['test.ign']!);
    const entries = [
      ...storage.files.map((file: any) => [
        file.path,
        Buffer.from(file.contents.source.split(',')[1], 'base64').toString(),
      ]),
      ...systemd.units.flatMap((unit: any) => [
        ...(unit.contents ? [[`/etc/systemd/system/${unit.name}`, unit.contents]] : []),
        ...(unit.dropins ?? []).map((dropIn: any) => [
          `/etc/systemd/system/${unit.name}.d/${dropIn.name}`,
          dropIn.contents,
        ]),
      ]),
    ];
    expect(Object.fromEntries(entries)).toEqual(expected);
  });

  it('does not depend on the order of keys', () => {
    const reversed = (value: any): any =>
      typeof value !== 'object' || Array.isArray(value)
        ? value
        : Object.fromEntries(
            Object.entries(value)
              .reverse()
              .map(([k, v]) => [k, reversed(v)]),
          );
    for (const spec of [EVERYTHING, { ...EVERYTHING, bootstrap: {} }]) {
      expect(rendered(profile(reversed(spec)), { to: 'ignition' })).toEqual(
        rendered(profile(spec), { to: 'ignition' }),
      );
    }
  });

  it('writes nothing for a profile that names nothing', () => {
    expect(rendered(profile({}))).toEqual({});
  });

  it('fails on what it cannot express, unless that is allowed by name', () => {
    const spec = profile({ machine: { runtime: 'docker' }, registries: [{ host: 'a.io' }] });
    expect(render(spec, { to: 'ignition' })).toMatchObject({
      outputs: [],
      diagnostics: [{ code: 'cannot-express', severity: 'error' }],
    });
    expect(render(spec, { to: 'ignition', allowMissing: ['other'] }).outputs).toEqual([]);
    expect(render(spec, { to: 'ignition', allowMissing: ['registries'] }).diagnostics).toMatchObject([
      { severity: 'warning' },
    ]);
  });
});

it('changes nothing when the ensurers run again', () => {
  const machine = { kubeletVersion: 34, runtime: 'containerd' } as const;
  const input = { name: 'test', spec: locatedAt({ ...EVERYTHING, bootstrap: {} }, startOf('test')) };
  const once = ensureAll(input as any, machine);
  const twice = ENSURERS.reduce((config, ensure) => ensure(config, input as any, machine), once);
  expect(hostContent(twice, releaseOf(34))).toEqual(hostContent(once, releaseOf(34)));
});

describe('registries', () => {
  const mirrors = [
    { url: 'https://b.io/v2/x', overridePath: true, headers: { 'X-Test': HOSTILE } },
    { url: 'http://c.io:5000' },
  ];

  it('keeps text as text in hosts.toml, and headers from other users', () => {
    const [file] = render(profile({ registries: [{ host: 'docker.io', mirrors }] }), { to: 'files' }).outputs[0]!
      .files as any;
    expect(file.mode).toBe(0o600);
    expect(parseToml(file.content)).toEqual({
      server: 'https://registry-1.docker.io',
      host: {
        'https://b.io/v2/x': { capabilities: ['pull', 'resolve'], override_path: true, header: { 'X-Test': HOSTILE } },
        'http://c.io:5000': { capabilities: ['pull', 'resolve'] },
      },
    });
  });

  it('gives a registry without mirrors the [host] table that older containerds insist on', () => {
    const files = rendered(profile({ registries: [{ host: 'a.io', server: 'http://b.io' }] }));
    expect(parseToml(files['etc/containerd/certs.d/a.io/hosts.toml']!)).toEqual({ server: 'http://b.io', host: {} });
  });

  it("writes CRI-O's own format", () => {
    const files = rendered(profile({ machine: { runtime: 'cri-o' }, registries: [{ host: 'docker.io', mirrors }] }), {
      allowMissing: ['registry-headers'],
    });
    expect(parseToml(files['etc/containers/registries.conf.d/50-nodetailor-docker.io.conf']!)).toEqual({
      registry: [
        {
          prefix: 'docker.io',
          location: 'docker.io',
          mirror: [{ location: 'b.io/x' }, { location: 'c.io:5000', insecure: true }],
        },
      ],
    });
  });
});

describe('several profiles', () => {
  const nodeLabels = { pool: 'a' };
  const base = {
    kubelet: {
      config: { evictionHard: { 'nodefs.available': '5%' }, clusterDNS: ['10.0.0.1'] },
      flags: { 'max-pods': '50' },
    },
    files: [
      { path: '/a', content: '1' },
      { path: '/b', content: '1' },
    ],
  };

  it('merge maps by key, entries by identity and other lists whole, however a setting is spelt', () => {
    const over = {
      priority: 1,
      kubelet: {
        config: { maxPods: 60, clusterDNS: ['10.0.0.2'] },
        flags: { 'eviction-hard': 'memory.available<1Gi' },
      },
      files: [{ path: '/b', content: '2' }],
    };
    const elsewhere = {
      priority: 2,
      nodeSelector: { matchLabels: { pool: 'b' } },
      files: [{ path: '/a', content: '3' }],
    };
    const files = rendered([profile(over, 'over'), profile(base, 'base'), profile(elsewhere, 'other')], { nodeLabels });
    expect(files).toMatchObject({ a: '1', b: '2' });
    expect(parse(files['etc/nodetailor/kubelet.conf']!)).toMatchObject({
      maxPods: 60,
      clusterDNS: ['10.0.0.2'],
      evictionHard: { 'memory.available': '1Gi', 'nodefs.available': '5%' },
    });
  });

  it('merge node labels by key', () => {
    const labelled = (labels: string, name: string) => profile({ kubelet: { flags: { 'node-labels': labels } } }, name);
    expect(rendered([labelled('b=2', 'a'), labelled('a=1', 'b')], { nodeLabels })['etc/nodetailor/flags']).toBe(
      'add --node-labels=a=1,b=2\n',
    );
  });

  it('conflict at equal priority, but not over spelling', () => {
    const other = { kubelet: { config: { maxPods: 60 } }, files: [{ path: '/b', content: '2' }] };
    expect(
      check([profile(base, 'a'), profile(other, 'b')], { nodeLabels }).diagnostics.map(({ code, path }) => [
        code,
        path,
      ]),
    ).toEqual([
      ['profile-conflict', 'spec.kubelet.config.maxPods'],
      ['profile-conflict', 'spec.files[0].content'],
    ]);
    const spelt = (syncFrequency: string, name: string) => profile({ kubelet: { config: { syncFrequency } } }, name);
    expect(check([spelt('90s', 'a'), spelt('1m30s', 'b')], { nodeLabels }).diagnostics).toEqual([]);
  });

  it('report a fault in the profile that it came from', () => {
    const low = { file: 'low', content: JSON.stringify(profile({ kubelet: { config: { maxPods: -1 } } }, 'low')) };
    const high = {
      file: 'high',
      content: JSON.stringify(profile({ priority: 1, kubelet: { config: { podsPerCore: -1 } } }, 'high')),
    };
    expect(
      check([low, high], { nodeLabels })
        .diagnostics.map(({ file, path }) => [file, path])
        .sort((a, b) => a[0]!.localeCompare(b[0]!)),
    ).toEqual([
      ['high', 'spec.kubelet.config.podsPerCore'],
      ['low', 'spec.kubelet.config.maxPods'],
    ]);
  });

  it.each([{ 'node-role.kubernetes.io/control-plane': '' }, { 'kubernetes.io/os': 'windows' }])(
    'do not select %j by default',
    (labels) => {
      expect(check(profile({}), { nodeLabels: labels }).diagnostics).toMatchObject([{ code: 'no-profile-selected' }]);
    },
  );
});
