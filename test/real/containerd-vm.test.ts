// A mirror and a setting on the VM's containerd 2, whose file has version 2. Each test goes on from the one before.
import { beforeAll, beforeEach, expect, it, onTestFailed } from 'vitest';
import { output } from '../support/run.ts';
import { apply, cli, IMAGE, profile, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { get, kubectl, onNode } from './support/lab.ts';
import { imagesOn, MIRROR, runFromMirror, startRegistry } from './support/registry.ts';
import { describeNode } from './support/working-node.ts';

const VM = 'vm1';
const FILES = "find /etc/containerd -printf '%p %m %U\\n'; sha256sum /etc/containerd/config.toml";
const SPEC = {
  registries: [{ host: 'docker.io', testImage: 'library/busybox:1.36', mirrors: [MIRROR] }],
  containerd: {
    config: 'version = 3\n[plugins."io.containerd.cri.v1.runtime"]\nmax_container_log_line_size = 20000\n',
  },
  rollout: { verifyTimeout: '4m' },
};

describeInFull('containerd 2', 'cluster', () => {
  let original = '';
  // The controller runs on node1, which no profile selects.
  useFleetLab(1, 0);
  beforeAll(async () => {
    await succeeds(cli(`install ${IMAGE.join(' ')}`));
    await Promise.all([output('lab/vm-node.sh', ['up']), startRegistry()]);
    await kubectl(`label node ${VM} pool=a`);
    original = await onNode(VM, FILES);
  }, 1_200_000);
  beforeEach(() => {
    onTestFailed(async () => void process.stderr.write(await describeNode(VM)));
  });

  it('takes a mirror with a login, and a key written for version 3', async () => {
    expect((await get(`node ${VM}`)).status.nodeInfo.containerRuntimeVersion).toMatch(/^containerd:\/\/2\./);
    const images = await imagesOn(VM);
    await apply(profile(SPEC), '--timeout 7m');
    expect(await imagesOn(VM)).toBe(images);
    const [file, loaded] = (
      await onNode(VM, 'cat /etc/containerd/config.toml; echo ===; containerd config dump')
    ).split('===');
    expect(file).toMatch(/^version = 2\n/);
    expect(loaded).toMatch(/max_container_log_line_size = 20000[^]*SystemdCgroup = true/);
  });

  it("pulls a pod's image through the mirror", async () => {
    expect(await runFromMirror(VM, 120)).toBe('1.37\n');
  });

  it('has its own files back after a delete', async () => {
    await succeeds(cli('delete workers --yes --timeout 5m'));
    expect(await onNode(VM, FILES)).toBe(original);
  });
});
