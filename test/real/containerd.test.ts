// spec.containerd.config, against the lab's systemd, containerd 1.6 and kubelet.
import { beforeAll, expect, it } from 'vitest';
import { installEngine, runEngine } from './support/engine.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, onNode, useLab } from './support/lab.ts';
import { expectNewPodToWork, expectResidentUnharmed, startResident } from './support/working-node.ts';

const CONFIG = '/etc/containerd/config.toml';
const IMPORT = '/etc/containerd/conf.d/99-other.toml';
const cri = (table: string, lines: string) => `[plugins."io.containerd.grpc.v1.cri"${table}]\n${lines}\n`;
const keys = (text: string) => ({ containerd: { config: `version = 2\n${text}` } });
const DOWNLOADS = {
  containerd: { config: 'version = 3\n[plugins."io.containerd.cri.v1.images"]\nmax_concurrent_downloads = 8\n' },
};
const THEIRS = '[debug]\nlevel = "warn"\n';

const on = (script: string, input?: string) => onNode('node1', script, input);
const read = (path: string) => on(`base64 -w0 ${path}`).then((text) => Buffer.from(text, 'base64').toString());
const pid = () => on('systemctl show --value -p MainPID containerd');
const resultOf = async (spec: object | null) => {
  const { result, reason } = await runEngine(spec);
  return reason === undefined ? result : `${result}: ${reason}`;
};
/** The daemon logs the configuration with which its CRI plugin starts. */
const loaded = () =>
  on(
    `journalctl --sync; journalctl -o cat _PID=$(systemctl show --value -p MainPID containerd) | grep 'Start cri plugin'`,
  );
const OWN_SETTINGS = /SystemdCgroup:true.*SandboxImage:lab.local\/pause:1/;

describeInFull("containerd's configuration", 'cluster', () => {
  let found: string;
  const startWith = (text: string) => on(`cat >${CONFIG}; systemctl restart containerd`, text);
  useLab(1);
  beforeAll(async () => {
    await Promise.all([installEngine(), startResident('node1')]);
    found = await read(CONFIG);
  });

  it('gets a key with the pods running, and goes back byte for byte', async () => {
    await on(`chmod 640 ${CONFIG}; chgrp 4 ${CONFIG}; systemctl restart containerd`);
    expect(await resultOf(DOWNLOADS)).toBe('committed');
    expect(await loaded()).toMatch(OWN_SETTINGS);
    expect(await loaded()).toContain('MaxConcurrentDownloads:8');
    expect(await resultOf(DOWNLOADS)).toBe('unchanged');
    await expectResidentUnharmed('node1');
    await expectNewPodToWork('node1');
    expect(await resultOf(null)).toBe('committed');
    expect(await read(CONFIG)).toBe(found);
    expect(await on(`stat -c %a:%g ${CONFIG}; ls -A /etc/containerd`)).toBe('640:4\nconfig.toml\n');
    expect(await loaded()).toContain('MaxConcurrentDownloads:3');
  });

  it('repairs a rewrite, takes an edit for no drift, and keeps both at the end', async () => {
    expect(await resultOf(DOWNLOADS)).toBe('committed');
    await startWith(`# Rewritten.\n${found}`);
    expect(await resultOf(DOWNLOADS)).toBe('committed');
    expect(await loaded()).toContain('MaxConcurrentDownloads:8');
    const before = await pid();
    await on(`cat >>${CONFIG}`, THEIRS);
    expect(await resultOf(DOWNLOADS)).toBe('unchanged');
    expect(await pid()).toBe(before);
    expect(await resultOf(null)).toBe('committed');
    expect(await read(CONFIG)).toBe(`# Rewritten.\n${found}${THEIRS}`);
  });

  it('edits the import that replaces the whole section, and restore.sh takes that back', async () => {
    const main = 'version = 2\nimports = ["/etc/containerd/conf.d/*.toml"]\n';
    await on(`mkdir -p /etc/containerd/conf.d; cat >${IMPORT}`, found);
    await startWith(main);
    expect(await resultOf(DOWNLOADS)).toBe('committed');
    expect(await loaded()).toMatch(OWN_SETTINGS);
    expect(await loaded()).toContain('MaxConcurrentDownloads:8');
    await on('sh /var/lib/nodetailor/restore.sh');
    expect([await read(CONFIG), await read(IMPORT)]).toEqual([main, found]);
    expect(await loaded()).toContain('MaxConcurrentDownloads:3');
    await startWith(found);
  });

  it('undoes a value that only the daemon can judge: a port that is taken', async () => {
    await eventually(() => on('systemctl is-active kubelet'));
    const spec = keys(cri('', 'stream_server_port = "10248"'));
    expect(await resultOf(spec)).toMatch(/^restored: .*container runtime/);
    expect(await read(CONFIG)).toBe(found);
  });

  it("comes back from somebody's untried edit that breaks it", async () => {
    expect(await resultOf(DOWNLOADS)).toBe('committed');
    const working = await read(CONFIG);
    const broken = '[metrics]\naddress = "no address"\n';
    await on(`cat >>${CONFIG}`, broken);
    expect(await resultOf(keys(cri('', 'max_concurrent_downloads = 9')))).toMatch(/^restored: /);
    expect(await read(CONFIG)).toBe(working + broken);
    expect(await loaded()).toContain('MaxConcurrentDownloads:8');
    await on(`cat >${CONFIG}`, working);
    expect(await resultOf(null)).toBe('committed');
  });

  it('restarts a daemon that never read the config_path in its file', async () => {
    const spec = { registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.invalid', verify: false }] }] };
    await on(`cat >>${CONFIG}`, cri('.registry', 'config_path = "/etc/containerd/certs.d"'));
    expect(await resultOf(spec)).toBe('committed');
    expect(await loaded()).toContain('ConfigPath:/etc/containerd/certs.d');
    await expectResidentUnharmed('node1');
  });
});
