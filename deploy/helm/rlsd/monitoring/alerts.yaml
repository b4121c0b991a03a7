# Prometheus alert rules. A namespace and job are taken to be one cluster of replicas.
groups:
- name: rlsd
  rules:
  - alert: RlsdDown
    expr: absent(rlsd_ready == 1)
    for: 1m
    labels: { severity: critical }
    annotations:
      summary: No replica is ready, so the gateway answers 503 or meters nothing.
      runbook: docs/runbook.md#rlsddown
  - alert: RlsdReplicaNotReady
    expr: rlsd_ready == 0
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: A replica cannot load its data from etcd.
      runbook: docs/runbook.md#rlsdreplicanotready
  - alert: RlsdReplicasSplit
    expr: >-
      count by (namespace, job) (rlsd_cluster_owning == 1)
      > min by (namespace, job) (rlsd_cluster_owners and rlsd_cluster_owning == 1)
    for: 3m
    labels: { severity: critical }
    annotations:
      summary: Replicas cannot reach each other, so accounts can exceed their limits.
      runbook: docs/runbook.md#rlsdreplicassplit
  - alert: RlsdClockWrong
    expr: rlsd_clock_error_seconds != 0
    for: 2m
    labels: { severity: warning }
    annotations:
      summary: A replica's clock is far from the other replicas' clocks.
      runbook: docs/runbook.md#rlsdclockwrong
  - alert: RlsdDecidingWithoutOwner
    expr: sum by (namespace, job) (rate(rlsd_ownerless_decisions_total[2m])) > 0
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: Owners answer too late, so counting is not exact.
      runbook: docs/runbook.md#rlsddecidingwithoutowner
  - alert: RlsdSlowDecisions
    expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(rlsd_decision_duration_seconds_bucket[5m]))) > 0.02
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: More than 1% of decisions take over 20 ms.
      runbook: docs/runbook.md#rlsdslowdecisions
  - alert: RlsdRefusingCalls
    expr: sum by (namespace, job, code) (rate(rlsd_refused_calls_total[2m])) > 0
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: Calls are answered with an error.
      runbook: docs/runbook.md#rlsdrefusingcalls
  - alert: RlsdUnmeteredRequests
    expr: sum by (namespace, job) (rate(rlsd_requests_without_account_total[2m])) > 0
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: Requests name no account, and pass unmetered.
      runbook: docs/runbook.md#rlsdunmeteredrequests
  - alert: RlsdCounterTableFull
    expr: sum by (namespace, job) (rate(rlsd_counters_forgotten_total[2m])) > 0
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: The least used counters of unregistered accounts, or of a rule, are being forgotten.
      runbook: docs/runbook.md#rlsdcountertablefull
  - alert: RlsdHistoryOutgrowsEtcd
    expr: max by (namespace, job) (rlsd_history_projected_bytes / rlsd_history_budget_bytes) > 0.95
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: 400 days of usage history will not fit in a quarter of etcd's quota.
      runbook: docs/runbook.md#rlsdhistoryoutgrowsetcd
  - alert: RlsdContractsStale
    expr: rlsd_contracts_staleness_seconds > 30 and rlsd_ready == 1
    for: 2m
    labels: { severity: warning }
    annotations:
      summary: A replica enforces contracts and keys that may be out of date.
      runbook: docs/runbook.md#rlsdcontractsstale
  - alert: RlsdJournalBehind
    expr: (rlsd_journal_lag_seconds > 10 or rlsd_journal_unwritten_seconds > 10) and rlsd_ready == 1
    for: 2m
    labels: { severity: warning }
    annotations:
      summary: Usage is not reaching etcd or a replica, so a crash would forget more.
      runbook: docs/runbook.md#rlsdjournalbehind
  - alert: RlsdEtcdMemberFailing
    expr: max by (namespace, job) (rlsd_etcd_members_failing) > 0
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: A member of etcd is down or cut off from its peers.
      runbook: docs/runbook.md#rlsdetcdmemberfailing
  - alert: RlsdEtcdDataLost
    expr: max by (namespace, job) (rlsd_etcd_data_lost) == 1
    for: 0m
    labels: { severity: critical }
    annotations:
      summary: etcd has lost its data, and the running replicas hold the only copy. Do not restart them.
      runbook: docs/runbook.md#rlsdetcddatalost
  - alert: RlsdRestoreUnfinished
    expr: max by (namespace, job) (rlsd_restore_unfinished) == 1
    for: 10m
    labels: { severity: critical }
    annotations:
      summary: A restore has not finished, so changes are refused and no replica can start.
      runbook: docs/runbook.md#rlsdrestoreunfinished
  - alert: RlsdBackupOld
    expr: time() - max by (namespace, job) (rlsd_last_backup_timestamp_seconds) > 26 * 3600
    for: 1h
    labels: { severity: warning }
    annotations:
      summary: No whole backup was saved in the last day.
      runbook: docs/runbook.md#rlsdbackupold
  - alert: RlsdDiskFilling
    expr: rlsd_disk_free_bytes < 512 * 1024 * 1024 and rlsd_ready == 1
    for: 2m
    labels: { severity: warning }
    annotations:
      summary: The disk under the embedded etcd has less than 512 MiB free.
      runbook: docs/runbook.md#rlsddiskfilling
  - alert: RlsdEtcdFilling
    expr: max by (namespace, job) (rlsd_etcd_in_use_bytes / (rlsd_etcd_quota_bytes > 0)) > 0.6
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: etcd uses over 60% of its quota.
      runbook: docs/runbook.md#rlsdetcdfilling
  - alert: RlsdEtcdNotCompacted
    expr: >-
      max by (namespace, job) (rlsd_etcd_uncompacted_seconds > 3 * 3600
      or rlsd_etcd_uncompacted_seconds > 900 and rlsd_etcd_in_use_bytes > 0.3 * rlsd_etcd_quota_bytes)
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: Nobody compacts etcd's history, so it will fill.
      runbook: docs/runbook.md#rlsdetcdnotcompacted
  - alert: RlsdJournalYielding
    expr: max by (namespace, job) (rlsd_journal_yielding) == 1
    for: 1m
    labels: { severity: critical }
    annotations:
      summary: etcd or its disk is nearly full, and usage is no longer written to it.
      runbook: docs/runbook.md#rlsdjournalyielding
  - alert: RlsdEtcdFull
    expr: max by (namespace, job) (rlsd_etcd_full) == 1
    for: 1m
    labels: { severity: critical }
    annotations:
      summary: etcd or its disk is full, so changes are refused.
      runbook: docs/runbook.md#rlsdetcdfull
  - alert: RlsdDamagedRecords
    # Damage found at a start is there before the first scrape, so increase() misses it.
    expr: >-
      rlsd_damaged_tier_records > 0 or increase(rlsd_damaged_cluster_records_total[1h]) > 0
      or (rlsd_damaged_cluster_records_total > 0 unless rlsd_damaged_cluster_records_total offset 1h)
    labels: { severity: warning }
    annotations:
      summary: Records in etcd cannot be read.
      runbook: docs/runbook.md#rlsddamagedrecords
  - alert: RlsdContractsEnding
    expr: max by (namespace, job) (rlsd_contracts_ending{within="7d"}) > 0
    for: 1h
    labels: { severity: info }
    annotations:
      summary: Contracts end within 7 days.
      runbook: docs/runbook.md#rlsdcontractsending
  - alert: RlsdCertificateExpiring
    expr: rlsd_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: A certificate expires within 7 days.
      runbook: docs/runbook.md#rlsdcertificateexpiring
  - alert: RlsdTLSReloadFailing
    expr: rlsd_tls_reload_failing == 1
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: The TLS files on disk are unusable, and a restart would fail.
      runbook: docs/runbook.md#rlsdtlsreloadfailing
  - alert: RlsdRulesNotLoaded
    expr: rlsd_rules_load_failing == 1 or rlsd_rules_overridden_domains > 0
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: The rules in force are not those that their source holds.
      runbook: docs/runbook.md#rlsdrulesnotloaded
  - alert: RlsdWebhookFailing
    expr: max by (namespace, job, webhook) (rlsd_webhook_failing == 1 or rlsd_webhook_pending > 15000)
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: A webhook's receiver refuses its events, or takes them too slowly.
      runbook: docs/runbook.md#rlsdwebhookfailing
