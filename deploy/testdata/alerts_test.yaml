# Unit tests of the alert rules, for promtool. Each case lists all that must fire.
rule_files: [../helm/rlsd/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:

# In good health, with a short trouble that has passed, nothing ever fires.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready{instance="a"}', values: 1x90 }
  - { series: 'rlsd_ready{instance="b"}', values: 0 0 1x88 }
  - { series: 'rlsd_cluster_owning{instance="a"}', values: 1x90 }
  - { series: 'rlsd_cluster_owning{instance="b"}', values: 0 0 1x88 }
  - { series: 'rlsd_cluster_owners{instance="a"}', values: 1 1 1 2x87 }
  - { series: 'rlsd_cluster_owners{instance="b"}', values: 0 0 2x88 }
  - { series: 'rlsd_ownerless_decisions_total', values: 0 0 9x88 }
  - { series: 'rlsd_clock_error_seconds', values: 0 30 0x88 }
  - { series: 'rlsd_decision_duration_seconds_bucket{le="0.001"}', values: 0+1000x90 }
  - { series: 'rlsd_decision_duration_seconds_bucket{le="+Inf"}', values: 0+1001x90 }
  - { series: 'rlsd_contracts_staleness_seconds{instance="b"}', values: 60 120 0.2x88 }
  - { series: 'rlsd_journal_lag_seconds{instance="b"}', values: 60 120 0.2x88 }
  - { series: 'rlsd_etcd_members_failing', values: 0 1 1 0x87 }
  - { series: 'rlsd_disk_free_bytes', values: 9000000000x90 }
  - { series: 'rlsd_last_backup_timestamp_seconds', values: -80000x90 }
  - { series: 'rlsd_etcd_in_use_bytes', values: 100x90 }
  - { series: 'rlsd_etcd_quota_bytes', values: 0x15 1000x74 }
  - { series: 'rlsd_contracts_ending{within="30d"}', values: 3x90 }
  - { series: 'rlsd_tls_certificate_expiry_timestamp_seconds', values: 9000000x90 }
  - { series: 'rlsd_webhook_failing{webhook="wh-a"}', values: 0 1x5 0x83 }
  - { series: 'rlsd_webhook_pending{webhook="wh-a"}', values: 0 40x5 0x83 }
  promql_expr_test:
  - expr: &firing group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[2h]))
    eval_time: 80m
    exp_samples: []

# The only replica never became ready.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 0x90 }
  - { series: 'rlsd_contracts_staleness_seconds', values: 0+60x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdDown"}', value: 1 }
    - { labels: '{alertname="RlsdReplicaNotReady"}', value: 1 }

# Each of two replicas believes that it is alone.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_cluster_owning{instance="a"}', values: 1x90 }
  - { series: 'rlsd_cluster_owning{instance="b"}', values: 1x90 }
  - { series: 'rlsd_cluster_owners{instance="a"}', values: 1x90 }
  - { series: 'rlsd_cluster_owners{instance="b"}', values: 1x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdReplicasSplit"}', value: 1 }

# One replica's clock is eight hours behind.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_clock_error_seconds{instance="a"}', values: 0x90 }
  - { series: 'rlsd_clock_error_seconds{instance="b"}', values: -28800x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdClockWrong"}', value: 1 }

# Overload.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_ownerless_decisions_total', values: 0+5x90 }
  - { series: 'rlsd_refused_calls_total{code="ResourceExhausted"}', values: 0+5x90 }
  - { series: 'rlsd_decision_duration_seconds_bucket{le="0.02"}', values: 0+90x90 }
  - { series: 'rlsd_decision_duration_seconds_bucket{le="0.05"}', values: 0+100x90 }
  - { series: 'rlsd_decision_duration_seconds_bucket{le="+Inf"}', values: 0+100x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdDecidingWithoutOwner"}', value: 1 }
    - { labels: '{alertname="RlsdRefusingCalls"}', value: 1 }
    - { labels: '{alertname="RlsdSlowDecisions"}', value: 1 }

# A gateway that sends no account, or made-up ones.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_requests_without_account_total', values: 0+5x90 }
  - { series: 'rlsd_counters_forgotten_total', values: 0+5x90 }
  - { series: 'rlsd_history_projected_bytes', values: 600x90 }
  - { series: 'rlsd_history_budget_bytes', values: 500x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdUnmeteredRequests"}', value: 1 }
    - { labels: '{alertname="RlsdCounterTableFull"}', value: 1 }
    - { labels: '{alertname="RlsdHistoryOutgrowsEtcd"}', value: 1 }

# etcd is down.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_contracts_staleness_seconds', values: 0+60x90 }
  - { series: 'rlsd_journal_lag_seconds', values: 0+60x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdContractsStale"}', value: 1 }
    - { labels: '{alertname="RlsdJournalBehind"}', value: 1 }

# etcd is nearly full.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_etcd_in_use_bytes', values: 850x90 }
  - { series: 'rlsd_etcd_quota_bytes', values: 1000x90 }
  - { series: 'rlsd_journal_yielding', values: 1x90 }
  - { series: 'rlsd_journal_lag_seconds', values: 0.2x90 }
  - { series: 'rlsd_journal_unwritten_seconds', values: 0+60x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdEtcdFilling"}', value: 1 }
    - { labels: '{alertname="RlsdJournalYielding"}', value: 1 }
    - { labels: '{alertname="RlsdJournalBehind"}', value: 1 }

# A damaged journal record.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_damaged_tier_records', values: 0x90 }
  - { series: 'rlsd_damaged_cluster_records_total', values: 0 0 1x88 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdDamagedRecords"}', value: 1 }

# A damaged snapshot, which a replica found at its start. The alert ends after an hour.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_damaged_cluster_records_total', values: 1x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdDamagedRecords"}', value: 1 }
  - expr: ALERTS
    eval_time: 80m
    exp_samples: []

# A damaged account, and a renewal that is due.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_damaged_tier_records', values: 1x90 }
  - { series: 'rlsd_contracts_ending{within="7d"}', values: 2x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 70m
    exp_samples:
    - { labels: '{alertname="RlsdDamagedRecords"}', value: 1 }
    - { labels: '{alertname="RlsdContractsEnding"}', value: 1 }

# A renewal of the certificate went wrong.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_tls_certificate_expiry_timestamp_seconds{use="grpc"}', values: 86400x90 }
  - { series: 'rlsd_tls_reload_failing{use="grpc"}', values: 1x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdCertificateExpiring"}', value: 1 }
    - { labels: '{alertname="RlsdTLSReloadFailing"}', value: 1 }

# A bad rules file is left in place.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_rules_load_failing{source="files"}', values: 1x90 }
  - { series: 'rlsd_rules_overridden_domains{source="files"}', values: 0x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdRulesNotLoaded"}', value: 1 }

# Nobody compacts, and etcd fills.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_etcd_uncompacted_seconds', values: 0+60x90 }
  - { series: 'rlsd_etcd_in_use_bytes', values: 400x90 }
  - { series: 'rlsd_etcd_quota_bytes', values: 1000x90 }
  - { series: 'rlsd_etcd_full', values: 0x20 1x70 }
  promql_expr_test:
  - expr: *firing
    eval_time: 30m
    exp_samples:
    - { labels: '{alertname="RlsdEtcdNotCompacted"}', value: 1 }
    - { labels: '{alertname="RlsdEtcdFull"}', value: 1 }

# etcd comes back empty, and the restore is interrupted.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_etcd_data_lost', values: 0 1 1 0x87 }
  - { series: 'rlsd_restore_unfinished', values: 0 0 0 1x87 }
  promql_expr_test:
  - expr: *firing
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdEtcdDataLost"}', value: 1 }
    - { labels: '{alertname="RlsdRestoreUnfinished"}', value: 1 }

# A member of etcd stays away, and a disk fills. The last backup is older than the test's own time.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_etcd_members_failing', values: 0 1x89 }
  - { series: 'rlsd_disk_free_bytes', values: 600000000-5000000x90 }
  - { series: 'rlsd_last_backup_timestamp_seconds', values: -100000x90 }
  promql_expr_test:
  - expr: *firing
    eval_time: 80m
    exp_samples:
    - { labels: '{alertname="RlsdEtcdMemberFailing"}', value: 1 }
    - { labels: '{alertname="RlsdDiskFilling"}', value: 1 }
    - { labels: '{alertname="RlsdBackupOld"}', value: 1 }

# One receiver fails while its deliveries pass to another replica, and a second one falls behind.
- interval: 1m
  input_series:
  - { series: 'rlsd_ready', values: 1x90 }
  - { series: 'rlsd_webhook_failing{instance="a", webhook="wh-down"}', values: 1x9 stale }
  - { series: 'rlsd_webhook_failing{instance="b", webhook="wh-down"}', values: _x10 1x80 }
  - { series: 'rlsd_webhook_failing{instance="b", webhook="wh-slow"}', values: 0x90 }
  - { series: 'rlsd_webhook_pending{instance="b", webhook="wh-slow"}', values: 16000+10x90 }
  promql_expr_test:
  - expr: group by (alertname, webhook) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - { labels: '{alertname="RlsdWebhookFailing", webhook="wh-down"}', value: 1 }
    - { labels: '{alertname="RlsdWebhookFailing", webhook="wh-slow"}', value: 1 }
