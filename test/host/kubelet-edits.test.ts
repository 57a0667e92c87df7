// Telling a kubelet file that was only touched from one that was edited, on a fake host.
import { rmSync, utimesSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { SOLE_ACTOR } from '../../src/core/change/owners.ts';
import { examine } from '../../src/host/examine.ts';
import { FakeHost, KUBELET_FILE } from '../support/fake-host/index.ts';
import { answering } from '../support/fake-host/platforms.ts';
import { writeFiles } from '../support/run.ts';

const [CONFIG, ENV] = ['var/lib/kubelet/config.yaml', 'etc/default/kubelet'];
const [UNIT, FOLDER] = ['usr/lib/systemd/system/kubelet.service', 'etc/systemd/system/kubelet.service.d'];
const DROP_IN = `${FOLDER}/10-kubeadm.conf`;
const FILES = {
  [CONFIG]: `${KUBELET_FILE}maxPods: 30\n`,
  [ENV]: '# mine\nKUBELET_EXTRA_ARGS="--v=2 --event-qps=7"\nHTTP_PROXY=http://proxy\n',
  [UNIT]: '[Unit]\nDescription=kubelet\n[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\n',
  [DROP_IN]: `[Service]\nEnvironment="CONFIG=--config=/${CONFIG}"\nEnvironmentFile=-/${ENV}\nExecStart=\nExecStart=kubelet $CONFIG $KUBELET_EXTRA_ARGS\n`,
};
const ENVIRONMENT = [
  `CONFIG=--config=/${CONFIG}`,
  'KUBELET_EXTRA_ARGS=--v=2 --event-qps=7',
  'HTTP_PROXY=http://proxy',
  'PATH=/bin',
];

/** Its kubelet started long ago, so every file counts as written since. */
function node(files: Record<string, string> = {}) {
  const fake = FakeHost.create({ ...FILES, ...files, [`proc/${process.pid}/environ`]: `${ENVIRONMENT.join('\0')}\0` }, [
    `--config=/${CONFIG}`,
    '--v=2',
    '--event-qps=7',
  ]);
  const properties = [
    'LoadState=loaded',
    `MainPID=${process.pid}`,
    'ExecStart={ path=/usr/bin/kubelet ; }',
    'ExecMainStartTimestamp=Wed 2020-01-01 00:00:00 UTC',
    `FragmentPath=/${UNIT}`,
    `DropInPaths=/${DROP_IN}`,
    `EnvironmentFiles=/${ENV} (ignore_errors=yes)`,
  ];
  answering(fake, `show*ExecMainStartTimestamp*) echo '${properties.join('\n')}' ;;`);
  const configz = { ...fake.kubeletConfig(), tlsCertFile: '/var/lib/kubelet/pki/kubelet.crt' };
  const edited = async (runningConfig = async (): Promise<any> => configz) =>
    (await examine(fake.host, SOLE_ACTOR, { runningConfig })).kubelet.changedSinceStart;
  return { root: fake.root, edited };
}

const EDITS: [string, string | undefined][] = [
  [CONFIG, `${KUBELET_FILE}maxPods: 31\n`],
  [CONFIG, KUBELET_FILE],
  [CONFIG, `${FILES[CONFIG]}podPidsLimit: many\n`],
  [ENV, FILES[ENV].replace('7', '8')],
  [ENV, FILES[ENV].replace(/HTTP.*/, '')],
  [ENV, undefined],
  [UNIT, `${FILES[UNIT]}ExecStartPre=/bin/false\n`],
  [DROP_IN, undefined],
  [`${FOLDER}/20-not-loaded.conf`, '[Service]\nExecStart=/bin/second\n'],
];

function edit(root: string, path: string, content: string | undefined): void {
  if (content === undefined) return rmSync(`${root}/${path}`);
  writeFiles(root, { [path]: content });
  // As `cp -p` does.
  utimesSync(`${root}/${path}`, 0, 0);
}

describe('on a node that no agent has seen', () => {
  it('finds no edit in files that say what runs', async () => {
    const { root, edited } = node();
    writeFiles(root, { [CONFIG]: `# reformatted\n${KUBELET_FILE}maxPods:   30\n` });
    expect(await edited()).toEqual([]);
  });

  it.each(EDITS)('finds that %s has become %j', async (path, content) => {
    const { root, edited } = node();
    edit(root, path, content);
    expect(await edited()).not.toEqual([]);
  });

  it('takes a written file for edited if the kubelet cannot be asked', async () => {
    expect(await node().edited(async () => 'the kubelet answered 403')).toEqual([`/${CONFIG}`]);
  });
});

describe('on a node that an agent has seen', () => {
  const unasked = () => Promise.reject(new Error('the record should have decided'));

  it.each(EDITS)('names %s if it becomes %j, until it is put back', async (path, content) => {
    const { root, edited } = node({ 'var/lib/nodetailor/log': '' });
    await edited();
    edit(root, path, content);
    expect(await edited(unasked)).toEqual([`/${path}`]);
    edit(root, path, FILES[path]);
    expect(await edited(unasked)).toEqual([]);
  });
});
