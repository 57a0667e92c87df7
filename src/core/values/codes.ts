// Every diagnostic code, with its severity and meaning.

/** `refuses` and `ignores` are the two effects of an error. */
type Outcome = 'refuses' | 'ignores' | 'warning';

interface CodeInfo {
  outcome: Outcome;
  meaning: string;
}

const refuses = (meaning: string): CodeInfo => ({ outcome: 'refuses', meaning });
const ignores = (meaning: string): CodeInfo => ({ outcome: 'ignores', meaning });
const warning = (meaning: string): CodeInfo => ({ outcome: 'warning', meaning });

/** Every diagnostic code. `explain` and docs/diagnostics.md both come from this table. */
export const CODES = {
  // Reading a file
  'not-text': refuses('The file is not text in UTF-8, or in UTF-16 with a byte-order mark.'),
  'input-limit': refuses(
    'The file is larger than 4 MiB (256 KiB for TOML and flags), holds more than 250,000 values, nests deeper than 64 levels, or its aliases expand to more than 100,000 values or 16 MiB.',
  ),
  syntax: refuses('The YAML, JSON, TOML or flag file cannot be parsed.'),
  'unrecognised-input': refuses('The file holds nothing that this command reads. Files are recognised by content.'),
  'nothing-checked': refuses('None of the inputs holds node configuration that could be checked.'),
  'wrong-kind': refuses('apiVersion or kind is missing, or is not the one that this document needs.'),
  'duplicate-key': ignores('A key appears twice in one map. Only the last value counts.'),
  'extra-document': ignores(
    'Nothing reads this YAML document: it has no kind, or it is a second KubeletConfiguration.',
  ),
  'unfilled-placeholder': refuses(
    'A value still holds a template variable such as $name. It is only a warning where the text is a legal value.',
  ),
  'text-encoding': warning(
    'The file is UTF-16 or starts with a byte-order mark. nodetailor reads it, but the program that it is meant for does not.',
  ),

  // Names and types
  'unknown-field': ignores(
    'No field has this name, in this spelling, in this version. The kubelet starts all the same and drops the value.',
  ),
  'unsupported-field': refuses(
    'The platform has this, but nodetailor does not support it. For an annotation that is passed on, it is a warning.',
  ),
  'platform-refuses': refuses('The platform that reads this document has no such setting, or does not allow it here.'),
  'platform-overrides': ignores('The platform, or a later part of the document, puts another value over this one.'),
  'wrong-type': refuses('The value has the wrong type, such as a number where the kubelet wants quoted text.'),
  'unknown-flag': refuses('This kubelet version has no such flag, and exits on it.'),
  'invalid-flag': refuses('The flag has no value, or one that cannot be parsed, or a word is not a flag at all.'),
  'deprecated-flag': warning('The flag still works, but a later kubelet has removed it and will not start with it.'),
  'unsupported-version': warning(
    'The kubelet version is outside the known range. It is checked as the nearest known one, and unknown names only warn.',
  ),

  // Feature gates
  'unknown-gate': refuses('This kubelet version has no such feature gate. Gates are removed once a feature is stable.'),
  'locked-gate': refuses('The feature gate is locked in this version, and cannot be given the other value.'),
  'gate-dependency': refuses('A feature gate is on while a gate that it depends on is off.'),
  'gate-required': refuses('The setting needs a feature gate that is off.'),

  // Values
  'invalid-value': refuses('The value is malformed, out of range, or not one of those allowed.'),
  'missing-setting': refuses('A required setting is absent, or one that another setting depends on.'),
  'conflicting-settings': refuses('Two settings are each valid, but cannot be used together.'),
  'ignored-value': ignores('The kubelet starts, but does not use this value.'),
  'zero-means-default': ignores('In a configuration file, zero in this field means "use the default", not zero.'),
  'cloud-provider': refuses(
    'The cloud providers built into the kubelet are gone. Use an external cloud controller manager.',
  ),

  // Eviction and reservations
  'partial-eviction': warning(
    'evictionHard in the main file, or --eviction-hard, replaces all default thresholds. The signals that it leaves out are off.',
  ),
  'ineffective-threshold': ignores(
    'A soft eviction threshold can never fire before the hard one. It is a warning for 100%, which means off, and where a later layer raised the hard one.',
  ),
  'late-image-collection': warning(
    'The disk reaches an eviction threshold before imageGCHighThresholdPercent, so unused images are removed only once the node is under disk pressure.',
  ),
  'suspicious-unit': ignores(
    'A size comes to under 10,000 bytes: it ends in m, which means thousandths of a byte, or has no unit. As a threshold or a reservation it protects nothing.',
  ),
  'reservation-exceeds-capacity': refuses(
    'The reservations, the hard eviction threshold and any huge pages add up to more than the machine has, or huge pages or mem= leave it too little memory.',
  ),
  'large-reservation': warning('The reservations take more than half of the machine.'),
  'reserved-memory-mismatch': refuses(
    'With the Static memory manager, reservedMemory must add up to kubeReserved, systemReserved and the hard memory threshold.',
  ),
  'reserved-cpu-overridden': warning('reservedSystemCPUs replaces the cpu of kubeReserved and systemReserved.'),

  // The machine
  'not-on-machine': refuses(
    'The setting names a CPU or NUMA node that the machine does not have, or that a kernel argument takes offline.',
  ),
  'split-core': warning('A CPU set holds some threads of a core but not all, so two kinds of work share that core.'),
  'unassigned-cpus': warning(
    'A tuning leaves some CPUs out of all its lists. Pods are pinned to them, but they are not isolated.',
  ),
  'cgroup-v1': refuses(
    'The machine uses cgroup v1, which this kubelet or setting does not support. It is a warning where only a later version refuses.',
  ),
  'kernel-defaults': refuses(
    'With protectKernelDefaults the kubelet exits unless six sysctls have its values. It is a warning where the sysctls cannot be seen.',
  ),

  // Layers
  'hidden-by-flag': ignores('A flag overrides the same setting in a file, and a map flag replaces the whole map.'),
  'ignored-drop-in': ignores('In a --config-dir folder the kubelet reads only files whose names end in .conf.'),
  'unusable-drop-in': refuses(
    'Before 1.29 a drop-in can reset settings that it does not mention. nodetailor writes none there, and warns about those it finds.',
  ),

  // containerd
  'containerd-config': refuses(
    'containerd cannot load its configuration, or a key of containerd.config cannot be put into effect in it.',
  ),
  'containerd-no-equivalent': refuses(
    'A key of containerd.config has no equivalent in the release or config version that the node has.',
  ),
  'containerd-ignores': ignores(
    'containerd starts, but does not read this key or table. It is a warning where only some releases ignore it, or where it may be for a plugin or shim that nodetailor does not know.',
  ),
  'cgroup-driver-mismatch': refuses(
    'containerd and the kubelet name different cgroup drivers, so pods fail to start or keep restarting.',
  ),
  'inline-password': warning("A registry's password is written in containerd.config, and so in the profile."),
  'mirror-path': warning('containerd adds /v2 to the path of this mirror, which is unlikely to be meant.'),
  'unverified-tls': warning("The mirror's certificate is not checked, so anyone on the way can pose as it."),
  'invalid-hosts-file': ignores(
    'containerd drops a whole hosts.toml for one bad value, and then pulls straight from the registry.',
  ),
  'cleartext-credential': refuses(
    'A credential in a header, or a login in the URL, would go over http:// to a registry or a staticPodURL on another machine.',
  ),
  'mirror-not-resolving': warning('A mirror without the resolve capability is skipped when a tag is looked up.'),

  // Profiles and rendering
  'duplicate-entry': refuses(
    'Two entries of a list name the same file, unit, drop-in, mirror, registry or kind of huge page, or two profiles have one name.',
  ),
  'file-conflict': refuses(
    "Two parts of a profile write the same path, or one needs a folder where the other puts a file. A file that holds the distribution's own kubelet settings is a warning offline, and refused on a node.",
  ),
  'profile-conflict': refuses(
    'Two profiles of equal priority select one node and disagree on a value, or two PerformanceProfiles have one selector.',
  ),
  'no-profile-selected': refuses('None of the profiles selects a node with the labels of --node-labels.'),
  'choose-pool': refuses(
    'The files for init --from describe several groups of nodes, and --pool does not name one of them.',
  ),
  'left-out': warning(
    'Part of the input is not needed here, or --allow-missing names it, and it is not in the output.',
  ),
  'needs-attention': warning('The output works only if something else on the machine is prepared for it.'),
  'read-back': refuses(
    'render reads its own output as check does. A setting of the profile was not in effect there, or the output had an error, so nothing was written.',
  ),
  'cannot-express': refuses(
    'The target, the kubelet version or a profile cannot express this setting. With --allow-missing NAME it is left out, and this is a warning. The check command warns of what no target can say.',
  ),

  // Files, units and sysctls
  'invalid-file': refuses(
    'The program that reads a file at this path cannot use its content. It is a warning where the content may be right for a program or plugin that nodetailor does not know.',
  ),
  'invalid-unit': refuses(
    'systemd refuses to load or start the unit, or a node finds a fault when it verifies the unit.',
  ),
  'ignored-unit-setting': warning(
    'systemd ignores this line of a unit: the key is misspelt or in the wrong section, or cannot take the value.',
  ),
  'stops-node-service': refuses(
    'The profile disables, masks or stops the kubelet or the container runtime, or switches off its CRI plugin. It is a warning where the nodes may not use that service.',
  ),
  'forbidden-kernel-argument': refuses(
    'The kernel argument chooses the root file system or the init, or changes the guards by which a node falls back from a bad boot.',
  ),
  'unknown-sysctl': warning('Linux has dropped this sysctl, or its name is close to that of a well-known one.'),
  'harmful-sysctl': refuses(
    "The value cuts pods off, as switching forwarding off does. It is a warning where that depends on the cluster's network.",
  ),

  // Admission
  'not-editable': refuses(
    'An edit cannot be made: a file or unit of an OperatingSystemConfig is absent, unreadable or held elsewhere, or a manifest cannot be changed in place.',
  ),
  'toleration-not-added': warning(
    'A manifest asks for a device, and mutate cannot tell where its toleration belongs, or cannot add it without dropping others.',
  ),

  // Running nodes
  'needs-new-node': refuses('The change would cut a running node off, strand its pods or need a reboot.'),
  'needs-drain': refuses('The running pods would not survive the change, and draining is not allowed.'),
  'threshold-crossed': refuses('The node is already past this eviction threshold, so pods would be evicted at once.'),
  'untried-edit': refuses(
    "One of the kubelet's files changed after it started, so its next start may fail even without this change.",
  ),
  'not-on-this-node': refuses('The profile needs something that this node does not have.'),
  'read-only-path': refuses('The node has this path on a read-only file system.'),
  'volatile-etc': refuses(
    'The node loses /etc at each boot, and its kubelet would then not start with what the change leaves in /var.',
  ),
  'shared-kernel': refuses('The node is a container, so this sysctl or module would change the machine that runs it.'),
  'static-pod-does-not-fit': refuses(
    'The node has no room for a new static pod, so the kubelet would reject it or end running pods for it.',
  ),
} satisfies Record<string, CodeInfo>;

export type Code = keyof typeof CODES;
