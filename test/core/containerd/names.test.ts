// Names between the versions of containerd's configuration.
import { expect, it } from 'vitest';
import { CRI, CRI_IMAGES, CRI_RUNTIME, fromNeutral, toNeutral } from '../../../src/core/containerd/names.ts';
import { parseContainerdVersion, type ConfigVersion } from '../../../src/core/containerd/versions.ts';
import type { Json, Path } from '../../../src/core/values/json.ts';

const at = (plugin: string, keys: string): Path => ['plugins', plugin, ...keys.split('.')];

it.each<[ConfigVersion, Path, Path, Json, Json?]>([
  [1, at('cri', 'sandbox_image'), at(CRI_IMAGES, 'pinned_images.sandbox'), 'x'],
  [1, at('restart', 'interval'), at('io.containerd.monitor.container.v1.restart', 'interval'), '5s'],
  [1, ['disabled_plugins'], ['disabled_plugins'], ['cri', 'zfs'], [CRI, 'io.containerd.snapshotter.v1.zfs']],
  [2, at(CRI, 'registry.config_path'), at(CRI_IMAGES, 'registry.config_path'), 'x'],
  [2, at(CRI, 'containerd.snapshotter'), at(CRI_IMAGES, 'snapshotter'), 'x'],
  [2, at(CRI, 'containerd.runtimes.a.snapshotter'), at(CRI_RUNTIME, 'containerd.runtimes.a.snapshotter'), 'x'],
  [2, at(CRI, 'containerd.runtimes.a.sandbox_mode'), at(CRI_RUNTIME, 'containerd.runtimes.a.sandboxer'), 'shim'],
  [2, at(CRI, 'cni.bin_dir'), at(CRI_RUNTIME, 'cni.bin_dirs'), '/a', ['/a']],
  [2, at(CRI, 'stream_server_port'), at(CRI, 'stream_server_port'), '1'],
  [
    2,
    at('io.containerd.runtime.v2.task', 'sched_core'),
    at('io.containerd.shim.v1.manager', 'env'),
    true,
    ['SCHED_CORE=1'],
  ],
  [4, at('io.containerd.server.v1.grpc-tcp', 'tls_ca'), ['grpc', 'tcp_tls_ca'], 'x'],
  [4, at('io.containerd.server.v1.metrics', 'address'), ['metrics', 'address'], 'x'],
  [4, ['debug', 'level'], ['debug', 'level'], 'x'],
])('translates version %i, %j, both ways', (version, written, path, value, neutralValue = value) => {
  expect(toNeutral({ path: written, value }, version)).toEqual({ path, value: neutralValue });
  expect(fromNeutral({ path, value: neutralValue }, version)).toEqual({ path: written, value });
});

it.each<[ConfigVersion, Path, Json]>([
  [2, at(CRI_IMAGES, 'use_local_image_pull'), true],
  [2, at(CRI_IMAGES, 'pinned_images.other'), 'x'],
  [2, at(CRI_RUNTIME, 'sandbox_image'), 'x'],
  [2, at('io.containerd.shim.v1.manager', 'env'), ['A=1']],
  [3, at('io.containerd.server.v1.grpc-tcp', 'max_recv_message_size'), 1],
])('finds no equivalent in version %i of %j', (version, path, value) => {
  expect(fromNeutral({ path, value }, version)).toBeUndefined();
});

it.each([
  ['containerd github.com/containerd/containerd 1.6.20~ds1 1.6.20~ds1-1+deb12u3', [1, 6, 20]],
  ['containerd github.com/containerd/containerd/v2 v2.1.4 abc', [2, 1, 4]],
  ['containerd://1.7.24-k3s1', [1, 7, 24]],
  ['2.0', [2, 0, 0]],
  ['latest', []],
])('reads the release in %s', (text, numbers) => {
  expect(Object.values(parseContainerdVersion(text) ?? {})).toEqual(numbers);
});
