// The keys of each section of a systemd unit, by the form of their values.
// They are those of systemd 252, which a real test compares them with, and those that releases up to 258 added.
import { own } from '../../values/json.ts';
import type { ValueForm } from './unit-values.ts';

/** Names stay text until a profile has a unit, so that other runs do not pay for them. */
type Keys = Partial<Record<ValueForm, string>>;

const PROCESS: Keys = {
  folder: 'WorkingDirectory',
  nice: 'Nice',
  oomScore: 'OOMScoreAdjust',
  boolean: `
    CPUSchedulingResetOnFork DynamicUser RemoveIPC TTYReset TTYVHangup TTYVTDisallocate SyslogLevelPrefix
    NoNewPrivileges MemoryDenyWriteExecute RestrictRealtime RestrictSUIDSGID LockPersonality PrivateDevices
    ProtectKernelTunables ProtectKernelModules ProtectKernelLogs ProtectClock PrivateNetwork PrivateIPC IgnoreSIGPIPE
    SendSIGKILL SendSIGHUP`,
  environment: 'Environment',
  file: 'EnvironmentFile',
  output: 'StandardOutput StandardError',
  time: 'LogRateLimitIntervalSec TimeoutCleanSec',
  count: 'LogRateLimitBurst',
  sizeLimit: 'LimitFSIZE LimitDATA LimitSTACK LimitCORE LimitRSS LimitAS LimitMEMLOCK LimitMSGQUEUE',
  countLimit: 'LimitNOFILE LimitNPROC LimitLOCKS LimitSIGPENDING LimitRTPRIO',
  killMode: 'KillMode',
  other: `
    RootDirectory RootImage RootImageOptions RootHash RootHashSignature RootVerity ExtensionDirectories
    ExtensionImages MountImages User Group SupplementaryGroups CoredumpFilter IOSchedulingClass IOSchedulingPriority
    CPUSchedulingPolicy CPUSchedulingPriority CPUAffinity NUMAPolicy NUMAMask UMask PassEnvironment UnsetEnvironment
    StandardInput StandardInputText StandardInputData TTYPath TTYRows TTYColumns SyslogIdentifier SyslogFacility
    SyslogLevel LogLevelMax LogExtraFields SecureBits CapabilityBoundingSet AmbientCapabilities TimerSlackNSec
    KeyringMode ProtectProc ProcSubset SystemCallFilter SystemCallArchitectures SystemCallErrorNumber SystemCallLog
    RestrictNamespaces RestrictAddressFamilies RestrictFileSystems LimitCPU LimitNICE LimitRTTIME ReadWriteDirectories
    ReadOnlyDirectories InaccessibleDirectories ReadWritePaths ReadOnlyPaths InaccessiblePaths ExecPaths NoExecPaths
    ExecSearchPath BindPaths BindReadOnlyPaths TemporaryFileSystem PrivateTmp ProtectControlGroups
    NetworkNamespacePath IPCNamespacePath LogNamespace PrivateUsers PrivateMounts ProtectSystem ProtectHome MountFlags
    MountAPIVFS Personality RuntimeDirectoryPreserve RuntimeDirectoryMode RuntimeDirectory StateDirectoryMode
    StateDirectory CacheDirectoryMode CacheDirectory LogsDirectoryMode LogsDirectory ConfigurationDirectoryMode
    ConfigurationDirectory SetCredential SetCredentialEncrypted LoadCredential LoadCredentialEncrypted PAMName
    UtmpIdentifier UtmpMode SELinuxContext AppArmorProfile SmackProcessLabel ProtectHostname KillSignal
    RestartKillSignal FinalKillSignal WatchdogSignal RootImagePolicy RootEphemeral ExtensionImagePolicy
    MountImagePolicy SetLoginEnvironment LogFilterPatterns PrivateBPF BPFDelegateCommands BPFDelegateMaps
    BPFDelegatePrograms BPFDelegateAttachments DelegateNamespaces PrivatePIDs BindLogSockets StateDirectoryAccounting
    StateDirectoryQuota CacheDirectoryAccounting CacheDirectoryQuota LogsDirectoryAccounting LogsDirectoryQuota
    ImportCredential MemoryKSM`,
};

const RESOURCES: Keys = {
  percentage: 'CPUQuota',
  boolean: 'MemoryAccounting IOAccounting BlockIOAccounting TasksAccounting IPAccounting',
  memory: 'MemoryMin MemoryLow MemoryHigh MemoryMax MemorySwapMax MemoryLimit',
  tasks: 'TasksMax',
  other: `
    Slice AllowedCPUs StartupAllowedCPUs AllowedMemoryNodes StartupAllowedMemoryNodes CPUAccounting CPUWeight
    StartupCPUWeight CPUShares StartupCPUShares CPUQuotaPeriodSec DefaultMemoryMin DefaultMemoryLow DeviceAllow
    DevicePolicy IOWeight StartupIOWeight IODeviceWeight IOReadBandwidthMax IOWriteBandwidthMax IOReadIOPSMax
    IOWriteIOPSMax IODeviceLatencyTargetSec BlockIOWeight StartupBlockIOWeight BlockIODeviceWeight
    BlockIOReadBandwidth BlockIOWriteBandwidth Delegate DisableControllers IPAddressAllow IPAddressDeny
    IPIngressFilterPath IPEgressFilterPath ManagedOOMSwap ManagedOOMMemoryPressure ManagedOOMMemoryPressureLimit
    ManagedOOMPreference BPFProgram SocketBindAllow SocketBindDeny RestrictNetworkInterfaces DefaultStartupMemoryLow
    StartupMemoryLow StartupMemoryHigh StartupMemoryMax StartupMemorySwapMax MemoryZSwapMax StartupMemoryZSwapMax
    MemoryZSwapWriteback DelegateSubgroup ManagedOOMMemoryPressureDurationSec MemoryPressureThresholdSec
    MemoryPressureWatch NFTSet CoredumpReceive`,
};

const UNIT: Keys = {
  units: `
    Requires Requisite Wants BindsTo BindTo Upholds Conflicts Before After OnSuccess OnFailure PropagatesReloadTo
    PropagateReloadTo ReloadPropagatedFrom PropagateReloadFrom PropagatesStopTo StopPropagatedFrom PartOf
    JoinsNamespaceOf`,
  boolean: `
    StopWhenUnneeded RefuseManualStart RefuseManualStop AllowIsolate DefaultDependencies OnFailureIsolate
    IgnoreOnIsolate`,
  time: 'StartLimitIntervalSec StartLimitInterval',
  count: 'StartLimitBurst',
  other: `
    Description Documentation SourcePath RequiresOverridable RequisiteOverridable RequiresMountsFor OnSuccessJobMode
    OnFailureJobMode JobTimeoutSec JobRunningTimeoutSec JobTimeoutAction JobTimeoutRebootArgument StartLimitAction
    FailureAction SuccessAction FailureActionExitStatus SuccessActionExitStatus RebootArgument ConditionPathExists
    ConditionPathExistsGlob ConditionPathIsDirectory ConditionPathIsSymbolicLink ConditionPathIsMountPoint
    ConditionPathIsReadWrite ConditionPathIsEncrypted ConditionDirectoryNotEmpty ConditionFileNotEmpty
    ConditionFileIsExecutable ConditionNeedsUpdate ConditionFirstBoot ConditionArchitecture ConditionFirmware
    ConditionVirtualization ConditionHost ConditionKernelCommandLine ConditionKernelVersion ConditionCredential
    ConditionSecurity ConditionCapability ConditionACPower ConditionMemory ConditionCPUFeature ConditionCPUs
    ConditionEnvironment ConditionUser ConditionGroup ConditionControlGroupController ConditionOSRelease
    ConditionMemoryPressure ConditionCPUPressure ConditionIOPressure AssertPathExists AssertPathExistsGlob
    AssertPathIsDirectory AssertPathIsSymbolicLink AssertPathIsMountPoint AssertPathIsReadWrite AssertPathIsEncrypted
    AssertDirectoryNotEmpty AssertFileNotEmpty AssertFileIsExecutable AssertNeedsUpdate AssertFirstBoot
    AssertArchitecture AssertVirtualization AssertHost AssertKernelCommandLine AssertKernelVersion AssertCredential
    AssertSecurity AssertCapability AssertACPower AssertMemory AssertCPUFeature AssertCPUs AssertEnvironment
    AssertUser AssertGroup AssertControlGroupController AssertOSRelease AssertMemoryPressure AssertCPUPressure
    AssertIOPressure CollectMode WantsMountsFor SurviveFinalKillSignal ConditionVersion ConditionKernelModuleLoaded
    AssertVersion AssertKernelModuleLoaded`,
};

const SERVICE: Keys = {
  command: 'ExecCondition ExecStartPre ExecStart ExecStartPost ExecReload ExecStop ExecStopPost',
  time: `
    RestartSec TimeoutSec TimeoutStartSec TimeoutStopSec RuntimeMaxSec RuntimeRandomizedExtraSec WatchdogSec
    StartLimitInterval`,
  count: 'StartLimitBurst FileDescriptorStoreMax',
  serviceType: 'Type',
  restart: 'Restart',
  boolean: 'PermissionsStartOnly RootDirectoryStartOnly RemainAfterExit GuessMainPID NonBlocking',
  other: `
    PIDFile TimeoutAbortSec TimeoutStartFailureMode TimeoutStopFailureMode StartLimitAction FailureAction
    RebootArgument ExitType RestartPreventExitStatus RestartForceExitStatus SuccessExitStatus BusName NotifyAccess
    Sockets USBFunctionDescriptors USBFunctionStrings OOMPolicy RestartSteps RestartMaxDelaySec RestartMode
    FileDescriptorStorePreserve OpenFile ReloadSignal`,
};

const SOCKET: Keys = {
  count: 'Backlog MaxConnections MaxConnectionsPerSource KeepAliveProbes TriggerLimitBurst',
  command: 'ExecStartPre ExecStartPost ExecStopPre ExecStopPost',
  boolean: `
    Accept FlushPending Writable KeepAlive NoDelay FreeBind Transparent Broadcast PassCredentials PassSecurity
    PassPacketInfo ReusePort RemoveOnStop SELinuxContextFromNet`,
  time: 'KeepAliveTimeSec KeepAliveIntervalSec DeferAcceptSec TriggerLimitIntervalSec',
  other: `
    ListenStream ListenDatagram ListenSequentialPacket ListenFIFO ListenNetlink ListenSpecial ListenMessageQueue
    ListenUSBFunction SocketProtocol BindIPv6Only BindToDevice TimeoutSec SocketUser SocketGroup SocketMode
    DirectoryMode Priority ReceiveBuffer SendBuffer IPTOS IPTTL Mark PipeSize Timestamping TCPCongestion
    MessageQueueMaxMessages MessageQueueMessageSize Symlinks FileDescriptorName Service SmackLabel SmackLabelIPIn
    SmackLabelIPOut PassPIDFD AcceptFileDescriptors PassFileDescriptorsToExec PollLimitIntervalSec PollLimitBurst
    DeferTrigger DeferTriggerMaxSec`,
};

const MOUNT: Keys = {
  boolean: 'SloppyOptions LazyUnmount ForceUnmount ReadWriteOnly',
  other: 'What Where Options Type TimeoutSec DirectoryMode',
};

const AUTOMOUNT: Keys = {
  other: 'Where ExtraOptions DirectoryMode TimeoutIdleSec',
};

const SWAP: Keys = {
  other: 'What Priority Options TimeoutSec',
};

const TIMER: Keys = {
  time: `
    OnActiveSec OnBootSec OnStartupSec OnUnitActiveSec OnUnitInactiveSec AccuracySec RandomizedDelaySec`,
  boolean: 'OnClockChange OnTimezoneChange Persistent WakeSystem RemainAfterElapse FixedRandomDelay',
  calendar: 'OnCalendar',
  other: 'Unit DeferReactivation RandomizedOffsetSec',
};

const PATH: Keys = {
  boolean: 'MakeDirectory',
  time: 'TriggerLimitIntervalSec',
  count: 'TriggerLimitBurst',
  other: 'PathExists PathExistsGlob PathChanged PathModified DirectoryNotEmpty Unit DirectoryMode',
};

const SLICE: Keys = {
  other: 'ConcurrencySoftMax ConcurrencyHardMax',
};

const INSTALL: Keys = {
  units: 'WantedBy RequiredBy Also',
  other: 'Alias DefaultInstance UpheldBy',
};

const SECTIONS: Readonly<Record<string, Keys[]>> = {
  Unit: [UNIT],
  Service: [SERVICE, PROCESS, RESOURCES],
  Socket: [SOCKET, PROCESS, RESOURCES],
  Mount: [MOUNT, PROCESS, RESOURCES],
  Automount: [AUTOMOUNT],
  Swap: [SWAP, PROCESS, RESOURCES],
  Timer: [TIMER],
  Path: [PATH],
  Slice: [SLICE, RESOURCES],
  Install: [INSTALL],
  Target: [],
};

const known = new Map<string, Map<string, ValueForm>>();

export function keysOf(section: string): ReadonlyMap<string, ValueForm> {
  const keys = known.get(section) ?? new Map<string, ValueForm>();
  if (known.has(section)) return keys;
  for (const [form, names] of (own(SECTIONS, section) ?? []).flatMap((group) => Object.entries(group))) {
    for (const name of names.trim().split(/\s+/)) keys.set(name, form as ValueForm);
  }
  known.set(section, keys);
  return keys;
}

/** The sections of a unit of a type such as `service`; none for a type that no file defines, such as `scope`. */
export function sectionsOf(type: string): string[] {
  const section = Object.keys(SECTIONS).find((name) => name.toLowerCase() === type);
  return section === undefined || section === 'Unit' || section === 'Install' ? [] : ['Unit', section, 'Install'];
}
