// The `files` target: a tree to copy into an image.
import { unitFiles } from '../ensure/host-content.ts';
import type { Gap, NodeUnit } from '../ensure/node-config.ts';
import { listSetting, parseUnit } from '../formats/unit.ts';
import { compareText } from '../values/json.ts';
import { PLAIN_LINUX } from '../values/target-traits.ts';
import { WHOLE_MACHINE } from './claims.ts';
import { bootLoaderFiles, SET_ARGUMENTS } from './boot-loader.ts';
import { firstBootContent } from './first-boot.ts';
import type { OutputFile, RenderTarget, TargetOutput, TargetRequest } from './target.ts';
import { UNIT_FOLDER } from '../ensure/host-layout.ts';

const UNIT_NAME = /^\w[\w:.@\\-]*$/;

/** A tree to lay over a machine's root. */
export const FILES: RenderTarget = {
  platform: 'A tree of files',
  traits: PLAIN_LINUX,
  output: 'tree',
  claims: WHOLE_MACHINE,
  about: {
    writes: 'A tree to lay over the root of an image',
    handOver: 'cp -RP rootfs/* /mnt/image/',
    judge: 'systemd-analyze verify',
  },
  write,
};

function write({ config, machine }: TargetRequest): TargetOutput {
  const { files, units } = firstBootContent(config, machine);
  const plain = [...files, ...bootLoaderFiles(config), ...units.flatMap(unitFiles)].map(({ path, mode, content }) => ({
    path,
    mode,
    content,
  }));
  const links = units.filter((unit) => unit.enabled).flatMap(installLinks);
  const tree = new Map([...links, ...plain].map((file) => [file.path, { ...file, path: file.path.slice(1) }]));
  return {
    files: [...tree.values()].sort((a, b) => compareText(a.path, b.path)),
    gaps: units.flatMap(unitGaps),
    notes: [
      'Lay the tree over the root of an image. On a running machine, copy it as root and reboot.',
      ...(config.kernelArguments
        ? [`Before that boot, run ${SET_ARGUMENTS} there: the kernel arguments are not set until then.`]
        : []),
    ],
  };
}

/** The links that `systemctl enable` would make. For a unit that we cannot see, multi-user.target is assumed. */
function installLinks({ name, content, dropIns }: NodeUnit): OutputFile[] {
  const directives = [content ?? '', ...dropIns.map((dropIn) => dropIn.content)].flatMap(parseUnit);
  const setting = (key: string): string[] =>
    listSetting(directives, 'Install', key).filter((unit) => UNIT_NAME.test(unit));
  const wanting =
    content === undefined && setting('WantedBy').length === 0 ? ['multi-user.target'] : setting('WantedBy');
  const linkTo =
    content === undefined ? `/usr/lib/systemd/system/${name.replace(/@.*\./, '@.')}` : `${UNIT_FOLDER}/${name}`;
  return [
    ...wanting.map((unit) => `${unit}.wants/${name}`),
    ...setting('RequiredBy').map((unit) => `${unit}.requires/${name}`),
    ...setting('Alias'),
  ].map((path) => ({ path: `${UNIT_FOLDER}/${path}`, linkTo }));
}

function unitGaps({ name, enabled, content, origin }: NodeUnit): Gap[] {
  if (enabled === false && content === undefined) {
    return [{ name: 'disable-unit', message: `A tree of files cannot disable the image's ${name}.`, origin }];
  }
  const directives = enabled ? parseUnit(content ?? '') : [];
  const listed = ['WantedBy', 'RequiredBy', 'Alias'].flatMap((key) => listSetting(directives, 'Install', key));
  const needsSystemctl =
    name.includes('@.') ||
    listSetting(directives, 'Install', 'Also').length > 0 ||
    !listed.every((unit) => UNIT_NAME.test(unit));
  if (!enabled || !needsSystemctl) return [];
  const message = `A tree of files cannot enable ${name}: it is a template, or its [Install] has Also= or a specifier.`;
  return [{ name: 'enable-unit', message, origin }];
}
