import { cpSync, existsSync, readdirSync } from 'node:fs';
import { output, run, scratch, writeFiles, type Ran } from '../../support/run.ts';
import { DEBIAN, PYTHON_ENV } from './judges.ts';

export function ignitionValidate(config: string): Promise<Ran> {
  return run(`${DEBIAN}/usr/bin/ignition-validate`, [`${scratch({ config })}/config`]);
}

/** Has the real Ignition write a config into a new folder, with no network. */
export async function applyIgnition(config: string, ...flags: string[]): Promise<string> {
  const root = scratch();
  await output('unshare', [
    '-n',
    `${DEBIAN}/usr/bin/ignition-apply`,
    '--root',
    root,
    '--offline',
    ...flags,
    `${scratch({ config })}/config`,
  ]);
  return root;
}

/** The schema check reads no MIME, so of that it gets the cloud-config that cloud-init itself unpacks. */
export async function cloudInitSchema(given: string): Promise<Ran> {
  const userData = given.startsWith('MIME') ? (await cloudInitReads(given)).config : given;
  const command = [
    '/usr/bin/python3',
    `${DEBIAN}/usr/bin/cloud-init`,
    'schema',
    '--config-file',
    `${scratch({ userData })}/userData`,
  ];
  return run('unshare', ['-n', ...command], { env: PYTHON_ENV });
}

/** Verifies every service of a rendered tree, with stand-ins for what an image would bring. */
export function systemdVerify(tree: string): Promise<Ran> {
  const program = '#!/bin/sh\n';
  const service = '[Service]\nExecStart=/bin/true\n';
  cpSync('/usr/lib/systemd/system', `${tree}/usr/lib/systemd/system`, { recursive: true, verbatimSymlinks: true });
  writeFiles(tree, {
    ...Object.fromEntries(['bin/true', 'bin/sh', 'bin/bash', 'opt/bin/kubelet'].map((path) => [path, program])),
    ...Object.fromEntries(
      ['containerd', 'crio', 'kubelet'].map((name) => [`usr/lib/systemd/system/${name}.service`, service]),
    ),
  });
  const folder = `${tree}/etc/systemd/system`;
  const names = existsSync(folder)
    ? readdirSync(folder).map((name) => name.replace(/\.d$/, '').replace('@.', '@a.'))
    : [];
  const services = [...new Set(names.filter((name) => name.endsWith('.service')))];
  return run('systemd-analyze', ['verify', `--root=${tree}`, '--man=no', '--recursive-errors=no', ...services]);
}

/** What cloud-init's own handler makes of the parts of multi-part user data. */
export async function cloudInitMerge(parts: string[]) {
  const script = `
import json, sys
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.helpers import Paths
handler = CloudConfigPartHandler(Paths({}))
handler.cloud_buf = {}
for part in sys.argv[1:]:
    handler._merge_part(part, {})
print(json.dumps(handler.cloud_buf))`;
  return JSON.parse(await output('unshare', ['-n', '/usr/bin/python3', '-c', script, ...parts], { env: PYTHON_ENV }));
}

/** What cloud-init's own code makes of whole user data: its merged cloud-config, that one's files, and its scripts. */
export async function cloudInitReads(
  userData: string,
): Promise<{ config: string; files: Record<string, string>; scripts: string[] }> {
  const script = `
import json, sys
from cloudinit import safeyaml, util
from cloudinit.config.cc_write_files import canonicalize_extraction, extract_contents
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.helpers import Paths
from cloudinit.user_data import UserDataProcessor
handler = CloudConfigPartHandler(Paths({}))
handler.cloud_buf = {}
scripts = []
for part in UserDataProcessor(Paths({})).process(sys.stdin.buffer.read()).walk():
    if part.get_content_type() == 'text/cloud-config':
        handler._merge_part(util.fully_decoded_payload(part), {})
    if part.get_content_type() == 'text/x-shellscript':
        scripts.append(util.fully_decoded_payload(part))
files = {
    file['path']: util.decode_binary(extract_contents(file.get('content', ''), canonicalize_extraction(file.get('encoding'))))
    for file in handler.cloud_buf.get('write_files', [])
}
print(json.dumps({'config': '#cloud-config\\n' + safeyaml.dumps(handler.cloud_buf), 'files': files, 'scripts': scripts}))`;
  return JSON.parse(
    await output('unshare', ['-n', '/usr/bin/python3', '-c', script], { env: PYTHON_ENV, input: userData }),
  );
}
