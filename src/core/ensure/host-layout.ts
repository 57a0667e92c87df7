// Where nodetailor keeps things on a node. The scripts spell the same paths out, and a test compares the two.
export const KUBELET_UNIT = 'kubelet.service';
/** The one runs a change and undoes it. The other undoes it at the next boot, after a loss of power. */
export const CHANGE_UNIT = 'nodetailor-change.service';
export const RESTORE_UNIT = 'nodetailor-restore.service';
/** Makes a change that waits for a reboot, as it stops. */
export const REBOOT_UNIT = 'nodetailor-reboot.service';
export const UNIT_FOLDER = '/etc/systemd/system';

/** The kubelet's settings, and the scripts that pass them to it. */
export const OWN_FOLDER = '/etc/nodetailor';
export const CONFIG_FILE = `${OWN_FOLDER}/kubelet.conf`;
export const FLAGS_FILE = `${OWN_FOLDER}/flags`;
export const WRAPPER_PATH = `${OWN_FOLDER}/wrap.sh`;
export const KUBELET_DROP_IN = `${UNIT_FOLDER}/${KUBELET_UNIT}.d/zz-nodetailor.conf`;
/** The last file wins, and "zz-" sorts after the names that images use, such as 99-k8s.conf and k8s.conf. */
export const SYSCTL_FILE = '/etc/sysctl.d/zz-nodetailor.conf';
export const MODULES_FILE = '/etc/modules-load.d/nodetailor.conf';
export const GRUB_DEFAULTS_FILE = '/etc/default/grub.d/zz-nodetailor.cfg';
export const SET_ARGUMENTS = '/opt/bin/set-kernel-arguments.sh';
export const PAGES_SCRIPT = `${OWN_FOLDER}/allocate-huge-pages.sh`;
/** Only `bootstrap` writes this one. */
export const NODE_ADDRESS_SCRIPT = '/opt/bin/setup_net_env.sh';
export const KEEP_RULES = '/etc/tmpfiles.d/nodetailor.conf';
/** Where the sysctls go with `bootstrap`. Images use this name too. */
export const BOOTSTRAP_SYSCTL_FILE = '/etc/sysctl.d/k8s.conf';

/** The record of live changes, and all that undoing them needs. */
export const HOME = '/var/lib/nodetailor';
export const STATE_PATH = `${HOME}/state.json`;
export const REVERT_PATH = `${HOME}/revert`;
export const RESTORE_SCRIPT = `${HOME}/restore.sh`;
export const REBOOT_SCRIPT = `${HOME}/reboot.sh`;
export const LOG_PATH = `${HOME}/log`;

/** What lasts until the next boot. */
export const RUN = '/run/nodetailor';
export const COMMAND_PATH = `${RUN}/command`;
export const REASON_PATH = `${RUN}/reason`;
export const ON_TRIAL_PATH = `${RUN}/on-trial`;
export const SET_ASIDE_PATH = `${RUN}/set-aside`;
export const STARTED_WITH_PATH = `${RUN}/started-with.json`;
export const RUN_CONFIG_FILE = `${RUN}/conf.d/zz-nodetailor.conf`;
export const WRAPPER_DROP_IN = `/run/systemd/system/${KUBELET_UNIT}.d/zz-nodetailor-exec.conf`;
