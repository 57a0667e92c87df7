// A rendered override under a scratch root: the real scripts, with a fake kubelet that prints its arguments.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { locatedAt } from '../../src/core/formats/located.ts';
import { readYaml } from '../../src/core/formats/yaml-read.ts';
import { splitFlags } from '../../src/core/kubelet/command-line.ts';
import { layerConfig, type KubeletSetup } from '../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../src/core/kubelet/release.ts';
import { startOf } from '../../src/core/values/diagnostic.ts';
import { profile, rendered } from './documents.ts';
import { scratch, writeFiles } from './run.ts';

export interface Image {
  config?: string;
  dropIns?: Record<string, string>;
  flags: string[];
}

export function setupOf({ config, dropIns, flags }: Image): KubeletSetup {
  const at = startOf('image');
  const load = (text: string) => locatedAt(readYaml({ file: 'image', text })[0]!.content!.value, at);
  const words = flags.map((text) => ({ text, at }));
  return {
    file: config === undefined ? undefined : load(config),
    dropIns: dropIns && Object.values(dropIns).map(load),
    flags: splitFlags(words, releaseOf(34)),
  };
}

export const effectiveOf = (image: Image): any => layerConfig(setupOf(image), releaseOf(34)).config;

export function wrapperFor(spec: object, image: Image = { flags: [] }, kubeletVersion = '1.34') {
  const dropIns = Object.entries(image.dropIns ?? {}).map(([name, text]) => [`theirs/${name}`, text]);
  const root = scratch({
    ...rendered(profile(spec), { kubeletVersion, allowMissing: ['crio-annotations'] }),
    ...Object.fromEntries(dropIns),
    'config.yaml': image.config ?? '',
    'proc/meminfo': 'MemTotal:       16777216 kB\n',
    'bin/kubelet': '#!/bin/sh\nfor word; do printf "%s\\0" "$word"; done\n',
    'bin/journalctl': '#!/bin/sh\n[ "$1" = --sync ] || cat "$NODETAILOR_ROOT/journal"\n',
  });
  const env = { NODETAILOR_ROOT: root, PATH: `${root}/bin:${process.env.PATH}` };
  const read = (path: string) => (existsSync(`${root}/${path}`) ? readFileSync(`${root}/${path}`, 'utf8') : undefined);
  const command = [
    ...(image.config === undefined ? [] : ['--config=/config.yaml']),
    ...(image.dropIns ? ['--config-dir', `${root}/theirs`] : []),
    ...image.flags,
  ];
  return {
    root,
    read,
    /** What the kubelet is given at a start. */
    start(): Image {
      const args = [`${root}/etc/nodetailor/wrap.sh`, `${root}/bin/kubelet`, ...command];
      const words = execFileSync('/bin/sh', args, { env, encoding: 'utf8', stdio: 'pipe' }).split('\0').slice(0, -1);
      const folder = 'run/nodetailor/conf.d';
      const hasFolder = words.includes(`--config-dir=${root}/${folder}`);
      const names = hasFolder ? readdirSync(`${root}/${folder}`, { recursive: true, encoding: 'utf8' }) : [];
      const files = names.filter((name) => name.endsWith('.conf')).sort();
      return {
        config: words.includes(`--config=${root}/run/nodetailor/image.yaml`)
          ? read('run/nodetailor/image.yaml')
          : image.config,
        dropIns: hasFolder ? Object.fromEntries(files.map((name) => [name, read(`${folder}/${name}`)!])) : undefined,
        flags: words.filter((word) => !word.startsWith('--config')),
      };
    },
    /** The kubelet has ended with this in its journal. Gives what stopped.sh says. */
    stop(journal: string, result = 'exit-code'): string {
      writeFiles(root, { journal: `${journal}\n` });
      const options = { env: { ...env, SERVICE_RESULT: result }, encoding: 'utf8' } as const;
      return spawnSync('/bin/sh', [`${root}/etc/nodetailor/stopped.sh`], options).stderr;
    },
    setAside: () => /\(set aside: (.*)\)$/m.exec(read('run/nodetailor/set-aside') ?? '')?.[1],
  };
}
