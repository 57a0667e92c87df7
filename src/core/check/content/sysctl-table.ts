// The well-known sysctls with the form of their values, and those that Linux has dropped.

/**
 * By folder, then by form; `*` stands for a network interface. A form is a name from sysctl-values.ts, or the widest range
 * that any kernel from 4.18 on takes. A range with `?` is only documented: kernels may take other numbers too.
 * Names stay text until a profile has a sysctl, so that other runs do not pay for them.
 */
const KNOWN: Readonly<Record<string, Record<string, string>>> = {
  fs: {
    '0..': 'aio-max-nr',
    '0..1': 'protected_hardlinks protected_symlinks',
    '0..2': 'protected_fifos protected_regular suid_dumpable',
    '0..9223372036854775807': 'file-max',
    '64..2147483584': 'nr_open',
    integer: `
      dentry-negative dir-notify-enable lease-break-time leases-enable mount-max overflowgid overflowuid pipe-max-size
      pipe-user-pages-hard pipe-user-pages-soft`,
  },
  'fs.epoll': {
    integer: 'max_user_watches',
  },
  'fs.fanotify': {
    integer: 'max_queued_events max_user_groups max_user_marks watchdog_timeout',
  },
  'fs.inotify': {
    '0..2147483647': 'max_queued_events max_user_instances max_user_watches',
  },
  'fs.mqueue': {
    integer: 'msg_default msg_max msgsize_default msgsize_max queues_max',
  },
  kernel: {
    '-1..2147483647': 'sched_rt_runtime_us',
    '0..': 'hung_task_timeout_secs shmall shmmax',
    '0..1': 'dmesg_restrict nmi_watchdog sched_autogroup_enabled soft_watchdog timer_migration watchdog',
    '0..2': 'io_uring_disabled kptr_restrict unprivileged_bpf_disabled',
    '0..2147483647': 'msgmax msgmnb',
    '0..2?': 'randomize_va_space',
    '0..60': 'watchdog_thresh',
    '1..1073741823': 'threads-max',
    '301..4194304': 'pid_max',
    integer: `
      apparmor_restrict_unprivileged_userns auto_msgmni bpf_stats_enabled cad_pid core_file_note_size_limit
      core_pipe_limit core_sort_vma core_uses_pid ctrl-alt-del ftrace_enabled hardlockup_all_cpu_backtrace
      hardlockup_panic hung_task_all_cpu_backtrace hung_task_check_count hung_task_check_interval_secs
      hung_task_detect_count hung_task_panic hung_task_warnings io_delay_type io_uring_group kexec_load_disabled
      max_lock_depth max_rcu_stall_to_panic modules_disabled msg_next_id msgmni ns_last_pid numa_balancing
      numa_balancing_promote_rate_limit_MBps oops_all_cpu_backtrace oops_limit overflowgid overflowuid panic
      panic_on_io_nmi panic_on_oops panic_on_rcu_stall panic_on_stackoverflow panic_on_unrecovered_nmi panic_on_warn
      panic_print perf_cpu_time_max_percent perf_event_max_contexts_per_stack perf_event_max_sample_rate
      perf_event_max_stack perf_event_mlock_kb perf_event_paranoid print-fatal-signals printk_delay printk_ratelimit
      printk_ratelimit_burst sched_cfs_bandwidth_slice_us sched_deadline_period_max_us
      sched_deadline_period_min_us sched_energy_aware sched_rr_timeslice_ms sched_rt_period_us sched_schedstats
      sem_next_id shm_next_id shm_rmid_forced shmmni softlockup_all_cpu_backtrace softlockup_panic split_lock_mitigate
      stack_tracer_enabled sysctl_writes_strict sysrq tainted task_delayacct traceoff_on_warning tracepoint_printk
      unknown_nmi_panic unprivileged_userns_clone warn_limit`,
    logLevels: 'printk',
    semaphores: 'sem',
    text: `
      acct core_pattern domainname ftrace_dump_on_oops hardlockup_sys_info hostname hotplug hung_task_sys_info
      kernel_sys_info modprobe panic_sys_info poweroff_cmd printk_devkmsg softlockup_sys_info
      watchdog_cpumask`,
  },
  'kernel.keys': {
    integer: 'gc_delay maxbytes maxkeys persistent_keyring_expiry root_maxbytes root_maxkeys',
  },
  'kernel.pty': {
    integer: 'max reserve',
  },
  'kernel.random': {
    integer: 'urandom_min_reseed_secs write_wakeup_threshold',
  },
  'kernel.seccomp': {
    text: 'actions_logged',
  },
  'kernel.usermodehelper': {
    text: 'bset inheritable',
  },
  'kernel.yama': {
    '0..3': 'ptrace_scope',
  },
  net: {
    integer: 'nf_conntrack_max',
  },
  'net.bridge': {
    '0..1?': 'bridge-nf-call-arptables bridge-nf-call-ip6tables bridge-nf-call-iptables',
    integer: 'bridge-nf-filter-pppoe-tagged bridge-nf-filter-vlan-tagged bridge-nf-pass-vlan-input-dev',
  },
  'net.core': {
    '-2147483648..2147483647': 'netdev_max_backlog',
    '0..2': 'bpf_jit_enable bpf_jit_harden',
    '0..2147483647': 'busy_poll busy_read somaxconn',
    '1..2147483647': 'rmem_default rmem_max wmem_default wmem_max',
    integer: `
      bpf_jit_kallsyms bpf_jit_limit dev_weight dev_weight_rx_bias dev_weight_tx_bias devconf_inherit_init_net
      fb_tunnels_only_for_init_net flow_limit_table_len gro_normal_batch high_order_alloc_disable max_skb_frags
      mem_pcpu_rsv message_burst message_cost netdev_budget netdev_budget_usecs netdev_tstamp_prequeue
      netdev_unregister_timeout_secs optmem_max qdisc_max_burst rps_sock_flow_entries skb_defer_max tstamp_allow_data
      txq_reselection_ms txrehash warnings xfrm_acq_expires xfrm_aevent_etime xfrm_aevent_rseqth xfrm_larval_drop`,
    name: 'default_qdisc',
    text: 'flow_limit_cpu_bitmap rps_default_mask',
  },
  'net.ipv4': {
    '-31..31': 'tcp_adv_win_scale',
    '0..1?': 'ip_forward ip_nonlocal_bind tcp_sack tcp_slow_start_after_idle tcp_window_scaling',
    '0..2': 'tcp_tw_reuse',
    '0..2?': 'tcp_mtu_probing tcp_syncookies tcp_timestamps',
    '0..65535': 'ip_unprivileged_port_start',
    '1..127': 'tcp_syn_retries',
    '1..255': 'ip_default_ttl',
    buffers: 'tcp_mem tcp_rmem tcp_wmem udp_mem',
    groupRange: 'ping_group_range',
    integer: `
      cipso_cache_bucket_size cipso_cache_enable cipso_rbm_optfmt cipso_rbm_strictvalid fib_multipath_hash_fields
      fib_multipath_hash_policy fib_multipath_hash_seed fib_multipath_use_neigh fib_notify_on_flag_change fib_sync_mem
      fwmark_reflect icmp_echo_enable_probe icmp_echo_ignore_all icmp_echo_ignore_broadcasts
      icmp_errors_extension_mask icmp_errors_use_inbound_ifaddr icmp_ignore_bogus_error_responses icmp_msgs_burst
      icmp_msgs_per_sec icmp_ratelimit icmp_ratemask igmp_link_local_mcast_reports igmp_max_memberships igmp_max_msf
      igmp_qrv inet_peer_maxttl inet_peer_minttl inet_peer_threshold ip_autobind_reuse ip_dynaddr ip_early_demux
      ip_forward_update_priority ip_forward_use_pmtu ip_local_port_step_width ip_no_pmtu_disc ipfrag_high_thresh
      ipfrag_low_thresh ipfrag_max_dist ipfrag_secret_interval ipfrag_time nexthop_compat_mode raw_l3mdev_accept
      tcp_abort_on_overflow tcp_app_win tcp_autocorking tcp_backlog_ack_defer tcp_base_mss tcp_challenge_ack_limit
      tcp_child_ehash_entries tcp_comp_sack_delay_ns tcp_comp_sack_nr tcp_comp_sack_rtt_percent tcp_comp_sack_slack_ns
      tcp_dsack tcp_early_demux tcp_early_retrans tcp_ecn tcp_ecn_fallback tcp_ecn_option tcp_ecn_option_beacon
      tcp_fack tcp_fastopen tcp_fastopen_blackhole_timeout_sec tcp_fin_timeout tcp_frto tcp_fwmark_accept
      tcp_invalid_ratelimit tcp_keepalive_intvl tcp_keepalive_probes tcp_keepalive_time tcp_l3mdev_accept
      tcp_limit_output_bytes tcp_low_latency tcp_max_orphans tcp_max_reordering tcp_max_syn_backlog tcp_max_tw_buckets
      tcp_migrate_req tcp_min_rtt_wlen tcp_min_snd_mss tcp_min_tso_segs tcp_moderate_rcvbuf tcp_mtu_probe_floor
      tcp_no_metrics_save tcp_no_ssthresh_metrics_save tcp_notsent_lowat tcp_orphan_retries tcp_pacing_ca_ratio
      tcp_pacing_ss_ratio tcp_pingpong_thresh tcp_plb_cong_thresh tcp_plb_enabled tcp_plb_idle_rehash_rounds
      tcp_plb_rehash_rounds tcp_plb_suspend_rto_sec tcp_probe_interval tcp_probe_threshold tcp_rcvbuf_low_rtt
      tcp_recovery tcp_reflect_tos tcp_reordering tcp_retrans_collapse tcp_retries1 tcp_retries2 tcp_rfc1337
      tcp_rto_max_ms tcp_rto_min_us tcp_shrink_window tcp_stdurg tcp_syn_linear_timeouts tcp_synack_retries
      tcp_thin_linear_timeouts tcp_tso_rtt_log tcp_tso_win_divisor tcp_tw_reuse_delay tcp_workaround_signed_windows
      udp_child_hash_entries udp_early_demux udp_l3mdev_accept udp_rmem_min udp_wmem_min xfrm4_gc_thresh`,
    name: 'tcp_congestion_control',
    portList: 'ip_local_reserved_ports',
    portRange: 'ip_local_port_range',
    text: 'tcp_allowed_congestion_control tcp_fastopen_key',
  },
  'net.ipv4.conf.*': {
    '0..1?': 'forwarding',
    '0..2?': 'arp_announce rp_filter',
    integer: `
      accept_local accept_redirects accept_source_route arp_accept arp_evict_nocarrier arp_filter arp_ignore
      arp_notify bc_forwarding bootp_relay disable_policy disable_xfrm drop_gratuitous_arp
      drop_unicast_in_l2_multicast force_igmp_version igmpv2_unsolicited_report_interval
      igmpv3_unsolicited_report_interval ignore_routes_with_linkdown log_martians medium_id promote_secondaries
      proxy_arp proxy_arp_pvlan route_localnet secure_redirects send_redirects shared_media src_valid_mark tag`,
  },
  'net.ipv4.neigh.*': {
    '0..2147483647': 'gc_thresh1 gc_thresh2 gc_thresh3',
    integer: `
      anycast_delay app_solicit base_reachable_time base_reachable_time_ms delay_first_probe_time gc_interval
      gc_stale_time interval_probe_time_ms locktime mcast_resolicit mcast_solicit proxy_delay proxy_qlen retrans_time
      retrans_time_ms ucast_solicit unres_qlen unres_qlen_bytes`,
  },
  'net.ipv4.route': {
    integer: `
      error_burst error_cost gc_elasticity gc_interval gc_min_interval gc_min_interval_ms gc_thresh gc_timeout
      max_size min_adv_mss min_pmtu mtu_expires redirect_load redirect_number redirect_silence`,
    text: 'flush',
  },
  'net.ipv4.vs': {
    integer: 'conn_reuse_mode conntrack expire_nodest_conn expire_quiescent_template',
  },
  'net.ipv6': {
    integer: `
      anycast_src_echo_reply auto_flowlabels bindv6only calipso_cache_bucket_size calipso_cache_enable
      fib_multipath_hash_fields fib_multipath_hash_policy fib_notify_on_flag_change flowlabel_consistency
      flowlabel_reflect flowlabel_state_ranges fwmark_reflect idgen_delay idgen_retries ioam6_id ioam6_id_wide
      ip6frag_high_thresh ip6frag_low_thresh ip6frag_secret_interval ip6frag_time ip_nonlocal_bind max_dst_opts_length
      max_dst_opts_number max_hbh_length max_hbh_opts_number mld_max_msf mld_qrv seg6_flowlabel xfrm6_gc_thresh`,
  },
  'net.ipv6.conf.*': {
    '0..1?': 'disable_ipv6',
    integer: `
      accept_dad accept_ra accept_ra_defrtr accept_ra_from_local accept_ra_min_hop_limit accept_ra_min_lft
      accept_ra_mtu accept_ra_pinfo accept_ra_rt_info_max_plen accept_ra_rt_info_min_plen accept_ra_rtr_pref
      accept_redirects accept_source_route accept_untracked_na addr_gen_mode autoconf dad_transmits disable_policy
      drop_unicast_in_l2_multicast drop_unsolicited_na enhanced_dad force_forwarding force_mld_version force_tllao
      forwarding hop_limit ignore_routes_with_linkdown ioam6_enabled ioam6_id ioam6_id_wide keep_addr_on_down
      max_addresses max_desync_factor mldv1_unsolicited_report_interval mldv2_unsolicited_report_interval mtu
      ndisc_evict_nocarrier ndisc_notify ndisc_tclass optimistic_dad proxy_ndp ra_defrtr_metric ra_honor_pio_life
      ra_honor_pio_pflag regen_max_retry regen_min_advance router_probe_interval router_solicitation_delay
      router_solicitation_interval router_solicitation_max_interval router_solicitations rpl_seg_enabled seg6_enabled
      suppress_frag_ndisc temp_prefered_lft temp_valid_lft use_oif_addrs_only use_optimistic use_tempaddr`,
    text: 'stable_secret',
  },
  'net.ipv6.icmp': {
    integer: `
      echo_ignore_all echo_ignore_anycast echo_ignore_multicast error_anycast_as_unicast errors_extension_mask
      ratelimit`,
    text: 'ratemask',
  },
  'net.ipv6.neigh.*': {
    '0..2147483647': 'gc_thresh1 gc_thresh2 gc_thresh3',
    integer: `
      anycast_delay app_solicit base_reachable_time base_reachable_time_ms delay_first_probe_time gc_interval
      gc_stale_time interval_probe_time_ms locktime mcast_resolicit mcast_solicit proxy_delay proxy_qlen retrans_time
      retrans_time_ms ucast_solicit unres_qlen unres_qlen_bytes`,
  },
  'net.ipv6.route': {
    integer: `
      gc_elasticity gc_interval gc_min_interval gc_min_interval_ms gc_thresh gc_timeout max_size min_adv_mss
      mtu_expires skip_notify_on_dev_down`,
    text: 'flush',
  },
  'net.netfilter': {
    '-2147483648..2147483647': 'nf_conntrack_max',
    integer: `
      nf_conntrack_acct nf_conntrack_buckets nf_conntrack_checksum
      nf_conntrack_dccp_loose nf_conntrack_dccp_timeout_request nf_conntrack_dccp_timeout_respond
      nf_conntrack_dccp_timeout_partopen nf_conntrack_dccp_timeout_open nf_conntrack_dccp_timeout_closereq
      nf_conntrack_dccp_timeout_closing nf_conntrack_dccp_timeout_timewait nf_conntrack_sctp_timeout_heartbeat_acked
      nf_conntrack_events nf_conntrack_expect_max
      nf_conntrack_frag6_high_thresh nf_conntrack_frag6_low_thresh nf_conntrack_frag6_timeout
      nf_conntrack_generic_timeout nf_conntrack_gre_timeout nf_conntrack_gre_timeout_stream nf_conntrack_icmp_timeout
      nf_conntrack_icmpv6_timeout nf_conntrack_log_invalid nf_conntrack_sctp_timeout_closed
      nf_conntrack_sctp_timeout_cookie_echoed nf_conntrack_sctp_timeout_cookie_wait
      nf_conntrack_sctp_timeout_established nf_conntrack_sctp_timeout_heartbeat_sent
      nf_conntrack_sctp_timeout_shutdown_ack_sent nf_conntrack_sctp_timeout_shutdown_recd
      nf_conntrack_sctp_timeout_shutdown_sent nf_conntrack_tcp_be_liberal nf_conntrack_tcp_ignore_invalid_rst
      nf_conntrack_tcp_loose nf_conntrack_tcp_max_retrans nf_conntrack_tcp_timeout_close
      nf_conntrack_tcp_timeout_close_wait nf_conntrack_tcp_timeout_established nf_conntrack_tcp_timeout_fin_wait
      nf_conntrack_tcp_timeout_last_ack nf_conntrack_tcp_timeout_max_retrans nf_conntrack_tcp_timeout_syn_recv
      nf_conntrack_tcp_timeout_syn_sent nf_conntrack_tcp_timeout_time_wait nf_conntrack_tcp_timeout_unacknowledged
      nf_conntrack_timestamp nf_conntrack_udp_timeout nf_conntrack_udp_timeout_stream nf_hooks_lwtunnel
      nf_log_all_netns`,
  },
  'net.unix': {
    integer: 'max_dgram_qlen',
  },
  user: {
    '0..2147483647': `
      max_cgroup_namespaces max_ipc_namespaces max_mnt_namespaces max_net_namespaces max_pid_namespaces
      max_time_namespaces max_user_namespaces max_uts_namespaces`,
    integer: `
      max_binfmt_misc_interpreters max_fanotify_groups max_fanotify_marks max_inotify_instances max_inotify_watches`,
  },
  vm: {
    '0..': `
      admin_reserve_kbytes dirty_background_bytes dirty_bytes mmap_min_addr nr_hugepages nr_overcommit_hugepages
      user_reserve_kbytes`,
    '0..100': `
      compaction_proactiveness dirty_background_ratio dirty_ratio min_slab_ratio min_unmapped_ratio`,
    '0..1000': 'extfrag_threshold',
    '0..2': 'overcommit_memory panic_on_oom',
    '0..200': 'swappiness',
    '0..2147483647': `
      dirty_expire_centisecs max_map_count min_free_kbytes vfs_cache_pressure watermark_boost_factor`,
    '1..3000': 'watermark_scale_factor',
    '1..4': 'drop_caches',
    integer: `
      compact_memory compact_unevictable_allowed defrag_mode dirty_writeback_centisecs dirtytime_expire_seconds
      hugetlb_optimize_vmemmap hugetlb_shm_group laptop_mode legacy_va_layout memfd_noexec memory_failure_early_kill
      memory_failure_recovery mmap_rnd_bits mmap_rnd_compat_bits movable_gigantic_pages nr_hugepages_mempolicy
      numa_stat oom_dump_tasks oom_kill_allocating_task overcommit_kbytes overcommit_ratio page-cluster
      page_lock_unfairness percpu_pagelist_high_fraction stat_interval unprivileged_userfaultfd
      vfs_cache_pressure_denom zone_reclaim_mode`,
    text: 'lowmem_reserve_ratio numa_zonelist_order stat_refresh',
  },
};

const IN_DEBUGFS = 'Remove it. Newer kernels have these settings, if at all, under /sys/kernel/debug/sched.';

/** The release that dropped them, their names, and what to do. */
const DROPPED: readonly [release: string, names: RegExp, fix: string][] = [
  ['4.12', /^net\.ipv4\.tcp_tw_recycle$/, 'Remove it. net.ipv4.tcp_tw_reuse is the nearest setting.'],
  ['4.9', /^net\.ipv4\.(netfilter\.)?ip_conntrack_\w+$/, 'Use its net.netfilter.nf_conntrack_ counterpart.'],
  ['4.11', /^net\.ipv4\.tcp_thin_dupack$/, 'Remove it.'],
  ['3.10', /^net\.ipv4\.tcp_(frto_response|cookie_size)$/, 'Remove it.'],
  ['3.9', /^net\.ipv4\.tcp_abc$/, 'Remove it.'],
  ['4.15', /^vm\.nr_pdflush_threads$/, 'Remove it.'],
  ['4.16', /^vm\.hugepages_treat_as_movable$/, 'Remove it.'],
  ['4.19', /^kernel\.sched_time_avg_ms$/, 'Remove it.'],
  [
    '5.13',
    /^kernel\.sched_(latency_ns|(min|wakeup)_granularity_ns|migration_cost_ns|nr_migrate|tunable_scaling)$/,
    IN_DEBUGFS,
  ],
  ['5.13', /^kernel\.numa_balancing_scan_(delay_ms|period_m(in|ax)_ms|size_mb)$/, IN_DEBUGFS],
  ['5.14', /^vm\.block_dump$/, 'Remove it.'],
  ['5.14', /^vm\.percpu_pagelist_fraction$/, 'Use vm.percpu_pagelist_high_fraction.'],
  ['5.6', /^kernel\.random\.read_wakeup_threshold$/, 'Remove it.'],
  ['5.16', /^net\.ipv4\.tcp_(rx|tx)_skb_cache$/, 'Remove it.'],
  ['6.0', /^net\.netfilter\.nf_conntrack_helper$/, 'Remove it, and assign helpers with firewall rules.'],
  ['6.7', /^kernel\.sched_child_runs_first$/, 'Remove it.'],
];

/** Only some distributions' kernels ever had these. */
const NEVER_UPSTREAM = /^(kernel\.exec-shield|fs\.may_detach_mounts)$/;

let folders: Map<string, Map<string, string>> | undefined;

/** The form of each key, by folder and last name. */
export function knownSysctls(): ReadonlyMap<string, ReadonlyMap<string, string>> {
  folders ??= new Map(Object.entries(KNOWN).map(([folder, forms]) => [folder, formsByName(forms)]));
  return folders;
}

function formsByName(forms: Record<string, string>): Map<string, string> {
  const byName = new Map<string, string>();
  for (const [form, names] of Object.entries(forms)) {
    for (const name of names.trim().split(/\s+/)) byName.set(name, form);
  }
  return byName;
}

/** Why a current kernel does not have this key, if that is known. */
export function whyDropped(name: string): { message: string; fix: string } | undefined {
  if (NEVER_UPSTREAM.test(name)) {
    return { message: `Only old Red Hat kernels have ${name}.`, fix: 'Remove it, unless the nodes run such a kernel.' };
  }
  const [release, , fix = ''] = DROPPED.find(([, names]) => names.test(name)) ?? [];
  return release === undefined ? undefined : { message: `${name} was removed in Linux ${release}.`, fix };
}
