# Prometheus alert rules. docs/monitoring.md explains each, and `promtool test rules ops/alerts.test.yml` tests them.
groups:
  # A share also needs five bad events, so that one slow call in a quiet hour wakes nobody.
  - name: stockgate-health-lines
    rules:
      - alert: StockgateLockTimeouts
        expr: |
          sum by (job, kind, name, mode) (rate(stockgate_lock_timeouts_total[5m]))
            / sum by (job, kind, name, mode) (rate(stockgate_calls_total[5m])) >= 0.0005
          and sum by (job, kind, name, mode) (increase(stockgate_lock_timeouts_total[5m])) >= 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: {{ $value | humanizePercentage }} of calls time out. Run `stockgate locks`."
      - alert: StockgateVersionConflicts
        expr: |
          sum by (job, kind, name, mode) (rate(stockgate_version_conflicts_total[5m]))
            / sum by (job, kind, name, mode) (rate(stockgate_calls_total[5m])) >= 0.0001
          and sum by (job, kind, name, mode) (increase(stockgate_version_conflicts_total[5m])) >= 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: {{ $value | humanizePercentage }} of calls conflict. Some writer skips the lock."
      - alert: StockgateLongHolds
        expr: |
          sum by (job, kind, name, mode) (rate(stockgate_lock_hold_seconds_sum[5m]))
            / sum by (job, kind, name, mode) (rate(stockgate_lock_hold_seconds_count[5m])) >= 0.05
          and sum by (job, kind, name, mode) (increase(stockgate_lock_hold_seconds_count[5m])) >= 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: the mean hold is {{ $value | humanizeDuration }}. Look for slow work under the lock."
      - alert: StockgateSlowWaits
        expr: |
          1 - sum by (job, kind, name, mode) (rate(stockgate_lock_wait_seconds_bucket{le="0.05"}[5m]))
            / sum by (job, kind, name, mode) (rate(stockgate_lock_wait_seconds_count[5m])) >= 0.001
          and sum by (job, kind, name, mode) (increase(stockgate_lock_wait_seconds_count[5m]))
            - sum by (job, kind, name, mode) (increase(stockgate_lock_wait_seconds_bucket{le="0.05"}[5m])) >= 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: {{ $value | humanizePercentage }} of waits are over 50 ms. Run `stockgate locks`."

  - name: stockgate-faults
    rules:
      - alert: StockgateDown
        expr: up{job="stockgate"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: StockgateMysqlAway
        expr: stockgate_mysql_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach MySQL, and sells nothing. Run `stockgate doctor`."
      - alert: StockgateRedisAway
        expr: stockgate_redis_breaker_open == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is selling without Redis. Run `stockgate doctor`."
      - alert: StockgateHoldsOverdue
        expr: max by (job) (stockgate_oldest_overdue_hold_seconds) > 2
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A hold is {{ $value | humanizeDuration }} overdue. Its rows are locked, or no process runs the jobs."
      - alert: StockgateGrantsOverdue
        expr: max by (job) (stockgate_oldest_overdue_grant_seconds) > 5
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A draw or a turn is {{ $value | humanizeDuration }} overdue. Its rows are locked, or no process runs the jobs."
      - alert: StockgateQueueLong
        expr: stockgate_queue_depth > 5000
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} {{ $labels.queue }} waiting. Run `stockgate locks`."
      - alert: StockgateOrdersShed
        expr: increase(stockgate_orders_shed_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is overloaded, and has refused orders unread."
      - alert: StockgateDeadlocks
        expr: sum by (job, kind, name, mode) (increase(stockgate_deadlocks_total[5m])) >= 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} keeps deadlocking. `stockgate locks` explains the last one."
      - alert: StockgateGatesLost
        expr: sum by (job, kind, name, mode) (increase(stockgate_gate_losses_total[5m])) >= 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} keeps losing its gate. A process stalls, or Redis drops keys."
      - alert: StockgateConsumerStuck
        expr: max by (job, kind, name) (stockgate_consumer_stalled_seconds) > 60
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has stalled. Run `stockgate doctor`."
      - alert: StockgateEventsSetAside
        expr: max by (job, name) (stockgate_consumer_set_aside_events) > 0
        labels: { severity: warning }
        annotations:
          summary: "The webhook {{ $labels.name }} has set events aside. Run `stockgate webhooks list`."
      # A code's series starts with its first call, which `increase` cannot see.
      - alert: StockgateCallsFailed
        expr: |
          sum by (job, code) (
            (stockgate_calls_total{code=~"internal|outcome_unknown"} unless stockgate_calls_total offset 5m)
            or increase(stockgate_calls_total{code=~"internal|outcome_unknown"}[5m])
          ) > 0
        labels: { severity: critical }
        annotations:
          summary: "Calls have ended in {{ $labels.code }}. Read the gateway's log, and run `stockgate audit`."
