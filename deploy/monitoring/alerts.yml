groups:
  - name: retentive
    rules:
      - alert: RetentiveUnreachable
        expr: up{job=~"retentive.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No ingress replica answers the scrape, or the metrics token is wrong.

      - alert: RetentiveDatabaseDown
        expr: max by (job) (retentive_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Postgres does not answer, so every request gets 503.

      - alert: RetentiveRoleDown
        expr: max by (job, role) (retentive_replicas) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} replica answers. `serve status` gives the cause.

      - alert: RetentivePartitionsUnowned
        expr: max by (job) (retentive_unowned_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no shard, so their users get 503."

      - alert: RetentiveRequestsFail
        # A 502 is a provider's failure, and a 503 for a chat may be a tenant's missing key.
        expr: >
          sum by (job) (rate(retentive_requests_total{kind!~"public|chat", status=~"500|503"}[5m]))
          / sum by (job) (rate(retentive_requests_total{kind!~"public|chat"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail. The ingress logs each as `Failed request`."

      - alert: RetentiveSearchesSlow
        expr: >
          histogram_quantile(0.99, sum by (job, le) (rate(retentive_request_seconds_bucket{kind="search"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p99 of searches is {{ $value | humanizeDuration }}. See which stage has the time.

      - alert: RetentiveShardThrashes
        expr: >
          sum by (job, replica) (rate(retentive_bank_evictions_total[10m]))
          / sum by (job, replica) (rate(retentive_stage_seconds_count{stage="shard"}[10m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Most requests to shard {{ $labels.replica }} evict a bank. Raise its budget, or add shards.

      - alert: RetentiveOutboxLags
        expr: max by (job) (retentive_outbox_lag_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A webhook delivery is {{ $value | humanizeDuration }} overdue. Its receiver may be slow or down.
