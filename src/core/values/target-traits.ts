// What a target's platform provides by itself, so that no feature has to ask which target it is building for.

/** The dates of the operators whose tuning nodetailor can give, oldest first. */
export const TUNING_GENERATIONS = ['2023-06', '2026-08'] as const;
export type TuningGeneration = (typeof TUNING_GENERATIONS)[number];

export interface TargetTraits {
  /** Where the tuning scripts go. */
  scriptFolder: string;
  /** TuneD applies the kernel's settings, so that no script has to. */
  hasTuned: boolean;
  /** The platform writes the kubelet's unit and configuration, so neither `bootstrap` nor a drop-in applies. */
  ownsKubelet: boolean;
  /** Its kubelet and API server know workload partitioning and shared CPUs. */
  hasCpuPartitioning: boolean;
  /** The udev events on which a physical interface's RPS mask is cleared. */
  rpsUdevActions: string;
  /** The default of `tuning.generation`. */
  tuningGeneration: TuningGeneration;
  /** The platform's only container runtime, if it allows no other. */
  runtime?: 'cri-o' | 'containerd';
  /** The platform writes containerd's config.toml, so a target gets the profile's keys, and no merged file. */
  ownsContainerd?: true;
  /** Its own operator carries out a tuning, so a target gets the tuning's fields, and not what they come to. */
  takesTuning?: true;
}

export const PLAIN_LINUX: TargetTraits = {
  // Flatcar's /usr is read-only.
  scriptFolder: '/opt/bin',
  hasTuned: false,
  ownsKubelet: false,
  hasCpuPartitioning: false,
  // systemd forgets what an `add` asked for when udev renames the interface.
  rpsUdevActions: 'add|move',
  tuningGeneration: '2026-08',
};

/** A platform that sets up the kubelet and containerd itself, from a document of its own. */
export const MANAGED: TargetTraits = { ...PLAIN_LINUX, ownsKubelet: true, runtime: 'containerd', ownsContainerd: true };

export const OPENSHIFT: TargetTraits = {
  scriptFolder: '/usr/local/bin',
  hasTuned: true,
  ownsKubelet: true,
  hasCpuPartitioning: true,
  rpsUdevActions: 'add',
  tuningGeneration: '2023-06',
  runtime: 'cri-o',
};
